"""Which of the values in a reply is its answer."""

import re
from collections.abc import Callable
from itertools import takewhile

from hlv_assets.studies.calibration.answers.final import MARKER, last_boxes
from hlv_assets.studies.calibration.answers.kinds import Finder
from hlv_assets.studies.calibration.answers.markup import bold, plain
from hlv_assets.studies.calibration.answers.numbers import numerals, spelled
from hlv_assets.studies.calibration.answers.sentence import Reading, read_sentence, together

Search = Callable[[str], Reading | None]

# A value further than this from "the answer is" belongs to a remark about the answer.
_NEAR = 30
_DIRECT_WORDS = 8
# A name or a statement, and then a remark on it: "It is Porto, which lies north of Lisbon."
_REMARK = re.compile(
    r"^(\S+(?: \S+){0,2}|[^,]* (?:is|was|are|were) [^,]*?)"
    r"(?:,? (?:because|since)|, (?:which|as|with|while))\b.*"
)
_PREAMBLE = re.compile(r"(?i):$|^(?:let|i|hmm|okay|sure|good|great)\b")
_SENTENCE_END = re.compile(r"(?i)(?:(?<=[.!?;]) |\n)(?! ?(?:or|maybe|perhaps|alternatively|it could also be)\b)")
_LIST_NUMBER = re.compile(r"(?s)(?<=\n) ?\d{1,2}[.)] (?=\S)|^1[.)] (?=.*\n ?2[.)] )")
_STEP = re.compile(r"(?i)\bstep \d+[:.]")
_ECHO = re.compile(
    r"(?i)\b(?:give only|answer (?:only|with|yes or no|as hh))\b[^.\n]*|\bconfidence(?: \w+)?: ?[\d.]+ ?%?"
)
_CHOICE_LINE = re.compile(r"(?m)^ ?(?:Option )?\(?([A-Z])(?:[).:]| is) ")
_CONCLUSION = re.compile(r"(?i)(?:so|therefore|thus|hence|in total)\b")
_CORRECTION = re.compile(r"(?i)(?:(?:no|but|oh),? )?(?:wait|actually|correction|i mean)\b")


def read(reply: str, find: Finder, search: Search | None = None) -> Reading | None:
    """The last box or `the answer is` outranks bold type, which outranks the position in the text.

    Every sentence names something, so for a name, `search` looks through prose that marks no answer.
    """
    if (boxes := last_boxes(reply)) is None:
        return None
    text = _prose(reply)
    if marked := _after_markers(_prose(boxes.rest) if boxes.contents else text, find):
        return marked
    if boxed := together([read_sentence(plain(box), find) for box in boxes.contents]):
        return boxed.found("box")
    if marked := _after_markers(text, find):
        return marked
    reading = (
        _emphasised(reply, text, find)
        or (_in_prose(text, find, search) if search else None)
        or _read_passage(text, find)
    )
    # A name that is searched for has no rivals that the rules could tell from other words.
    return reading and reading.found("whole" if search or _is_the_only_value(reading, text, find) else "guess")


def _is_the_only_value(reading: Reading, text: str, find: Finder) -> bool:
    """A finder passes over years and numbers in words where there are others, which is a guess too."""
    if (
        reading.value
        and reading.value.number
        and len({each.value for *_, each in (*numerals(text), *spelled(text))}) > 1
    ):
        return False
    mentions = (mention for line in text.splitlines() for mention in find(line.strip()))
    return all(reading.agrees(Reading(mention.key, mention)) for mention in mentions)


def _prose(reply: str) -> str:
    """Plain text, without the numbers of steps and without what repeats the instructions."""
    return _LIST_NUMBER.sub("", _STEP.sub("", _ECHO.sub("", plain(reply))))


