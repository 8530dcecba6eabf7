"""Which option each letter of a prompt stands for. A reader answers with a letter, so the labels must follow them."""

import re
from collections.abc import Sequence
from functools import lru_cache
from string import ascii_uppercase

from hlv_assets.studies.cross_cot.options.names import NLI, listed_in

Order = tuple[int | None, ...]
"""For each letter, the position of its option among some names. None where the prompt does not tell."""

_LETTER = re.compile(r"""(?<![\w'’])([A-Z])["'*]*(?:\s?[.):\]=–—-]|(?=\s\()|\s(?:for|if|means|when)\b)""")
_SENTENCE_END = re.compile(r"[.?!](?:\s|$)|\n")
_NLI_WORDS = (
    ("neutral", r"neither|maybe|may|might|possibly|undetermined|unknown|unclear|uncertain|enough|cannot tell"),
    ("contradiction", r"contradict\w*|false|(?:not|never|cannot be) true|^no$"),
    ("entailment", r"(?<!not )(?:entail\w*|implies|follows|true)|yes"),
)
"""Other words for the NLI labels. The first that fits counts: "may be true" is neutral."""


@lru_cache(maxsize=256)
def order_in(prompt: str, names: tuple[str, ...]) -> Order:
    """From lines such as `A. entailment`, or else from running text: `A for entailment`, or `entailment (A)`."""
    if len(lines := listed_in(prompt)) == len(names):
        return _distinct([_option(line, names) for line in lines])
    letters = ascii_uppercase[: len(names)]
    marks = [mark for mark in _LETTER.finditer(prompt) if mark[1] in letters]
    after, before = dict[str, int](), dict[str, int]()
    for n, mark in enumerate(marks):
        following = prompt[mark.end() : marks[n + 1].start() if n + 1 < len(marks) else None]
        preceding = prompt[marks[n - 1].end() if n else 0 : mark.start()]
        for found, text in ((after, _SENTENCE_END.split(following)[0]), (before, _SENTENCE_END.split(preceding)[-1])):
            if (option := _option(text, names)) is not None:
                found[mark[1]] = option
    readings = [_distinct([found.get(letter) for letter in letters]) for found in (after, before)]
    return min(readings, key=lambda order: order.count(None))


def completed(order: Order) -> tuple[int, ...] | None:
    """The whole order, if it is known. Of three or more letters, the last unknown one has the option that is left."""
    left = [option for option in range(len(order)) if option not in order]
    if len(left) > (len(order) > 2):
        return None
    return tuple(left[0] if option is None else option for option in order)


def is_reordered(order: Order) -> bool:
    return any(option not in (None, place) for place, option in enumerate(order))


def _distinct(options: Sequence[int | None]) -> Order:
    return tuple(option if options.count(option) == 1 else None for option in options)


def _option(text: str, names: tuple[str, ...]) -> int | None:
    """The one option that some text names."""
    if same := [n for n, name in enumerate(names) if name.strip() == text.strip()]:
        return same[0] if len(same) == 1 else None
    words, known = _words(text), [_words(name) for name in names]
    named = [name for name in known if name and f" {name} " in f" {words} "]
    # "very good" holds "good" too, and "not toxic" is not "toxic".
    named = [name for name in named if not any(name != other and f" {name} " in f" {other} " for other in named)]
    named = [name for name in named if not re.search(rf"\b(?:not|non|no|never|t) (?:\w+ )?{name}\b", words)]
    if len(named) != 1 and sorted(known) == sorted(NLI):
        named = [label for label, pattern in _NLI_WORDS if re.search(rf"\b(?:{pattern})\b", words)][:1]
    return known.index(named[0]) if len(named) == 1 else None


def _words(text: str) -> str:
    return " ".join(re.findall(r"(?:(?<!\w)-(?=\d))?[^\W_]+", text.casefold()))
