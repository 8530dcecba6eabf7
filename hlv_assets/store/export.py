"""Writes a published table to a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
from duckdb import DuckDBPyConnection

from hlv_assets.errors import HlvError, suggestion
from hlv_assets.files.write import atomic, write_csv, write_jsonl
from hlv_assets.store.database import open_published
from hlv_assets.store.layout import Layout
from hlv_assets.store.rows import write_batches
from hlv_assets.store.sql import COPYING_MEMORY_LIMIT, limit_memory

SUFFIXES = (".jsonl", ".csv", ".parquet")
BATCH_ROWS = 256


@contextmanager
def exporting(layout: Layout) -> Iterator[DuckDBPyConnection]:
    """The published results, on a connection whose memory does not grow with them."""
    with TemporaryDirectory(prefix="hlv-") as spill, open_published(layout) as con:
        limit_memory(con, Path(spill), COPYING_MEMORY_LIMIT)
        con.execute("SET threads = 1")
        yield con


def export_table(layout: Layout, name: str, path: Path) -> None:
    with exporting(layout) as con:
        if name not in (names := [row[0] for row in con.sql("SHOW TABLES").fetchall()]):
            raise HlvError(f"--table: there is no table '{name}'. {suggestion(name, names)}")
        quoted = name.replace('"', '""')
        write_rows(con.sql(f'FROM "{quoted}"').to_arrow_reader(BATCH_ROWS), path)


def write_rows(batches: pa.RecordBatchReader, path: Path) -> None:
    """Write in the format that the name ends in."""
    rows = (row for batch in batches for row in batch.to_pylist())
    match path.suffix.lower():
        case ".jsonl":
            write_jsonl(path, rows)
        case ".csv":
            write_csv(path, batches.schema.names, rows)
        case ".parquet":
            with atomic(path) as temporary:
                write_batches(temporary, batches)
        case _:
            raise HlvError(f"{path}: the name must end in one of {', '.join(SUFFIXES)}.")
