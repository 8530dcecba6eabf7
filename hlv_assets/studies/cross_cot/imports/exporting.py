"""`hlv export`: a source's traces and a cell's logits in the released CoT-HLV format."""

import json
import shelve
from collections.abc import Collection, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
from duckdb import DuckDBPyConnection

from hlv_assets.errors import HlvError, suggestion
from hlv_assets.files.write import write_jsonl
from hlv_assets.store.export import BATCH_ROWS, export, write_rows
from hlv_assets.store.layout import Layout
from hlv_assets.store.rows import batched
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.imports.store import Imports, Slot


def export_traces(layout: Layout, path: Path, *, source: str, model: str | None, dataset: str | None) -> None:
    def write(con: DuckDBPyConnection) -> None:
        rows = _records_without_texts(con, source, model, dataset)
        if not len(rows):
            raise HlvError(f"{layout.database}: has no {'logits' if model else 'traces'} for that choice.")
        slots = list(zip(*(rows[name].to_pylist() for name in ("dataset", "uid", "replicate")), strict=True))
        imports = Imports(layout)
        imported = [imports.rows.get((model, source), {}).get(slot) for slot in slots]
        own = zip(imported, rows["InputQ"].to_pylist(), strict=True)
        prompts = [(number is not None and imports.prompts[number]) or prompt for number, prompt in own]
        rows = rows.set_column(rows.column_names.index("InputQ"), "InputQ", pa.array(prompts, pa.string()))
        rows = rows.select([name for name in rows.column_names if rows[name].null_count < len(rows)])
        # Texts wait on disk, since they are stored in one order and written in another.
        with TemporaryDirectory(prefix="hlv-") as folder, shelve.open(f"{folder}/texts") as texts:
            texts.update((repr(slot), text) for slot, text in _traces(con, source, set(slots)))
            records = (row for batch in rows.to_batches(BATCH_ROWS) for row in batch.to_pylist())
            if "ReasoningQ" in rows.column_names:
                records = (
                    row | {"ReasoningQ": texts.get(repr(slot))} for row, slot in zip(records, slots, strict=True)
                )
            if path.suffix.lower() == ".jsonl":
                # Records that were imported get back the fields that the tables have no column for.
                fields = imports.texts({number for number in imported if number is not None}, "other_fields")
                texts.update((repr(number), text) for number, text in fields)
                others = (json.loads(texts.get(repr(number), "{}")) for number in imported)
                write_jsonl(path, (row | more for row, more in zip(records, others, strict=True)))
            else:
                batches = (pa.RecordBatch.from_pylist(some, rows.schema) for some in batched(records))
                write_rows(pa.RecordBatchReader.from_batches(rows.schema, batches), path)

    export(layout, write)


def _records_without_texts(con: DuckDBPyConnection, source: str, model: str | None, dataset: str | None) -> pa.Table:
    chosen = (("--source", source, "cot_source", "sources"), ("--model", model, "model", "logits"))
    for flag, name, column, table in (*chosen, ("--dataset", dataset, "dataset", "items")):
        names = [row[0] for row in con.execute(f"SELECT DISTINCT {column} FROM {table}").fetchall()]
        if name and name not in names:
            raise HlvError(f"{flag}: the results have no '{name}'. {suggestion(name, sorted(names))}")
    choice = {"source": source, "model": model, "dataset": dataset}
    return con.sql(sql.text("export.sql"), params=choice).to_arrow_table()


def _traces(con: DuckDBPyConnection, source: str, slots: Collection[Slot]) -> Iterator[tuple[Slot, str]]:
    """A few rows at a time, since a plain scan holds several copies of 2,048 traces."""
    pages = f"SELECT DISTINCT rowid // {BATCH_ROWS} * {BATCH_ROWS} FROM traces WHERE cot_source = ? ORDER BY ALL"
    page = "SELECT dataset, uid, replicate, reasoning FROM traces WHERE rowid >= ? AND rowid < ? AND cot_source = ?"
    for (start,) in con.execute(pages, [source]).fetchall():
        rows = con.execute(page, [start, start + BATCH_ROWS, source]).fetchall()
        yield from ((row[:3], row[3]) for row in rows if row[:3] in slots)
