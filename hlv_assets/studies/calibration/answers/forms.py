"""The kind of answer that a question's own text asks for. Live use has nothing else to go by."""

import re
from functools import lru_cache
from typing import Literal

from hlv_assets.studies.calibration.answers.final import answer_field
from hlv_assets.studies.calibration.answers.markup import plain

Kind = Literal["verdict", "letter", "time", "weekday", "fraction", "number", "change", "name"]

_INSTRUCTION = re.compile(r"(?im)(?:^|(?<=[.?!)] )|(?<=\())(?:please )?(?:answer|give|reply|respond|express)\b[^.?\n]*")
_OPTIONS = re.compile(r"(?s)\b[Aa]\) .*\b[Bb]\) |\bA[.:] .*\bB[.:] ")
_SIGNED = re.compile(r"(?i)\bnegative if\b|\b(?:net|percent(?:age)?) change\b")
# In both tables the first match counts: "the name of the day" is a weekday, not a name.
_INSTRUCTED: dict[Kind, str] = {
    "verdict": r"\b(?:yes ?(?:or|/) ?no|true ?(?:or|/) ?false)\b",
    "letter": r"\b(?:the|a|one|its|option) letter\b|(?-i:\bA(?:,| or) B\b)",
    "time": r"\bhh:mm\b",
    "weekday": r"\b(?:name of the day|day name|day of the week|weekday)\b",
    "fraction": r"\bfraction\b",
    "number": r"^(?!.*\bor\b).*\b(?:number|integer|year|percentage|decimal)\b",
    "name": r"\b(?:name|symbol)\b",
}
_ASKED: dict[Kind, str] = {
    "weekday": r"\b(?:what|which) day of the week\b[^.?]*\?$",
    "fraction": r"^(?![^?]*percent).*\bwhat is the (?:probability|chance)\b[^.?]*\?$",
    "number": r"\b(?:how many|what percentage)\b[^.?]*\?$|\bwhat is \(?-?\d(?:[\d\W]|of|plus|minus|times)*\?$",
}


@lru_cache(maxsize=4096)
def kind_asked(question: str) -> Kind | None:
    """What the last instruction names, as in `Answer with a fraction`. Without one, what `How many` and the like imply.

    None if the text leaves it open. `change` is a number that a word such as `decrease` makes negative.
    """
    instructions = _INSTRUCTION.findall(question)
    if instructions:
        kind = next(filter(None, (_first(_INSTRUCTED, each) for each in reversed(instructions))), None)
    else:
        kind = None if _OPTIONS.search(question) else _first(_ASKED, question.strip())
    return "change" if kind == "number" and _SIGNED.search(question) else kind


@lru_cache(maxsize=4096)
def listed_choices(question: str) -> dict[str, str]:
    """The choices that stand on lines such as `A. trout`, by their letters."""
    return dict(re.findall(r"(?m)^\(?([A-Z])[.)] (.+)$", question))


def as_letter(answer: str, question: str) -> str:
    """The letter of the choice that an answer repeats. Any other answer stays as it is."""
    choices, written = listed_choices(question), answer_field(answer) or answer
    exact = [letter for letter, text in choices.items() if text == written.strip()]
    letters = exact or [letter for letter, text in choices.items() if _bare(text) == _bare(written)]
    is_one = len({choices[letter] for letter in letters}) == 1
    return letters[0] if is_one and not re.fullmatch("[a-z]", _bare(written)) else answer


def _bare(text: str) -> str:
    return plain(text).casefold().rstrip(". ")


def _first(patterns: dict[Kind, str], text: str) -> Kind | None:
    return next((kind for kind, pattern in patterns.items() if re.search(pattern, text, re.I | re.S)), None)
