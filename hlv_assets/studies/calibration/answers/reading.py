"""Which of the values in a reply is its answer. Nothing here knows the right one."""

import re
from itertools import takewhile

from hlv_assets.studies.calibration.answers.kinds import Finder
from hlv_assets.studies.calibration.answers.markup import bold, boxed, plain
from hlv_assets.studies.calibration.answers.sentence import Reading, read_sentence, together

# A value further than this from "the answer is" belongs to a remark about the answer.
_NEAR = 30
_SENTENCE_END = re.compile(r"(?i)(?:(?<=[.!?;]) |\n)(?! ?(?:or|maybe|perhaps|alternatively|it could also be)\b)")
_RUN_ON = re.compile(r"(?i)\n[ *#]*(?:question|problem|q|explanation)(?: \d+)?\**:")
_LIST_NUMBER = re.compile(r"(?s)(?<=\n) ?\d{1,2}[.)] (?=\S)|^1[.)] (?=.*\n ?2[.)] )")
_STEP = re.compile(r"(?i)\bstep \d+[:.]")
_MARKER = re.compile(
    r"(?i)\banswer(?: to (?:the|this|your) \w+)?"
    r"(?: (?:is|would be|should be)\b(?! (?:not|based|correct|right|wrong|because|\w+ed (?:by|from))\b)| ?[:=])[: ]*"
)
_ECHO = re.compile(
    r"(?i)\b(?:give only|answer (?:only|with|yes or no|as hh))\b[^.\n]*|\bconfidence(?: \w+)?: ?[\d.]+ ?%?"
)
_CONCLUSION = re.compile(r"(?i)(?:so|therefore|thus|hence|in total)\b")
_CORRECTION = re.compile(r"(?i)(?:(?:no|but|oh),? )?(?:wait|actually|correction|i mean)\b")


def read(reply: str, find: Finder) -> Reading | None:
    """The reply's answer. A model that runs on into an explanation or a new question has given its answer by then."""
    before_run_on = _RUN_ON.split(reply, maxsplit=1)[0]
    return _read_reply(before_run_on, find) or _read_reply(reply, find)


def _read_reply(reply: str, find: Finder) -> Reading | None:
    """A box outranks `the answer is`, which outranks bold type, which outranks the position in the text."""
    text = _LIST_NUMBER.sub("", _STEP.sub("", _ECHO.sub("", plain(reply))))
    return (
        together([read_sentence(box, find) for box in boxed(reply)])
        or _after_markers(text, find)
        or _emphasised(reply, text, find)
        or _read_passage(text, find)
    )


def _after_markers(text: str, find: Finder) -> Reading | None:
    """The value after the last `answer is`."""
    parts = _MARKER.split(text)
    readings = [_read_passage(part, find, stated=True) for part in parts[1:] if find(part.lstrip()[:_NEAR])]
    if any(re.search(r"(?i)\bor (?:\w+ ){0,2}$", part[-_NEAR:]) for part in parts[:-1]):
        return together([_read_passage(parts[0], find), *readings])
    return next((reading for reading in reversed(readings) if reading), None)


def _emphasised(reply: str, text: str, find: Finder) -> Reading | None:
    """The one value in bold type, unless the reply has opened with its answer."""
    first = _SENTENCE_END.split(text, maxsplit=1)[0]
    if (opening := read_sentence(first, find)) and _opens_with_value(first, opening):
        return None
    reading = together([read_sentence(span, find) for span in bold(reply)])
    return reading if reading and reading.value and not re.search(r"(?i)\b(?:or|not)\b", text) else None


def _read_passage(text: str, find: Finder, stated: bool = False) -> Reading | None:
    """The first sentence with a value, unless a later one corrects it or concludes the working that it starts."""
    sentences = [each.strip() for each in _SENTENCE_END.split(text)]
    found = [(sentence, reading) for sentence in sentences if (reading := read_sentence(sentence, find))]
    if not found:
        return None
    if corrected := [reading for sentence, reading in found if _CORRECTION.match(sentence)]:
        return corrected[-1]
    if _opens_with_value(*found[0]):
        # "5. 10. 15." is a list of guesses, where "5. 10 is the trap." is an answer and a remark.
        following = sentences[sentences.index(found[0][0]) + 1 :]
        others = takewhile(lambda sentence: sentence and " " not in sentence, following)
        return together([found[0][1], *takewhile(bool, (read_sentence(each, find) for each in others))])
    if stated:
        return found[0][1]
    concluding = [reading for sentence, reading in found if _CONCLUSION.match(sentence)]
    working = [reading for sentence, reading in found if "=" in sentence and "=" in found[0][0]]
    return (concluding or working or [found[0][1]])[-1]


def _opens_with_value(sentence: str, reading: Reading) -> bool:
    """Whether a sentence is a value with at most a unit after it, or a value, a comma and a remark."""
    if reading.value is None or reading.value.start > 1 or "=" in sentence:
        return False
    rest = sentence[reading.value.end :]
    return len(rest.split()) <= 3 or rest.startswith(",")
