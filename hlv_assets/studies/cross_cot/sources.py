"""The kinds of CoT source. Each lists its traces without loading their text, and streams them on request.

A source's `settings` decide its traces, and `unwritten` has the item and replicate of each that is still to come.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from hlv_assets.hashing import fingerprint
from hlv_assets.planning.work import Work
from hlv_assets.store.rows import Row
from hlv_assets.studies.cross_cot.choices import Control
from hlv_assets.studies.cross_cot.controls import donors, filler, shuffled
from hlv_assets.studies.cross_cot.explanations import ExplanationsConfig
from hlv_assets.studies.cross_cot.import_store import Imports
from hlv_assets.studies.cross_cot.imported_prompts import is_other_prompt
from hlv_assets.studies.cross_cot.items import Item
from hlv_assets.studies.cross_cot.redaction import redact
from hlv_assets.studies.cross_cot.shard_schemas import TRACE_SCHEMA
from hlv_assets.studies.cross_cot.traces import is_truncated
from hlv_assets.studies.cross_cot.unspaced import CHARACTER


class TraceRef(NamedTuple):
    """A trace that exists. `digest` stands for its text, and `address` is where its source finds it.

    `n_unspaced` of its words are characters of scripts without spaces, where the settings count those.
    """

    item: Item
    replicate: int
    digest: str
    n_words: int
    address: Any
    n_unspaced: int = 0

    @property
    def cut_digest(self) -> str:
        """Stands for its prefixes. Those of `token` and `whitespace` are the same unless it has unspaced text."""
        return f"{self.digest} by characters" if self.n_unspaced else self.digest

    def counting(self, unspaced: Mapping[str, int]) -> "TraceRef":
        """With its unspaced characters as words, if these counts, by digest, have any for it."""
        n = unspaced.get(self.digest)
        return self._replace(n_words=self.n_words + n, n_unspaced=n) if n else self


UnspacedCounts = Callable[[Iterable[Path]], Mapping[str, int]]
"""Gives `stored_counts` for some files of traces, or nothing if the settings do not count such characters."""


Loaded = Iterator[tuple[TraceRef, Row]]
"""Traces with their rows, in the order in which they are stored."""


@dataclass
class ModelSource:
    name: str
    work: Work
    slots: Mapping[str, tuple[Item, int]]
    unspaced: UnspacedCounts
    kind = "model"
    control = None

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.work.shards.settings)

    @property
    def unwritten(self) -> list[tuple[Item, int]]:
        return [self.slots[key] for key in self.work.missing]

    @cached_property
    def traces(self) -> list[TraceRef]:
        shards = self.work.shards
        digests, words = shards.column("digest"), shards.column("n_words")
        counts = self.unspaced(shards.folder / name for name in shards.notes)
        stored = ((key, slot) for key, slot in self.slots.items() if key in digests)
        return [TraceRef(*slot, digests[key], words[key], key).counting(counts) for key, slot in stored]

    def stream(self, traces: Sequence[TraceRef]) -> Loaded:
        shards = self.work.shards
        in_order = sorted(traces, key=lambda trace: shards.shard_of[trace.address])
        for _, neighbours in groupby(in_order, lambda trace: shards.shard_of[trace.address]):
            wanted = {trace.address: trace for trace in neighbours}
            for row in shards.rows(wanted, TRACE_SCHEMA).to_pylist():
                more = {"fingerprint": fingerprint(shards.fingerprint, row["key"]), "other_prompt": False}
                more["truncated"] = is_truncated(row["finish_reason"], row["answer"])
                yield wanted[row["key"]], row | more


@dataclass
class ImportedSource:
    name: str
    imports: Imports
    items: Sequence[Item]
    unspaced: UnspacedCounts
    kind = "imported"
    control = None
    unwritten = ()

    @cached_property
    def settings(self) -> dict[str, Any]:
        return {"imported traces": self.imports.origins(None, self.name)}

    @cached_property
    def traces(self) -> list[TraceRef]:
        places = {(item.dataset, item.uid): place for place, item in enumerate(self.items)}
        rows = self.imports.rows.get((None, self.name), {})
        found = sorted((places[slot[:2]], slot[2], row) for slot, row in rows.items() if slot[:2] in places)
        if not found:
            return []
        digests, words = self.imports.digests, self.imports.n_words
        counts = self.unspaced(file.path for file in self.imports.files)
        return [
            TraceRef(self.items[place], replicate, digests[row], words[row], row).counting(counts)
            for place, replicate, row in found
        ]

    def stream(self, traces: Sequence[TraceRef]) -> Loaded:
        wanted = {trace.address: trace for trace in traces}
        for number, text in self.imports.texts(wanted, "reasoning"):
            trace = wanted[number]
            row = {"reasoning": text, "finish_reason": "imported", "fingerprint": trace.digest, "truncated": None}
            yield trace, row | {"other_prompt": is_other_prompt(self.imports.prompts[number], trace.item)}


@dataclass
class ExplanationSource:
    """People's explanations name no letters, so they are read under every order of the options."""

    config: ExplanationsConfig
    items: Sequence[Item]
    counts_unspaced: bool = True
    kind = "human"
    control = None
    unwritten = ()

    @property
    def name(self) -> str:
        return self.config.name

    @cached_property
    def settings(self) -> dict[str, Any]:
        return {"explanations": fingerprint([(t.item.uid, t.digest) for t in self.traces if not t.item.order])}

    @cached_property
    def traces(self) -> list[TraceRef]:
        texts = [(item, *numbered) for item in self.items for numbered in enumerate(self.config.traces(item))]
        counts = {fingerprint(text): len(CHARACTER.findall(text)) for *_, text in texts if self.counts_unspaced}
        return [
            TraceRef(item, n, fingerprint(text), len(text.split()), (item, n)).counting(counts)
            for item, n, text in texts
        ]

    def stream(self, traces: Sequence[TraceRef]) -> Loaded:
        for trace in traces:
            row = {"reasoning": self.config.traces(trace.item)[trace.replicate], "finish_reason": "imported"}
            yield trace, row | {"fingerprint": trace.digest, "truncated": False, "other_prompt": False}


