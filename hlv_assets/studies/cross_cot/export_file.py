"""`hlv export`: a source's traces and a cell's logits in the released CoT-HLV format."""

import json
from collections.abc import Iterable
from pathlib import Path

from hlv_assets.errors import HlvError, suggestion
from hlv_assets.files.write import write_jsonl
from hlv_assets.store.database import open_published
from hlv_assets.store.export import write_rows
from hlv_assets.store.layout import Layout
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.import_store import Imports


def export_traces(layout: Layout, path: Path, *, source: str, model: str | None, dataset: str | None) -> None:
    with open_published(layout) as con:
        chosen = (("--source", source, "cot_source", "sources"), ("--model", model, "model", "logits"))
        for flag, name, column, table in (*chosen, ("--dataset", dataset, "dataset", "items")):
            if name and name not in (
                names := [r[0] for r in con.sql(f"SELECT DISTINCT {column} FROM {table}").fetchall()]
            ):
                raise HlvError(f"{flag}: the results have no '{name}'. {suggestion(name, sorted(names))}")
        choice = {"source": source, "model": model, "dataset": dataset}
        rows = con.sql(sql.text("export.sql"), params=choice).to_arrow_table()
    if not len(rows):
        raise HlvError(f"{layout.database}: has no {'logits' if model else 'traces'} for that choice.")
    rows = rows.select([name for name in rows.column_names if rows[name].null_count < len(rows)])
    if path.suffix.lower() == ".jsonl":
        write_jsonl(path, _with_imported_fields(Imports(layout), rows.to_pylist(), model, source))
    else:
        write_rows(rows.to_reader(), path)


def _with_imported_fields(imports: Imports, rows: list[dict], model: str | None, source: str) -> Iterable[dict]:
    """Records that were imported get back the fields that the tables have no column for."""
    numbers = imports.rows.get((model, source), {})
    for row in rows:
        number = numbers.get((row["dataset"], row["uid"], row["replicate"]))
        yield row if number is None else row | json.loads(imports.table["other_fields"][number].as_py())
