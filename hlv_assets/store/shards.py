"""Shards: immutable Parquet files, named by the time of writing and by the checksum of their bytes."""

import hashlib
import io
import json
import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

from hlv_assets.files.write import write_file
from hlv_assets.store.layout import FORMAT_VERSION, check_format

SAVE_SECONDS = 30
"""Work waits no longer than this for the disk, unless `HLV_SAVE_SECONDS` says otherwise."""


class DamagedShardError(Exception):
    """A shard's bytes are not the ones that were written."""


def shard_paths(folder: Path) -> list[Path]:
    """Oldest first."""
    return sorted(folder.glob("[0-9]*-*.parquet"))


def write_shard(folder: Path, rows: pa.Table, notes: Mapping[str, Any]) -> Path:
    buffer = io.BytesIO()
    metadata = {"hlv": json.dumps({**notes, "format_version": FORMAT_VERSION})}
    pq.write_table(rows.replace_schema_metadata(metadata), buffer, compression="zstd")
    write_file(path := new_shard_path(folder, buffer), buffer.getvalue())
    return path


def new_shard_path(folder: Path, content: Any) -> Path:
    return folder / f"{time.time_ns():020d}-{checksum(content)}.parquet"


def open_shard(path: Path) -> tuple[pq.ParquetFile, dict[str, Any]]:
    """A shard and its notes, once its checksum and its format version have been checked."""
    content = path.read_bytes()
    if not path.stem.endswith(checksum(io.BytesIO(content))):
        raise DamagedShardError(path)
    file = pq.ParquetFile(pa.BufferReader(content))
    return file, notes_of(file, path)


def notes_of(file: pq.ParquetFile, path: Path) -> dict[str, Any]:
    notes = json.loads(file.metadata.metadata[b"hlv"])
    check_format(notes["format_version"], path)
    return notes


def checksum(file: Any) -> str:
    return hashlib.file_digest(file, "sha256").hexdigest()[:16]


class ShardWriter:
    """Saves finished units on a timer, since the next may be an hour away, and once more when its block ends.

    Each save happens inside `around`, for what must be saved in step with it.
    """

    def __init__(
        self,
        folder: Path,
        schema: pa.Schema,
        notes: Mapping[str, Any],
        around: Callable[[], AbstractContextManager[object]] = nullcontext,
    ) -> None:
        self._folder, self._schema, self._notes, self._around = folder, schema, notes, around
        self._units: list[pa.Table] = []
        self._tokens = 0
        self._started = self._last_added = time.monotonic()
        self._mutex, self._closed = threading.Lock(), threading.Event()
        self._error: Exception | None = None

    def __enter__(self) -> Self:
        threading.Thread(target=self._save_until_closed, daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closed.set()
        self.save()

    def add(self, rows: Sequence[Mapping[str, Any]], tokens: int) -> None:
        """Add all the rows of some units, and the tokens that they cost. Rows that do not fit the schema fail here."""
        table = pa.Table.from_pylist(rows, self._schema)
        with self._mutex:
            self._units += [table] if rows else []
            self._tokens += tokens
            self._last_added = time.monotonic()
        if self._error:  # The timer could not save, so more work would be in vain.
            raise self._error

    def save(self) -> None:
        with self._mutex, self._around():
            if self._units:
                cost = {"tokens": self._tokens, "seconds": self._last_added - self._started}
                write_shard(self._folder, pa.concat_tables(self._units).combine_chunks(), {**self._notes, **cost})
                self._units, self._tokens, self._started = [], 0, self._last_added

    def _save_until_closed(self) -> None:
        try:
            while not self._closed.wait(float(os.environ.get("HLV_SAVE_SECONDS", SAVE_SECONDS))):
                self.save()
        except Exception as error:
            self._error = error
