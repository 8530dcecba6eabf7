"""Whether answers to a question agree. It takes the question's text and never its right answer, as live use must."""

import re
from functools import lru_cache

from hlv_assets.studies.calibration.answers.expressions import is_expression, stated_expression
from hlv_assets.studies.calibration.answers.final import after_reasoning, answer_field
from hlv_assets.studies.calibration.answers.forms import Kind, as_letter, kind_asked
from hlv_assets.studies.calibration.answers.grading import read_like
from hlv_assets.studies.calibration.answers.markup import plain
from hlv_assets.studies.calibration.answers.phrases import fold
from hlv_assets.studies.calibration.answers.sentence import Reading

# The grader takes the kind of value from an example. Any key that is none of the others stands for a name.
_EXAMPLES: dict[Kind, str] = {
    "verdict": "yes",
    "letter": "A",
    "time": "13:00",
    "weekday": "monday",
    "fraction": "1/2",
    "number": "1",
    "change": "-1",
    "name": "",
}
# The most telling first: "noon on day 3" is a time, not a number.
_GUESSES: tuple[Kind, ...] = ("time", "verdict", "weekday", "number", "name")
_OPTION = re.compile(r"(?i)(?:^|\b(?:option|choice|is) )\(?[a-z](?:\)|\.?$|: )|(?-i:^[A-Z]\. [^A-Z])")
_UNFINISHED = re.compile(r"(?i)(?::|\bis|\bthe following|\bas follows)\W*$")


def read_answer(answer: str, question: str) -> Reading | None:
    """The answer's value, or None if it holds none of the kind that the question asks for."""
    kind = kind_asked(question)
    return _read(as_letter(answer, question) if kind == "letter" else answer, kind)


@lru_cache(maxsize=65536)
def _read(answer: str, asked: Kind | None) -> Reading | None:
    answer = after_reasoning(answer)
    answer = field if (field := answer_field(answer)) is not None else answer
    stated = stated_expression(answer) or ""
    if asked in (None, "number", "fraction") and is_expression(stated.rpartition("=")[2]) and not _OPTION.match(answer):
        return read_like(answer, r"\pi")
    text = plain(answer)
    kinds: tuple[Kind, ...] = (asked,) if asked else ("letter", *_GUESSES) if _OPTION.search(text) else _GUESSES
    for kind in kinds:
        if kind == "name" and _UNFINISHED.search(text):
            return None
        if reading := read_like(answer, _EXAMPLES[kind]):
            return reading
    # "None" and "not enough information" name nothing, and may still be the right answer.
    return Reading(fold(text)) if "name" in kinds and fold(text) else None


class SharedKeys:
    """Gives one key to the answers to a question that agree, so that SQL can compare them.

    No normal form could: 0.33 agrees with 1/3 and with 33/100, which differ. An answer takes the key of the first
    one that it agrees with.
    """

    def __init__(self) -> None:
        self._keys: dict[Reading, str] = {}

    def of(self, reading: Reading) -> str:
        if reading not in self._keys:
            self._keys[reading] = next((key for seen, key in self._keys.items() if seen.agrees(reading)), reading.key)
        return self._keys[reading]
