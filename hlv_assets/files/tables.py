"""Records from rows of cells, whatever stands above their header."""

from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from hlv_assets.errors import HlvError
from hlv_assets.files.formulas import unguard
from hlv_assets.files.record import Record
from hlv_assets.files.values import fold, is_blank, shown, unique_keys

HEADER_SEARCH_LINES = 50

Unnamed = Callable[[list[str]], list[str] | None]
Row = tuple[int, list[Any]]
"""A row's first line, and its cells."""


class Columns(NamedTuple):
    """What tells a file's records from the rest of it.

    `expected` names tell a header from a title. `unnamed` names the columns if it finds that a row is no header.
    `under` is the JSON key or the sheet that holds the records, if a setting says so.
    """

    expected: Collection[str]
    unnamed: Unnamed
    under: str | None


class Header(NamedTuple):
    merit: tuple[int, ...]
    line: int
    cells: list[Any]


def find_header(table: Iterable[Row], columns: Columns) -> Header | None:
    """The likeliest among the first rows. A title has fewer cells than the header below it."""
    expected, rows, found, widest = set(map(fold, columns.expected)), list(islice(table, HEADER_SEARCH_LINES)), [], 0
    for index, (line, cells) in enumerate(rows):
        if len(filled := [fold(str(cell)) for cell in cells if not is_blank(cell)]) > widest:
            widest = len(filled)
            # Rows are counted from the top, so that a header with a blank cell does not lose to a data row.
            fitting = sum(len(other) == len(cells) for _, other in rows[index:])
            found.append(Header((len(expected.intersection(filled)), widest > 1, fitting, widest), line, cells))
    return max(found, key=lambda header: header.merit, default=None)


def table_records(
    file: str, header: Header, rows: Iterable[Row], columns: Columns, decimal: str = "."
) -> Iterator[Record]:
    """Missing cells at the end are empty. A first column with no name holds row numbers, as pandas and R save them."""
    given = [unguard(str(cell)).strip() for cell in header.cells]
    names = columns.unnamed(given) or given
    try:
        unique_keys([(name, None) for name in names if name])
    except ValueError as error:
        raise HlvError(f"{file}:{header.line}: the header {error}.") from None
    last: Row = (0, [])
    for line, cells in rows:
        if line < header.line or all(map(is_blank, cells)) or (cells == header.cells and names is given):
            continue
        for index, cell in enumerate(cells):
            if index > 0 and not is_blank(cell) and (index >= len(names) or not names[index]):
                raise HlvError(
                    f"{file}:{line}: cell {index + 1}, {shown(cell)}, has no column name. "
                    "Name the column, or put text that holds the delimiter in quotes."
                )
        last = line, cells
        values = [unguard(cell) if isinstance(cell, str) else cell for cell in cells] + [""] * len(names)
        yield Record(
            {name: value for name, value in zip(names, values, strict=False) if name}, f"{file}:{line}", decimal
        )
    if _is_totals(last[1]):
        raise HlvError(f"{file}:{last[0]}: the last row seems to hold totals. Remove it, or move it up if it does not.")


def _is_totals(cells: list[Any]) -> bool:
    """A label such as "Total", and nothing else but numbers."""
    words = [fold(cell) for cell in cells if isinstance(cell, str) and any(map(str.isalpha, cell))]
    return len(words) == 1 and words[0].rstrip(":") in ("total", "totals", "grandtotal", "sum")
