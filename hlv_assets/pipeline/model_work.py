"""Does one model's missing units, and saves them as they finish."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa

from hlv_assets.calibration.collect import PROBE_SCHEMA, collect
from hlv_assets.cross_cot.prefixes import prefixes
from hlv_assets.cross_cot.reading import ItemPrefixes, Step, read_prefixes
from hlv_assets.cross_cot.traces import write_traces
from hlv_assets.engine.model import HostedModel, Model
from hlv_assets.hashing import fingerprint
from hlv_assets.pipeline.cross_cot_plan import CrossCotPlan
from hlv_assets.pipeline.graph import Partition
from hlv_assets.pipeline.plan import Plan
from hlv_assets.pipeline.project import Project
from hlv_assets.pipeline.sources import ModelSource, TraceRef
from hlv_assets.pipeline.units import READING_SCHEMA, TRACE_SCHEMA
from hlv_assets.store.shelf import Shelf

SCHEMAS: dict[str, pa.Schema] = {"traces": TRACE_SCHEMA, "logits": READING_SCHEMA, "probes": PROBE_SCHEMA}
ITEMS_IN_MEMORY = 256
_PROBE_COSTS = ("trace_tokens", "answer_tokens", "confidence_tokens", "sample_tokens")


@dataclass(frozen=True)
class Job:
    """One process's share of a model's work on an asset: the keys to compute, by their shelf's fingerprint."""

    project: Project
    asset: str
    partitions: Sequence[Partition]
    keys: dict[str, list[str]]
    label: str


class Done(NamedTuple):
    """The rows of some whole units, and the tokens that they cost."""

    rows: list[dict[str, Any]]
    tokens: int


def deal(plan: Plan, asset: str, partitions: Sequence[Partition], hands: int) -> list[dict[str, list[str]]]:
    """A model's missing keys in even shares, none empty. An item's readings stay together, to share its prompt."""
    bundles: dict[tuple[str, str], dict[str, None]] = {}
    for partition in partitions:
        readings = plan.cross_cot.readings(partition.source or "") if plan.cross_cot and asset == "logits" else {}
        for work in plan.work(asset, partition):
            for key in work.missing:
                item = plan.cross_cot.item_key(readings[key][0].item) if plan.cross_cot and key in readings else key
                bundles.setdefault((work.shelf.fingerprint, item), {})[key] = None
    shares: list[dict[str, list[str]]] = [{} for _ in range(min(hands, len(bundles)))]
    for number, ((shelf, _), keys) in enumerate(bundles.items()):
        shares[number % hands].setdefault(shelf, []).extend(keys)
    return shares


def compute(plan: Plan, job: Job, shelf: Shelf, model: Model | HostedModel) -> Iterator[Done]:
    keys = job.keys[shelf.fingerprint]
    if plan.calibration and job.asset == "responses":
        units = plan.calibration.units[shelf.settings["budget_mode"]]
        for rows in collect(model, plan.calibration.config, (units[key] for key in keys if key in units)):
            yield Done(rows, sum(row[count] or 0 for row in rows for count in _PROBE_COSTS))
    elif plan.cross_cot and job.asset == "traces":
        yield from _write(plan.cross_cot, job.partitions[0].owner, keys, model)
    elif plan.cross_cot and isinstance(model, Model):
        yield from _read(plan.cross_cot, [cell.source or "" for cell in job.partitions], set(keys), model)


def _write(plan: CrossCotPlan, alias: str, keys: list[str], model: Model | HostedModel) -> Iterator[Done]:
    source = plan.sources[alias]
    assert isinstance(source, ModelSource)
    wanted = {source.slots[key]: key for key in keys if key in source.slots}
    for trace in write_traces(model, plan.config, wanted):
        about = {"key": wanted[trace.item, trace.replicate], "dataset": trace.item.dataset, "uid": trace.item.uid}
        text = {"digest": fingerprint(trace.reasoning), "n_words": len(trace.reasoning.split())}
        yield Done([vars(trace) | about | text], trace.n_tokens or 0)


def _read(plan: CrossCotPlan, sources: list[str], keys: set[str], model: Model) -> Iterator[Done]:
    # For each item, its missing units by key: a source's trace, or no source for step 0.
    todo: dict[str, dict[str, tuple[str | None, TraceRef]]] = {}
    for source in sources:
        for key, (trace, *_) in plan.readings(source).items():
            item_key = plan.item_key(trace.item)
            if item_key in keys:
                todo.setdefault(item_key, {})[item_key] = None, trace
            if key in keys:
                todo.setdefault(item_key, {})[key] = source, trace
    results = read_prefixes(model, _item_prefixes(plan, iter(todo.values())), plan.config.cue, plan.config.protocol)
    for (item_key, units), traces in zip(todo.items(), results, strict=True):
        rows = [
            _reading_row(key, number, step)
            for key, steps in zip(units, traces, strict=True)
            for number, step in enumerate(steps, start=0 if key == item_key else 1)
        ]
        yield Done(rows, sum(len(steps[-1].request.prompt) for steps in traces))


def _item_prefixes(
    plan: CrossCotPlan, items: Iterator[dict[str, tuple[str | None, TraceRef]]]
) -> Iterator[ItemPrefixes]:
    config = plan.config
    while batch := list(islice(items, ITEMS_IN_MEMORY)):
        texts: dict[str, dict[str, Any]] = {}
        for source in {source for units in batch for source, _ in units.values() if source}:
            own = {key: trace for units in batch for key, (name, trace) in units.items() if name == source}
            texts |= dict(zip(own, plan.sources[source].load(list(own.values())), strict=True))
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
    }
