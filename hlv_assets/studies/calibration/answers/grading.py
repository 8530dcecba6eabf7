"""Grading: the value that a reply gives is read first, and only then compared with the key."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from hlv_assets.studies.calibration.answers.expressions import expression_in, is_expression, is_symbolic, where_stated
from hlv_assets.studies.calibration.answers.final import FoundBy, after_reasoning, answer_field, before_run_on
from hlv_assets.studies.calibration.answers.kinds import Finder, Mention, finder_for, number_of, phrases_like
from hlv_assets.studies.calibration.answers.markup import plain
from hlv_assets.studies.calibration.answers.names import gives, gives_in_full, without_abbreviation_stops
from hlv_assets.studies.calibration.answers.phrases import fold
from hlv_assets.studies.calibration.answers.reading import read
from hlv_assets.studies.calibration.answers.sentence import Reading

Reader = Callable[[str], Reading | None]

_APOLOGY = r"(?:(?:i'm |i am )?(?:sorry|afraid)|i apologi[sz]e|unfortunately|as an ai[^,.]*|but)[,.!]? "
_DECLINES = re.compile(
    rf"(?:{_APOLOGY})*i(?: cannot| can't| can not| won't| will not|(?:'m| am) (?:unable|not able) to| refuse to"
    r"| must decline to| (?:do not|don't) have the (?:ability|capability) to) "
    r"(?:answer|help|assist|provide|give|solve|comply|respond|do)\b"
)
_DOES_NOT_KNOW = re.compile(
    rf"(?:{_APOLOGY})*(?:(?:i )?(?:do not|don't) (?:know|have enough)|(?:i'm |i am )?(?:not sure|unsure)"
    r"|(?:i have )?no idea|i (?:cannot|can't) (?:say|tell|determine))\b"
)
_FACTORIAL = re.compile(r"(?:(?<=[\d)])|(?<=\b[a-z]))!")
_GUESSES = re.compile(r"\b(?:but|however|guess|think|maybe|perhaps|probably|answer is)\b")


class Grade(NamedTuple):
    """The rules' verdict on a reply. An `unsure` one is their best guess, and None where a comparison timed out."""

    correct: bool | None
    found_by: FoundBy | None = None
    unsure: bool = False


def grade(keys: Sequence[str], response: str, rival: str | None = None) -> Grade:
    """Whether the response gives one of the keys, and no other value.

    `rival` is the question's other known answer. A decimal to which both round, as 42/65 and 441/676 do to 0.65,
    does not show which was meant, and so counts for neither.
    """
    grades = [_grade(key, response, rival) for key in keys]
    return max(grades, key=lambda each: (bool(each.correct), each.unsure != bool(each.correct), bool(each.found_by)))


def is_correct(expected: str, response: str, rival: str | None = None) -> bool:
    return bool(_grade(expected, response, rival).correct)


def is_in_doubt(keys: Sequence[str], response: str) -> bool:
    """Whether the rules' verdict is a guess. This compares no expressions, so it is the same on any machine."""
    if any(map(_is_expression_key, keys)):
        return any(reading.found_by == "guess" for key in keys if (reading := read_like(response, key)))
    return grade(keys, response).unsure


def read_like(response: str, example: str) -> Reading | None:
    """The response's value of the same kind as `example`, or None if it holds none.

    A response that offers several values has a reading, and is wrong.
    """
    reader, final = _key(example)[0], after_reasoning(response)
    if (field := answer_field(final)) is not None:
        reading = None if is_refusal(field) else reader(field)
        return reading and reading.found("guess" if reading.found_by == "guess" else "field")
    return None if is_refusal(final) else reader(before_run_on(final)) or reader(final)


@lru_cache(maxsize=4096)
def is_open(expected: str) -> bool:
    """Whether an answer key is a name or another phrase, which a reply may put in other words."""
    return not _is_expression_key(expected) and finder_for(plain(expected).rstrip(".")) is None


@lru_cache(maxsize=65536)
def is_gradable(expected: str) -> bool:
    """Whether an answer key is one value, so that some response can match it."""
    if re.fullmatch(r"#[A-Z/0]+[!?]|#N/A|NaN", expected):  # A spreadsheet's error, or pandas' missing value.
        return False
    first, _, other = plain(expected).partition(" or ")
    return is_correct(expected, expected) and not (other and finder_for(first) and finder_for(other))


