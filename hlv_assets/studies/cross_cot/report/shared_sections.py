"""The two sections that several experiments put their tables into, and what those tables have in common."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import pandas as pd

from hlv_assets.report.elements import Section, Table, filled
from hlv_assets.report.results import where
from hlv_assets.report.wording import Row
from hlv_assets.studies.cross_cot.report.results import CrossCotResults, Dataset

INSTRUMENTS = Section(
    "instruments",
    "Orders and estimators",
    "Whether the scores depend on the order of the options, or on how a reader's probabilities are obtained.",
    [],
)
INSIDE = Section(
    "inside",
    "Inside the traces",
    "Which sentences move a reader, which decide the source's own answer, and how far answers depend on the trace.",
    [],
)

TOP_ROWS = 10
SHORT_TEXT = "if(length(text) > 400, left(text, 400) || '…', text) AS text"


def sections(
    results: CrossCotResults, section: Section, tables: Callable[[CrossCotResults, Dataset], Iterator[Table]]
) -> list[Section]:
    """The section once for each dataset, with that dataset's tables."""
    return [
        replace(section, elements=filled(tables(results, dataset)), when={"dataset": dataset.name})
        for dataset in results.datasets
    ]


def rows_of(results: CrossCotResults, table: str, dataset: Dataset | None = None) -> pd.DataFrame:
    rows = results.frame(f"FROM {table} ORDER BY ALL")
    return where(rows, dataset=dataset.name) if dataset else rows


def by_dataset(results: CrossCotResults, rows: pd.DataFrame) -> Iterator[tuple[Dataset, pd.DataFrame]]:
    return ((dataset, own) for dataset in results.datasets if len(own := where(rows, dataset=dataset.name)))


def trace_address(row: Row) -> dict[str, str]:
    """The link to the trace that a row is about."""
    trace = {"trace": row["cot_source"], "replicate": str(row["replicate"])}
    reader = row.get("model", row["cot_source"])
    return {"view": "items", "item": row["uid"], "of": row["dataset"], **trace, "reader": reader}


def at_both_ends(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["progress"].isin((0, 1))]
