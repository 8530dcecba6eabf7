"""Records from delimited text, whatever its delimiter and whatever stands above its header."""

import csv
import re
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from hlv_assets.errors import HlvError
from hlv_assets.files.formulas import unguard
from hlv_assets.files.record import Record
from hlv_assets.files.text import MAX_LINE_CHARS, nul_error, read_lines
from hlv_assets.files.values import decimal_marks, fold, is_blank, shown, unique_keys

HEADER_SEARCH_LINES = 50

Row = tuple[int, list[str]]
"""A row's first line, and its cells."""


@dataclass(frozen=True)
class _Header:
    delimiter: str
    line: int
    cells: list[str]
    merit: tuple[int, ...]


def read_csv(path: Path, encoding: str, expect: Collection[str]) -> Iterator[Record]:
    csv.field_size_limit(MAX_LINE_CHARS)
    head = list(islice(read_lines(path, encoding), HEADER_SEARCH_LINES))
    expected = {fold(name) for name in expect}
    candidates = [found for delimiter in ",;\t|" for found in _headers(head, delimiter, expected)]
    if not candidates:
        raise HlvError(f"{path}: the first {HEADER_SEARCH_LINES} lines hold no header. Name the columns in line 1.")
    header = max(candidates, key=lambda found: found.merit)
    names = [unguard(cell).strip() for cell in header.cells]
    try:
        unique_keys([(name, None) for name in names if name])
    except ValueError as error:
        raise HlvError(f"{path}:{header.line}: the header {error}.") from None

    # A file that was converted to CRLF has it inside its cells too. Elsewhere, a CR in a cell is data.
    converted = head[header.line - 1].endswith(("\r\n", "\r"))
    body = _body(path, encoding, header, converted)
    decimal = _decimal_mark(islice(body(), 1, None), header.delimiter)
    for line, cells in islice(body(), 1, None):
        if cells != header.cells:
            yield Record(_named(names, cells, f"{path}:{line}"), f"{path}:{line}", decimal)


def _headers(head: list[str], delimiter: str, expected: set[str]) -> Iterator[_Header]:
    """The rows that could be the header: a title has fewer cells than the header below it."""
    reader = csv.reader(head, delimiter=delimiter, skipinitialspace=True)
    rows: list[Row] = []
    with suppress(csv.Error):
        line = 1
        for cells in reader:
            rows.append((line, cells))
            line = reader.line_num + 1
    widest = 0
    for index, (line, cells) in enumerate(rows):
        filled = [cell for cell in cells if not is_blank(cell)]
        if len(filled) > widest and not re.match(r"\s*sep=.?\s*$", head[line - 1]):
            widest = len(filled)
            known = len(expected.intersection(map(fold, filled)))
            # Rows are counted from the top, so that a header with a blank cell does not lose to a data row.
            fitting = sum(len(other) == len(cells) for _, other in rows[index:])
            yield _Header(delimiter, line, cells, (known, widest > 1, fitting, widest))


def _body(path: Path, encoding: str, header: _Header, converted: bool) -> Callable[[], Iterator[Row]]:
    """A function that goes through the rows, the header first, as often as it is called."""

    def lines() -> Iterator[str]:
        for line in islice(read_lines(path, encoding), header.line - 1, None):
            yield line.rstrip("\r\n") + "\n" if converted else line

    def quoted() -> Iterator[Row]:
        return _rows(path, lines(), header)

    def unquoted() -> Iterator[Row]:
        return ((n, line.rstrip("\r\n").split("\t")) for n, line in enumerate(lines(), header.line) if line.strip())

    if header.delimiter == "\t":
        try:
            deque(quoted(), maxlen=0)
        except HlvError:
            # Many TSV files quote nothing, and their text may start with a quotation mark.
            if all(len(cells) == len(header.cells) and "\0" not in "".join(cells) for _, cells in unquoted()):
                return unquoted
            raise
    return quoted


def _rows(path: Path, lines: Iterable[str], header: _Header) -> Iterator[Row]:
    raw: list[str] = []

    def remembered() -> Iterator[str]:
        for text in lines:
            raw.append(text)
            yield text

    line = header.line
    try:
        for cells in csv.reader(remembered(), delimiter=header.delimiter, skipinitialspace=True, strict=True):
            if any("\0" in text for text in raw) and "\0" in re.sub(r'"[^"]*"', "", "".join(raw)):
                raise nul_error(path, line)
            if not all(map(is_blank, cells)):
                yield line, cells
            line += len(raw)
            raw.clear()
    except csv.Error as error:
        raise HlvError(
            f"{path}:{line}: a quoted cell does not end properly ({error}). "
            'Put the whole cell in quotes, and write a quote inside it as "".'
        ) from None


def _decimal_mark(rows: Iterable[Row], delimiter: str) -> str:
    if delimiter == ",":
        return "."
    marks = decimal_marks(cell for _, cells in rows for cell in cells)
    if len(marks) == 1:
        return marks.pop()
    return "" if marks or delimiter == ";" else "."


def _named(names: list[str], cells: list[str], where: str) -> dict[str, str]:
    """Missing cells at the end are empty. A first column with no name holds row numbers, as pandas and R save them."""
    for index, cell in enumerate(cells):
        if index > 0 and not is_blank(cell) and (index >= len(names) or not names[index]):
            raise HlvError(
                f"{where}: cell {index + 1}, {shown(cell)}, has no column name. "
                "Name the column, or put text that holds the delimiter in quotes."
            )
    return {name: unguard(cells[index]) if index < len(cells) else "" for index, name in enumerate(names) if name}