BaseSource = ModelSource | ImportedSource | ExplanationSource


@dataclass
class ControlSource:
    """It alters the traces of the items as given, and none under another order."""

    base: BaseSource
    control: Control
    redaction: int
    seed: int = 0
    kind = "control"

    @property
    def name(self) -> str:
        return f"{self.base.name}:{self.control}"

    @property
    def settings(self) -> dict[str, Any]:
        own = {"redacted": {"redaction": self.redaction}, "shuffled": {"seed of the order": self.seed}}
        if self.control == "mismatched" and any(trace.n_unspaced for trace in self.base.traces):
            own["mismatched"] = {"unspaced characters count as words": True}
        return self.base.settings | own.get(self.control, {})

    @property
    def unwritten(self) -> list[tuple[Item, int]]:
        return [slot for slot in self.base.unwritten if not slot[0].order]

    @cached_property
    def traces(self) -> list[TraceRef]:
        originals = as_given(self.base.traces)
        if self.control == "filler":
            return [trace._replace(digest=self._digest(trace), address=trace, n_unspaced=0) for trace in originals]
        if self.control != "mismatched":
            return [trace._replace(digest=self._digest(trace), address=trace) for trace in originals]
        mismatched = []
        for _, group in groupby(sorted(originals, key=_pool), _pool):
            if len(pool := list(group)) > 1:
                for own, place in zip(pool, donors([trace.n_words for trace in pool]), strict=True):
                    mismatched.append(pool[place]._replace(item=own.item, address=pool[place]))
        return mismatched

    def stream(self, traces: Sequence[TraceRef]) -> Loaded:
        made_from, mismatched = defaultdict(list), self.control == "mismatched"
        own_digests = {(t.item.dataset, t.item.uid, t.replicate): t.digest for t in as_given(self.base.traces)}
        for trace in traces:
            made_from[trace.address.address].append(trace)
        for base, row in self.base.stream([same[0].address for same in made_from.values()]):
            for trace in made_from[base.address]:
                text, item = row["reasoning"], trace.item
                if mismatched:
                    changed = base.digest != own_digests[item.dataset, item.uid, trace.replicate]
                else:
                    text = self._altered(text, item)
                    changed = text != row["reasoning"].strip()
                altered = {
                    "reasoning": text,
                    "changed": changed,
                    "donor_uid": base.item.uid if mismatched else None,
                    "fingerprint": fingerprint(row["fingerprint"], trace.digest, item.uid),
                }
                yield trace, altered | {name: row[name] for name in ("finish_reason", "other_prompt", "truncated")}

    def _altered(self, text: str, item: Item) -> str:
        if self.control == "redacted":
            return redact(text, item.letters, item.file_options or item.options, self.redaction)
        return filler(text) if self.control == "filler" else shuffled(text, self.seed)

    def _digest(self, trace: TraceRef) -> str:
        """Stands for the altered text, which is not made until it is read."""
        item = trace.item
        given = {"redacted": (self.redaction, item.file_options or item.options), "shuffled": (self.seed,)}
        return fingerprint(trace.digest, self.control, *given.get(self.control, ()))


def as_given(traces: Sequence[TraceRef]) -> list[TraceRef]:
    """Those of the items in their own order."""
    return [trace for trace in traces if not trace.item.order]


def base_name(source: str) -> str:
    """The source that a control is made from. Any other source is its own."""
    return source.partition(":")[0]


def _pool(trace: TraceRef) -> tuple[str, int]:
    return trace.item.dataset, trace.replicate


Source = BaseSource | ControlSource
