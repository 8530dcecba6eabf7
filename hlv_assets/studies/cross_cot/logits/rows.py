"""The rows of the table `logits` for one cell, from a reader's stored readings or from an import."""

from collections import defaultdict

import pyarrow as pa
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from hlv_assets.store.macros import define_macros
from hlv_assets.store.sql import Tables
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.imports.prompts import has_other_order, is_other_prompt
from hlv_assets.studies.cross_cot.imports.store import IMPORT_SCHEMA, Slot
from hlv_assets.studies.cross_cot.logits.work import Reading
from hlv_assets.studies.cross_cot.options.orders import order_of, spelled
from hlv_assets.studies.cross_cot.options.reordering import orders_for
from hlv_assets.studies.cross_cot.plan import CrossCotPlan
from hlv_assets.studies.cross_cot.sources.source import TraceRef
from hlv_assets.work.partitions import Partition

Read = list[tuple[str, TraceRef]]
"""Traces that have been read, each with the key of its reading."""


def logits_of_readings(plan: CrossCotPlan, cell: Partition, con: DuckDBPyConnection) -> Tables:
    """`logits`, and with other option orders `order_logits`."""
    (work,) = plan.of(Reading).works(cell)
    by_key = plan.of(Reading).traces_by_key(cell.source)
    read = [(key, trace) for key, same in by_key.items() if key in work.shards.shard_of for trace in same]
    con.register("readings", work.rows())
    found: Tables = {"logits": _steps(plan, cell, con, "as_given", [each for each in read if not each[1].item.order])}
    if plan.has_orders(cell):
        define_macros(con, sql.MACROS)
        _steps(plan, cell, con, "in_orders", _in_every_order(plan, read)).create_view("lettered")
        found["order_logits"] = con.sql(sql.text("order_logits.sql"))
    return found


def _steps(plan: CrossCotPlan, cell: Partition, con: DuckDBPyConnection, name: str, read: Read) -> DuckDBPyRelation:
    """Each trace gets its item's step 0, and then its own steps. `name` is for the view that lists them."""
    wanted = {
        "key": pa.array([trace.item.prompt_key for _, trace in read] + [key for key, _ in read], pa.string()),
        "position": [*range(len(read))] * 2,
        "dataset": [trace.item.dataset for _, trace in read] * 2,
        "uid": [trace.item.uid for _, trace in read] * 2,
        "replicate": [trace.replicate for _, trace in read] * 2,
        "option_order": pa.array([order_of(trace.item) for _, trace in read] * 2, pa.string()),
        "model": pa.repeat(cell.model, 2 * len(read)),
        "cot_source": pa.repeat(cell.source, 2 * len(read)),
    }
    con.register(name, pa.table(wanted).slice(0, len(read) if plan.is_without_reasoning(cell.source) else None))
    return con.sql(sql.text("logits_from_readings.sql").format(wanted=name, num_chunks=plan.config.num_chunks))


def _in_every_order(plan: CrossCotPlan, read: Read) -> Read:
    """The traces under the listed orders, of those items and replicates that have been read under all of them."""
    by_slot: dict[Slot, dict[str, tuple[str, TraceRef]]] = defaultdict(dict)
    for key, trace in read:
        by_slot[trace.item.dataset, trace.item.uid, trace.replicate][order_of(trace.item)] = key, trace
    found = []
    items = {(item.dataset, item.uid): item for item in plan.listed_items}
    for (dataset, uid, _), traces in by_slot.items():
        listed = (
            list(map(spelled, orders_for(items[dataset, uid], plan.config.option_orders))) if len(traces) > 1 else []
        )
        found += [traces[order] for order in listed] if traces.keys() >= set(listed) else []
    return found


def logits_of_imports(plan: CrossCotPlan, cell: Partition, con: DuckDBPyConnection) -> DuckDBPyRelation:
    """Each reading is compared with its item as that is now: the project's prompt may have changed since the import."""
    imports, items = plan.imports, {(item.dataset, item.uid): item for item in plan.items}
    slots = imports.rows[cell.model, cell.source or ""]
    item_of = dict(sorted((number, items[slot[:2]]) for slot, number in slots.items() if slot[:2] in items))
    rows = imports.take(list(item_of), "dataset", "uid", "model", "cot_source", "replicate", "prompt", "options")
    compared = list(zip(rows["prompt"].to_pylist(), rows["options"].to_pylist(), item_of.values(), strict=True))
    more = {
        "logits": pa.chunked_array(list(imports.read(item_of, "logits")), IMPORT_SCHEMA.field("logits").type),
        "other_prompt": pa.array([is_other_prompt(prompt, item) for prompt, _, item in compared], pa.bool_()),
        "other_options": pa.array([has_other_order(*each) for each in compared], pa.bool_()),
    }
    con.register("imported", pa.table({name: rows[name] for name in rows.column_names[:-2]} | more))
    return con.sql(sql.text("logits_from_imports.sql"))
