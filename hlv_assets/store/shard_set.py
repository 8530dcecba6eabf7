"""The shards of one kind that were made under the same settings."""

import json
import logging
import shutil
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hlv_assets.errors import HlvError
from hlv_assets.files.write import atomic, copy_file
from hlv_assets.hashing import fingerprint
from hlv_assets.store.layout import read_json, write_json
from hlv_assets.store.locks import try_lock
from hlv_assets.store.shards import DamagedShardError, open_shard, shard_paths, write_shard

log = logging.getLogger(__name__)

SUMMARY_COLUMNS = ("key", "digest", "n_words")
"""The columns that the index repeats, where a shard has them, so that planning opens no shard."""

_LABEL_ADVICE = "Delete it: the next run that needs it writes it again."


class Spent(NamedTuple):
    """What some stored work cost."""

    tokens: int
    seconds: float
    units: int


class ShardSet:
    """A unit of work is the rows that share a `key`. Its fingerprint is the set's together with that key.

    An instance is a snapshot: it does not see shards that are written after its first look.
    """

    def __init__(self, shards: Path, kind: str, settings: Mapping[str, Any]) -> None:
        self.kind, self.settings = kind, settings
        self.fingerprint = fingerprint(kind, settings)
        self.folder = shards / kind / self.fingerprint

    @classmethod
    def all(cls, shards: Path, kind: str = "*", model: str | None = None) -> list["ShardSet"]:
        """The stored sets, or those last filled for a model, the most recently used first."""
        paths = sorted(shards.glob(f"{kind}/*/settings.json"), key=lambda path: -path.stat().st_mtime)
        labels = [read_json(path, _LABEL_ADVICE) for path in paths]
        return [cls(shards, x["kind"], x["settings"]) for x in labels if model in (None, x["model"])]

    @property
    def lock(self) -> Path:
        """Held by whoever adds to the set or prunes it."""
        return self.folder.with_suffix(".lock")

    @property
    def drafts(self) -> Path:
        """The folder for what has been generated of unfinished units."""
        return self.folder / "unfinished"

    @property
    def alias(self) -> str:
        """The model that last worked on it."""
        return read_json(self.folder / "settings.json", _LABEL_ADVICE).get("model", "")

    def at(self, shards: Path) -> "ShardSet":
        """A new look at the set of these settings in a folder of shards."""
        return ShardSet(shards, self.kind, self.settings)

    def label(self, model: str) -> None:
        write_json(self.folder / "settings.json", {"kind": self.kind, "model": model, "settings": self.settings})

    @property
    def notes(self) -> dict[str, dict[str, Any]]:
        """What each shard says of its making, by the shard's name."""
        return self._index[1]

    @property
    def spent(self) -> Spent:
        return Spent(*(sum(notes[name] for notes in self.notes.values()) for name in Spent._fields))

    @property
    def tokens_per_unit(self) -> float | None:
        """The mean cost of the stored units, or None before there are any."""
        spent = self.spent
        return spent.tokens / spent.units if spent.units else None

    @cached_property
    def shard_of(self) -> dict[str, str]:
        """The shard that holds each key."""
        return self.column("shard")

    def column(self, name: str) -> dict[str, Any]:
        """An indexed column by key. If a unit was ever saved twice, the older copy counts."""
        index = self._index[0]
        if index is None:
            return {}
        # Equal values become one object: a shard's name repeats thousands of times.
        encoded = index[name].combine_chunks().dictionary_encode(null_encoding="encode")
        values = map(encoded.dictionary.to_pylist().__getitem__, reversed(encoded.indices.to_pylist()))
        return dict(zip(reversed(index["key"].to_pylist()), values, strict=True))

    def rows(self, keys: Iterable[str], schema: pa.Schema) -> pa.Table:
        """The rows of those keys that are stored. A column that a shard is too old to have is null."""
        by_shard = defaultdict(list)
        for key in keys:
            if key in self.shard_of:
                by_shard[self.shard_of[key]].append(key)
        tables = (_conformed(self._read(shard, wanted), schema) for shard, wanted in sorted(by_shard.items()))
        return pa.concat_tables([schema.empty_table(), *tables])

    def size(self, keys: Collection[str]) -> tuple[int, float]:
        """The bytes that some stored units take, and the seconds that they cost, as shares of their shards'."""
        counts = Counter(self.shard_of[key] for key in keys)
        shares = [(self.notes[shard], count / self.notes[shard]["units"]) for shard, count in counts.items()]
        n_bytes = sum(notes["stamp"][0] * share for notes, share in shares)
        return round(n_bytes), sum(notes["seconds"] * share for notes, share in shares)

    @contextmanager
    def undisturbed(self) -> Iterator[None]:
        """Hold the lock, or refuse if a run has it."""
        if not (lock := try_lock(self.lock)):
            raise HlvError(f"{self.folder}: a run is adding to these results. Try again when it has ended.")
        try:
            yield
        finally:
            lock.release()

    def take_in(self, shard: Path, keys: Collection[str]) -> None:
        """Copy some units from a shard of the same set in another place. The caller holds the lock."""
        if not keys:
            return
        file, notes = open_shard(shard)
        rows = file.read()
        if (share := len(keys) / len(pc.unique(rows["key"]))) < 1:
            _write_part(self.folder, rows.filter(pc.is_in(rows["key"], pa.array(list(keys)))), notes, share)
        else:
            copy_file(shard, self.folder / shard.name)

    def move(self, keys: Collection[str], target: "ShardSet") -> None:
        """Move some units to the same set in another place. Each is there before it goes. The caller holds the lock."""
        if not (target.folder / "settings.json").exists():
            target.label(self.alias)
        going, staying = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
        for key, shard in self.shard_of.items():
            (going if key in keys else staying)[shard].append(key)
        for shard, notes in self.notes.items():
            if len(going[shard]) == notes["units"]:
                shutil.move(self.folder / shard, target.folder / shard)
            elif len(staying[shard]) < notes["units"]:
                for folder, part in ((target.folder, going[shard]), (self.folder, staying[shard])):
                    if part:
                        _write_part(folder, self._read(shard, part), notes, len(part) / notes["units"])
                (self.folder / shard).unlink()
        if not shard_paths(self.folder) and not self.drafts.exists():
            shutil.rmtree(self.folder)

    def move_all(self, target: "ShardSet") -> None:
        """Move the shards and the drafts to the set of other settings. The caller holds the lock."""
        target.label(self.alias)
        for path in shard_paths(self.folder):
            path.rename(target.folder / path.name)
        if self.drafts.exists() and not target.drafts.exists():
            self.drafts.rename(target.drafts)
        shutil.rmtree(self.folder)

    def _read(self, shard: str, keys: list[str]) -> pa.Table:
        try:
            table = open_shard(self.folder / shard)[0].read()
        except DamagedShardError:
            raise HlvError(f"{self._set_aside(self.folder / shard)} Run `hlv run` again.") from None
        return table.filter(pc.is_in(table["key"], pa.array(keys)))

    @cached_property
    def _index(self) -> tuple[pa.Table | None, dict[str, dict[str, Any]]]:
        """A row per unit, and the shards' notes. It is cached, since weeks of work leave thousands of shards."""
        stamps = {path.name: _stamp(path) for path in shard_paths(self.folder)}
        cached, known = self._cached_index()
        notes = {name: note for name, note in known.items() if note["stamp"] == stamps.get(name)}
        if notes.keys() == known.keys() == stamps.keys():
            return cached, notes
        tables = [cached.filter(pc.is_in(cached["shard"], pa.array(list(notes))))] if cached and notes else []
        for name in stamps.keys() - notes.keys():
            if summary := self._summarise(self.folder / name):
                tables.append(summary[0])
                notes[name] = summary[1] | {"stamp": stamps[name], "units": len(summary[0])}
        if not tables:
            return None, {}
        index = pa.concat_tables(tables).sort_by("shard").replace_schema_metadata({"notes": json.dumps(notes)})
        with suppress(HlvError), atomic(self.folder / "index.cache") as temporary:  # A read-only store still opens.
            pq.write_table(index, temporary, write_page_checksum=True)
        return index, notes

    def _cached_index(self) -> tuple[pa.Table | None, dict[str, dict[str, Any]]]:
        try:
            index = pq.ParquetFile(self.folder / "index.cache", page_checksum_verification=True).read()
            return index, json.loads(index.schema.metadata[b"notes"])
        except (OSError, ValueError, pa.ArrowException):
            return None, {}

    def _summarise(self, path: Path) -> tuple[pa.Table, dict[str, Any]] | None:
        try:
            file, notes = open_shard(path)
        except FileNotFoundError:
            return None
        except DamagedShardError:
            log.warning(self._set_aside(path))
            return None
        columns = [name for name in SUMMARY_COLUMNS if name in file.schema_arrow.names]
        units = file.read(columns)
        if columns == ["key"]:
            units = pa.table({"key": pc.unique(units["key"])})
        return units.append_column("shard", pa.repeat(path.name, len(units))), notes

    def _set_aside(self, path: Path) -> str:
        with suppress(FileNotFoundError):
            path.rename(path.with_suffix(".damaged"))
        return f"{path}: this shard is damaged. It is kept as {path.stem}.damaged, and only its work is done again."


def _write_part(folder: Path, rows: pa.Table, notes: Mapping[str, Any], share: float) -> None:
    """Write some of a shard's units as a shard of their own, with their share of its cost."""
    cost = {"tokens": round(notes["tokens"] * share), "seconds": notes["seconds"] * share}
    write_shard(folder, rows, {"versions": notes["versions"], **cost})


def _conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    stored = set(table.column_names)
    columns = [table[field.name] if field.name in stored else pa.nulls(len(table), field.type) for field in schema]
    return pa.table(columns, schema.names).cast(schema)


def _stamp(path: Path) -> list[int] | None:
    with suppress(FileNotFoundError):
        status = path.stat()
        return [status.st_size, status.st_mtime_ns]
    return None
