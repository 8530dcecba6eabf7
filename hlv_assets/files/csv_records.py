"""Records from delimited text."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from hlv_assets.errors import HlvError
from hlv_assets.files.record import Record
from hlv_assets.files.tables import HEADER_SEARCH_LINES, Columns, Row, find_header, table_records
from hlv_assets.files.text import MAX_LINE_CHARS, nul_error, read_lines
from hlv_assets.files.values import decimal_marks


def read_csv(path: Path, encoding: str | None, columns: Columns) -> Iterator[Record]:
    """The delimiter is the one that gives the best header. `csv.Sniffer` is misled by a title and by cells of prose."""
    csv.field_size_limit(MAX_LINE_CHARS)
    head = list(islice(read_lines(path, encoding), HEADER_SEARCH_LINES))
    top = ["\n" if re.fullmatch(r"\s*sep=.?\s*", line) else line for line in head]
    headers = {each: header for each in ",;\t|" if (header := find_header(_first_rows(path, top, each), columns))}
    if not headers:
        raise HlvError(f"{path}: the first {HEADER_SEARCH_LINES} lines hold no header. Name the columns in line 1.")
    delimiter, header = max(headers.items(), key=lambda found: found[1].merit)

    def lines() -> Iterator[str]:
        # A file that was converted to CRLF has it inside its cells too. Elsewhere, a CR in a cell is data.
        converted = head[header.line - 1].endswith(("\r\n", "\r"))
        for line in islice(read_lines(path, encoding), header.line - 1, None):
            yield line.rstrip("\r\n") + "\n" if converted else line

    def rows(quoted: bool) -> Iterator[Row]:
        split = ((n, line.rstrip("\r\n").split("\t")) for n, line in enumerate(lines(), header.line) if line.strip())
        return _rows(path, lines(), delimiter, header.line) if quoted else split

    quoted = True
    try:
        deque(rows(quoted) if delimiter == "\t" else (), maxlen=0)
    except HlvError:  # Many TSV files quote nothing, and their text may start with a quotation mark.
        quoted = any(len(cells) != len(header.cells) or "\0" in "".join(cells) for _, cells in rows(False))
    body = (cell for _, cells in islice(rows(quoted), 1, None) for cell in cells)
    marks = {"."} if delimiter == "," else decimal_marks(body)
    decimal = marks.pop() if len(marks) == 1 else "" if marks or delimiter == ";" else "."
    return table_records(str(path), header, rows(quoted), columns, decimal)


def _first_rows(path: Path, head: list[str], delimiter: str) -> Iterator[Row]:
    with suppress(HlvError):
        yield from _rows(path, head, delimiter, 1, strict=False)


def _rows(path: Path, lines: Iterable[str], delimiter: str, line: int, strict: bool = True) -> Iterator[Row]:
    raw: list[str] = []

    def remembered() -> Iterator[str]:
        for text in lines:
            raw.append(text)
            yield text

    try:
        for cells in csv.reader(remembered(), delimiter=delimiter, skipinitialspace=True, strict=strict):
            if any("\0" in text for text in raw) and "\0" in re.sub(r'"[^"]*"', "", "".join(raw)):
                raise nul_error(path, line)
            yield line, cells
            line += len(raw)
            raw.clear()
    except csv.Error as error:
        raise HlvError(
            f"{path}:{line}: a quoted cell does not end properly ({error}). "
            'Put the whole cell in quotes, and write a quote inside it as "".'
        ) from None
