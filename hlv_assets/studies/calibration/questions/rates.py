"""Traps in percentages, growth and speed, where a straight-line guess is wrong."""

from fractions import Fraction

from hlv_assets.studies.calibration.questions.form import NAMES, Draft, form, whole


def _share(percent: int) -> Fraction:
    return Fraction(percent, 100)


def _over_years(text: str, amount: int, rate: int, years: int) -> Draft | None:
    """Compound change against simple change. An exact half has no nearest dollar."""
    exact = amount * (1 + _share(rate)) ** years
    simple = amount * (1 + _share(rate) * years)
    return None if exact.denominator == 2 else whole(f"{text}, to the nearest dollar?", round(exact), simple)


@form("compound", amount=range(200, 5100, 100), rate=range(4, 21), years=(2, 3))
def interest(amount: int, rate: int, years: int) -> Draft | None:
    text = (
        f"A deposit of ${amount} earns {rate}% a year, and each year's interest is added to the deposit. "
        f"What is the balance after {years} years"
    )
    return _over_years(text, amount, rate, years)


@form("compound", amount=range(1000, 9100, 100), rate=range(5, 35, 5), years=(2, 3))
def depreciation(amount: int, rate: int, years: int) -> Draft | None:
    text = (
        f"A scooter is worth ${amount}. Each year it loses {rate}% of the value it had at the start of that year. "
        f"What is it worth after {years} years"
    )
    return _over_years(text, amount, -rate, years)


@form("exponential", growth=(("doubles", 2), ("triples", 3)), back=(1, 2, 3), full=range(12, 241))
def growth_backwards(growth: tuple[str, int], back: int, full: int) -> Draft | None:
    verb, factor = growth
    text = (
        f"The data on a disk {verb} in size every day. At the end of day {full} the disk is exactly full. "
        f"At the end of which day was it exactly 1/{factor**back} full?"
    )
    return whole(text, full - back, Fraction(full, factor**back))


@form("exponential", left=range(1, 61), hours=range(2, 13), halvings=(3, 4, 5))
def half_life(left: int, hours: int, halvings: int) -> Draft | None:
    start = left * 2**halvings
    text = (
        f"A tank holds {start} mg of a dye. The amount of dye halves every {hours} hours. "
        f"How many mg remain after {hours * halvings} hours?"
    )
    return whole(text, left, Fraction(start, 2 * halvings))


@form("mixture", a=range(1, 13), b=range(1, 13), weak=range(4, 32, 2), strong=range(40, 82, 2))
def blend(a: int, b: int, weak: int, strong: int) -> Draft | None:
    text = (
        f"A cook mixes {a} kg of a syrup that is {weak}% sugar with {b} kg of one that is {strong}% sugar. "
        "What percentage of the mixture is sugar?"
    )
    return whole(text, Fraction(a * weak + b * strong, a + b), Fraction(weak + strong, 2))


@form("mixture", weight=range(20, 1020, 20), wet=(80, 85, 90, 95, 96, 98, 99), dry=(50, 60, 70, 75, 80, 90, 95, 98))
def drying(weight: int, wet: int, dry: int) -> Draft | None:
    text = (
        f"A {weight} kg load of seaweed is {wet}% water by weight. It dries until it is {dry}% water by weight. "
        "How many kg does it weigh then?"
    )
    return (
        whole(text, Fraction(weight * (100 - wet), 100 - dry), weight * _share(100 - wet + dry)) if dry < wet else None
    )


@form("percentage", price=range(100, 2100, 100), up=range(10, 65, 5), down=range(10, 55, 5))
def up_then_down(price: int, up: int, down: int) -> Draft | None:
    text = (
        f"A fare of ${price} goes up by {up}%. The new fare then goes down by {down}%. "
        "How many dollars is the fare now?"
    )
    return whole(text, price * _share(100 + up) * _share(100 - down), price * _share(100 + up - down))


@form("percentage", price=range(20, 2010, 10), off=range(10, 65, 5))
def before_discount(price: int, off: int) -> Draft | None:
    paid = price * _share(100 - off)
    text = f"After a discount of {off}%, a desk costs ${paid}. How many dollars did it cost before the discount?"
    return whole(text, price, paid * _share(100 + off)) if paid.denominator == 1 else None


@form("relative_motion", km=range(30, 330, 30), out=range(10, 121), back=range(10, 121))
def round_trip(km: int, out: int, back: int) -> Draft | None:
    text = (
        f"A van drives {km} km to a depot at {out} km/h, and returns along the same road at {back} km/h "
        "without stopping. What is its average speed over the round trip, in km/h?"
    )
    return whole(text, Fraction(2 * out * back, out + back), Fraction(out + back, 2))


@form("relative_motion", name=NAMES, slow=range(6, 21), lead=range(2, 13), minutes=range(10, 65, 5))
def catching_up(name: str, slow: int, lead: int, minutes: int) -> Draft | None:
    fast = slow + lead
    text = (
        f"{name} cycles away from home at {slow} km/h. Her brother leaves home {minutes} minutes after her and "
        f"follows at {fast} km/h. For how many minutes does he ride before he catches up with her?"
    )
    return whole(text, Fraction(slow * minutes, lead), Fraction(slow * minutes, fast))


@form("scaling", ovens=range(2, 13), minutes=range(6, 31), times=range(2, 13))
def more_workers(ovens: int, minutes: int, times: int) -> Draft | None:
    text = (
        f"Running at the same time, {ovens} identical ovens bake {ovens} pizzas in {minutes} minutes, one pizza each. "
        f"How many minutes do {ovens * times} such ovens need for {ovens * times} pizzas?"
    )
    return whole(text, minutes, minutes * times)


@form("scaling", edge=range(2, 13), grams=range(5, 105, 5), times=range(2, 6))
def bigger_cube(edge: int, grams: int, times: int) -> Draft | None:
    text = (
        f"A solid cube with edges of {edge} cm weighs {grams} g. "
        f"How many grams does a solid cube of the same material with edges of {edge * times} cm weigh?"
    )
    return whole(text, grams * times**3, grams * times)
