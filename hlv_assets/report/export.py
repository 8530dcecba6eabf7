"""The report's figures and tables as files."""

from collections.abc import Sequence
from pathlib import Path

import duckdb

from hlv_assets.files.write import atomic, write_csv
from hlv_assets.report.canvas import render
from hlv_assets.report.elements import Chapter, Chart, Table
from hlv_assets.report.latex import to_latex
from hlv_assets.report.page import provenance_tables
from hlv_assets.report.results import Results


def export_report(con: duckdb.DuckDBPyConnection, chapters: Sequence[Chapter], folder: Path) -> list[Path]:
    """Write every figure as SVG and PDF and every table as CSV and LaTeX, and return their paths."""
    elements = [each for chapter in chapters for section in chapter.sections for each in section.elements]
    paths = []
    for element in elements + provenance_tables(Results(con), chapters):
        stem = Path(folder) / element.name
        paths += _figure_files(element, stem) if isinstance(element, Chart) else _table_files(element, stem)
    return paths


def _figure_files(chart: Chart, stem: Path) -> list[Path]:
    svg, pdf = render(chart.draw, chart.note, ["svg", "pdf"])
    return [_write(stem.with_suffix(".svg"), svg), _write(stem.with_suffix(".pdf"), pdf)]


def _table_files(table: Table, stem: Path) -> list[Path]:
    csv = stem.with_suffix(".csv")
    write_csv(csv, *table.records())
    return [csv, _write(stem.with_suffix(".tex"), to_latex(table).encode())]


def _write(path: Path, content: bytes) -> Path:
    with atomic(path) as temporary:
        temporary.write_bytes(content)
    return path
