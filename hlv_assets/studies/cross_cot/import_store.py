"""Imported traces and logits, as they are stored: one immutable file per import, which nothing ever deletes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import pyarrow as pa

from hlv_assets.errors import HlvError
from hlv_assets.store.layout import Layout
from hlv_assets.store.shards import DamagedShardError, open_shard, shard_paths, write_shard
from hlv_assets.studies.cross_cot.items import Item

IMPORT_SCHEMA = pa.schema(
    {
        "dataset": pa.string(),
        "uid": pa.string(),
        "replicate": pa.int32(),
        "cot_source": pa.string(),
        "model": pa.string(),
        "prompt": pa.string(),
        "options": pa.list_(pa.string()),
        "label_dist": pa.list_(pa.float64()),
        "label_origin": pa.string(),
        "digest": pa.string(),
        "n_words": pa.int32(),
        "reasoning": pa.large_string(),
        "logits": pa.list_(pa.list_(pa.float64())),
        "other_fields": pa.large_string(),
    }
)
"""A row is a trace, or with `model` a trace's logits. `digest` covers the reasoning or the logits."""

_BULKY = {"reasoning", "logits", "other_fields"}

Slot = tuple[str, str, int]
"""A dataset, a uid and a replicate."""


class Imports:
    """All imports together. Where two have the same trace or reading, the later one counts."""

    def __init__(self, layout: Layout) -> None:
        self._folder = layout.imports

    def add(self, rows: Sequence[Mapping[str, Any]]) -> None:
        write_shard(self._folder, pa.Table.from_pylist(list(rows), IMPORT_SCHEMA), {})

    @cached_property
    def table(self) -> pa.Table:
        return _read(self._paths, IMPORT_SCHEMA)

    @cached_property
    def index(self) -> pa.Table:
        """The rows without their texts and logits, which planning does not need."""
        return _index(self._paths, tuple(path.stat().st_mtime_ns for path in self._paths))

    @cached_property
    def _paths(self) -> tuple[Path, ...]:
        return tuple(shard_paths(self._folder))

    @cached_property
    def rows(self) -> dict[tuple[str | None, str], dict[Slot, int]]:
        """Row numbers by (model, source), where a trace has no model."""
        rows: dict[tuple[str | None, str], dict[Slot, int]] = defaultdict(dict)
        columns = (self.index[name].to_pylist() for name in ("model", "cot_source", "dataset", "uid", "replicate"))
        for number, (model, source, dataset, uid, replicate) in enumerate(zip(*columns, strict=True)):
            rows[model, source][dataset, uid, replicate] = number
        return dict(rows)

    @cached_property
    def digests(self) -> list[str]:
        return self.index["digest"].to_pylist()

    @cached_property
    def n_words(self) -> list[int]:
        return self.index["n_words"].to_pylist()

    def take(self, numbers: Sequence[int], *columns: str) -> pa.Table:
        rows = self.table if _BULKY.intersection(columns) else self.index
        return rows.select(columns).take(pa.array(numbers, pa.int64()))

    @cached_property
    def items(self) -> dict[str, list[Item]]:
        """The items that the records describe, for the datasets that `hlv.yaml` does not list."""
        if not len(self.index):
            return {}
        numbered = self.index.append_column("row", pa.arange(0, len(self.index)))
        prompted = numbered.filter(numbered["prompt"].is_valid())
        items = {}
        for rows in (numbered, prompted):
            latest = sorted(rows.group_by(["dataset", "uid"]).aggregate([("row", "max")])["row_max"].to_pylist())
            for row in self.take(
                latest, "dataset", "uid", "prompt", "options", "label_dist", "label_origin"
            ).to_pylist():
                row |= {"prompt": row["prompt"] or "", "options": tuple(row["options"])}
                items[row["dataset"], row["uid"]] = Item(**row | {"label_dist": tuple(row["label_dist"])})
        datasets = defaultdict(list)
        for item in items.values():
            datasets[item.dataset].append(item)
        return dict(datasets)


@lru_cache(maxsize=1)
def _index(paths: tuple[Path, ...], _changed_at: tuple[int, ...]) -> pa.Table:
    """Remembered, since the sensor plans every few seconds and an import can take gigabytes."""
    return _read(paths, pa.schema(field for field in IMPORT_SCHEMA if field.name not in _BULKY))


def _read(paths: Sequence[Path], schema: pa.Schema) -> pa.Table:
    try:
        tables = [open_shard(path)[0].read(schema.names).cast(schema) for path in paths]
    except DamagedShardError as error:
        raise HlvError(f"{error}: this import is damaged. Restore it, or delete it and import again.") from None
    return pa.concat_tables(tables) if tables else pa.Table.from_batches([], schema)
