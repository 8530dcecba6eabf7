"""Records from JSON: one object per line, an array of objects, bare or under a key, or an object keyed by id."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from hlv_assets.errors import HlvError, suggestion
from hlv_assets.files.record import Record
from hlv_assets.files.tables import Columns
from hlv_assets.files.text import MIB, check_size, read_lines
from hlv_assets.files.values import DECODER, TOO_DEEP, check_nested, fold, shown

MAX_DOCUMENT_BYTES = 2048 * MIB

_NEXT = re.compile(r"[^\s,:]")

Member = tuple[Any, int, int]
"""A value, its offset in the text, and its line."""


def read_json(path: Path, encoding: str | None, columns: Columns) -> Iterator[Record]:
    """The content decides between the forms, since JSONL files are often named `.json`."""
    lines = ((number, line) for number, line in enumerate(read_lines(path, encoding), 1) if line.strip())
    head = list(islice(lines, 2))
    if len(head) == 2 and head[0][1].lstrip().startswith("{") and head[0][1].rstrip().endswith("}"):
        each = (_members(path, line.rstrip(), 0, number) for number, line in chain(head, lines))
        return (_record(value, f"{path}:{line}") for value, _, line in chain.from_iterable(each))
    check_size(path, MAX_DOCUMENT_BYTES)
    return _document(path, "".join(line.rstrip("\r\n") + "\n" for line in read_lines(path, encoding)), columns)


def _document(path: Path, text: str, columns: Columns) -> Iterator[Record]:
    members, shared = list(_members(path, text, 0, 1)), {}
    if len(members) == 1 and isinstance(whole := members[0][0], dict) and whole:
        inner = dict(zip(whole, list(_members(path, text, members[0][1] + 1, members[0][2]))[1::2], strict=True))
        if under := _key_of_records(path, whole, columns):
            members = [inner[under]]
            # An expected text beside the records, such as an instruction, belongs to each of them.
            expected = set(map(fold, columns.expected)) - {"uid", "id"}
            shared = {key: part for key, part in whole.items() if isinstance(part, str) and fold(key) in expected}
        elif all(isinstance(part, dict) for part in whole.values()):
            for key, (value, _, line) in inner.items():
                record = _record(value, f"{path}:{line}")
                yield record if record.has("uid", "id") else _record({**value, "id": key}, record.where)
            return
    if len(members) == 1 and isinstance(members[0][0], list):
        members = list(_members(path, text, members[0][1] + 1, members[0][2]))
    # On a single line, only its position tells a record from the others.
    one_line = len(members) > 1 and members[0][2] == members[-1][2]
    for n, (value, _, line) in enumerate(members, 1):
        record = _record(value, f"{path}:{line}" + f" (record {n})" * one_line)
        yield _record(shared | record.values, record.where) if shared else record


def _key_of_records(path: Path, whole: dict[str, Any], columns: Columns) -> str | None:
    """The key of the array whose objects have the most expected fields. None if the whole is itself a record."""
    firsts = {key: part[0] for key, part in whole.items() if isinstance(part, list) and dict in map(type, part[:1])}
    if columns.under:
        if columns.under not in firsts:
            raise HlvError(f"{path}: has no records under '{columns.under}'. {suggestion(columns.under, firsts)}")
        return columns.under
    expected = {fold(name.partition(".")[0]) for name in columns.expected}
    merits = {key: len(expected.intersection(map(fold, first))) for key, first in firsts.items()}
    own = len(expected.intersection(map(fold, whole)))
    best = [key for key in merits if merits[key] == max(merits.values()) and (merits[key] > own or not own)]
    if len(best) > 1:
        raise HlvError(
            f"{path}: has records under {' and '.join(map(shown, best))}. "
            "Name one key in the setting `records`, or save its array as a file of its own."
        )
    return best[0] if best else None


def _members(path: Path, text: str, start: int, line: int) -> Iterator[Member]:
    """The values from `start` to the end of the text or of their container. `json` has no other way to their lines."""
    first_line, at, end = line - text.count("\n", 0, start), start, start
    while (found := _NEXT.search(text, end)) and not (start and found[0] in "]}"):
        line, at = line + text.count("\n", at, found.start()), found.start()
        try:
            value, end = DECODER.raw_decode(text, at)
        except json.JSONDecodeError as error:
            where = f"{path}:{first_line + error.lineno - 1}"
            raise HlvError(f"{where}: not valid JSON at column {error.colno}: {error.msg}. Mend the line.") from None
        except (RecursionError, ValueError) as error:
            fault = TOO_DEEP if isinstance(error, RecursionError) else error
            raise HlvError(f"{path}:{line}: the JSON that starts here {fault}.") from None
        yield value, at, line


def _record(value: Any, where: str) -> Record:
    if not isinstance(value, dict):
        raise HlvError(f"{where}: a record is a JSON object with named fields, but here is {shown(value)}.")
    try:
        check_nested(value)
    except ValueError as error:
        raise HlvError(f"{where}: the record {error}.") from None
    return Record(value, where)
