"""The rows of each Cross-CoT asset. The connection has views of the partition's inputs, and of `items`."""

import pyarrow as pa
from duckdb import DuckDBPyConnection

from hlv_assets.cross_cot.analysis.grid import grid_tables
from hlv_assets.cross_cot.analysis.metrics import cell_metrics, item_metrics
from hlv_assets.cross_cot.analysis.step_calibration import step_calibration
from hlv_assets.cross_cot.analysis.yardsticks import yardsticks
from hlv_assets.cross_cot.prefixes import cuts
from hlv_assets.pipeline.cross_cot_plan import CrossCotPlan
from hlv_assets.pipeline.graph import Partition
from hlv_assets.pipeline.provenance import models_table, settings_table
from hlv_assets.pipeline.sources import ControlSource
from hlv_assets.pipeline.units import READING_SCHEMA
from hlv_assets.store.rows import as_table
from hlv_assets.store.sql import Tables, sql_text

_UNKNOWN = dict.fromkeys(["answer", "n_tokens", "seed", "sampling", "donor_uid"])
"""The columns of `traces` that only some kinds of source have."""


def build(plan: CrossCotPlan, asset: str, partition: Partition, con: DuckDBPyConnection) -> Tables:
    config, bootstrap = plan.config, plan.project.config.bootstrap
    match asset:
        case "items":
            settings = settings_table(plan.project.config, "datasets", "cross_cot")
            return {"items": con.table("items"), **yardsticks(con, config.protocol, bootstrap), "settings": settings}
        case "traces":
            return _traces(plan, partition)
        case "prefixes":
            return _prefixes(plan, con)
        case "logits":
            return _logits(plan, partition, con)
        case "metrics":
            con.register("scored", item_metrics(con, config.protocol)["item_metrics"])
            con.execute("DROP VIEW item_metrics; CREATE TEMP TABLE item_metrics AS FROM scored")
            return {**cell_metrics(con, bootstrap), "item_metrics": con.table("item_metrics")}
        case "step_calibration":
            return step_calibration(con, config.ece_bins, bootstrap)
        case _:
            return grid_tables(con, bootstrap)


def show_items(plan: CrossCotPlan, con: DuckDBPyConnection) -> None:
    """Make `items` the current ones, whether or not that asset has been materialized."""
    con.execute("DROP VIEW IF EXISTS items")
    con.register("items", plan.item_table)


def _traces(plan: CrossCotPlan, partition: Partition) -> Tables:
    source = plan.sources[partition.owner]
    about = {"cot_source": source.name, "kind": source.kind, "control": None, "base_source": None}
    if isinstance(source, ControlSource):
        about |= {"control": source.control, "base_source": source.base.name}
    keys = ({"dataset": t.item.dataset, "uid": t.item.uid, "replicate": t.replicate} for t in source.traces)
    rows = (_UNKNOWN | row | key | about for key, row in zip(keys, source.load(source.traces), strict=True))
    return {
        "traces": as_table("traces", rows),
        "sources": as_table("sources", [about]),
        "models": models_table(plan.work("traces", partition)),
    }


def _prefixes(plan: CrossCotPlan, con: DuckDBPyConnection) -> Tables:
    traces = con.sql("SELECT dataset, uid, cot_source, replicate, reasoning FROM traces").to_arrow_table()
    steps = [cuts(text.as_py(), plan.config.num_chunks, plan.config.method) for text in traces["reasoning"]]
    con.register("cut", traces.append_column("cuts", pa.array(steps, pa.list_(pa.list_(pa.int32())))))
    rows = "SELECT * EXCLUDE (reasoning, cuts), generate_subscripts(cuts, 1) - 1 AS step, unnest(cuts) AS cut FROM cut"
    return {"prefixes": con.sql(f"SELECT *, cut[1] AS n_units, cut[2] AS end_offset FROM ({rows}) AS steps")}


def _logits(plan: CrossCotPlan, cell: Partition, con: DuckDBPyConnection) -> Tables:
    model, source = cell.owner, cell.source or ""
    if not (works := plan.work("logits", cell)):
        rows = list(plan.imports.rows[model, source].values())
        con.register(
            "imported", plan.imports.take(rows, "dataset", "uid", "model", "cot_source", "replicate", "logits")
        )
        return {"logits": con.sql(sql_text("cross_cot/logits_from_imports"))}
    shelf = works[0].shelf
    read = [(key, trace) for key, same in plan.readings(source).items() if key in shelf.homes for trace in same]
    wanted = {
        "key": pa.array([plan.item_key(trace.item) for _, trace in read] + [key for key, _ in read], pa.string()),
        "position": [*range(len(read))] * 2,
        "dataset": [trace.item.dataset for _, trace in read] * 2,
        "uid": [trace.item.uid for _, trace in read] * 2,
        "replicate": [trace.replicate for _, trace in read] * 2,
        "model": pa.repeat(model, 2 * len(read)),
        "cot_source": pa.repeat(source, 2 * len(read)),
    }
    con.register("wanted", pa.table(wanted))
    con.register("readings", shelf.rows(works[0].keys, READING_SCHEMA))
    return {"logits": con.sql(sql_text("cross_cot/logits_from_readings")), "models": models_table(works)}
