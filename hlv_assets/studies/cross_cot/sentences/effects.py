"""The rows of `sentence_effects` for one cell, from its reader's stored readings."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import pyarrow as pa
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from hlv_assets.store.macros import define_macros
from hlv_assets.store.rows import Row
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.plan import CrossCotPlan
from hlv_assets.studies.cross_cot.sentences.work import SENTENCE_SCHEMA, SentenceReading
from hlv_assets.studies.cross_cot.sources.source import SourceTrace, with_traces
from hlv_assets.work.partitions import Partition
from hlv_assets.work.units import Unit

_TEXTS = pa.schema(
    {
        **dict.fromkeys(("key", "dataset", "uid"), pa.string()),
        "replicate": pa.int32(),
        "ends": pa.list_(pa.int32()),
        "texts": pa.list_(pa.large_string()),
    }
)


def effects_of(plan: CrossCotPlan, cell: Partition, con: DuckDBPyConnection) -> DuckDBPyRelation:
    """A cell's rows. The connection has the view `items`."""
    works = plan.of(SentenceReading).works(cell)
    readings = works[0].rows() if works else SENTENCE_SCHEMA.empty_table()
    units = [unit for work in works for unit in work.kind.plan(work)]
    con.register("readings", readings)
    con.register("texts", pa.Table.from_pylist(list(_texts(units, readings)), _TEXTS))
    con.register("cell", pa.Table.from_pylist([cell.where]))
    define_macros(con, sql.MACROS)
    return con.sql(sql.text("sentence_effects.sql"))


def _texts(units: Sequence[Unit[SourceTrace]], readings: pa.Table) -> Iterator[Row]:
    """The text before each stored cut of each trace, back to the cut before."""
    ends = defaultdict(list)
    for key, end in zip(readings["key"].to_pylist(), readings["end_offset"].to_pylist(), strict=True):
        ends[key].append(end)
    for (unit,), row in with_traces(unit for unit in units if unit.key in ends):
        trace, own = unit.input.trace, sorted(ends[unit.key])
        texts = [row["reasoning"][start:end].strip() for start, end in zip([0, *own], own, strict=False)]
        names = {"dataset": trace.item.dataset, "uid": trace.item.uid, "replicate": trace.replicate}
        yield {"key": unit.key, **names, "ends": own, "texts": texts}
