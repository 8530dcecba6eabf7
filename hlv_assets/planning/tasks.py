"""Decides which runs to start next. `hlv run`, the job `backfill` and the schedule all ask here."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from hlv_assets.planning.graph import ASSETS, STAGES, STUDY_OF, assets_of, stages_before
from hlv_assets.planning.plan import AssetPartition, Plan
from hlv_assets.planning.staleness import unmet_inputs
from hlv_assets.work.partitions import Partition, Stage

Claim = tuple[str, Partition]
"""A stage's name and one of its partitions."""

KeyOrder = Mapping[str, Sequence[str]]
"""Dagster's lists of models and of sources, by name. A run can only take keys that are neighbours in such a list."""


@dataclass(frozen=True)
class Task:
    """One Dagster run: some assets of a job, for partitions that form a range.

    `model_assets` are those that have model work left. A run that has any belongs to one model.
    """

    job: str
    assets: tuple[str, ...]
    partitions: tuple[Partition, ...]
    model_assets: tuple[str, ...] = ()

    def __str__(self) -> str:
        owners = ", ".join(dict.fromkeys(partition.owner for partition in self.partitions))
        return (", ".join(self.assets) or self.job) + (f" of {owners}" if owners else "")

    @property
    def claims(self) -> set[Claim]:
        return {(self.job, partition) for partition in self.partitions}


@dataclass(frozen=True)
class Scope:
    """What the user asked for. Other models are not loaded, but the traces that they have written are read."""

    study: str | None = None
    models: Collection[str] | None = None

    def covers(self, plan: Plan, asset: str, partition: Partition) -> bool:
        in_study = self.study is None or asset not in STUDY_OF or STUDY_OF[asset].name == self.study
        if self.models is None or not in_study:
            return in_study
        if partition.owner in plan.aliases:
            return partition.owner in self.models
        return all(work.model.alias in self.models for work in plan.all_work(asset, [partition]) if work.has_model)

    def within(self, plan: Plan) -> list[AssetPartition]:
        """All that it covers."""
        return [each for each in plan.everything() if self.covers(plan, each.asset, each.partition)]


def ready_tasks(
    plan: Plan,
    scope: Scope,
    key_order: KeyOrder,
    running: Collection[Claim] = (),
    passed_over: Callable[[str, Partition], bool] = lambda *_: False,
) -> list[Task]:
    """The runs that can start now. A stage waits for the whole of each stage that it depends on, so that a model
    which reads every source is loaded once. It never waits for what is passed over.
    """
    ready: list[Task] = []
    unfinished = {STAGES[name] for name, _ in running if name in STAGES}
    for stage in STAGES.values():
        if unfinished.intersection(stages_before(stage)):
            unfinished.add(stage)
            continue
        busy = {partition for name, partition in running if name == stage.name}
        pending = _pending(plan, scope, stage, busy, passed_over)
        if pending:
            unfinished.add(stage)
        startable = {
            p: assets for p, assets in pending.items() if not _awaits_origin(plan, p, assets, {*pending, *busy})
        }
        tasks = []
        for group in _ranges(stage, startable, key_order):
            assets = startable[group[0]]
            with_work = (asset for asset in assets if any(work.missing for work in plan.all_work(asset, group)))
            tasks.append(Task(stage.name, assets, tuple(group), tuple(with_work)))
        ready += _joined(tasks, key_order.get(stage.models or stage.sources or "", ()))
    return ready


def has_work(plan: Plan, scope: Scope) -> bool:
    return any(plan.is_pending(*each) for each in scope.within(plan))


def _pending(
    plan: Plan, scope: Scope, stage: Stage, busy: set[Partition], passed_over: Callable[[str, Partition], bool]
) -> dict[Partition, tuple[str, ...]]:
    """The assets to materialize for each partition. One whose inputs would still be stale by then is left out."""
    pending: dict[Partition, tuple[str, ...]] = {}
    for asset in (asset.name for asset in assets_of(stage)):
        for each in plan.wanted(asset, plan.partitions(asset)):
            partition, earlier = each.partition, pending.get(each.partition, ())
            if partition in busy or passed_over(stage.name, partition) or not scope.covers(plan, asset, partition):
                continue
            if asset in earlier or plan.obstacle(*each) or not plan.is_pending(*each):
                continue
            if all(ASSETS[read.asset].stage == stage and read.asset in earlier for read in unmet_inputs(plan, each)):
                pending[partition] = (*earlier, asset)
    return pending


def _joined(tasks: Sequence[Task], owners: Sequence[str]) -> list[Task]:
    """Neighbouring owners share a run if they need the same tables, and no model."""
    joined: list[Task] = []
    for task in tasks:
        if joined and _continues(joined[-1], task, owners):
            joined[-1] = replace(task, partitions=joined[-1].partitions + task.partitions)
        else:
            joined.append(task)
    return joined


def _continues(first: Task, second: Task, owners: Sequence[str]) -> bool:
    """Whether two runs without a model make one range."""
    if first.model_assets or second.model_assets or first.assets != second.assets:
        return False
    sources = [{each.source for each in task.partitions if each.model} for task in (first, second)]
    return sources[0] == sources[1] and (first.partitions[-1].owner, second.partitions[0].owner) in pairwise(owners)


def _awaits_origin(plan: Plan, partition: Partition, assets: tuple[str, ...], unfinished: set[Partition]) -> bool:
    """Whether a partition is made from one that is not finished."""
    return plan.origin(*plan.wanted(assets[0], [partition])[0]) in unfinished


def _ranges(
    stage: Stage, pending: Mapping[Partition, tuple[str, ...]], key_order: KeyOrder
) -> Iterator[list[Partition]]:
    """One model's neighbouring cells that need the same assets share a run. Any other partition has its own."""
    if not (stage.models and stage.sources):
        yield from ([partition] for partition in pending)
        return
    for model in dict.fromkeys(partition.model for partition in pending):
        cells = (Partition(model, source) for source in key_order[stage.sources])
        yield from (list(group) for assets, group in groupby(cells, pending.get) if assets)
