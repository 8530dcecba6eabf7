"""The report's figures and tables as files."""

from pathlib import Path

import duckdb

from hlv_assets.files.write import atomic, write_csv
from hlv_assets.report.canvas import render
from hlv_assets.report.contents import provenance_tables, study_sections
from hlv_assets.report.latex import to_latex
from hlv_assets.report.parts import Chart, Table
from hlv_assets.report.results import Results


def export_report(con: duckdb.DuckDBPyConnection, folder: Path, probability_mode: str = "linear") -> list[Path]:
    """Write every figure as SVG and PDF and every table as CSV and LaTeX, and return their paths."""
    results = Results(con, probability_mode)
    parts = [part for section in study_sections(results) for part in section.parts] + provenance_tables(results)
    paths = []
    for part in parts:
        stem = Path(folder) / part.name
        paths += _figure_files(part, stem) if isinstance(part, Chart) else _table_files(part, stem)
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
