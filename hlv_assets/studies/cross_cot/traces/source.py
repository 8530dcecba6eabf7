"""A model's stored traces, as a source."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

from hlv_assets.hashing import fingerprint
from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.cross_cot.sources.source import Loaded, TraceRef, UnspacedCounts
from hlv_assets.studies.cross_cot.traces.writing import NOT_WRITTEN, is_truncated
from hlv_assets.work.model_work import Work


@dataclass
class ModelSource:
    name: str
    work: Work[tuple[Item, int]]
    unspaced: UnspacedCounts
    kind = "model"
    control = None

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.work.shards.settings)

    @property
    def unwritten(self) -> list[tuple[Item, int]]:
        return [self.work.units[key].input for key in self.work.missing]

    @cached_property
    def traces(self) -> list[TraceRef]:
        declined = set(self.declined)
        return [trace for trace in self._stored if trace not in declined] if declined else self._stored

    @cached_property
    def declined(self) -> list[TraceRef]:
        """Where the prompt was refused or did not fit. These are not read, since they would pass for no reasoning."""
        empty = [trace for trace in self._stored if not trace.n_words]
        return [trace for trace, row in self.stream(empty) if row["finish_reason"] in NOT_WRITTEN]

    @cached_property
    def _stored(self) -> list[TraceRef]:
        shards = self.work.shards
        digests, words = shards.column("digest"), shards.column("n_words")
        counts = self.unspaced(shards.folder / name for name in shards.notes)
        stored = ((key, unit.input) for key, unit in self.work.units.items() if key in digests)
        return [TraceRef(*slot, digests[key], words[key], key).counting(counts) for key, slot in stored]

    def stream(self, traces: Sequence[TraceRef]) -> Loaded:
        shards = self.work.shards
        in_order = sorted(traces, key=lambda trace: shards.shard_of[trace.address])
        for _, neighbours in groupby(in_order, lambda trace: shards.shard_of[trace.address]):
            wanted = {trace.address: trace for trace in neighbours}
            for row in shards.rows(wanted, self.work.kind.schema).to_pylist():
                more = {"fingerprint": fingerprint(shards.fingerprint, row["key"]), "other_prompt": False}
                more["truncated"] = is_truncated(row["finish_reason"], row["answer"])
                yield wanted[row["key"]], row | more
