"""What a reader does: it gives its option logits at each step of each source's traces."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import pyarrow as pa

from hlv_assets.engine.model import HostedModel, Model
from hlv_assets.hashing import fingerprint
from hlv_assets.store.rows import Row
from hlv_assets.studies.cross_cot.config import OLD_REDACTION
from hlv_assets.studies.cross_cot.logits.former_defaults import former_defaults
from hlv_assets.studies.cross_cot.logits.option_mass import diagnose_readings
from hlv_assets.studies.cross_cot.logits.reading import (
    NOTHING_ASKED,
    OLD_READING,
    Asked,
    Asker,
    ItemPrefixes,
    Step,
    option_mass,
    read_together,
    top_tokens,
)
from hlv_assets.studies.cross_cot.plan import CrossCotPlan
from hlv_assets.studies.cross_cot.reader_work import TOKENS_PER_PROMPT, ReaderWork, reading_tokens
from hlv_assets.studies.cross_cot.sources.source import SourceTrace, TraceRef, with_traces
from hlv_assets.studies.cross_cot.text.prefixes import prefixes
from hlv_assets.work.model_work import Batch, Work
from hlv_assets.work.partitions import Partition
from hlv_assets.work.units import Awaited, Diagnosis, Done, FormerDefault, Unit

ITEMS_IN_MEMORY = 256

READING_SCHEMA = pa.schema(
    {
        "key": pa.string(),
        "step": pa.int32(),
        "logits": pa.list_(pa.float64()),
        "logsumexp": pa.float64(),
        "raw_logits": pa.bool_(),
        "option_token_ids": pa.list_(pa.int32()),
        "n_tokens": pa.int32(),
        "status": pa.string(),
        "top_tokens": pa.list_(pa.string()),
        "top_probabilities": pa.list_(pa.float64()),
        "first_token_mass": pa.float64(),
    }
)
"""`first_token_mass` is null where the logits are the first token's, and so give it."""


class Reading(ReaderWork[SourceTrace]):
    """A unit is all the steps of one trace but step 0.

    That is a unit of its own, under the item's `prompt_key`, so that all sources get the very same reading. The
    source `none` has no other.
    """

    name, role, activity, unit = "logits", "reader", "reading", "readings"
    schema = READING_SCHEMA
    unused = ("sampling",)
    shares_passes = True

    def __init__(self, study: CrossCotPlan) -> None:
        super().__init__(study)
        self.traces_by_key = cache(self._traces_by_key)
        self._units = cache(self._units_of)

    def needed(self, cell: Partition) -> Iterable[Work[SourceTrace]]:
        if cell.model in self.study.readers:
            model, refusal = self.reader(cell.owner), reading_refusal(self.study, cell)
            yield self.work(cell, model, name=f"reader {cell.model}", refusal=refusal)

    def plan(self, work: Work[SourceTrace]) -> Iterable[Unit[SourceTrace]]:
        return self._units(work.partition.source)

    def awaited(self, work: Work[SourceTrace]) -> Awaited:
        source = self.study.source_of(work.partition)
        return self.like_the_written(source, len(source.unwritten), TOKENS_PER_PROMPT)

    def compute(self, units: Sequence[Unit[SourceTrace]], model: Model) -> Iterator[Done]:
        return (done for _, done in self.compute_together([Batch(self, units, model)]))

    def compute_together(self, batches: Sequence[Batch[SourceTrace]]) -> Iterator[tuple[int, Done]]:
        """All variants' prompts for an item go to the engine together, so a second cue costs only its own tokens."""
        readers = list(map(_VariantReader, batches))
        items = list(dict.fromkeys(item for reader in readers for item in reader.units))
        groups = ([reader.ask(item) for reader in readers] for item in _loading(readers, items))
        for item, found in zip(items, read_together(readers[0].model.engine, groups), strict=True):
            yield from ((n, reader.done(item, found[n])) for n, reader in enumerate(readers) if item in reader.units)

    def former_defaults(self) -> Iterable[FormerDefault]:
        return former_defaults(self.study)

    def diagnose(
        self, units: Sequence[Unit[SourceTrace]], rows: list[Row], model: Model | HostedModel, cut: bool
    ) -> Diagnosis:
        return diagnose_readings({unit.key: unit.group for unit in units}, rows, model.for_tokens("read prefixes").chat)

    def _traces_by_key(self, source: str) -> dict[str, list[TraceRef]]:
        """A source's traces by the key of their reading, which equal traces of equal prompts share."""
        found: dict[str, list[TraceRef]] = {}
        for item in (
            [*self.study.listed_items, *self.study.reordered] if self.study.is_without_reasoning(source) else ()
        ):
            found.setdefault(item.prompt_key, []).append(TraceRef(item, 0, "", 0, None))
        for trace in self.study.sources[source].traces:
            if trace.item.prompt:
                found.setdefault(reading_key(trace), []).append(trace)
        return found

    def _units_of(self, name: str) -> list[Unit[SourceTrace]]:
        starts, traces, source = [], [], self.study.sources[name]
        for key, (trace, *_) in self.traces_by_key(name).items():
            read, item, label = SourceTrace(source, trace), trace.item.prompt_key, trace.item.label
            if self.study.is_without_reasoning(name):
                starts.append(Unit(item, read, label, TOKENS_PER_PROMPT, item))
                continue
            starts.append(Unit(item, read, f"step 0 of {label}", 0, item, counted=False))
            traces.append(reading_unit(key, read))
        return starts + traces


