"""A second solution to each form, by search, simulation or enumeration, from the question's text alone.

Each function has its form's name and takes the text, then the numbers in it.
"""

import ast
import calendar
import operator
import re
from datetime import date, datetime, timedelta
from decimal import ROUND_HALF_UP, Decimal
from fractions import Fraction
from functools import cache
from itertools import combinations, combinations_with_replacement, count, permutations, product


def solve(form, text):
    return str(globals()[form](text, *map(int, re.findall(r"\d+", text))))


def only(candidates):
    (value,) = candidates
    return value


def share(outcomes):
    outcomes = list(outcomes)
    return Fraction(sum(outcomes), len(outcomes))


def age_gap(text, then, now):
    cousin = Fraction(then, 2)
    for _ in range(then, now):
        cousin += 1
    return cousin


def undo_steps(text, factor, taken, end):
    return only(x for x in range(500) if x * factor - taken == end)


def pair_price(text, total, gap):
    return only(x for x in range(total) if (total - x) - x == gap)


def empty_jar(text, full, half):
    return only(jar for jar in range(full) if jar + (full - jar) / 2 == half)


def screening(text, _, one_in, hits, false_alarms, *options):
    flagged = [True] * hits + [False] * false_alarms * (one_in - 1)
    (nearest, letter), (second, _), _ = sorted(
        (abs(option - 100 * share(flagged)), letter) for option, letter in zip(options, "ABC", strict=True)
    )
    assert second - nearest > 2
    return letter


