"""The three kinds of CoT source. Each lists its traces without loading their text, and loads them on request.

A source's `settings` decide its traces, and `awaited` counts those that a model has yet to write.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

from hlv_assets.hashing import fingerprint
from hlv_assets.planning.work import Work
from hlv_assets.store.rows import Row
from hlv_assets.studies.cross_cot.config import Control
from hlv_assets.studies.cross_cot.controls import REDACTION_VERSION, donors, redact
from hlv_assets.studies.cross_cot.import_store import Imports
from hlv_assets.studies.cross_cot.items import Item
from hlv_assets.studies.cross_cot.shard_schemas import TRACE_SCHEMA


class TraceRef(NamedTuple):
    """A trace that exists. `digest` stands for its text, and `address` is where its source finds it."""

    item: Item
    replicate: int
    digest: str
    n_words: int
    address: Any


@dataclass
class ModelSource:
    name: str
    work: Work
    slots: Mapping[str, tuple[Item, int]]
    kind = "model"
    control = None

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.work.shards.settings)

    @property
    def awaited(self) -> int:
        return len(self.work.missing)

    @cached_property
    def traces(self) -> list[TraceRef]:
        digests, words = self.work.shards.column("digest"), self.work.shards.column("n_words")
        return [TraceRef(*slot, digests[key], words[key], key) for key, slot in self.slots.items() if key in digests]

    def load(self, traces: Sequence[TraceRef]) -> list[Row]:
        shards = self.work.shards
        rows = {row["key"]: row for row in shards.rows((t.address for t in traces), TRACE_SCHEMA).to_pylist()}
        return [rows[t.address] | {"fingerprint": fingerprint(shards.fingerprint, t.address)} for t in traces]


@dataclass
class ImportedSource:
    name: str
    imports: Imports
    items: Sequence[Item]
    kind = "imported"
    control = None
    awaited = 0

    @cached_property
    def settings(self) -> dict[str, Any]:
        rows = self.imports.rows.get((None, self.name), {})
        return {"imported traces": fingerprint([(slot, self.imports.digests[row]) for slot, row in rows.items()])}

    @cached_property
    def traces(self) -> list[TraceRef]:
        places = {(item.dataset, item.uid): place for place, item in enumerate(self.items)}
        rows = self.imports.rows.get((None, self.name), {})
        found = sorted((places[slot[:2]], slot[2], row) for slot, row in rows.items() if slot[:2] in places)
        digests, words = self.imports.digests, self.imports.n_words
        return [
            TraceRef(self.items[place], replicate, digests[row], words[row], row) for place, replicate, row in found
        ]

    def load(self, traces: Sequence[TraceRef]) -> list[Row]:
        rows = self.imports.take([trace.address for trace in traces], "reasoning", "digest").to_pylist()
        return [row | {"finish_reason": "imported", "fingerprint": row["digest"]} for row in rows]


@dataclass
class ControlSource:
    base: ModelSource | ImportedSource
    control: Control
    kind = "control"

    @property
    def name(self) -> str:
        return f"{self.base.name}:{self.control}"

    @property
    def settings(self) -> dict[str, Any]:
        return self.base.settings | {"redaction": REDACTION_VERSION}

    @property
    def awaited(self) -> int:
        return self.base.awaited

    @cached_property
    def traces(self) -> list[TraceRef]:
        if self.control == "redacted":
            return [
                t._replace(digest=fingerprint(t.digest, "redacted", REDACTION_VERSION, t.item.options), address=t)
                for t in self.base.traces
            ]
        mismatched = []
        for _, group in groupby(sorted(self.base.traces, key=_pool), _pool):
            if len(pool := list(group)) > 1:
                for own, place in zip(pool, donors([trace.n_words for trace in pool]), strict=True):
                    mismatched.append(pool[place]._replace(item=own.item, address=pool[place]))
        return mismatched

    def load(self, traces: Sequence[TraceRef]) -> list[Row]:
        rows = []
        for trace, row in zip(traces, self.base.load([trace.address for trace in traces]), strict=True):
            text, item, mismatched = row["reasoning"], trace.item, self.control == "mismatched"
            rows.append(
                {
                    "reasoning": text if mismatched else redact(text, item.letters, item.options),
                    "finish_reason": row["finish_reason"],
                    "donor_uid": trace.address.item.uid if mismatched else None,
                    "fingerprint": fingerprint(row["fingerprint"], trace.digest, item.uid),
                }
            )
        return rows


def base_name(source: str) -> str:
    """The source that a control is made from. Any other source is its own."""
    return source.partition(":")[0]


def _pool(trace: TraceRef) -> tuple[str, int]:
    return trace.item.dataset, trace.replicate


Source = ModelSource | ImportedSource | ControlSource
