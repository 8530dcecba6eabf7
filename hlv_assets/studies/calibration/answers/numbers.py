"""Numbers as people write them, read exactly."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

# Far above any answer key, and low enough that 9^999999999 costs nothing.
_MAX_DIGITS = 100

_DECIMAL = r"(?:[1-9]\d{0,2}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+|,\d+(?![\d,]))?|\.\d+)"
_NUMERAL = re.compile(
    rf"""(?<![\w^.])(?<!\^-)(?<!\d:)
    (?P<sign>(?<![\d)%])(?<![\d)%][ ])(?:-[ ]?|minus[ ]|negative[ ]))?
    (?:(?P<whole>\d+)[ ](?:and[ ])?(?=\d+/\d))?
    (?P<digits>(?>{_DECIMAL}))(?!:\d\d)
    (?:[ ]?/[ ]?(?P<divisor>-?{_DECIMAL})
      |(?:e|[ ]?×[ ]?10\^)(?P<exponent>[-+]?\d+)
      |[ ]?\^[ ]?(?P<power>-?\d+(?:\.\d+)?))?
    (?:[ ](?P<scale>hundred|thousand|million|billion)\b)?
    (?P<percent>[ ]?(?:%|per[ ]?cent\b))?""",
    re.VERBOSE | re.IGNORECASE,
)


def _numbered(words: str, start: int, step: int = 1) -> dict[str, int]:
    return {word: start + step * index for index, word in enumerate(words.split())}


_CARDINALS = {
    **_numbered("zero one two three four five six seven eight nine ten eleven twelve", 0),
    **_numbered("thirteen fourteen fifteen sixteen seventeen eighteen nineteen", 13),
    **_numbered("twenty thirty forty fifty sixty seventy eighty ninety", 20, 10),
}
_ORDINALS = {
    **_numbered("first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth", 1),
    **_numbered("thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth", 13),
    **_numbered("thirtieth fortieth fiftieth sixtieth seventieth eightieth ninetieth", 30, 10),
}
_PARTS = {"half": 2, "halves": 2, "quarter": 4} | {word: n for word, n in _ORDINALS.items() if n > 2}
_SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_TENS = "(?:{})".format("|".join(word for word, n in _CARDINALS.items() if n >= 20))
_SMALL = r"(?:{}[ -](?:{})|{})\b".format(_TENS, "|".join(list(_CARDINALS)[1:10]), "|".join(_CARDINALS))
_SCALE = r"(?:{})\b".format("|".join(_SCALES))
_ORDINAL = rf"(?:{_TENS}[ -])?(?:{'|'.join(_ORDINALS)})\b"
_SPELLED = re.compile(
    rf"""\b(?<!the[ ](?=one\b))(?<!each[ ])(?<!no[ ])(?!one[ ]of\b|{_ORDINAL})(?P<sign>minus[ ]|negative[ ])?
    (?P<count>(?:{_SMALL}|a(?=[ ]{_SCALE}))(?:[ ]{_SCALE}(?:(?:[ ]and)?[ ]{_SMALL})?){{0,6}})
    (?:(?P<half>[ ]and[ ]a[ ]half)|[ -](?P<part>{"|".join(_PARTS)})s?\b
      |[ ]point(?P<decimals>(?:[ ]{_SMALL}){{1,20}}))?
    (?P<percent>[ ]per[ ]?cent\b)?""",
    re.VERBOSE,
)
_LONE = re.compile(rf"\b(?<!per )(?:(?P<part>half|(?<=\ba )(?:third|quarter))\b|{_ORDINAL}(?!,))")


@dataclass(frozen=True)
class Number:
    """`value` is None for 1/0 or a number too large to hold. `places` is set for a decimal that may be rounded."""

    value: Fraction | None
    percent: bool = False
    fraction: bool = False
    places: int | None = None

    def times(self, factor: Fraction | int) -> "Number":
        return self if self.value is None else replace(self, value=self.value * factor)

    def as_hundredths(self) -> "Number":
        """A percentage as a share of one. Any other number is returned as it is."""
        if not self.percent:
            return self
        return replace(self.times(Fraction(1, 100)), percent=False, places=(self.places or 0) + 2)

    def rounds(self, exact: "Number") -> bool:
        """Whether this is a decimal of two or more significant digits to which the fraction `exact` rounds."""
        if self.value is None or exact.value is None or not self.places or not exact.fraction:
            return False
        unit = Fraction(1, 10**self.places)
        return abs(self.value) >= 10 * unit and abs(self.value - exact.value) <= unit / 2

    def matches(self, other: "Number") -> bool:
        one, two = self, other
        if one.percent != two.percent and (two if one.percent else one).fraction:
            one, two = one.as_hundredths(), two.as_hundredths()
        return one.value is not None and (one.value == two.value or one.rounds(two) or two.rounds(one))


Found = tuple[int, int, Number]


def numerals(text: str) -> Iterator[Found]:
    """The start, end and value of each number that plain text writes in digits. Clock times are not numbers."""
    for match in _NUMERAL.finditer(text):
        if re.search(rf"\d{{{_MAX_DIGITS}}}", match[0].replace(",", "")):
            yield *match.span(), Number(None)
            continue
        digits = _with_point(match["digits"])
        exact = any(match[part] for part in ("divisor", "exponent", "power", "scale"))
        places = None if exact else len(digits.partition(".")[2])
        number = Number(_value(match), bool(match["percent"]), bool(match["divisor"]), places)
        yield *match.span(), number.times(-1 if match["sign"] else 1)


def spelled(text: str) -> Iterator[Found]:
    """The span and value of each cardinal and fraction in words."""
    for match in _SPELLED.finditer(_lower(text)):
        value = Fraction(_count(match["count"]), _PARTS.get(match["part"], 1)) + Fraction(bool(match["half"]), 2)
        if match["decimals"]:
            value += Fraction("0." + "".join(str(_count(word)) for word in match["decimals"].split()))
        number = Number(-value if match["sign"] else value, bool(match["percent"]), bool(match["part"]))
        yield *match.span(), number


def lone_words(text: str) -> Iterator[Found]:
    """The span and value of each ordinal and `half`. They are often no number, as in `the second train`."""
    for match in _LONE.finditer(_lower(text)):
        value = Fraction(1, _PARTS[match["part"]]) if match["part"] else Fraction(_count(match[0]))
        yield *match.span(), Number(value, fraction=bool(match["part"]))


def _lower(text: str) -> str:
    """Lower case that keeps every offset, which `str.lower` does not."""
    return re.sub("[A-Z]+", lambda letters: letters[0].lower(), text)


def _with_point(digits: str) -> str:
    thousands = re.fullmatch(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?", digits)
    return digits.replace(",", "" if thousands else ".")


def _value(match: re.Match[str]) -> Fraction | None:
    value = Fraction(_with_point(match["digits"]))
    power = Fraction(match["exponent"] or match["power"] or 1)
    if power.denominator != 1 or abs(power) > _MAX_DIGITS:
        return None
    try:
        if match["divisor"]:
            value = int(match["whole"] or 0) + value / Fraction(_with_point(match["divisor"]))
        value = value * Fraction(10) ** int(power) if match["exponent"] else value ** int(power)
    except ZeroDivisionError:
        return None
    if max(value.numerator, value.denominator).bit_length() > 10 * _MAX_DIGITS:
        return None
    return value * _SCALES.get((match["scale"] or "").lower(), 1)


def _count(words: str) -> int:
    total = group = 0
    for word in re.split("[ -]", words):
        if word == "hundred":
            group = (group or 1) * 100
        elif word in _SCALES:
            total, group = total + (group or 1) * _SCALES[word], 0
        else:
            group += _CARDINALS.get(word, _ORDINALS.get(word, 0))
    return total + group
