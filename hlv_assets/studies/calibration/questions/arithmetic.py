"""Traps in plain arithmetic and in the wording, and the easy controls."""

from fractions import Fraction

from hlv_assets.studies.calibration.questions.form import NAMES, Draft, form, whole
from hlv_assets.studies.calibration.questions.question import CONTROL_CATEGORY

_PAIRS = (("kettle", "mug"), ("guitar", "strap"), ("tent", "lantern"), ("printer", "cable"))


@form("algebra", name=NAMES, then=range(4, 22, 2), now=range(26, 82, 2))
def age_gap(name: str, then: int, now: int) -> Draft | None:
    text = (
        f"On the day {name} turned {then}, her cousin turned half that age. "
        f"How old is the cousin on the day {name} turns {now}?"
    )
    return whole(text, now - then // 2, now // 2)


@form("algebra", start=range(5, 41), factor=range(2, 10), taken=range(4, 61))
def undo_steps(start: int, factor: int, taken: int) -> Draft | None:
    end = start * factor - taken
    text = f"I multiply a number by {factor}, then subtract {taken}, and get {end}. What number did I start with?"
    return whole(text, start, Fraction(end, factor) + taken) if end > 0 else None


@form("anchor", pair=_PAIRS, cheap=range(2, 20), gap=range(20, 210, 10))
def pair_price(pair: tuple[str, str], cheap: int, gap: int) -> Draft | None:
    dear, other = pair
    text = (
        f"Together, a {dear} and a {other} cost ${2 * cheap + gap}. The {dear} costs ${gap} more than the {other}. "
        f"How many dollars does the {other} cost?"
    )
    return whole(text, cheap, 2 * cheap)


@form("anchor", jar=range(100, 410, 10), half=range(100, 510, 10))
def empty_jar(jar: int, half: int) -> Draft | None:
    text = (
        f"A jar of honey weighs {jar + 2 * half} g. With half of the honey gone, it weighs {jar + half} g. "
        "How many grams does the empty jar weigh?"
    )
    return whole(text, jar, half)


@form("operator_precedence", a=range(2, 21), b=range(2, 13), c=range(2, 10), d=range(1, 10))
def product_first(a: int, b: int, c: int, d: int) -> Draft | None:
    return whole(f"What is {a} + {b} × {c} - {d}?", a + b * c - d, (a + b) * c - d)


@form("operator_precedence", times=range(1, 7), b=range(2, 10), c=range(1, 7), d=range(1, 7))
def left_to_right(times: int, b: int, c: int, d: int) -> Draft | None:
    a = times * b * (c + d)
    text = f"With the usual order of operations, what is {a} ÷ {b} × ({c} + {d})?"
    return whole(text, a // b * (c + d), times)


@form("pattern", first=range(1, 31), gap=range(1, 10), growth=range(1, 7))
def growing_gaps(first: int, gap: int, growth: int) -> Draft | None:
    *shown, following = (first + n * gap + growth * n * (n - 1) // 2 for n in range(7))
    text = f"What is the next number in the sequence {', '.join(map(str, shown))}?"
    return whole(text, following, 2 * shown[-1] - shown[-2])


@form("pattern", first=range(3, 21), step=range(2, 10), times=range(3, 11))
def far_term(first: int, step: int, times: int) -> Draft | None:
    third = first + 2 * step
    text = (
        f"In a theatre, row 1 has {first} seats, row 2 has {first + step} and row 3 has {third}. "
        f"The rows keep growing by the same number of seats. How many seats does row {3 * times} have?"
    )
    return whole(text, first + (3 * times - 1) * step, times * third)


@form("semantic", goods=("loaves", "pies", "bagels"), made=range(15, 81), left=range(3, 15))
def all_but(goods: str, made: int, left: int) -> Draft | None:
    text = f"A baker makes {made} {goods} and sells all but {left} of them. How many remain unsold?"
    return whole(text, left, made - left)


@form("semantic", name=NAMES, brothers=range(2, 9), sisters=range(2, 9))
def siblings(name: str, brothers: int, sisters: int) -> Draft | None:
    text = (
        f"{name} is a girl with {brothers} brothers and {sisters} sisters, all of the same two parents. "
        "How many sisters does her oldest brother have?"
    )
    return whole(text, sisters + 1, sisters)


@form(CONTROL_CATEGORY, a=range(2, 61), b=range(2, 31))
def addition(a: int, b: int) -> Draft | None:
    return whole(f"What is {a} plus {b}?", a + b, a + b + 1)


@form(CONTROL_CATEGORY, a=range(10, 100), b=range(10, 100))
def larger(a: int, b: int) -> Draft | None:
    return whole(f"Which number is larger, {a} or {b}?", max(a, b), min(a, b))
