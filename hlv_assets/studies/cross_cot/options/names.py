"""An item's options, and which of them a label means."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import product
from string import ascii_uppercase
from typing import Any

from hlv_assets.files.record import as_text
from hlv_assets.files.values import fold, parse_number, shown
from hlv_assets.studies.cross_cot.items.config import MAX_OPTIONS

NLI = ("entailment", "neutral", "contradiction")
_NLI_LABELS = dict(zip(("e", "n", "c", "true", "either", "false"), NLI * 2, strict=True))

LETTERED_LINE = re.compile(r"^[ \t]*\(?([A-Z])[.):][ \t]+(\S.*)$", re.MULTILINE)


class Options:
    """`names` are what the prompt shows. `labels`, where the file has other words for them, are in the same order."""

    def __init__(self, names: Iterable[str], labels: Iterable[str] = (), *, per_item: bool = False) -> None:
        self.names, self.labels, self.per_item = tuple(names), tuple(labels), per_item
        if not 2 <= len(self.names) <= MAX_OPTIONS:
            raise ValueError(f"an item needs 2 to {MAX_OPTIONS} options, but has {len(self.names)}")
        if not all(self.names):
            raise ValueError("an option is empty")
        self.letters = ascii_uppercase[: len(self.names)]
        self._found: dict[str, int | None] = {}

    def __len__(self) -> int:
        return len(self.names)

    @property
    def lettered(self) -> str:
        return "\n".join(f"{letter}. {name}" for letter, name in zip(self.letters, self.names, strict=True))

    def index(self, label: Any) -> int:
        """The option that a label names. A bare position is never guessed at: files count from 0 or from 1."""
        index = self.find(as_text(label))
        if index is None:
            known = ", ".join(map(shown, self.labels or self.names))
            raise ValueError(
                f"{shown(label)} names no single one of the options {known}. "
                "Mend the label, or set `options` to a mapping from each label to its wording"
            )
        return index

    def find(self, label: str) -> int | None:
        if label not in self._found:
            self._found[label] = self._search(label)
        return self._found[label]

    def _search(self, label: str) -> int | None:
        for spelling in (str, label_key):
            for names in (self.labels, self.names):
                if matches := [index for index, name in enumerate(names) if spelling(name) == spelling(label)]:
                    return matches[0] if len(matches) == 1 else None
        initials = [name[0].upper() for name in self.names]
        if sorted(map(fold, self.names)) == sorted(NLI) and (name := _NLI_LABELS.get(fold(label))):
            return list(map(fold, self.names)).index(name)
        # With fixed options such as Bad and Average, `A` may be a letter or an initial.
        if len(label) == 1 and (index := self.letters.find(label.upper())) >= 0:
            clear = self.per_item or label.upper() not in initials or initials[index] == label.upper()
            return index if clear else None
        return None


@lru_cache(maxsize=4096)
def label_key(label: str) -> str | float:
    """What spellings of one label have in common: `1.0` is `1`, and `Not_Toxic` is `not toxic`."""
    with suppress(ValueError):
        return parse_number(label)
    return fold(label)


def in_order(labels: Iterable[str]) -> list[str]:
    """The distinct labels, numbers by value and words by alphabet, so that a file's order does not matter."""
    spellings = {label_key(label): label for label in sorted(set(labels), reverse=True)}
    return [spellings[key] for key in sorted(spellings, key=lambda key: (isinstance(key, str), key))]


def paired(names: Sequence[str], others: Sequence[str]) -> dict[str, str]:
    """A proposal for a message: each name with the one of as many others that is most like it, or else the next."""

    def likeness(pair: tuple[str, str]) -> float:
        matcher = SequenceMatcher(None, fold(pair[0]), fold(pair[1]))
        return matcher.ratio() if matcher.find_longest_match().size >= 3 else 0

    pairs: dict[str, str] = {}
    for name, other in sorted(product(names, others), key=likeness, reverse=True):
        if name not in pairs and other not in pairs.values():
            pairs[name] = other
    return {name: pairs.get(name, "...") for name in names}


def as_setting(wordings: Mapping[str, str]) -> str:
    """The line of hlv.yaml that gives each label its wording."""
    escaped = {label: text.replace("{", "{{").replace("}", "}}") for label, text in wordings.items()}
    return f"`options: {json.dumps(escaped, ensure_ascii=False)}`"


def listed_in(prompt: str) -> list[str]:
    """The last run of lines `A. ...`, `B. ...` in a prompt, or nothing."""
    names: list[str] = []
    for letter, name in LETTERED_LINE.findall(prompt):
        if letter == "A":
            names = []
        if ascii_uppercase.index(letter) == len(names):
            names.append(name.strip())
    return names if len(names) > 1 else []
