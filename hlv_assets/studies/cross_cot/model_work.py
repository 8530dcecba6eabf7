"""What models do in this study: a source writes traces, and a reader reads their prefixes."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from hlv_assets.engine.model import HostedModel, Model
from hlv_assets.hashing import fingerprint
from hlv_assets.planning.work import Work, tokens_per_unit
from hlv_assets.studies.base import Cost, Done, ModelWork, Partition
from hlv_assets.studies.cross_cot.plan import CrossCotPlan
from hlv_assets.studies.cross_cot.prefixes import prefixes
from hlv_assets.studies.cross_cot.reading import ItemPrefixes, Step, option_mass, read_prefixes, top_tokens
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
        return f"item {item.uid} of {item.dataset}" + (f", replicate {replicate}" if replicate else "")

    def obstacle(self, plan: CrossCotPlan, partition: Partition) -> str | None:
        is_control = plan.sources[partition.owner].control is not None
        return _NO_TRACES if is_control and _awaits_first_trace(plan, partition) else None


class Reading(ModelWork[CrossCotPlan]):
    """A unit is all the steps of one trace but step 0, which is a unit of its own that all sources share."""

    role = "reader"
    kind = "logits"
    schema = READING_SCHEMA
    unit = "readings"

    def units(self, plan: CrossCotPlan, partition: Partition) -> list[Work]:
        model, source = partition.owner, plan.sources[partition.source or ""]
        if model not in plan.reader_shards:
            return []
        return [Work(plan.identity(model), plan.reader_shards[model], plan.keys_to_read(source.name), source.awaited)]

    def compute(
        self, plan: CrossCotPlan, partitions: Sequence[Partition], work: Work, model: Model | HostedModel
    ) -> Iterator[Done]:
        assert isinstance(model, Model)
        todo = _units_by_item(plan, [cell.source or "" for cell in partitions], set(work.keys))
        config, items = plan.config, _item_prefixes(plan, iter(todo.values()))
        results = read_prefixes(model, items, config.cue, config.protocol, config.reading)
        for (item_key, units), traces in zip(todo.items(), results, strict=True):
            rows = [
                _reading_row(key, number, step) | top_tokens(model.chat, step.first)
                for key, steps in zip(units, traces, strict=True)
                if all(step.reading.status != "failed" for step in steps)
                for number, step in enumerate(steps, start=0 if key == item_key else 1)
            ]
            yield Done(rows, sum(len(steps[-1].request.prompt) for steps in traces))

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
                return f"{source}'s trace of item {traces[0].item.uid} of {traces[0].item.dataset}"
        item = next(item for item in plan.items if plan.item_key(item) == key)
        return f"step 0 of item {item.uid} of {item.dataset}"

    def counted_keys(self, plan: CrossCotPlan, partition: Partition, work: Work) -> Iterable[str]:
        return plan.readings(partition.source or "")

    def group(self, plan: CrossCotPlan, partition: Partition, key: str) -> str:
        """An item's readings stay together, to share its prompt."""
        traces = plan.readings(partition.source or "").get(key)
        return plan.item_key(traces[0].item) if traces else key

    def obstacle(self, plan: CrossCotPlan, partition: Partition) -> str | None:
        return _NO_TRACES if _awaits_first_trace(plan, partition) else None


def _awaits_first_trace(plan: CrossCotPlan, partition: Partition) -> bool:
    source = plan.sources[partition.source or ""]
    return bool(source.awaited and not source.traces)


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


def _item_prefixes(plan: CrossCotPlan, items: Iterator[ItemUnits]) -> Iterator[ItemPrefixes]:
    config = plan.config
    while batch := list(islice(items, ITEMS_IN_MEMORY)):
        texts: dict[str, dict[str, Any]] = {}
        for source in {source for units in batch for source, _ in units.values() if source}:
            own = {key: trace for units in batch for key, (name, trace) in units.items() if name == source}
            keys = {id(trace): key for key, trace in own.items()}
            texts |= {keys[id(trace)]: row for trace, row in plan.sources[source].stream(list(own.values()))}
        for units in batch:
            item = next(iter(units.values()))[1].item
            cut = [
                prefixes(texts[key]["reasoning"], config.num_chunks, config.method, config.protocol)[1:]
                if source
                else [""]
                for key, (source, _) in units.items()
            ]
            yield ItemPrefixes(item.prompt, tuple(item.letters), cut)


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
