"""The study's SQL files, its tables and its macros."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import groupby
from pathlib import Path

import pyarrow as pa

from hlv_assets.extensions import Extensions
from hlv_assets.store.macros import read_macros
from hlv_assets.store.rows import as_table
from hlv_assets.store.schema import Column, Table, tables_in
from hlv_assets.store.sql import sql_in
from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.cross_cot.metrics import METRICS, Metric, all_metrics

text = partial(sql_in, Path(__file__).parent)

MACROS = read_macros(text("macros.sql"))

_TEMPLATES = tables_in(Path(__file__).parent)
_NAMES_IN_QUERIES = ("p", "q", "position", "repeat", "mode", "last_step", "label_dist", "label_counts", "scale_order")


@cache
def tables(metrics: tuple[Metric, ...] = METRICS) -> dict[str, Table]:
    """The schema. Its columns with `{metric}` in their names are repeated for each metric."""
    return {name: replace(table, columns=tuple(_columns(table, metrics))) for name, table in _TEMPLATES.items()}


def item_table(items: Sequence[Item]) -> pa.Table:
    rows = (vars(item) | {"prompt": item.prompt or None, "label_dist": item.label_dist or None} for item in items)
    return as_table(tables()["items"], rows)


def metrics_of(extensions: Extensions) -> tuple[Metric, ...]:
    """Our metrics and a project's own, whose names must leave the columns beside theirs alone."""
    scored = (tables()[name] for name, table in _TEMPLATES.items() if any(map(_is_template, table.columns)))
    return all_metrics(extensions, [*_NAMES_IN_QUERIES, *(column.name for table in scored for column in table.columns)])


def _columns(table: Table, metrics: Sequence[Metric]) -> Iterator[Column]:
    names = ", ".join(f"`{metric.name}`" for metric in metrics)
    for is_template, neighbours in groupby(table.columns, _is_template):
        columns = list(neighbours)
        for metric in metrics if is_template else metrics[:1]:
            words = {"metric": metric.name, "description": metric.description, "metrics": names}
            yield from (Column(c.name.format(**words), c.type, c.comment.format(**words)) for c in columns)


def _is_template(column: Column) -> bool:
    return "{metric}" in column.name
