"""The study's SQL files, its tables and its macros."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby
from pathlib import Path

from hlv_assets.store.macros import read_macros
from hlv_assets.store.schema import Column, Table, read_tables
from hlv_assets.studies.cross_cot.metrics import METRICS, RELEASED_METRICS, Metric

FOLDER = Path(__file__).parent


@cache
def text(name: str) -> str:
    return (FOLDER / name).read_text(encoding="utf-8")


@cache
def tables(metrics: tuple[Metric, ...] = METRICS) -> dict[str, Table]:
    """The schema. Its columns with `{metric}` in their names are repeated for each metric."""
    templates = read_tables(text("schema.sql")) | read_tables(text("inside_schema.sql"))
    return {name: replace(table, columns=tuple(_columns(table, metrics))) for name, table in templates.items()}


def _columns(table: Table, metrics: Sequence[Metric]) -> Iterator[Column]:
    """The columns of newer metrics come last, so that those of the released ones keep their places."""
    names = ", ".join(f"`{metric.name}`" for metric in metrics)

    def filled(columns: Sequence[Column], chosen: Sequence[Metric]) -> Iterator[Column]:
        for metric in chosen:
            words = {"metric": metric.name, "description": metric.description, "metrics": names}
            yield from (Column(c.name.format(**words), c.type, c.comment.format(**words)) for c in columns)

    for is_template, neighbours in groupby(table.columns, _is_template):
        yield from filled(list(neighbours), RELEASED_METRICS if is_template else metrics[:1])
    yield from filled(list(filter(_is_template, table.columns)), metrics[len(RELEASED_METRICS) :])


def _is_template(column: Column) -> bool:
    return "{metric}" in column.name


MACROS = read_macros(text("macros.sql"))
