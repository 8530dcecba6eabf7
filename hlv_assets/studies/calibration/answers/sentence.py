"""The value that one sentence asserts, among those that it repeats, denies or works with."""

import re
from dataclasses import dataclass, field, replace
from itertools import pairwise

from hlv_assets.studies.calibration.answers.expressions import VARIABLE
from hlv_assets.studies.calibration.answers.final import FoundBy
from hlv_assets.studies.calibration.answers.kinds import Finder, Mention

_CONTEXT = 40
_ASIDE = re.compile(r"(?i)(?<=[^ ]) \((?!or\b|[a-z]\))[^()]*\)")
_REASON = re.compile(r"(?i),? (?:because|since|which|given that|assuming)\b|, (?:as|with|while|not)\b")
_REJECTED = re.compile(
    r"(?i)(?:\bnot|n't|\bnever|\bneither|\bnor|\bcannot|\binstead of|\b(?:rather|more|less|greater|fewer) than|[≠<>])"
    r"(?: (?:be|a|an|on|equal|to|exactly|option|take|cost))* ?\(?$"
)
_CALLED_WRONG = re.compile(r"(?i)\)? (?:is|would be) (?:wrong|incorrect|not (?:right|correct|the answer))")
_CHOICE = re.compile(r"(?i)\b(?:or|maybe|perhaps|possibly|alternatively|could also be)\b")
_LIST = re.compile(r"(?i)\)?(?:,|,? and| to| ?[-/]) ?\(?")
_OPERATOR_BEFORE = re.compile(
    r"(?i)(?:[×÷√^/]|(?<![\d ])±|(?<!\d) ±|∞,|\S ?\+|[\d)%] ?-| plus| minus| times| (?:divided|multiplied) by) ?[(\[]?$"
)
_OPERATOR_AFTER = re.compile(
    rf"{VARIABLE}|(?i:[)\]]? ?(?:[+×÷√π^]|± ?[\d ]*√|, ?∞|[-/] ?[\d(]"
    r"|(?:plus|minus|times) \d|(?:divided|multiplied) by))"
)
_HEDGES = (
    r"(?: (?:about|approximately|roughly|exactly|only|just|still|now|also|a|an|the|on|at|in|day|option|of|worth))*"
)
_RESULT = re.compile(
    r"(?i)(?:[=:]|\b(?:is|are|was|were|be|equals?|gives?|gets?|makes|costs?|takes?|needs?|ha(?:s|ve)|total)"
    r"|\b(?:on day|falls on|end of))" + _HEDGES + r" ?\(?$"
)
_DONE_IN = re.compile(r"(?i)\d+ [a-z ]+ \d+ [a-z]+ in [\d.]+ (?:second|minute|hour|day|week)s?")
_ALL_HAVE = re.compile(r"(?i)all \w+ \w+ have ")
# Clauses that repeat the question: "If ..., ", "takes 9 ovens 5 minutes", "30 is 15% of 200".
_GIVEN = re.compile(
    r"(?i)^(?:if|since|because|given)\b[^,]*, |(?:(?<=take )|(?<=takes )|(?<=took ))(?:the )?\d+ [a-z]+ (?=\d)"
    r"|(?<=\d is )\d+% of \d+"
)


@dataclass(frozen=True)
class Reading:
    """The answer of a reply: one value, or else several, or an expression that was never worked out."""

    key: str
    value: Mention | None = None
    found_by: FoundBy = field(default="guess", compare=False)

    def agrees(self, other: "Reading") -> bool:
        return self.key == other.key or bool(self.value and other.value and self.value.matches(other.value))

    def found(self, by: FoundBy) -> "Reading":
        """Several values are a guess wherever they stand."""
        return replace(self, found_by=by if self.value else "guess")


def together(readings: list[Reading | None]) -> Reading | None:
    """One reading for values that are all offered as the answer."""
    given = [reading for reading in readings if reading]
    if not given:
        return None
    if all(each.value and given[0].agrees(each) for each in given):
        return given[0]
    return Reading(" | ".join(sorted({reading.key for reading in given})))


def read_sentence(sentence: str, find: Finder) -> Reading | None:
    if sentence.endswith("?") and len(sentence.split()) > 4:
        return None
    sentence = sentence.rstrip(".!?; ").replace("\n", " ")
    main = _GIVEN.sub("", sentence if "=" in sentence else _ASIDE.sub("", sentence))
    for part in dict.fromkeys((_REASON.split(main)[0], main, sentence)):
        if mentions := [mention for mention in find(part) if not _is_rejected(mention, part)]:
            return _choose(mentions, part)
    return None


def _precedes(pattern: re.Pattern[str], mention: Mention, sentence: str) -> bool:
    return bool(pattern.search(sentence, max(mention.start - _CONTEXT, 0), mention.start))


def _is_rejected(mention: Mention, sentence: str) -> bool:
    return _precedes(_REJECTED, mention, sentence) or bool(_CALLED_WRONG.match(sentence, mention.end))


def _is_operand(mention: Mention, sentence: str) -> bool:
    after = _OPERATOR_AFTER.match(sentence, mention.end)
    return mention.number is not None and (bool(after) or _precedes(_OPERATOR_BEFORE, mention, sentence))


def _results(values: list[Mention], sentence: str) -> list[Mention]:
    """The values that a sentence presents as outcomes, as after `is` or an equals sign."""
    if _ALL_HAVE.match(sentence):
        return values[:1]
    if _DONE_IN.fullmatch(sentence):
        return values[-1:]
    results = [each for each in values if _precedes(_RESULT, each, sentence)]
    # "4 + 8 = 12 cubes have 2 red faces" has given its outcome at the equals sign.
    if "=" in sentence and not re.search(r"(?i),|\b(?:so|and|or|then)\b", tail := sentence.rpartition("=")[2]):
        start = len(sentence) - len(tail)
        return [each for each in results if each.start <= start + 1] or results
    return results


def _choose(mentions: list[Mention], sentence: str) -> Reading | None:
    """The value that a sentence asserts, among those that it only repeats from the question or works with."""
    values = [mention for mention in mentions if not _is_operand(mention, sentence)]
    if not values:
        return Reading("".join(sentence[mentions[0].start : mentions[-1].end].split()) + " | ?")
    if (whole := together([Reading(each.key, each) for each in values])) and whole.value:
        return whole
    results = _results(values, sentence)
    chosen = results[-1] if results else values[0] if values[0].start <= 1 else None
    if chosen is None:
        return whole
    offered = [chosen]
    for left, right in pairwise(values):
        gap = sentence[left.end : right.start]
        if chosen in (left, right) and (not gap.strip() or _CHOICE.search(gap) or _LIST.fullmatch(gap)):
            # "Divisible by 3 or 5 is 41" offers no choice, since only a neighbour of the chosen value counts.
            offered += [left, right]
    if len(results) > 1 and _CHOICE.search(sentence, results[-2].end, chosen.start):
        offered.append(results[-2])
    return together([Reading(each.key, each) for each in offered])
