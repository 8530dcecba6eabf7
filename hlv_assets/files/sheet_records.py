"""Records from a sheet of an Excel or OpenDocument workbook."""

import io
import logging
import re
import warnings
import zipfile
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from hlv_assets.errors import HlvError, suggestion
from hlv_assets.files.record import Record
from hlv_assets.files.tables import Columns, Row, find_header, table_records

log = logging.getLogger(__name__)


def read_sheet(path: Path, columns: Columns) -> Iterator[Record]:
    """The first sheet among those with the most expected columns. Dates and fractional numbers keep their types."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(path.read_bytes()))
        cells = {name: book.get_sheet_by_name(name).to_python(skip_empty_area=False) for name in book.sheet_names}
    except CalamineError as error:
        raise HlvError(f"{path}: cannot be read as a workbook ({error}). If it is an archive, unpack it.") from None
    if columns.under and columns.under not in cells:
        raise HlvError(f"{path}: has no sheet '{columns.under}'. {suggestion(columns.under, cells)}")
    for name, row, column in _percent_cells(path):
        cells[name][row][column] = f"{Decimal(repr(cells[name][row][column])).scaleb(2):f}%"
    cells = {columns.under: cells[columns.under]} if columns.under else cells
    sheets: dict[str, list[Row]] = {name: list(enumerate(map(_typed, rows), 1)) for name, rows in cells.items()}
    headers = {name: header for name, rows in sheets.items() if (header := find_header(rows, columns))}
    most = max((header.merit[0] for header in headers.values()), default=0)
    if names := [name for name, header in headers.items() if header.merit[0] == most]:
        if names[1:]:
            others = ", ".join(map(repr, names[1:]))
            log.warning(f"{path}: the sheet '{names[0]}' is read, and not {others}. The setting `records` chooses.")
        yield from table_records(f"{path}:{names[0]}", headers[names[0]], sheets[names[0]], columns)


def _percent_cells(path: Path) -> Iterator[tuple[str, int, int]]:
    """The sheet, row and column of each number that an XLSX file shows as a percentage. It stores 50% as 0.5."""
    from openpyxl import load_workbook

    if not zipfile.is_zipfile(path) or not zipfile.Path(path, "xl/workbook.xml").exists():
        return
    with warnings.catch_warnings(action="ignore"), path.open("rb") as file:
        for sheet in load_workbook(file, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()  # Some programs state a wrong size.
            for cell in (cell for row in sheet.iter_rows() for cell in row):
                if type(cell.value) in (int, float) and "%" in re.sub(r'".*?"|\\.', "", cell.number_format):
                    yield sheet.title, cell.row - 1, cell.column - 1


def _typed(cells: list) -> list:
    """A workbook holds the id 7 as 7.0."""
    return [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in cells]
