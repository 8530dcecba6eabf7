"""The report's figures and tables as files."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import duckdb

from hlv_assets.errors import HlvError
from hlv_assets.files.records import stream_records
from hlv_assets.files.write import atomic, write_csv
from hlv_assets.report.elements import Chapter, Chart, Table, kind_of
from hlv_assets.report.figures import for_paper, render
from hlv_assets.report.latex import to_latex
from hlv_assets.report.page import provenance_tables
from hlv_assets.report.results import Results

MODE = "probability_mode"


def export_report(
    con: duckdb.DuckDBPyConnection, chapters: Sequence[Chapter], folder: Path, mode: str | None = None
) -> list[Path]:
    """Write every figure as SVG and PDF and every table as CSV and LaTeX, and return their paths.

    Names do not tell the probability mode, so if `folder` has another mode's files, these go into `folder/<mode>`.
    """
    choices = {name: value for chapter in chapters for name, value in chapter.defaults.items()}
    choices |= {MODE: mode} if mode else {}
    sections = [section for chapter in chapters for section in chapter.sections if section.applies(choices)]
    elements = [each for section in sections for each in section.elements]
    kinds = {kind_of(each) for one in sections if MODE in one.when for each in one.elements}
    if _modes_in(path for kind in kinds for path in folder.glob(f"{kind}-*.csv")) - {choices.get(MODE)}:
        folder /= choices[MODE]
    paths = []
    for element in elements + provenance_tables(Results(con), chapters):
        stem = folder / element.name
        paths += _figure_files(element, stem) if isinstance(element, Chart) else _table_files(element, stem)
    return paths


def _modes_in(tables: Iterable[Path]) -> set[str | None]:
    """Those that exported tables name in their first row. A file that is no table names none."""
    found = set()
    for path in tables:
        with suppress(HlvError):
            found.add(next(stream_records(path)).values.get(MODE))
    return found - {None}


def _figure_files(chart: Chart, stem: Path) -> list[Path]:
    svg, pdf = render(for_paper(chart), ["svg", "pdf"])
    return [_write(stem.with_suffix(".svg"), svg), _write(stem.with_suffix(".pdf"), pdf)]


def _table_files(table: Table, stem: Path) -> list[Path]:
    path = stem.with_suffix(".csv")
    write_csv(path, *table.records())
    return [path, _write(stem.with_suffix(".tex"), to_latex(table).encode())]


def _write(path: Path, content: bytes) -> Path:
    with atomic(path) as temporary:
        temporary.write_bytes(content)
    return path