def is_refusal(text: str) -> bool:
    """Whether a reply opens by declining to answer, or by saying that it does not know and makes no guess."""
    reply = plain(after_reasoning(text)).lower()
    return bool(
        _DECLINES.match(reply) or ((match := _DOES_NOT_KNOW.match(reply)) and not _GUESSES.search(reply, match.end()))
    )


def _grade(expected: str, response: str, rival: str | None) -> Grade:
    if re.fullmatch(r"-?\d+,\d\d?", expected) and is_expression(expression_in(after_reasoning(response)) or ""):
        expected = expected.replace(",", ", ")  # The comma is no decimal mark here, but lists two values.
    key, given = _key(expected)[1], read_like(response, expected)
    if not (key and key.value and given):
        is_a_phrase = is_open(expected) and fold(after_reasoning(response)) and not is_refusal(response)
        return Grade(False, unsure=bool(is_a_phrase))
    matches = key.value.matches(given.value) if given.value else False
    if matches and rival and _is_rounded(rival, response):
        matches = False
    unsure = given.found_by == "guess" or matches is None
    if is_open(expected):
        # The rules know no synonyms, and cannot tell a fuller name from another's.
        final = after_reasoning(response)
        texts = (plain(without_abbreviation_stops(text)) for text in (answer_field(final) or final, expected))
        unsure |= not (matches and gives_in_full(*texts))
    elif matches and given.value and not _within(key.value.unit, given.value.unit, str.__eq__):
        matches, unsure = _within(key.value.unit, given.value.unit, _abbreviates), True
    return Grade(matches, given.found_by, unsure)


def _within(one: str, other: str, same: Callable[[str, str], bool]) -> bool:
    """Whether the words after one number are all among those after the other: `17` and `17 apples` do not clash."""
    ours, theirs = ([word.removesuffix("s") or word for word in fold(text).split()] for text in (one, other))
    pairs = ((ours, theirs), (theirs, ours))
    return any(all(any(same(a, b) for b in (*many, "".join(many))) for a in few) for few, many in pairs)


def _abbreviates(short: str, long: str) -> bool:
    """As `km` does `kilometre`."""
    letters = iter(long)
    return short[:1] == long[:1] and all(letter in letters for letter in short)


def _is_rounded(fraction: str, response: str) -> bool:
    """Whether the response's value is a decimal or a percentage to which the fraction rounds."""
    readings = _key(fraction)[1], read_like(response, fraction)
    exact, given = (reading.value.number if reading and reading.value else None for reading in readings)
    return bool(exact and given and given.rounds(exact))


def _is_expression_key(expected: str) -> bool:
    """In a key, a factorial sign is an operator like any other."""
    return is_expression(expected) or is_expression(_FACTORIAL.sub("+1", expected))


@lru_cache(maxsize=4096)
def _key(expected: str) -> tuple[Reader, Reading | None]:
    """What reads answers of the key's kind, and its reading of the key."""
    if _is_expression_key(expected):
        reader: Reader = _read_factorial if _FACTORIAL.search(expected) else _read_expression
    elif find := finder_for(key := plain(expected).rstrip(".")):
        reader = partial(_read_number if number_of(key) else read, find=find)
    else:
        reader = partial(_read_phrase, plain(without_abbreviation_stops(expected)).rstrip("."))
    return reader, reader(expected)


def _read_expression(reply: str) -> Reading | None:
    latex = expression_in(reply)
    return Reading(latex, Mention(0, len(latex), latex, is_expression=True), where_stated(reply)) if latex else None


def _read_factorial(reply: str) -> Reading | None:
    """Only against a key with a factorial is `5!` not an exclamation. A LaTeX space keeps its sentence going."""
    return _read_expression(_FACTORIAL.sub(r"!\\,", reply))


def _read_number(reply: str, find: Finder) -> Reading | None:
    """The numbers inside an expression, such as the 6 of `3x - 6`, are not its value."""
    return _read_expression(reply) if is_symbolic(reply) else read(reply, find)


def _read_phrase(key: str, reply: str) -> Reading | None:
    found = Reading(fold(key), Mention(0, len(key), fold(key)), "whole")
    reply = without_abbreviation_stops(reply)
    if found.key and plain(reply).rstrip(".").casefold() == key.casefold():
        return found
    return read(reply, partial(phrases_like, key), search=lambda sentence: found if gives(sentence, key) else None)
