"""The report's figures and tables as files."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import duckdb

from hlv_assets.errors import HlvError
from hlv_assets.files.records import stream_records
from hlv_assets.files.write import csv_text, write_file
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
        for suffix, content in _files_of(element).items():
            paths.append(folder / f"{element.name}.{suffix}")
            write_file(paths[-1], content)
    return paths


def _modes_in(tables: Iterable[Path]) -> set[str | None]:
    """The probability modes that exported tables name in their first row. A file that is no table names none."""
    found = set()
    for path in tables:
        with suppress(HlvError):
            found.add(next(stream_records(path)).values.get(MODE))
    return found - {None}


def _files_of(element: Chart | Table) -> Mapping[str, str | bytes]:
    if isinstance(element, Chart):
        return dict(zip(("svg", "pdf"), render(for_paper(element), ["svg", "pdf"]), strict=True))
    return {"csv": csv_text(*element.records()), "tex": to_latex(element)}
