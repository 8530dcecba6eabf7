"""One row of a file, which knows where it came from."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby
from typing import Any, TypeVar
from unicodedata import normalize

from hlv_assets.errors import HlvError
from hlv_assets.files.values import fold, is_blank, parse_nested, parse_number, shown

T = TypeVar("T")


@dataclass(frozen=True)
class Record:
    """The accessors take alternative names, best first, and ignore letter case, spaces and underscores in them.

    A null or blank value counts as missing. `decimal` is the file's decimal mark, or empty if it is unknown.
    """

    values: dict[str, Any]
    where: str
    decimal: str = "."

    def error(self, message: str) -> HlvError:
        return HlvError(f"{self.where}: {message}")

    def keys(self, *names: str) -> list[str]:
        """The record's own spellings of the names, whether or not they have a value."""
        return list(_spellings(tuple(self.values), names))

    def key(self, *names: str) -> str | None:
        """The record's own spelling of the first name that has a value."""
        if len(spelled := _spellings(tuple(self.values), names)) < 2:
            return spelled[0] if spelled and not is_blank(self.values[spelled[0]]) else None
        keys = [key for key in spelled if not is_blank(self.values[key])]
        for other in keys[1:]:
            if fold(other) == fold(keys[0]) and self.values[other] != self.values[keys[0]]:
                raise self.error(f"'{keys[0]}' and '{other}' name the same field but differ. Rename or remove one.")
        return keys[0] if keys else None

    def has(self, *names: str) -> bool:
        return self.key(*names) is not None

    def get(self, *names: str) -> Any:
        """The value as it stands, or None."""
        key = self.key(*names)
        return None if key is None else self.values[key]

    def parse(self, parser: Callable[[Any], T], *names: str) -> T:
        """A required value through a parser, whose ValueError becomes a message with file, line and field."""
        key = self.key(*names)
        if key is None:
            raise self.missing(*names)
        try:
            return parser(self.values[key])
        except ValueError as error:
            raise self.error(f"field '{key}': {error}.") from None

    def missing(self, *names: str) -> HlvError:
        if keys := self.keys(*names):
            return self.error(f"field '{keys[0]}' is empty. Fill it in, or remove the record.")
        others = f" (or {', '.join(map(repr, names[1:]))})" if names[1:] else ""
        found = ", ".join(map(shown, list(self.values)[:30])) or "none"
        return self.error(f"no field '{names[0]}'{others}. The record's fields are: {found}.")

    def text(self, *names: str) -> str:
        """Required text, without the spaces around it."""
        return self.parse(as_text, *names)

    def name(self, field: str) -> str:
        """Required text, in which an accent is the same whether it is stored as one character or as two."""
        return normalize("NFC", self.text(field))

    def number(self, *names: str) -> float:
        return self.parse(self.as_number, *names)

    def integer(self, *names: str) -> int:
        return self.parse(self.as_integer, *names)

    def nested(self, *names: str) -> Any:
        """A required value, with a list or mapping that a cell spells as JSON unpacked."""
        return self.parse(parse_nested, *names)

    def reaching(self, names: Iterable[str]) -> "Record":
        """The record with a field for each dotted name, such as `example.premise`, that leads into a nested value."""
        found: dict[str, Any] = {}
        for name in names:
            if "." in name and not self.keys(name):
                outer, inner = name.split(".", 1)
                if self.has(outer) and isinstance(nested := self.nested(outer), dict | list):
                    fields = nested.items() if isinstance(nested, dict) else enumerate(nested)
                    part = Record({str(key): value for key, value in fields}, self.where).reaching([inner])
                    found |= {name: part.get(inner)} if part.keys(inner) else {}
        return Record(self.values | found, self.where, self.decimal) if found else self

    def as_number(self, value: Any) -> float:
        return parse_number(value, self.decimal)

    def as_integer(self, value: Any) -> int:
        number = self.as_number(value)
        if not number.is_integer() or abs(number) >= 2**31 or "%" in str(value):
            raise ValueError(f"{shown(value)} is not a whole number below 2^31")
        return int(number)


def refuse_lookalikes(records: Iterable[Record], field: str) -> None:
    """A name that is typed in two ways would split its rows over two groups."""
    spellings: dict[str, tuple[str, Record]] = {}
    for record in records:
        name = record.name(field)
        other, first = spellings.setdefault(normalize("NFKC", name).casefold().rstrip("."), (name, record))
        if name != other:
            raise record.error(f"field '{field}' is '{name}' here, but '{other}' at {first.where}. Spell it one way.")


def as_text(value: Any) -> str:
    if isinstance(value, dict | list | tuple | bytes) or (isinstance(value, float) and not math.isfinite(value)):
        raise ValueError(f"{shown(value)} is not text")
    return str(value).lower() if isinstance(value, bool) else str(value).strip()


def verbatim(value: Any) -> str:
    """Text with the spaces around it, which a model reads too."""
    return value if isinstance(value, str) else as_text(value)


def as_prose(value: Any) -> str:
    """Text for a prompt. A list has a line for each of its texts."""
    return "\n".join(map(as_text, value)) if isinstance(value, list) else verbatim(value)


@lru_cache(maxsize=4096)
def _spellings(keys: tuple[str, ...], names: tuple[str, ...]) -> tuple[str, ...]:
    """Cached, because the records of a file mostly have the same keys."""
    index = _index(keys)
    return tuple(key for name in names for key in index.get(fold(name), ()))


@lru_cache(maxsize=256)
def _index(keys: tuple[str, ...]) -> dict[str, list[str]]:
    return {name: list(alike) for name, alike in groupby(sorted(keys, key=fold), fold)}
