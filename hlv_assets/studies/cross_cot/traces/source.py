"""Stored traces as a source: a model's own, and those that are made from another source's."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

from hlv_assets.hashing import fingerprint
from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.cross_cot.sources.source import Loaded, Source, TraceRef, UnspacedCounts
from hlv_assets.studies.cross_cot.traces.writing import NOT_WRITTEN, is_truncated
from hlv_assets.work.model_work import Work


@dataclass
class ModelSource:
    """The input of each unit of its `work` starts with an item and a replicate."""

    name: str
    work: Work[Any]
    unspaced: UnspacedCounts
    kind: str = "model"
    control: str | None = None
    label: str | None = None

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.work.shards.settings)

    @property
    def unwritten(self) -> list[tuple[Item, int]]:
        return [self.work.units[key].input[:2] for key in self.work.missing]

    @cached_property
    def traces(self) -> list[TraceRef]:
        declined = set(self.declined)
        return [trace for trace in self._stored if trace not in declined] if declined else self._stored

    @cached_property
    def declined(self) -> list[TraceRef]:
        empty = [trace for trace in self._stored if not trace.n_words]
        return [trace for trace, row in self.stream(empty) if row["finish_reason"] in NOT_WRITTEN]

    @cached_property
    def _stored(self) -> list[TraceRef]:
        shards = self.work.shards
        digests, words = shards.column("digest"), shards.column("n_words")
        counts = self.unspaced(shards.folder / name for name in shards.notes)
        stored = ((key, unit.input[0], unit.input[1]) for key, unit in self.work.units.items() if key in digests)
        return [TraceRef(item, n, digests[key], words[key], key).counting(counts) for key, item, n in stored]

    def stream(self, traces: Sequence[TraceRef]) -> Loaded:
        shards = self.work.shards
        in_order = sorted(traces, key=lambda trace: shards.shard_of[trace.address])
        for _, neighbours in groupby(in_order, lambda trace: shards.shard_of[trace.address]):
            wanted = {trace.address: trace for trace in neighbours}
            for row in shards.rows(wanted, self.work.kind.schema).to_pylist():
                more = {"fingerprint": fingerprint(shards.fingerprint, row["key"]), "other_prompt": False}
                more["truncated"] = is_truncated(row["finish_reason"], row.get("answer"))
                yield wanted[row["key"]], more | row


@dataclass(kw_only=True)
class DerivedSource(ModelSource):
    """A control whose traces are stored. `rests_on` is what decides them, besides its `base` and its work's model."""

    base: Source
    rests_on: Any
    kind: str = "control"

    @property
    def settings(self) -> dict[str, Any]:
        return self.base.settings | {self.work.kind.name: [super().settings, self.rests_on, self.label]}
