"""The assets `traces` and `prefixes`."""

import pyarrow as pa
from duckdb import DuckDBPyConnection

from hlv_assets.store.rows import Row, as_stream, as_table
from hlv_assets.store.sql import Tables
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.choices import resolved
from hlv_assets.studies.cross_cot.options.orders import order_of
from hlv_assets.studies.cross_cot.plan import WRITE, CrossCotPlan
from hlv_assets.studies.cross_cot.sources.source import TraceRef, as_given
from hlv_assets.studies.cross_cot.text.prefixes import cuts
from hlv_assets.studies.cross_cot.traces.work import Writing
from hlv_assets.studies.cross_cot.traces.writing import NOT_WRITTEN
from hlv_assets.work.assets import model_asset, table_asset
from hlv_assets.work.partitions import Partition
from hlv_assets.work.study import Part


@model_asset(WRITE, Writing, deps=("items",), also_fills=("sources", "order_traces"))
def traces(plan: CrossCotPlan, partition: Partition, con: DuckDBPyConnection) -> Tables:
    """A source's chain of thought for each item: written by a model, imported, or changed by a control or a hint."""
    source, tables = plan.sources[partition.owner], sql.tables()
    unknown = dict.fromkeys(column.name for column in tables["traces"].columns)

    def stream(table: str, chosen: list[TraceRef]) -> pa.RecordBatchReader:
        rows = (
            unknown
            | row
            | {"dataset": item.dataset, "uid": item.uid, "replicate": replicate, "cot_source": source.name}
            | ({"option_order": order_of(item), "prompt": item.prompt} if item.order else {})
            for (item, replicate, *_), row in source.stream(chosen)
        )
        return as_stream(tables[table], rows)

    about: Row = {"cot_source": source.name, "kind": source.kind, "control": source.control, "label": source.label}
    about["base_source"] = plan.origin(partition).source if source.control else None
    about["redaction"] = plan.config.redaction if source.control == "redacted" else None
    listed = [*source.traces, *source.declined]
    found: Tables = {
        "traces": stream("traces", as_given(listed)),
        "sources": as_table(tables["sources"], [about]),
    }
    if reordered := [trace for trace in listed if trace.item.order]:
        found["order_traces"] = stream("order_traces", reordered)
    return found


@table_asset(
    WRITE, deps=("traces",), settings=("cross_cot.num_chunks", "cross_cot.method"), assumes=CrossCotPlan.word_counting
)
def prefixes(plan: CrossCotPlan, partition: Partition, con: DuckDBPyConnection) -> Tables:
    """Where each trace is cut into steps, from no reasoning at step 0 to the whole trace."""
    con.execute("SET threads = 1")  # Each would hold texts of its own.
    method = resolved(plan.config.method, plan.config.protocol)
    written = f"FROM traces WHERE coalesce(finish_reason, '') NOT IN {NOT_WRITTEN}"
    batches = con.sql(f"SELECT dataset, uid, cot_source, replicate, reasoning {written}").to_arrow_reader(256)
    names, steps = [batches.schema.empty_table().drop_columns("reasoning")], []
    for batch in batches:
        # A copy, since any part of a batch keeps all of it in memory.
        names.append(pa.Table.from_pylist(batch.drop_columns("reasoning").to_pylist(), names[0].schema))
        steps += [cuts(text.as_py(), plan.config.num_chunks, method) for text in batch["reasoning"]]
    con.register("cut", pa.concat_tables(names).append_column("cuts", pa.array(steps, pa.list_(pa.list_(pa.int32())))))
    each = "SELECT * EXCLUDE (cuts), generate_subscripts(cuts, 1) - 1 AS step, unnest(cuts) AS cut FROM cut"
    columns = f"cut[1] AS n_units, cut[2] AS end_offset, step / {plan.config.num_chunks} AS progress"
    return {"prefixes": con.sql(f"SELECT *, {columns} FROM ({each}) AS steps")}


PART = Part([traces, prefixes])
