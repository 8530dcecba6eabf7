"""Writes a published table to a file."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from hlv_assets.errors import HlvError, suggestion
from hlv_assets.files.write import atomic, write_csv, write_jsonl
from hlv_assets.store.database import open_published
from hlv_assets.store.layout import Layout

SUFFIXES = (".jsonl", ".csv", ".parquet")


def export_table(layout: Layout, name: str, path: Path) -> None:
    with open_published(layout) as con:
        if name not in (names := [row[0] for row in con.sql("SHOW TABLES").fetchall()]):
            raise HlvError(f"--table: there is no table '{name}'. {suggestion(name, names)}")
        quoted = name.replace('"', '""')
        write_rows(con.sql(f'FROM "{quoted}"').to_arrow_reader(), path)


def write_rows(batches: pa.RecordBatchReader, path: Path) -> None:
    """Write in the format that the name ends in."""
    rows = (row for batch in batches for row in batch.to_pylist())
    match path.suffix.lower():
        case ".jsonl":
            write_jsonl(path, rows)
        case ".csv":
            write_csv(path, batches.schema.names, rows)
        case ".parquet":
            with atomic(path) as temporary, pq.ParquetWriter(temporary, batches.schema) as writer:
                for batch in batches:
                    writer.write_batch(batch)
        case _:
            raise HlvError(f"{path}: the name must end in one of {', '.join(SUFFIXES)}.")
