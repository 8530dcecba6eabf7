"""The imports of a project. Each is one immutable shard, which may be too large to be read or written whole."""

import json
import shutil
import time
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from hlv_assets.errors import HlvError
from hlv_assets.files.write import atomic
from hlv_assets.store.layout import FORMAT_VERSION, Layout
from hlv_assets.store.rows import Row, batched, write_batches
from hlv_assets.store.shards import checksum, new_shard_path, notes_of, shard_paths
from hlv_assets.store.trash import Bin


class Description(NamedTuple):
    id: str
    imported: str
    file: str
    records: int
    names: str


@dataclass(frozen=True)
class ImportFile:
    """A file's suffix tells what it holds, so that each study finds its own without opening any."""

    path: Path

    @classmethod
    def all(cls, layout: Layout, suffix: str | None = None) -> tuple["ImportFile", ...]:
        """The imports with a suffix, or all of them, oldest first."""
        return tuple(cls(path) for path in shard_paths(layout.imports) if suffix in (None, "".join(path.suffixes)))

    @classmethod
    def write(
        cls, layout: Layout, rows: Iterable[Row], schema: pa.Schema, origin: str, *, replaces: bool
    ) -> "ImportFile":
        """Write it aside, for `keep` to put in place. The caller holds the tables' lock."""
        notes = {"format_version": FORMAT_VERSION, "file": origin, "replaces": replaces}
        schema = schema.with_metadata({"hlv": json.dumps(notes)})
        parts = (pa.RecordBatch.from_pylist(some, schema) for some in batched(rows))
        batches = pa.RecordBatchReader.from_batches(schema, parts)
        with atomic(path := layout.scratch / "import.parquet") as temporary:
            write_batches(temporary, batches, compression="zstd", write_page_checksum=True)
        return cls(path)

    def keep(self, layout: Layout, suffix: str) -> None:
        with self.path.open("rb") as file, atomic(new_shard_path(layout.imports, file).with_suffix(suffix)) as place:
            shutil.move(self.path, place)

    @property
    def checksum(self) -> str:
        return self.path.name.partition("-")[2].partition(".")[0]

    def verify(self, layout: Layout) -> None:
        """Compare the bytes with the checksum, unless that has been done since they last changed."""
        status = self.path.stat()
        mark = layout.store / "verified" / f"{self.checksum}-{status.st_size}-{status.st_mtime_ns}"
        if not mark.exists():
            with self.path.open("rb") as file:
                if checksum(file) != self.checksum:
                    raise self._damaged()
            if layout.read_only:
                return
            with suppress(OSError):  # A store that cannot be written still opens.
                mark.parent.mkdir(exist_ok=True)
                mark.touch()

    def columns(self, schema: pa.Schema) -> pa.Table:
        """Some columns, and `replaces`, which says whether the import was made to overrule earlier ones."""
        with self._open() as (file, notes):
            rows = file.read(schema.names).cast(schema)
            return rows.append_column("replaces", pa.repeat(notes.get("replaces", True), len(rows)))

    def read(self, numbers: Sequence[int], column: str) -> Iterator[pa.Array]:
        """A column's values in some rows, which are given in rising order."""
        with self._open() as (file, _):
            start = 0
            for group in range(file.num_row_groups):
                end = start + file.metadata.row_group(group).num_rows
                if bisect_left(numbers, start) < bisect_left(numbers, end):
                    for batch in file.iter_batches(256, [group], [column]):
                        wanted = numbers[bisect_left(numbers, start) : bisect_left(numbers, start + len(batch))]
                        yield batch[0].take(pa.array([number - start for number in wanted], pa.int64()))
                        start += len(batch)
                start = end

    def describe(self) -> Description:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(int(self.path.stem.partition("-")[0]) / 1e9))
        with suppress(HlvError), self._open() as (file, notes):
            rows = file.read([name for name in ("model", "cot_source") if name in file.schema_arrow.names])
            owners = rows.group_by(rows.column_names, use_threads=False).aggregate([]).to_pylist()
            names = ", ".join(" on ".join(filter(None, row.values())) for row in owners)
            return Description(self.checksum[:8], when, notes.get("file", "a file"), len(rows), names)
        return Description(self.checksum[:8], when, "a file that is damaged", 0, "")

    @contextmanager
    def _open(self) -> Iterator[tuple[pq.ParquetFile, dict[str, Any]]]:
        options = {"buffer_size": 1 << 20, "pre_buffer": False, "page_checksum_verification": True}
        try:
            with pq.ParquetFile(self.path, **options) as file:
                yield file, notes_of(file, self.path)
        except (pa.ArrowInvalid, OSError):
            raise self._damaged() from None

    def _damaged(self) -> HlvError:
        return HlvError(
            f"{self.path}: this import is damaged. Restore it, or run `hlv import --undo {self.checksum[:8]}` and "
            "import again."
        )


def undo_import(layout: Layout, name: str) -> tuple[Description, Bin]:
    """Move an import to the trash: the latest with this id or from a file of this name, or else the latest of all.

    The caller holds the tables' lock.
    """
    if not (files := {file: file.describe() for file in reversed(ImportFile.all(layout))}):
        raise HlvError(f"{layout.root}: has no imports.")
    for file, described in files.items():
        if not name or name == described.id or Path(name).name in (described.file, *described.file.split(", ")):
            (thrown := Bin.new(layout)).add_import(file.path)
            return described, thrown
    raise HlvError(f"--undo: no import has the id or the file name '{name}'. `hlv import --list` shows them.")
