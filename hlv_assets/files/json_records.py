"""Records from JSON: one object per line, an array of objects, or an object keyed by id."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from hlv_assets.errors import HlvError
from hlv_assets.files.record import Record
from hlv_assets.files.text import MIB, check_size, read_lines
from hlv_assets.files.values import DECODER, TOO_DEEP, check_nested, shown

MAX_DOCUMENT_BYTES = 2048 * MIB

_SPACE = re.compile(r"\s*")
_PUNCTUATION = re.compile(r"[\s,:]*")


def read_json(path: Path, encoding: str) -> Iterable[Record]:
    """The content decides between the forms, since JSONL files are often named `.json`."""
    lines = ((number, line) for number, line in enumerate(read_lines(path, encoding), 1) if line.strip())
    head = list(islice(lines, 2))
    if len(head) == 2 and head[0][1].lstrip().startswith("{") and head[0][1].rstrip().endswith("}"):
        documents = (_Document(path, line.rstrip(), number) for number, line in chain(head, lines))
        return (record for document in documents for record in document.objects())
    check_size(path, MAX_DOCUMENT_BYTES)
    text = "".join(line.rstrip("\r\n") + "\n" for line in read_lines(path, encoding))
    return _Document(path, text, 1).records()


class _Document:
    """JSON text, read from front to back so that each record has its line."""

    def __init__(self, path: Path, text: str, first_line: int) -> None:
        self.path, self.text, self.first_line = path, text, first_line
        self._at, self._line = 0, first_line

    def objects(self) -> list[Record]:
        return [self._record(value, at) for at, value in self._values()]

    def records(self) -> list[Record]:
        values = list(self._values())
        if len(values) > 1:
            return [self._record(value, at) for at, value in values]
        at, value = values[0]
        if isinstance(value, list):
            return self._array(value, at)
        if isinstance(value, dict) and value:
            if all(isinstance(part, dict) for part in value.values()):
                members = zip(value.items(), self._starts(at)[::2], strict=True)
                return [self._keyed(key, part, start) for (key, part), start in members]
            if len(value) == 1 and isinstance(wrapped := next(iter(value.values())), list):
                return self._array(wrapped, self._starts(at)[1])
        return [self._record(value, at)]

    def _array(self, values: list[Any], start: int) -> list[Record]:
        starts = self._starts(start)
        # On a single line, only its position tells a record from the others.
        one_line = len(starts) > 1 and self.text.find("\n", starts[0], starts[-1]) < 0
        members = enumerate(zip(starts, values, strict=True), 1)
        return [self._record(value, at, f" (record {n})" if one_line else "") for n, (at, value) in members]

    def _keyed(self, key: str, value: dict[str, Any], at: int) -> Record:
        record = self._record(value, at)
        return record if record.has("uid", "id") else self._record({**value, "id": key}, at)

    def _values(self) -> Iterator[tuple[int, Any]]:
        at = self._skip(_SPACE, 0)
        while at < len(self.text):
            value, end = self._decode(at)
            yield at, value
            at = self._skip(_SPACE, end)

    def _starts(self, container: int) -> list[int]:
        """Where the elements, or the keys and values in turn, of a well-formed container start."""
        starts, at = [], self._skip(_SPACE, container + 1)
        while self.text[at] not in "]}":
            starts.append(at)
            at = self._skip(_PUNCTUATION, self._decode(at)[1])
        return starts

    def _skip(self, pattern: re.Pattern[str], at: int) -> int:
        match = pattern.match(self.text, at)
        return match.end() if match else at

    def _decode(self, at: int) -> tuple[Any, int]:
        try:
            return DECODER.raw_decode(self.text, at)
        except json.JSONDecodeError as error:
            where = f"{self.path}:{self.first_line + error.lineno - 1}"
            raise HlvError(f"{where}: not valid JSON at column {error.colno}: {error.msg}. Mend the line.") from None
        except RecursionError:
            raise HlvError(f"{self._where(at)}: the record {TOO_DEEP}.") from None
        except ValueError as error:
            raise HlvError(f"{self._where(at)}: the JSON that starts here {error}.") from None

    def _record(self, value: Any, at: int, position: str = "") -> Record:
        where = self._where(at) + position
        if not isinstance(value, dict):
            raise HlvError(f"{where}: a record is a JSON object with named fields, but here is {shown(value)}.")
        try:
            check_nested(value)
        except ValueError as error:
            raise HlvError(f"{where}: the record {error}.") from None
        return Record(value, where)

    def _where(self, at: int) -> str:
        """Positions are asked for in rising order, so lines are counted once."""
        self._line += self.text.count("\n", self._at, at)
        self._at = at
        return f"{self.path}:{self._line}"