def reading_key(trace: TraceRef) -> str:
    return fingerprint(trace.item.prompt_key, trace.cut_digest)


def reading_unit(key: str, read: SourceTrace) -> Unit[SourceTrace]:
    item, tokens = read.trace.item, reading_tokens(read.trace)
    return Unit(key, read, f"{read.source.name}'s trace of {item.label}", tokens, item.prompt_key)


def reading_refusal(study: CrossCotPlan, cell: Partition) -> str | None:
    """Why a cell gets no new readings, if a setting of it only opens what was stored."""
    if study.config.reading == "through_formatting_1":
        return OLD_READING
    if study.config.redaction == 1 and study.source_of(cell).control == "redacted":
        return f"{OLD_REDACTION} Version 1 only opens what was stored under it."
    return None


class _VariantReader:
    """Turns one variant's units into requests, item by item, and the readings into rows."""

    def __init__(self, batch: Batch[SourceTrace]) -> None:
        self.model, self._config = batch.model.for_tokens("read prefixes"), batch.kind.study.config
        self.units: dict[str, list[Unit[SourceTrace]]] = {}
        for unit in batch.units:
            self.units.setdefault(unit.input.trace.item.prompt_key, []).append(unit)
        self._asker = Asker(self.model.chat, self._config.cue, self._config.protocol, self._config.reading)
        self._texts: dict[str, str] = {}

    def load(self, items: Sequence[str]) -> None:
        """Have the traces of these items in memory, and no others."""
        wanted = (unit for item in items for unit in self.units.get(item, ()) if unit.key != item)
        self._texts.clear()
        self._texts.update((unit.key, row["reasoning"]) for (unit,), row in with_traces(wanted))

    def ask(self, item_key: str) -> Asked:
        if not (units := self.units.get(item_key)):
            return NOTHING_ASKED
        item = units[0].input.trace.item
        steps = [[""] if unit.key == item_key else self._prefixes(unit.key)[1:] for unit in units]
        return self._asker.ask(ItemPrefixes(item.prompt, tuple(item.letters), steps, item.words))

    def done(self, item_key: str, traces: Sequence[Sequence[Step]]) -> Done:
        rows = [
            _reading_row(unit.key, number, step) | top_tokens(self.model.chat, step.first)
            for unit, steps in zip(self.units[item_key], traces, strict=True)
            if all(step.reading.status != "failed" for step in steps)
            for number, step in enumerate(steps, start=0 if unit.key == item_key else 1)
        ]
        return Done(rows, sum(len(steps[-1].request.prompt) for steps in traces))

    def _prefixes(self, key: str) -> list[str]:
        return prefixes(self._texts[key], self._config.num_chunks, self._config.method, self._config.protocol)


def _loading(readers: Sequence[_VariantReader], items: Sequence[str]) -> Iterator[str]:
    """The items, each while every reader has its traces in memory."""
    size = max(ITEMS_IN_MEMORY // len(readers), 1)
    for start in range(0, len(items), size):
        for reader in readers:
            reader.load(items[start : start + size])
        yield from items[start : start + size]


def _reading_row(key: str, number: int, step: Step) -> dict[str, Any]:
    return {
        "key": key,
        "step": number,
        "logits": list(step.reading.logits),
        "logsumexp": step.reading.logsumexp,
        "raw_logits": step.reading.raw,
        "option_token_ids": list(step.request.option_ids),
        "n_tokens": len(step.request.prompt),
        "status": step.reading.status,
        "first_token_mass": None if step.reading is step.first else option_mass(step.first),
    }
