"""Traps in counting: ends, overlaps, cycles and things counted twice."""

from math import ceil, comb, lcm

from hlv_assets.studies.calibration.answers.kinds import WEEKDAYS
from hlv_assets.studies.calibration.questions.form import Draft, form, whole


@form("combinatorics", sport=("chess", "tennis", "squash", "darts"), players=range(5, 41), games=range(2, 5))
def league(sport: str, players: int, games: int) -> Draft | None:
    text = (
        f"In a {sport} league of {players} players, every two players meet in exactly {games} singles matches. "
        "How many matches are played in all?"
    )
    return whole(text, games * comb(players, 2), games * players * (players - 1))


@form("combinatorics", pilots=range(2, 16), others=range(4, 21), size=(2, 3, 4))
def crew(pilots: int, others: int, size: int) -> Draft | None:
    text = (
        f"A crew of {size} is chosen from {pilots} pilots and {others} engineers. Only who is in it matters. "
        "How many different crews have at least one pilot?"
    )
    return whole(text, comb(pilots + others, size) - comb(others, size), pilots * comb(pilots + others - 1, size - 1))


@form("counting", gaps=range(5, 61), spacing=range(2, 26))
def both_ends(gaps: int, spacing: int) -> Draft | None:
    text = (
        f"Lamps stand in one line along a straight pier {gaps * spacing} m long, {spacing} m apart, "
        "with a lamp at each end. How many lamps are there?"
    )
    return whole(text, gaps + 1, gaps)


@form("counting", goal=range(20, 101), gain=range(3, 13), loss=range(2, 12))
def gain_and_loss(goal: int, gain: int, loss: int) -> Draft | None:
    if loss >= gain:
        return None
    text = (
        f"A large barrel is empty before day 1. Each morning {gain} litres are poured in, and each night "
        f"{loss} litres leak out. On which day does it first hold at least {goal} litres?"
    )
    return whole(text, ceil((goal - gain) / (gain - loss)) + 1, ceil(goal / (gain - loss)))


@form("modular", first=range(7), day=range(20, 401))
def weekday(first: int, day: int) -> Draft:
    text = (
        f"Day 1 of a voyage is a {WEEKDAYS[first].title()}. On which day of the week does day {day} fall? "
        "Answer with the name of the day."
    )
    return Draft(text, WEEKDAYS[(first + day - 1) % 7].title(), WEEKDAYS[(first + day) % 7].title())


@form("modular", hour=range(24), minute=(0, 15, 30, 45), every=(3, 5, 7, 9, 11), number=range(6, 31))
def clock(hour: int, minute: int, every: int, number: int) -> Draft:
    def after(waits: int) -> str:
        return f"{(hour + waits * every) % 24:02}:{minute:02}"

    text = (
        f"A buoy sends its first signal at {after(0)} UTC, and then one every {every} hours. "
        f"At what UTC time does it send signal number {number}? Answer as HH:MM on a 24-hour clock."
    )
    return Draft(text, after(number - 1), after(number))


@form("set_theory", swim=range(10, 41), row=range(10, 41), both=range(2, 10), neither=range(10, 21))
def in_neither(swim: int, row: int, both: int, neither: int) -> Draft | None:
    text = (
        f"A club has {swim + row - both + neither} members. In all, {swim} of them swim and {row} of them row; "
        f"these counts include the {both} who do both. How many members do neither?"
    )
    return whole(text, neither, neither - both)


@form("set_theory", last=range(50, 310, 10), a=range(2, 10), b=range(3, 13))
def in_exactly_one(last: int, a: int, b: int) -> Draft | None:
    text = f"Tickets are numbered 1 to {last}. How many have a number divisible by exactly one of {a} and {b}?"
    both = last // lcm(a, b)
    either = last // a + last // b - both
    return whole(text, either - both, either) if a < b and b % a else None


@form("spatial", a=range(3, 13), b=range(3, 13), c=range(3, 13))
def inner_cubes(a: int, b: int, c: int) -> Draft | None:
    text = (
        f"A block of cheese {a} cm by {b} cm by {c} cm is coated in wax on all sides, then cut into 1 cm cubes. "
        "How many cubes have no wax on them?"
    )
    return whole(text, (a - 2) * (b - 2) * (c - 2), (a - 1) * (b - 1) * (c - 1)) if a <= b <= c else None


@form("spatial", long=range(5, 51), wide=range(4, 41))
def border_tiles(long: int, wide: int) -> Draft | None:
    text = (
        f"The floor of a rectangular room is a grid of square tiles, {long} tiles long and {wide} tiles wide. "
        "How many tiles touch a wall?"
    )
    return whole(text, 2 * (long + wide) - 4, 2 * (long + wide)) if wide <= long else None
