"""The rows of the table `logits` for one cell, from a reader's stored readings or from an import."""

import pyarrow as pa
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from hlv_assets.studies.base import Partition
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.import_parquet import IMPORT_SCHEMA
from hlv_assets.studies.cross_cot.imported_prompts import has_other_order, is_other_prompt
from hlv_assets.studies.cross_cot.plan import CrossCotPlan
from hlv_assets.studies.cross_cot.shard_schemas import READING_SCHEMA


def logits_of_readings(plan: CrossCotPlan, cell: Partition, con: DuckDBPyConnection) -> DuckDBPyRelation:
    """Each trace that has been read gets its item's step 0, and then its own steps."""
    model, source = cell.owner, cell.source or ""
    shards = plan.reader_shards[model]
    read = [(key, trace) for key, same in plan.readings(source).items() if key in shards.shard_of for trace in same]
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
    con.register("readings", shards.rows(plan.keys_to_read(source), READING_SCHEMA))
    return con.sql(sql.text("logits_from_readings.sql"))


def logits_of_imports(plan: CrossCotPlan, cell: Partition, con: DuckDBPyConnection) -> DuckDBPyRelation:
    """Each is compared with its item as that is now: the project's prompt may have changed since the import."""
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
