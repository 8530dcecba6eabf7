"""The units of the rollouts: one sample from each cut of a trace. More samples are more units."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from hlv_assets.errors import HlvError, suggestion
from hlv_assets.hashing import fingerprint
from hlv_assets.planning.work import Work
from hlv_assets.store.shard_set import ShardSet
from hlv_assets.studies.cross_cot.items import Item
from hlv_assets.studies.cross_cot.sources import ModelSource, TraceRef

if TYPE_CHECKING:
    from hlv_assets.studies.cross_cot.plan import CrossCotPlan


class Sample(NamedTuple):
    trace: TraceRef
    number: int


class Rollouts(NamedTuple):
    """A source's work, and what each of its keys stands for."""

    work: Work
    samples: dict[str, Sample]


def rolled_out_sources(plan: CrossCotPlan) -> list[str]:
    """Those that the settings name, or else all that can go on from a cut."""
    if not (config := plan.config.rollouts):
        return []
    able = [n for n, each in plan.sources.items() if each.kind == "model" and not plan.settings.models[n].hosted]
    for name in (name for name in config.sources or () if name not in able):
        why = f"no source is named '{name}'. {suggestion(name, able)}"
        if name in plan.sources:
            why = f"'{name}' cannot go on from a cut. That takes a local, vLLM, SGLang or llama.cpp model."
        raise HlvError(f"{plan.project.layout.config}: cross_cot.rollouts.sources: {why}")
    return config.sources or able


def rollouts_of(plan: CrossCotPlan, name: str) -> Rollouts:
    config, source = plan.config.rollouts, plan.sources[name]
    assert config and isinstance(source, ModelSource)
    chosen = {(item.dataset, item.uid) for item in _chosen_items(plan)}

    def is_chosen(item: Item) -> bool:
        return not item.order and (item.dataset, item.uid) in chosen

    traces = {fingerprint(t.address, t.digest, config.cuts): t for t in source.traces if is_chosen(t.item)}
    samples = {f"{key}.{n}": Sample(trace, n) for key, trace in traces.items() for n in range(config.samples)}
    own = {"cue": plan.config.cue, "rollouts.temperature": config.temperature}
    shards = ShardSet(plan.project.layout.shards, "rollouts", source.settings | own)
    awaited = config.samples * sum(is_chosen(item) for item, _ in source.unwritten)
    return Rollouts(Work(source.work.model, shards, list(samples), awaited), samples)


def _chosen_items(plan: CrossCotPlan) -> list[Item]:
    config, datasets = plan.config.rollouts, [plan.datasets[name] for name in plan.settings.datasets]
    assert config
    if config.uids:
        known = {item.uid for items in datasets for item in items}
        for uid in (uid for uid in config.uids if uid not in known):
            raise HlvError(f"{plan.project.layout.config}: cross_cot.rollouts.uids: no dataset has an item '{uid}'.")
        datasets = [[item for item in items if item.uid in config.uids] for items in datasets]
    return [item for items in datasets for item in items[: config.limit]]
