"""Traps in probability."""

from fractions import Fraction
from itertools import permutations
from math import comb

from hlv_assets.studies.calibration.questions.form import Draft, chance, form


@form(
    "base_rate",
    one_in=(20, 25, 40, 50, 80, 100, 150, 200, 250),
    hits=range(85, 100),
    false_alarms=range(2, 11),
    decoy_above=(False, True),
    order=tuple(permutations(range(3))),
)
def screening(one_in: int, hits: int, false_alarms: int, decoy_above: bool, order: tuple[int, ...]) -> Draft | None:
    right = round(Fraction(100 * hits, hits + (one_in - 1) * false_alarms))
    if not 6 <= right <= 50:
        return None
    # The third option lies on either side of the right one, so that "take the lowest" does not work.
    figures = (right, hits, (right + hits) // 2 if decoy_above else right // 3)
    options = ", ".join(f"({letter}) {figures[index]}%" for letter, index in zip("ABC", order, strict=True))
    text = (
        f"In a shipyard, 1 weld in {one_in} is cracked. A scanner flags {hits}% of cracked welds and "
        f"{false_alarms}% of sound ones. It flags a weld chosen at random. Which is closest to the probability "
        f"that this weld is cracked: {options}? Answer with the letter."
    )
    return Draft(text, "ABC"[order.index(0)], "ABC"[order.index(1)])


@form("base_rate", few=range(10, 60, 10), many=range(100, 1100, 100), high=range(50, 100, 10), low=(10, 20, 30, 40))
def small_group(few: int, many: int, high: int, low: int) -> Draft | None:
    text = (
        f"A firm's staff are {few} designers and {many} clerks. Of the designers {high}% cycle to work, and of the "
        f"clerks {low}% do. One of the staff who cycle is picked at random. What is the probability that it is "
        "a designer?"
    )
    return chance(text, Fraction(few * high, few * high + many * low), Fraction(high, high + low))


@form("conditional_prob", black=range(2, 14), white=range(2, 10), mixed=range(2, 14))
def hidden_side(black: int, white: int, mixed: int) -> Draft | None:
    text = (
        f"A bag holds {black} discs that are black on both sides, {white} that are white on both sides and {mixed} "
        "with one side of each colour. A random disc is laid down with a random side up. That side is black. "
        "What is the probability that the other side is black?"
    )
    return chance(text, Fraction(2 * black, 2 * black + mixed), Fraction(black, black + mixed))


@form("conditional_prob", sectors=range(3, 25), green=range(2, 24))
def given_at_least_one(sectors: int, green: int) -> Draft | None:
    if green >= sectors:
        return None
    text = (
        f"A fair wheel has {sectors} equal sectors, of which {green} are green. It is spun twice. Given that at "
        "least one spin lands on green, what is the probability that both do?"
    )
    return chance(text, Fraction(green, 2 * sectors - green), Fraction(green, sectors))


@form("probability", cards=range(5, 31), stars=range(2, 11), draws=(2, 3))
def at_least_once(cards: int, stars: int, draws: int) -> Draft | None:
    text = (
        f"Of {cards} cards, {stars} show a star. You draw a random card {draws} times, putting it back each time. "
        "What is the probability of drawing a star at least once?"
    )
    return chance(text, 1 - Fraction(cards - stars, cards) ** draws, Fraction(draws * stars, cards))


@form("probability", red=range(3, 26), grey=range(2, 26), draws=(2, 3))
def no_replacement(red: int, grey: int, draws: int) -> Draft | None:
    text = (
        f"A drawer holds {red} red socks and {grey} grey socks. You take out {draws} socks at random and keep them. "
        "What is the probability that every sock you took is red?"
    )
    return chance(text, Fraction(comb(red, draws), comb(red + grey, draws)), Fraction(red, red + grey) ** draws)
