"""Shards: immutable Parquet files, named by the time of writing and by the checksum of their bytes."""

import hashlib
import json
import os
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq

from hlv_assets.files.write import atomic
from hlv_assets.store.layout import FORMAT_VERSION, check_format

SAVE_SECONDS = 30
"""Finished work waits no longer than this for the disk, unless `HLV_SAVE_SECONDS` says otherwise."""


class DamagedShardError(Exception):
    """A shard's bytes are not the ones that were written."""


def shard_paths(folder: Path) -> list[Path]:
    """Oldest first."""
    return sorted(folder.glob("[0-9]*-*.parquet"))


def write_shard(folder: Path, rows: pa.Table, notes: Mapping[str, Any]) -> Path:
    buffer = pa.BufferOutputStream()
    metadata = {"hlv": json.dumps({**notes, "format_version": FORMAT_VERSION})}
    pq.write_table(rows.replace_schema_metadata(metadata), buffer, compression="zstd")
    content = buffer.getvalue()
    path = folder / f"{time.time_ns():020d}-{_checksum(content)}.parquet"
    with atomic(path) as temporary:
        temporary.write_bytes(content)
    return path


def open_shard(path: Path) -> tuple[pq.ParquetFile, dict[str, Any]]:
    """A shard and its notes, once its checksum and its format version have been checked."""
    content = path.read_bytes()
    if not path.stem.endswith(_checksum(content)):
        raise DamagedShardError(path)
    file = pq.ParquetFile(pa.BufferReader(content))
    notes = json.loads(file.metadata.metadata[b"hlv"])
    check_format(notes["format_version"], path)
    return file, notes


def _checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


class ShardWriter:
    """Saves finished units as it goes. A timer does so, since the next unit may be an hour away."""

    def __init__(self, folder: Path, schema: pa.Schema, notes: Mapping[str, Any]) -> None:
        self._folder, self._schema, self._notes = folder, schema, notes
        self._rows: list[Mapping[str, Any]] = []
        self._tokens = 0
        self._started = self._last_added = time.monotonic()
        self._mutex = threading.Lock()
        self._closed = threading.Event()
        self._error: Exception | None = None

    def add(self, rows: Sequence[Mapping[str, Any]], tokens: int) -> None:
        """Add all the rows of some units, and the tokens that they cost."""
        with self._mutex:
            self._rows += rows
            self._tokens += tokens
            self._last_added = time.monotonic()
        if self._error:
            raise self._error

    def save(self) -> None:
        with self._mutex:
            if self._rows:
                cost = {"tokens": self._tokens, "seconds": self._last_added - self._started}
                write_shard(self._folder, pa.Table.from_pylist(self._rows, self._schema), {**self._notes, **cost})
                self._rows, self._tokens, self._started = [], 0, self._last_added

    def __enter__(self) -> Self:
        threading.Thread(target=self._save_until_closed, daemon=True).start()
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self._closed.set()
        self.save()

    def _save_until_closed(self) -> None:
        try:
            while not self._closed.wait(float(os.environ.get("HLV_SAVE_SECONDS", SAVE_SECONDS))):
                self.save()
        except Exception as error:
            self._error = error