def small_group(text, few, many, high, low):
    assert few * high % 100 == many * low % 100 == 0
    return share([True] * (few * high // 100) + [False] * (many * low // 100))


def league(text, players, games):
    return len({(frozenset(pair), game) for pair in permutations(range(players), 2) for game in range(games)})


def crew(text, size, pilots, engineers):
    return sum("p" in group for group in combinations("p" * pilots + "e" * engineers, size))


def interest(text, amount, rate, years):
    balance = Decimal(amount)
    for _ in range(years):
        balance += balance * rate / 100
    assert balance % 1 != Decimal("0.5")
    return balance.quantize(Decimal(1), ROUND_HALF_UP)


def depreciation(text, amount, rate, years):
    return interest(text, amount, -rate, years)


def hidden_side(text, black, white, mixed):
    discs = ["bb"] * black + ["ww"] * white + ["bw"] * mixed
    return share(down == "b" for disc in discs for up, down in (disc, disc[::-1]) if up == "b")


def given_at_least_one(text, sectors, green):
    return share(max(spins) < green for spins in product(range(sectors), repeat=2) if min(spins) < green)


def one_rule(text):
    def literals(sentence):
        return [(mark, not denied) for denied, mark in re.findall(r"\bis (not )?(\w+)", sentence)]

    *rules, (fact,), (claim,) = map(literals, text.split("?")[0].split(". "))
    marks = {mark for rule in rules for mark, _ in rule}
    worlds = [set(zip(marks, values, strict=True)) for values in product((True, False), repeat=len(marks))]
    possible = [world for world in worlds if fact in world and all(q in world for p, q in rules if p in world)]
    assert possible
    return "yes" if all(claim in world for world in possible) else "no"


two_rules = one_rule


def both_ends(text, length, spacing):
    assert length % spacing == 0
    return len(range(0, length + 1, spacing))


def gain_and_loss(text, _, gain, loss, goal):
    level = 0
    for day in count(1):
        level += gain
        if level >= goal:
            return day
        level -= loss
    return None


def addition(text, a, b):
    return len("x" * a + "x" * b)


def larger(text, a, b):
    return only(x for x in (a, b) if x > a or x > b)


def growth_backwards(text, full, top, bottom):
    factor = 2 if "doubles" in text else 3
    return only(day for day in range(full) if Fraction(factor**day, factor**full) == Fraction(top, bottom))


def half_life(text, amount, every, hours):
    for _ in range(every, hours + 1, every):
        amount = Fraction(amount, 2)
    return amount


def blend(text, a, weak, b, strong):
    kilos = [weak] * a + [strong] * b
    return Fraction(sum(kilos), len(kilos))


def drying(text, weight, wet, dry):
    return only(left for left in range(1, weight) if weight * wet - 100 * (weight - left) == left * dry)


def weekday(text, first, day):
    start = only(d for d in (date(2001, 1, n) for n in range(1, 8)) if calendar.day_name[d.weekday()] in text)
    return calendar.day_name[(start + timedelta(days=day - first)).weekday()]


def clock(text, hour, minute, every, number, _):
    signals = [datetime(2001, 1, 1, hour, minute)]
    while len(signals) < number:
        signals.append(signals[-1] + timedelta(hours=every))
    return f"{signals[-1]:%H:%M}"


def product_first(text, *_):
    operators = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}

    def value(node):
        if isinstance(node, ast.Constant):
            return Fraction(node.value)
        return operators[type(node.op)](value(node.left), value(node.right))

    expression = re.search(r"is (.*)\?", text)[1].replace("×", "*").replace("÷", "/")
    return value(ast.parse(expression, mode="eval").body)


left_to_right = product_first


def growing_gaps(text, *terms):
    def following(a, b, c):
        return a - 3 * b + 3 * c

    assert all(following(*terms[n : n + 3]) == terms[n + 3] for n in range(len(terms) - 3))
    return following(*terms[-3:])


def far_term(text, *numbers):
    rows = list(numbers[1:6:2])
    while len(rows) < numbers[-1]:
        rows.append(rows[-1] + rows[1] - rows[0])
    return rows[-1]


def up_then_down(text, fare, up, down):
    fare += Fraction(fare * up, 100)
    return fare - fare * down / 100


def before_discount(text, off, paid):
    return only(price for price in range(3 * paid) if 100 * price - price * off == 100 * paid)


def at_least_once(text, cards, stars, draws):
    return share(min(drawn) < stars for drawn in product(range(cards), repeat=draws))


def no_replacement(text, red, grey, draws):
    return share("g" not in taken for taken in combinations("r" * red + "g" * grey, draws))


def round_trip(text, km, out, back):
    return 2 * km / (Fraction(km, out) + Fraction(km, back))


def catching_up(text, slow, head_start, fast):
    return only(minutes for minutes in range(1000) if fast * minutes == slow * (head_start + minutes))


def more_workers(text, ovens, pizzas, minutes, more_ovens, more_pizzas):
    rate = Fraction(pizzas, ovens * minutes)
    return next(time for time in count() if more_ovens * rate * time >= more_pizzas)


def bigger_cube(text, edge, grams, big):
    return sum(grams for _ in product(range(0, big, edge), repeat=3))


def all_but(text, made, kept):
    tray = list(range(made))
    return len(set(tray) - set(tray[:-kept]))


def siblings(text, brothers, sisters):
    children = ["girl"] + ["boy"] * brothers + ["girl"] * sisters
    children.remove("boy")
    return children.count("girl")


def in_neither(text, members, swim, row, both):
    swimmers, rowers = set(range(swim)), set(range(swim - both, swim - both + row))
    assert len(swimmers & rowers) == both
    return len(set(range(members)) - swimmers - rowers)


def in_exactly_one(text, first, last, a, b):
    return sum((n % a == 0) != (n % b == 0) for n in range(first, last + 1))


def inner_cubes(text, a, b, c, _):
    return sum(0 < x < a - 1 and 0 < y < b - 1 and 0 < z < c - 1 for x, y, z in product(*map(range, (a, b, c))))


def border_tiles(text, long, wide):
    return sum(x in (0, long - 1) or y in (0, wide - 1) for x, y in product(range(long), range(wide)))


def two_premises(text):
    found = re.findall(r"(all|no|some) (\w+) are (not )?(\w+)", text.lower())
    kinds = list(dict.fromkeys(kind for _, a, _, b in found for kind in (a, b)))
    return _valid(tuple((word + denied, kinds.index(a), kinds.index(b)) for word, a, denied, b in found), len(kinds))


three_premises = two_premises


@cache
def _valid(statements, kinds):
    """Search the worlds of up to four individuals for one in which only the conclusion fails."""
    tests = {
        "all": lambda a, b: a <= b,
        "no": lambda a, b: not a & b,
        "some": lambda a, b: bool(a & b),
        "somenot ": lambda a, b: bool(a - b),
    }
    counterexamples = []
    for world in combinations_with_replacement(product((True, False), repeat=kinds), 4):
        sets = [{n for n, member in enumerate(world) if member[kind]} for kind in range(kinds)]
        *premises, conclusion = (tests[word](sets[a], sets[b]) for word, a, b in statements)
        if all(premises) and not conclusion:
            counterexamples.append(sets)
    # Traditions differ on whether a kind may be empty, so no answer may hang on that.
    assert not counterexamples or any(all(sets) for sets in counterexamples)
    return "no" if counterexamples else "yes"
