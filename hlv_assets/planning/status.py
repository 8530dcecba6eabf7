"""What is done and what is left, why, and what it should cost."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hlv_assets.planning.failures import Failure, last_failure
from hlv_assets.planning.graph import ASSETS
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.staleness import what_changed
from hlv_assets.planning.tasks import Scope
from hlv_assets.planning.work import Work
from hlv_assets.store.shard_set import ShardSet
from hlv_assets.studies.base import ModelAsset, Partition


@dataclass(frozen=True)
class Line:
    """One model's share of a model asset, counted in units of work, or all of another asset, counted in partitions."""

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
        by_model = defaultdict(list)
        for partition in (p for p in plan.partitions(name) if scope.covers(plan, name, p)):
            by_model[partition.owner if plan.work(name, partition) else ""].append(partition)
        for owner, group in by_model.items():
            if owner and isinstance(asset, ModelAsset):
                line = _model_line(plan, asset, owner, group)
            else:
                line = _table_line(plan, name, group, unfinished)
            if line.left and (owner or not isinstance(asset, ModelAsset)):
                unfinished |= {(name, partition.owner) for partition in group}
            yield line


def failures(plan: Plan) -> Iterator[tuple[str, str, Failure]]:
    """The asset, the model and the failure, wherever the last attempt failed and its work is still wanted."""
    for asset in ASSETS:
        for owner in dict.fromkeys(partition.owner for partition in plan.partitions(asset)):
            failure = last_failure(plan.project, asset, owner)
            if failure and any(plan.is_pending(asset, p) for p in plan.partitions(asset) if p.owner == owner):
                yield asset, owner, failure


def _table_line(plan: Plan, asset: str, partitions: Sequence[Partition], unfinished: set[tuple[str, str]]) -> Line:
    owners = {owner for name, owner in unfinished if name in ASSETS[asset].deps and name in ASSETS[asset].reads}
    waiting = [partition for partition in partitions if (partition.owner in owners if partition.owner else owners)]
    left = [partition for partition in partitions if partition in waiting or plan.is_pending(asset, partition)]
    why = "follows its inputs" if waiting else "to build; needs no model" if left else ""
    return Line(asset, "", len(partitions) - len(left), len(left), why)


def _model_line(plan: Plan, asset: ModelAsset, alias: str, partitions: Sequence[Partition]) -> Line:
    study, works, total, missing = plan.study(asset.name), [], 0, 0
    for partition in partitions:
        for work in plan.work(asset.name, partition):
            keys = list(asset.work.counted_keys(study, partition, work))
            total += len(keys) + work.awaited
            missing += sum(key not in work.shards.shard_of for key in keys) + work.awaited
            works.append(work)
    if not missing:
        stale = any(plan.is_pending(asset.name, partition) for partition in partitions)
        return Line(asset.name, alias, total, 0, "its table is to build; needs no model" if stale else "")
    earlier = ShardSet.all(plan.project.layout.shards, works[0].shards.kind, alias)
    tokens, at_most = asset.work.cost(study, partitions, missing)
    spent = next((each.spent for each in [work.shards for work in works] + earlier if each.notes), None)
    seconds = tokens * spent.seconds / spent.tokens if spent and spent.tokens else None
    return Line(asset.name, alias, total - missing, missing, _why(plan, works, earlier), tokens, at_most, seconds)


def _why(plan: Plan, works: Sequence[Work], earlier: Sequence[ShardSet]) -> str:
    work = next(work for work in works if work.missing or work.awaited)
    if work.shards.shard_of:
        return "new or changed inputs, or an unfinished run"
    if not (filled := [shards for shards in earlier if shards.shard_of]):
        return "not run yet"
    return what_changed(plan, filled[0], work.shards)
