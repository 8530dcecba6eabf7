"""What is done and what is left, why, and what it should cost."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from hlv_assets.config.variants import BASE
from hlv_assets.planning.failures import Failure, last_failure
from hlv_assets.planning.graph import ASSETS, SPANNING
from hlv_assets.planning.plan import AssetPartition, Plan
from hlv_assets.planning.staleness import changed_settings, what_changed
from hlv_assets.planning.tasks import Scope
from hlv_assets.store.shard_set import ShardSet
from hlv_assets.work.assets import Kind, ModelAsset
from hlv_assets.work.model_work import Work
from hlv_assets.work.units import Unit


@dataclass(frozen=True)
class Line:
    """One model's share of a model asset, counted in units of work, or all of another asset, counted in partitions.

    A model's line with units left has a `work` of them. The model that does it need not be the partitions' `owner`.
    """

    asset: str
    owner: str
    done: int
    left: int
    why: str
    tokens: int | None = None
    at_most: bool = False
    seconds: float | None = None
    variant: str = BASE
    work: Work[Any] | None = None

    @property
    def model(self) -> str | None:
        return self.work.model.alias if self.work else None

    @property
    def kind(self) -> str | None:
        return self.work.kind.name if self.work else None


def status(plan: Plan, scope: Scope) -> Iterator[Line]:
    """What several variants share is counted once, under the first of them."""
    groups: dict[tuple[str, str, str], list[AssetPartition]] = defaultdict(list)
    for each in sorted(scope.within(plan), key=lambda each: _place(plan, each)):
        groups[each.variant, each.asset, each.partition.owner if plan.work(*each) else ""].append(each)
    unfinished: set[tuple[str, str, str]] = set()
    counted: set[tuple[str, str, str]] = set()
    for (variant, name, owner), group in groups.items():
        asset = ASSETS[name]
        if owner and isinstance(asset, ModelAsset):
            lines = [line for kind in asset.kinds if (line := _model_line(plan, kind, group, counted))]
        else:
            lines = [_table_line(plan, group, unfinished)]
        if any(line.left for line in lines) and (owner or not isinstance(asset, ModelAsset)):
            unfinished |= {(variant, name, each.partition.owner) for each in group}
        yield from (replace(line, variant="" if name in SPANNING else variant) for line in lines)


def failures(plan: Plan) -> Iterator[tuple[str, str, Failure]]:
    """The asset, the model and the failure, wherever the last attempt failed and its work is still wanted."""
    for asset in ASSETS:
        for owner in dict.fromkeys(partition.owner for partition in plan.partitions(asset)):
            failure = last_failure(plan.project, asset, owner)
            own = [partition for partition in plan.partitions(asset) if partition.owner == owner]
            if failure and any(plan.is_pending(*each) for each in plan.wanted(asset, own)):
                yield asset, owner, failure


def _place(plan: Plan, each: AssetPartition) -> int:
    """Lines go variant by variant, and those that span the variants come last."""
    return len(plan.variants) if each.asset in SPANNING else list(plan.variants).index(each.variant)


def _table_line(plan: Plan, group: Sequence[AssetPartition], unfinished: set[tuple[str, str, str]]) -> Line:
    asset = ASSETS[group[0].asset]
    inputs = [name for name in asset.deps if name in asset.reads]

    def waits(each: AssetPartition) -> bool:
        return any((dep.variant, dep.asset, dep.partition.owner) in unfinished for dep in plan.upstream(inputs, each))

    waiting = list(filter(waits, group))
    left = [each for each in group if each in waiting or plan.is_pending(*each)]
    why = "follows its inputs" if waiting else "to build; needs no model" if left else ""
    return Line(asset.name, "", len(group) - len(left), len(left), why)


def _model_line(
    plan: Plan, kind: Kind, group: Sequence[AssetPartition], counted: set[tuple[str, str, str]]
) -> Line | None:
    """`counted` has the missing units of the lines so far, which are not counted again. It adds this line's."""
    if not (works := [work for each in group for work in plan.work(*each) if isinstance(work.kind, kind)]):
        return None
    asset, alias = group[0].asset, works[0].model.alias
    done, missing = 0, list[tuple[tuple[str, str, str], Unit[Any]]]()
    for work in works:
        stored = work.shards.shard_of
        done += sum(unit.counted and key in stored for key, unit in work.units.items())
        missing += [((alias, work.shards.fingerprint, key), work.units[key]) for key in work.missing]
    own = [unit for name, unit in missing if unit.counted and name not in counted]
    counted.update(name for name, _ in missing)
    who = kind.worker.format(model=alias, owner=group[0].partition.owner)
    if not (left := len(own) + sum(work.awaited.units for work in works)):
        stale = any(plan.is_pending(*each) for each in group)
        return Line(asset, who, done, 0, "its table is to build; needs no model" if stale else "")
    if not works[0].has_model:
        return Line(asset, who, done, left, "to compute; needs no model")
    shards = plan.project.layout.shards
    earlier, alike = ShardSet.all(shards, kind.name, alias), ShardSet.all(shards, kind.like, alias) if kind.like else []
    tokens, at_most = _tokens(works, own)
    spent = next((each.spent for each in [work.shards for work in works] + earlier + alike if each.notes), None)
    seconds = tokens * spent.seconds / spent.tokens if spent and spent.tokens else None
    why = _why(plan, group, works, earlier)
    return Line(asset, who, done, left, why, tokens, at_most, seconds, work=works[0])


def _tokens(works: Sequence[Work[Any]], missing: Sequence[Unit[Any]]) -> tuple[int, bool]:
    """What the missing and the awaited units should cost, and whether that is only an upper bound."""
    awaited = [work.awaited for work in works if work.awaited.units]
    at_most = works[0].kind.tokens_are_caps or any(each.at_most for each in awaited)
    if at_most and (mean := next(filter(None, (work.shards.tokens_per_unit for work in works)), None)):
        return round(mean * (len(missing) + sum(each.units for each in awaited))), False
    return round(sum(unit.tokens for unit in missing) + sum(each.units * each.tokens_each for each in awaited)), at_most


def _why(plan: Plan, group: Sequence[AssetPartition], works: Sequence[Work[Any]], earlier: Sequence[ShardSet]) -> str:
    work = next(work for work in works if work.left)
    if work.shards.shard_of:
        return "new or changed inputs, or an unfinished run"
    asset, variants = group[0].asset, plan.variants.values()
    in_use = {w.shards.fingerprint for each in variants for p in each.partitions(asset) for w in each.work(asset, p)}
    filled = [shards for shards in earlier if shards.shard_of and shards.fingerprint not in in_use]
    if not filled or (group[0].variant != BASE and not any(plan.was_built(*each) for each in group)):
        return "not run yet"
    closest = min(filled, key=lambda each: len(changed_settings(dict(each.settings), dict(work.shards.settings))))
    return what_changed(plan, closest, work.shards)
