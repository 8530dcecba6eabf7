"""The rows of `sentence_effects` for one cell, from its reader's stored readings."""

from collections import defaultdict
from collections.abc import Iterator

import pyarrow as pa
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from hlv_assets.store.macros import define_macros
from hlv_assets.store.rows import Row
from hlv_assets.studies.base import Partition
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.plan import CrossCotPlan
from hlv_assets.studies.cross_cot.shard_schemas import SENTENCE_SCHEMA

_TEXTS = pa.schema(
    {
        **dict.fromkeys(("key", "dataset", "uid"), pa.string()),
        "replicate": pa.int32(),
        "ends": pa.list_(pa.int32()),
        "texts": pa.list_(pa.large_string()),
    }
)


def effects_of(plan: CrossCotPlan, cell: Partition, con: DuckDBPyConnection) -> DuckDBPyRelation:
    """It takes the view `items`."""
    readings = plan.sentence_shards[cell.owner].rows(list(plan.readings_as_given(cell.source)), SENTENCE_SCHEMA)
    con.register("readings", readings)
    con.register("texts", pa.Table.from_pylist(list(_texts(plan, cell.source or "", readings)), _TEXTS))
    con.register("cell", pa.Table.from_pylist([cell.where]))
    define_macros(con, sql.MACROS)
    return con.sql(sql.text("sentence_effects.sql"))


def _texts(plan: CrossCotPlan, source: str, readings: pa.Table) -> Iterator[Row]:
    """The text before each stored cut of each trace, back to the cut before."""
    ends = defaultdict(list)
    for key, end in zip(readings["key"].to_pylist(), readings["end_offset"].to_pylist(), strict=True):
        ends[key].append(end)
    keys = {trace: key for key, same in plan.readings_as_given(source).items() if key in ends for trace in same}
    for trace, row in plan.sources[source].stream(list(keys)):
        own = sorted(ends[keys[trace]])
        texts = [row["reasoning"][start:end].strip() for start, end in zip([0, *own], own, strict=False)]
        names = {"dataset": trace.item.dataset, "uid": trace.item.uid, "replicate": trace.replicate}
        yield {"key": keys[trace], **names, "ends": own, "texts": texts}
