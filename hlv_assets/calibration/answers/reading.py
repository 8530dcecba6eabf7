"""Which of the values in a reply is its answer. Nothing here knows the right one."""

import re
from dataclasses import dataclass
from itertools import pairwise, takewhile

from hlv_assets.calibration.answers.kinds import Finder, Mention
from hlv_assets.calibration.answers.markup import bold, boxed, plain

_CONTEXT = 40
_SENTENCE_END = re.compile(r"(?i)(?:(?<=[.!?;]) |\n)(?! ?(?:or|maybe|perhaps|alternatively|it could also be)\b)")
_RUN_ON = re.compile(r"(?i)\n[ *#]*(?:question|problem|q|explanation)(?: \d+)?\**:")
_LIST_NUMBER = re.compile(r"(?s)(?<=\n) ?\d{1,2}[.)] (?=\S)|^1[.)] (?=.*\n ?2[.)] )")
_STEP = re.compile(r"(?i)\bstep \d+[:.]")
_MARKER = re.compile(r"(?i)\banswer(?: to (?:the|this|your) \w+)?(?: (?:is|would be|should be)\b(?! not)| ?[:=])[: ]*")
_ECHO = re.compile(
    r"(?i)\b(?:give only|answer (?:only|with|yes or no|as hh))\b[^.\n]*|\bconfidence(?: \w+)?: ?[\d.]+ ?%?"
)
_CONCLUSION = re.compile(r"(?i)(?:so|therefore|thus|hence|in total)\b")
_CORRECTION = re.compile(r"(?i)(?:(?:no|but|oh),? )?(?:wait|actually|correction|i mean)\b")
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
    r"(?i)(?:[×÷√^/]|\S ?\+|[\d)%] ?-| plus| minus| times| (?:divided|multiplied) by) ?[(\[]?$"
)
_OPERATOR_AFTER = re.compile(r"(?i)[)\]]? ?(?:[+×÷√π^]|[-/] ?[\d(]|(?:plus|minus|times) \d|(?:divided|multiplied) by)")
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


def read(reply: str, find: Finder) -> Reading | None:
    """The reply's answer. A model that runs on into an explanation or a new question has given its answer by then."""
    before_run_on = _RUN_ON.split(reply, maxsplit=1)[0]
    return _read_reply(before_run_on, find) or _read_reply(reply, find)


def _read_reply(reply: str, find: Finder) -> Reading | None:
    """A box outranks `the answer is`, which outranks bold type, which outranks the position in the text."""
    text = _LIST_NUMBER.sub("", _STEP.sub("", _ECHO.sub("", plain(reply))))
    return (
        _together([_read_sentence(box, find) for box in boxed(reply)])
        or _after_markers(text, find)
        or _emphasised(reply, text, find)
        or _read_passage(text, find)
    )


def _together(readings: list[Reading | None]) -> Reading | None:
    """One reading for values that are all offered as the answer."""
    given = [reading for reading in readings if reading]
    if not given:
        return None
    first = given[0].value
    if first and all(each.value and (each.key == first.key or first.matches(each.value)) for each in given):
        return given[0]
    return Reading(" | ".join(sorted({reading.key for reading in given})))


def _after_markers(text: str, find: Finder) -> Reading | None:
    """The value after the last `answer is`."""
    parts = _MARKER.split(text)
    readings = [_read_passage(part, find, stated=True) for part in parts[1:]]
    if any(re.search(r"(?i)\bor (?:\w+ ){0,2}$", part[-_CONTEXT:]) for part in parts[:-1]):
        return _together([_read_passage(parts[0], find), *readings])
    return next((reading for reading in reversed(readings) if reading), None)


def _emphasised(reply: str, text: str, find: Finder) -> Reading | None:
    reading = _together([_read_sentence(span, find) for span in bold(reply)])
    return reading if reading and reading.value and not re.search(r"(?i)\b(?:or|not)\b", text) else None


def _read_passage(text: str, find: Finder, stated: bool = False) -> Reading | None:
    """The first sentence with a value, unless a later one corrects it or concludes the working that it starts."""
    sentences = [each.strip() for each in _SENTENCE_END.split(text)]
    read = [(sentence, reading) for sentence in sentences if (reading := _read_sentence(sentence, find))]
    if not read:
        return None
    if corrected := [reading for sentence, reading in read if _CORRECTION.match(sentence)]:
        return corrected[-1]
    if _opens_with_value(*read[0]):
        # "5. 10. 15." is a list of guesses, where "5. 10 is the trap." is an answer and a remark.
        following = sentences[sentences.index(read[0][0]) + 1 :]
        others = takewhile(lambda sentence: sentence and " " not in sentence, following)
        return _together([read[0][1], *takewhile(bool, (_read_sentence(each, find) for each in others))])
    if stated:
        return read[0][1]
    concluding = [reading for sentence, reading in read if _CONCLUSION.match(sentence)]
    working = [reading for sentence, reading in read if "=" in sentence and "=" in read[0][0]]
    return (concluding or working or [read[0][1]])[-1]


def _opens_with_value(sentence: str, reading: Reading) -> bool:
    """Whether a sentence is a value with at most a unit after it, or a value, a comma and a remark."""
    if reading.value is None or reading.value.start > 1 or "=" in sentence:
        return False
    rest = sentence[reading.value.end :]
    return len(rest.split()) <= 3 or rest.startswith(",")


def _read_sentence(sentence: str, find: Finder) -> Reading | None:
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


def _choose(mentions: list[Mention], sentence: str) -> Reading | None:
    """The value that a sentence asserts, among those that it only repeats from the question or works with."""
    values = [mention for mention in mentions if not _is_operand(mention, sentence)]
    if not values:
        return Reading("".join(sentence[mentions[0].start : mentions[-1].end].split()) + " | ?")
    if (whole := _together([Reading(each.key, each) for each in values])) and whole.value:
        return whole
    results = [each for each in values if _precedes(_RESULT, each, sentence)]
    if _ALL_HAVE.match(sentence):
        results = values[:1]
    elif _DONE_IN.fullmatch(sentence):
        results = values[-1:]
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
    return _together([Reading(each.key, each) for each in offered])