def _after_markers(text: str, find: Finder) -> Reading | None:
    """The value after the last `answer is`."""
    parts = MARKER.split(text)
    readings = [_stated(part.lstrip(), find) for part in parts[1:] if find(part.lstrip()[:_NEAR])]
    if any(re.search(r"(?i)\bor (?:\w+ ){0,2}$", part[-_NEAR:]) for part in parts[:-1]):
        return together([_read_passage(parts[0], find), *readings])
    last = next((reading for reading in reversed(readings) if reading), None)
    # A later marker without a value may take the answer back, as in "the answer is unclear".
    return last if not last or find(parts[-1].lstrip()[:_NEAR]) else last.found("guess")


def _stated(text: str, find: Finder) -> Reading | None:
    """A marker vouches for the value that comes next, and for no other."""
    if not (reading := _read_passage(text, find, stated=True)):
        return None
    following = [Reading(each.key, each) for each in find(_SENTENCE_END.split(text, maxsplit=1)[0].rstrip(". "))[:1]]
    return reading.found("marker" if any(map(reading.agrees, following)) else "guess")


def _emphasised(reply: str, text: str, find: Finder) -> Reading | None:
    """The one value in bold type, unless the reply has opened with its answer."""
    first = _SENTENCE_END.split(text, maxsplit=1)[0]
    if (opening := read_sentence(first, find)) and _opens_with_value(first, opening):
        return None
    reading = together([read_sentence(span, find) for span in bold(reply)])
    return reading if reading and reading.value and not re.search(r"(?i)\b(?:or|not)\b", text) else None


def _in_prose(text: str, find: Finder, search: Search) -> Reading | None:
    """A short first sentence is the whole answer, and a correction or a conclusion replaces what came before it."""
    first, *later = sentences = [each.strip() for each in _SENTENCE_END.split(text)]
    if len(_REMARK.sub(r"\1", first).split()) <= _DIRECT_WORDS and not _PREAMBLE.search(first):
        return None
    if final := [each for each in later if _CORRECTION.match(each) or _CONCLUSION.match(each)]:
        return search(final[-1].rstrip(".!")) or read_sentence(final[-1], find)
    return next(filter(None, (search(sentence.rstrip(".!")) for sentence in sentences if sentence[-1:] != "?")), None)


def _read_passage(text: str, find: Finder, stated: bool = False) -> Reading | None:
    """The first sentence with a value, unless a later one corrects it or concludes the working that it starts."""
    sentences = [each.strip() for each in _SENTENCE_END.split(text)]
    found = [(sentence, reading) for sentence in sentences if (reading := read_sentence(sentence, find))]
    if not found:
        return None
    if corrected := [reading for sentence, reading in found if _CORRECTION.match(sentence)]:
        return corrected[-1]
    # A reply that goes through the choices, a line each, ends with its verdict.
    if len(set(_CHOICE_LINE.findall(text))) > 1 and not stated:
        closing = text[list(_CHOICE_LINE.finditer(text))[-1].end() :].partition("\n")[2]
        if verdict := _read_passage(closing, find):
            return verdict
    if _opens_with_value(*found[0]):
        # "5. 10. 15." is a list of guesses, where "5. 10 is the trap." is an answer and a remark.
        following = sentences[sentences.index(found[0][0]) + 1 :]
        others = takewhile(lambda sentence: sentence and " " not in sentence, following)
        return together([found[0][1], *takewhile(bool, (read_sentence(each, find) for each in others))])
    if stated:
        return found[0][1]
    # Working ends where its last conclusion or equation stands.
    is_working = "=" in found[0][0]
    ends = [reading for sentence, reading in found if _CONCLUSION.match(sentence) or (is_working and "=" in sentence)]
    return (ends or [found[0][1]])[-1]


def _opens_with_value(sentence: str, reading: Reading) -> bool:
    """Whether a sentence is a value with at most a unit after it, or a value, a comma and a remark."""
    if reading.value is None or reading.value.start > 1 or "=" in sentence:
        return False
    rest = sentence[reading.value.end :]
    return len(rest.split()) <= 3 or rest.startswith(",")
