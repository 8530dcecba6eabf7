"""What is done and what is left, why, and what it should cost."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from hlv_assets.calibration.collect import max_tokens
from hlv_assets.pipeline.failures import Failure, last_failure
from hlv_assets.pipeline.graph import ASSETS, Partition
from hlv_assets.pipeline.plan import Plan
from hlv_assets.pipeline.tasks import Scope
from hlv_assets.pipeline.units import Work
from hlv_assets.store.shelf import Shelf

TOKENS_PER_WORD = 1.4
TOKENS_PER_PROMPT = 200
"""Rough figures, for a reader's estimate before it has read anything."""


@dataclass(frozen=True)
class Line:
    """One model's share of a GPU asset, counted in traces, or all of another asset, counted in partitions."""

    asset: str
    owner: str
    done: int
    left: int
    why: str
    tokens: int | None = None
    at_most: bool = False
    seconds: float | None = None


def status(plan: Plan, scope: Scope) -> Iterator[Line]:
    unfinished: set[tuple[str, str]] = set()
    for name, asset in ASSETS.items():
        partitions = [partition for partition in plan.partitions(name) if scope.covers(plan, name, partition)]
        by_model = defaultdict(list)
        for partition in partitions:
            by_model[partition.owner if plan.work(name, partition) else ""].append(partition)
        for owner, group in by_model.items():
            line = _model_line(plan, name, owner, group) if owner else _table_line(plan, name, group, unfinished)
            unfinished |= {(name, partition.owner) for partition in group if line.left and (owner or not asset.gpu)}
            yield line


def failures(plan: Plan) -> Iterator[tuple[str, str, Failure]]:
    """The asset, the model and the failure, wherever the last attempt failed."""
    for asset in ASSETS:
        for owner in dict.fromkeys(partition.owner for partition in plan.partitions(asset)):
            if failure := last_failure(plan.project, asset, owner):
                yield asset, owner, failure


def _table_line(plan: Plan, asset: str, partitions: Sequence[Partition], unfinished: set[tuple[str, str]]) -> Line:
    def awaits_input(partition: Partition) -> bool:
        owners = {owner for name, owner in unfinished if name in ASSETS[asset].deps}
        return bool(owners) if not partition.owner else not ASSETS[asset].gpu and partition.owner in owners

    waiting = [partition for partition in partitions if awaits_input(partition)]
    left = [partition for partition in partitions if partition in waiting or plan.is_pending(asset, partition)]
    why = "follows its inputs" if waiting else "to build; needs no model" if left else ""
    return Line(asset, "", len(partitions) - len(left), len(left), why)


def _model_line(plan: Plan, asset: str, alias: str, partitions: Sequence[Partition]) -> Line:
    works = [work for partition in partitions for work in plan.work(asset, partition)]
    total, missing = 0, 0
    for partition in partitions:
        for work in plan.work(asset, partition):
            keys = (
                plan.cross_cot.readings(partition.source or "") if plan.cross_cot and asset == "logits" else work.keys
            )
            total += len(keys) + work.awaited
            missing += sum(key not in work.shelf.homes for key in keys) + work.awaited
    if not missing:
        stale = any(plan.is_pending(asset, partition) for partition in partitions)
        return Line(asset, alias, total, 0, "its table is to build; needs no model" if stale else "")
    earlier = Shelf.all(plan.project.layout.shards, works[0].shelf.kind, alias)
    tokens, at_most = _tokens(plan, asset, partitions, missing)
    spent_tokens, spent_seconds, _ = _spent([work.shelf for work in works] + earlier)
    seconds = tokens * spent_seconds / spent_tokens if spent_tokens else None
    return Line(asset, alias, total - missing, missing, _why(works, earlier), tokens, at_most, seconds)


def _why(works: Sequence[Work], earlier: Sequence[Shelf]) -> str:
    work = next(work for work in works if work.missing or work.awaited)
    if work.shelf.homes:
        return "new or changed inputs, or an unfinished run"
    if not (filled := [shelf for shelf in earlier if shelf.homes]):
        return "not run yet"
    old, new = filled[0].settings, work.shelf.settings
    return "changed: " + ", ".join(sorted(key for key in {*old, *new} if old.get(key) != new.get(key)))


def _spent(shelves: Iterable[Shelf]) -> tuple[float, float, float]:
    """The tokens, seconds and units of the first shelf that has any."""
    notes = next((list(shelf.notes.values()) for shelf in shelves if shelf.notes), [])
    return sum(n["tokens"] for n in notes), sum(n["seconds"] for n in notes), sum(n["units"] for n in notes)


def _tokens(plan: Plan, asset: str, partitions: Sequence[Partition], missing: int) -> tuple[int, bool]:
    """An estimate from the work so far where there is any, and whether it is an upper bound instead."""
    works = [work for partition in partitions for work in plan.work(asset, partition)]
    if plan.cross_cot and asset == "logits":
        total, at_most = missing * TOKENS_PER_PROMPT + 0.0, False
        for partition, work in zip(partitions, works, strict=True):
            readings = plan.cross_cot.readings(partition.source or "")
            sizes = {key: same[0].n_words * TOKENS_PER_WORD for key, same in readings.items()}
            typical = sum(sizes.values()) / len(sizes) if sizes else plan.cross_cot.config.max_new_tokens
            total += sum(sizes.get(key, 0) for key in work.missing) + work.awaited * typical
            at_most |= bool(work.awaited and not sizes)
        return round(total), at_most
    tokens, _, units = _spent(work.shelf for work in works)
    if units:
        return round(missing * tokens / units), False
    if plan.calibration and asset == "responses":
        every = (unit for work in works for unit in plan.calibration.units[work.shelf.settings["budget_mode"]].values())
        return sum(max_tokens(plan.calibration.config, unit) for unit in every), True
    return missing * works[0].shelf.settings["max_new_tokens"], True
