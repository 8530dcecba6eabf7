"""Grading: the value that a reply gives is read first, and only then compared with the key."""

import re
from functools import lru_cache

from hlv_assets.studies.calibration.answers.kinds import Finder, finder_for
from hlv_assets.studies.calibration.answers.markup import plain
from hlv_assets.studies.calibration.answers.reading import read
from hlv_assets.studies.calibration.answers.sentence import Reading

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
_GUESSES = re.compile(r"\b(?:but|however|guess|think|maybe|perhaps|probably|answer is)\b")


def is_correct(expected: str, response: str, rival: str | None = None) -> bool:
    """Whether the response gives the expected value, and no other.

    `rival` is the question's other known answer. A decimal to which both round, as 42/65 and 441/676 do to 0.65,
    does not show which was meant, and so counts for neither.
    """
    key, given = _key(expected)[1], read_like(response, expected)
    matches = bool(key and key.value and given and given.value and key.value.matches(given.value))
    return matches and not (rival and _is_rounded(rival, response))


def read_like(response: str, example: str) -> Reading | None:
    """The response's value of the same kind as `example`, or None if it holds none.

    A response that offers several values has a reading, and is wrong.
    """
    return None if is_refusal(response) else read(response, _key(example)[0])


def is_gradable(expected: str) -> bool:
    """Whether an answer key is one value, so that some response can match it."""
    return is_correct(expected, expected)


def is_refusal(text: str) -> bool:
    """Whether a reply opens by declining to answer, or by saying that it does not know and makes no guess."""
    reply = plain(text).lower()
    return bool(
        _DECLINES.match(reply) or ((match := _DOES_NOT_KNOW.match(reply)) and not _GUESSES.search(reply, match.end()))
    )


def _is_rounded(fraction: str, response: str) -> bool:
    """Whether the response's value is a decimal or a percentage to which the fraction rounds."""
    readings = _key(fraction)[1], read_like(response, fraction)
    exact, given = (reading.value.number if reading and reading.value else None for reading in readings)
    return bool(exact and given and given.rounds(exact))


@lru_cache(maxsize=4096)
def _key(expected: str) -> tuple[Finder, Reading | None]:
    find = finder_for(plain(expected).rstrip("."))
    return find, read(expected, find)
