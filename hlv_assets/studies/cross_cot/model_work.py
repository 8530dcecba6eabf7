"""What models do in this study: a source writes traces, and a reader reads their prefixes."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from hlv_assets.engine.model import HostedModel, Model
from hlv_assets.hashing import fingerprint
from hlv_assets.planning.work import Work, tokens_per_unit
from hlv_assets.studies.base import Cost, Done, ModelWork, Partition, Share
from hlv_assets.studies.cross_cot.config import OLD_REDACTION
from hlv_assets.studies.cross_cot.items import Item
from hlv_assets.studies.cross_cot.orders.config import spelled
from hlv_assets.studies.cross_cot.plan import CrossCotPlan
from hlv_assets.studies.cross_cot.prefixes import prefixes
from hlv_assets.studies.cross_cot.reading import (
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
from hlv_assets.studies.cross_cot.shard_schemas import READING_SCHEMA, TRACE_SCHEMA
from hlv_assets.studies.cross_cot.sources import ModelSource, TraceRef
from hlv_assets.studies.cross_cot.traces import write_traces

ITEMS_IN_MEMORY = 256
TOKENS_PER_WORD = 1.4
TOKENS_PER_PROMPT = 200
"""Rough figures, for a reader's estimate before it has read anything."""

_NO_TRACES = "the source has no traces yet. Materialize its `traces` first."

ItemUnits = dict[str, tuple[str | None, TraceRef]]
"""One item's units by key: a trace with its source's name, or with no name for step 0."""


class Writing(ModelWork[CrossCotPlan]):
    """A unit is one trace: an item and a replicate."""

    role = "source"
    kind = "traces"
    schema = TRACE_SCHEMA

    def units(self, plan: CrossCotPlan, partition: Partition) -> list[Work]:
        source = plan.sources[partition.owner]
        return [source.work] if isinstance(source, ModelSource) else []

    def compute(
        self, plan: CrossCotPlan, partitions: Sequence[Partition], work: Work, model: Model | HostedModel
    ) -> Iterator[Done]:
        wanted = {plan.slots[key]: key for key in work.keys if key in plan.slots}
        for trace in write_traces(model, plan.config, wanted):
            about = {"key": wanted[trace.item, trace.replicate], "dataset": trace.item.dataset, "uid": trace.item.uid}
            text = {"digest": fingerprint(trace.reasoning), "n_words": len(trace.reasoning.split())}
            yield Done([vars(trace) | about | text], trace.n_tokens or 0)

    def cost(self, plan: CrossCotPlan, partitions: Sequence[Partition], missing: int) -> Cost:
        mean = tokens_per_unit(self.units(plan, partitions[0]))
        return Cost(missing * plan.config.max_new_tokens, True) if mean is None else Cost(round(missing * mean), False)

    def name(self, plan: CrossCotPlan, partitions: Sequence[Partition], work: Work, key: str) -> str:
        item, replicate = plan.slots[key]
        return f"item {named(item)}" + (f", replicate {replicate}" if replicate else "")

    def obstacle(self, plan: CrossCotPlan, partition: Partition) -> str | None:
        return missing_traces(plan, partition) if plan.sources[partition.owner].control else None


class Reading(ModelWork[CrossCotPlan]):
    """A unit is all the steps of one trace but step 0, which is a unit of its own that all sources share."""

    role = "reader"
    kind = "logits"
    schema = READING_SCHEMA
    unit = "readings"
    shares_passes = True

    def units(self, plan: CrossCotPlan, partition: Partition) -> list[Work]:
        model, source = partition.owner, plan.sources[partition.source or ""]
        if model not in plan.reader_shards:
            return []
        keys = plan.keys_to_read(source.name)
        return [Work(plan.identity(model), plan.reader_shards[model], keys, len(source.unwritten))]

    def compute(
        self, plan: CrossCotPlan, partitions: Sequence[Partition], work: Work, model: Model | HostedModel
    ) -> Iterator[Done]:
        return (done for _, done in self.compute_together([Share(plan, partitions, work, model)]))

    def compute_together(self, shares: Sequence[Share[CrossCotPlan]]) -> Iterator[tuple[int, Done]]:
        """All variants' prompts for an item go to the engine together, so a second cue costs only its own tokens."""
        parts = [_Part(*share) for share in shares]
        items = list(dict.fromkeys(item_key for part in parts for item_key in part.todo))
        groups = ([part.ask(item_key) for part in parts] for item_key in _loading(parts, items))
        for item_key, found in zip(items, read_together(parts[0].model.engine, groups), strict=True):
            yield from ((n, part.done(item_key, found[n])) for n, part in enumerate(parts) if item_key in part.todo)

    def cost(self, plan: CrossCotPlan, partitions: Sequence[Partition], missing: int) -> Cost:
        """From the traces' lengths. One that is not written yet counts as a typical one, or else as the longest."""
        total, at_most = float(missing * TOKENS_PER_PROMPT), False
        for cell in partitions:
            (work,) = self.units(plan, cell)
            sizes = {key: same[0].n_words * TOKENS_PER_WORD for key, same in plan.readings(cell.source or "").items()}
            typical = sum(sizes.values()) / len(sizes) if sizes else plan.config.max_new_tokens
            total += sum(sizes.get(key, 0) for key in work.missing) + work.awaited * typical
            at_most |= bool(work.awaited and not sizes)
        return Cost(round(total), at_most)

    def name(self, plan: CrossCotPlan, partitions: Sequence[Partition], work: Work, key: str) -> str:
        for source in (cell.source or "" for cell in partitions):
            if traces := plan.readings(source).get(key):
                return f"{source}'s trace of item {named(traces[0].item)}"
        item = next(item for item in (*plan.items, *plan.reordered) if plan.item_key(item) == key)
        return f"step 0 of item {named(item)}"

    def refusal(self, plan: CrossCotPlan, partition: Partition) -> str | None:
        if plan.config.reading == "through_formatting_1":
            return OLD_READING
        if plan.config.redaction == 1 and plan.sources[partition.source or ""].control == "redacted":
            return f"{OLD_REDACTION} Version 1 only opens what was stored under it."
        return None

    def counted_keys(self, plan: CrossCotPlan, partition: Partition, work: Work) -> Iterable[str]:
        return plan.readings(partition.source or "")

    def group(self, plan: CrossCotPlan, partition: Partition, key: str) -> str:
        """An item's readings stay together, to share its prompt."""
        traces = plan.readings(partition.source or "").get(key)
        return plan.item_key(traces[0].item) if traces else key

    def obstacle(self, plan: CrossCotPlan, partition: Partition) -> str | None:
        return missing_traces(plan, partition)


