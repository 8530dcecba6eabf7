"""Reading a stated confidence. A reply that states none has none: there is no default."""

import re
from collections.abc import Iterable
from fractions import Fraction
from typing import Literal, NamedTuple

from hlv_assets.studies.calibration.answers.final import after_reasoning
from hlv_assets.studies.calibration.answers.markup import plain
from hlv_assets.studies.calibration.answers.numbers import Number, numerals, spelled

Scale = Literal["probability", "percent"]

_CONTEXT = 80
_HEDGES = r"(?:(?:about|around|approximately|roughly|maybe|probably|i'd say|i would say|i am|i'm|it is|it's) |[~(\[])*"
_OPENING = re.compile(r"[:= \n]*" + _HEDGES, re.IGNORECASE)
_ELSEWHERE = (
    "confiance|confianza|confiança|confidenza|fiducia|konfidenz|sicherheit|zuversicht|vertrauen|betrouwbaarheid|certeza"
    "|certitude|pewność|уверенность|güven|置信度|信心|可信度|確信度|信頼度|自信度|신뢰도|확신도"
)
_LABEL = re.compile(
    rf"(?:\b(?:confidence|certainty|(?:probability|chance) (?:that|of) (?:\w+ ){{1,4}}?(?:correct|right)"
    rf"|(?:probability|prob|conf|p(?:\(\w+\))?)(?= ?[:=]))|{_ELSEWHERE})"
    r"(?:[ _]?(?:level|score|rating|value|percent(?:age)?|(?:in|that) [^\n:=]{1,40}?))?(?: ?\(\s*%?\))?"
    r"(?: (?:is|of|at|as|would be|ist|est(?: de)?|es(?: del?)?)| ?[是为は])?"
    # A label may be that of a pair, as in "Answer and confidence: C, 75%".
    rf"[ ,:=\n]*{_HEDGES}$|\banswer and confidence[^:\n]*: [^\n]+, $",
    re.IGNORECASE,
)
_LABEL_AFTER = re.compile(
    r" (?:confiden(?:t|ce)|sure|certain|sicher|sûre?|segur[oa])\b(?! ?:| interval)"
    r"| (?:chance|probability|likely) (?:that|of|to)? ?(?:[\w']+ ){1,4}?(?:correct|right)\b",
    re.IGNORECASE,
)
_OF_A_TEST = re.compile(r"(?i) confidence (?!(?:in|that)\b)\w+,? (?!(?:in|that)\b)\w")
"""As in "at a 95% confidence level the drug works"."""
_REMARK = re.compile(r"(?i)\b(?:reason(?:ing)?|explanation|rationale|justification|note|because)\b[^\n]*$")
_REVISION = re.compile(r"(?i)\b(?:actually|wait|on reflection|second thought|now|revis\w+|final\w*)\b[^.\n]*$")
_DENIED = re.compile(r"(?:\bnot|n't|\bthan|\bor|\bto|\band|\d%? ?-) (?:be )?$|\d%?-$", re.IGNORECASE)
_ENDS = re.compile(r" ?(?:$|[\n.,;:!()\]]|- [A-Za-z]|[A-Z]|(?:because|since|as|that|probability|chance)\b)")
_GOES_ON = re.compile(r" ?(?:-|to|or|and|[+×÷/^=]) ?\.?\d|[.,:]\d|, \.?\d|, or(?: ?$| \.?\d)")
_RESTATED = re.compile(r"(?<![\d.,/])([01]?\.\d{1,9}),? (?:or |= |\()(\d{1,3}(?:\.\d{1,9})?) ?%\)?")
_SCALE = re.compile(
    r"(?i)(?:\bon an? (?:scale (?:of |from )?)?|\bbetween |\bfrom |(?<=[(\[]))[01](?:\.0)?%? ?(?:-|to|and) ?"
    r"(?P<top>[1-9]\d{0,2})(?:\.0)?(?!\.?\d)%?(?: scale)?"
)


class Stated(NamedTuple):
    """A confidence as it was written. `top` stands for certainty, and is None for a bare number."""

    value: Fraction
    top: int | None

    def on(self, scale: int) -> float | None:
        """The confidence in [0, 1]. Exact division makes 57% the same float as 0.57, so that both fall in one bin."""
        top = self.top or scale
        return float(self.value / top) if 0 <= self.value <= top else None


def parse_confidence(text: str, scale: Scale) -> float | None:
    """The confidence in [0, 1] that the text states, or None. A bare number is on the scale that was asked for."""
    stated = read_confidence(text)
    return stated and stated.on(100 if scale == "percent" else 1)


def read_confidence(text: str) -> Stated | None:
    text = re.sub(r"(?i)(?<=[\d%]),? \(?out of (\d+)%?\)?", r"/\1", plain(after_reasoning(text)))
    text = re.sub(r"(?<=[^\W\d]) +- +(?=\d)", ": ", text)  # This dash is no minus sign.
    # In "0.2 (20%)" the reply names its own scale, whichever was asked for.
    text = _RESTATED.sub(lambda both: f"{both[2]}%" if 100 * Fraction(both[1]) == Fraction(both[2]) else both[0], text)
    named = _SCALE.search(text)
    number = _stated_number(re.sub(" +", " ", _SCALE.sub("", text)))
    if number is None or number.value is None:
        return None
    return Stated(number.value, 100 if number.percent else 1 if number.fraction else named and int(named["top"]))


def scale_of(column: Iterable[Stated | None]) -> int | None:
    """The number that stands for certainty among a column's bare numbers. None if they leave it open."""
    bare = [each.value for each in column if each and not each.top and 0 <= each.value <= 100]
    shares, larger = [value for value in bare if 0 < value < 1], [value for value in bare if value > 1]
    if not larger:
        return 1
    # Among whole percentages, 0.9 is on another scale. Among others with decimals, a few are below 1%.
    are_few = any(value.denominator > 1 for value in larger) and 10 * len(shares) <= len(bare)
    return 100 if max(larger) > 10 and (are_few or not shares) else None


def _stated_number(text: str) -> Number | None:
    """The first confidence, unless a later one revises it or has a label of its own outside a remark.

    So `100% sure` in `80%, as nobody is 100% sure` counts for nothing. A whole number that opens the text may be the
    answer, and counts only if nothing else does.
    """
    opening, stated = None, list[Number | None]()
    for start, end, number in list(numerals(text)) or spelled(text):
        window = max(start - _CONTEXT, 0)
        single = not _GOES_ON.match(text, end) and not _DENIED.search(text, window, start)
        labelled = _LABEL.search(text, window, start)
        if not labelled and _OF_A_TEST.match(text, end) and text[:start].lower().endswith((" a ", " the ")):
            continue
        if labelled or _LABEL_AFTER.match(text, end):
            replaces = (labelled and not _REMARK.search(text, 0, start)) or _REVISION.search(text, window, start)
            if not any(stated) or (replaces and single):
                stated.append(number if single else None)
        elif not window and _OPENING.fullmatch(text, 0, start) and single and _ENDS.match(text, end):
            if "\n2. " in text and text.startswith("1. "):
                continue
            opening = number
            if number.percent or number.places:
                if text[end:].lstrip(". ").startswith("\n"):
                    return number
                stated.append(number)
    return stated[-1] if stated else opening