class _Part:
    """One variant's share of a reader's work."""

    def __init__(
        self, plan: CrossCotPlan, partitions: Sequence[Partition], work: Work, model: Model | HostedModel
    ) -> None:
        assert isinstance(model, Model)
        self.plan, self.model, config = plan, model, plan.config
        self.todo = _units_by_item(plan, [cell.source or "" for cell in partitions], set(work.keys))
        self._asker, self._texts = Asker(model.chat, config.cue, config.protocol, config.reading), dict[str, str]()

    def load(self, items: Sequence[str]) -> None:
        """Have the traces of these items in memory, and no others."""
        units, self._texts = {key: unit for item in items for key, unit in self.todo.get(item, {}).items()}, {}
        for source in {source for source, _ in units.values() if source}:
            own = {key: trace for key, (name, trace) in units.items() if name == source}
            keys = {id(trace): key for key, trace in own.items()}
            rows = self.plan.sources[source].stream(list(own.values()))
            self._texts |= {keys[id(trace)]: row["reasoning"] for trace, row in rows}

    def ask(self, item_key: str) -> Asked:
        config, units = self.plan.config, self.todo.get(item_key)
        if not units:
            return NOTHING_ASKED
        item = next(iter(units.values()))[1].item
        cut = [
            prefixes(self._texts[key], config.num_chunks, config.method, config.protocol)[1:] if source else [""]
            for key, (source, _) in units.items()
        ]
        return self._asker.ask(ItemPrefixes(item.prompt, tuple(item.letters), cut))

    def done(self, item_key: str, traces: Sequence[Sequence[Step]]) -> Done:
        rows = [
            _reading_row(key, number, step) | top_tokens(self.model.chat, step.first)
            for key, steps in zip(self.todo[item_key], traces, strict=True)
            if all(step.reading.status != "failed" for step in steps)
            for number, step in enumerate(steps, start=0 if key == item_key else 1)
        ]
        return Done(rows, sum(len(steps[-1].request.prompt) for steps in traces))


def missing_traces(plan: CrossCotPlan, partition: Partition) -> str | None:
    """Why nothing can be done with a partition's source, if it has yet to write its first trace."""
    source = plan.sources[partition.source or ""]
    return _NO_TRACES if source.unwritten and not source.traces else None


def named(item: Item) -> str:
    """What a message calls an item."""
    return f"{item.uid} of {item.dataset}" + (f" in the order {spelled(item.order)}" if item.order else "")


def _units_by_item(plan: CrossCotPlan, sources: Sequence[str], keys: set[str]) -> dict[str, ItemUnits]:
    todo: dict[str, ItemUnits] = {}
    for source in sources:
        for key, (trace, *_) in plan.readings(source).items():
            item_key = plan.item_key(trace.item)
            if item_key in keys:
                todo.setdefault(item_key, {})[item_key] = None, trace
            if key in keys:
                todo.setdefault(item_key, {})[key] = source, trace
    return todo


def _loading(parts: Sequence[_Part], items: Sequence[str]) -> Iterator[str]:
    """The items, each while every part has its traces in memory."""
    size = max(ITEMS_IN_MEMORY // len(parts), 1)
    for batch in (items[start : start + size] for start in range(0, len(items), size)):
        for part in parts:
            part.load(batch)
        yield from batch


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
