"""Decides which runs to start next. `hlv run` and the schedule both ask here."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from hlv_assets.pipeline.graph import ASSETS, STAGES, WHOLE, Partition, Study, assets_of
from hlv_assets.pipeline.plan import Plan
from hlv_assets.pipeline.sources import base_name

Claim = tuple[str, Partition]
"""A stage and one of its partitions."""


@dataclass(frozen=True)
class Task:
    """One Dagster run: some assets of a stage, for partitions that form a range and belong to one model."""

    stage: str
    assets: tuple[str, ...]
    partitions: tuple[Partition, ...]
    needs_model: bool

    def __str__(self) -> str:
        owner = self.partitions[0].owner
        return ", ".join(self.assets) + (f" of {owner}" if owner else "")

    @property
    def claims(self) -> set[Claim]:
        return {(self.stage, partition) for partition in self.partitions}


@dataclass(frozen=True)
class Scope:
    """What the user asked for. Other models are not loaded, but the traces that they have written are read."""

    study: Study | None = None
    models: Collection[str] | None = None

    def covers(self, plan: Plan, asset: str, partition: Partition) -> bool:
        in_study = self.study is None or ASSETS[asset].study in (self.study, None)
        chosen = self.models is None or partition.owner in self.models
        return in_study and (chosen or partition.owner not in plan.project.config.models)


def ready_tasks(
    plan: Plan,
    scope: Scope,
    source_order: Sequence[str],
    running: Collection[Claim],
    passed_over: Callable[[str, Partition], bool],
) -> list[Task]:
    """The runs that can start now. A stage waits only for those that it reads, and never for what is passed over.

    Readers wait for every source, so that each is loaded once. `source_order` is the order of Dagster's partitions.
    """

    def todo(stage: str) -> dict[Partition, list[str]]:
        pending: dict[Partition, list[str]] = {}
        for asset in (asset.name for asset in assets_of(stage)):
            for partition in plan.partitions(asset):
                free = (stage, partition) not in running and not passed_over(stage, partition)
                wanted = free and scope.covers(plan, asset, partition) and not plan.lacks_traces(asset, partition)
                if wanted and plan.is_pending(asset, partition):
                    pending.setdefault(partition, []).append(asset)
        return pending

    def tasks(stage: str, pending: Mapping[Partition, list[str]]) -> list[Task]:
        return [_task(plan, stage, group, pending) for group in _ranges(stage, list(pending), source_order)]

    busy = {stage for stage, _ in running}
    if (inputs := todo("load_inputs")) or "load_inputs" in busy:
        return tasks("load_inputs", inputs)
    sources = todo("write_traces")
    unfinished = {*sources, *(partition for stage, partition in running if stage == "write_traces")}
    unblocked = {p: assets for p, assets in sources.items() if _base(p) == p or _base(p) not in unfinished}
    ready = tasks("write_traces", unblocked) if unfinished else tasks("read_traces", todo("read_traces"))
    ready += tasks("answer_questions", todo("answer_questions"))
    if not ready and not busy and todo("summarize"):
        return [Task("summarize", tuple(asset.name for asset in assets_of("summarize")), (WHOLE,), needs_model=False)]
    return ready


def has_work(plan: Plan, scope: Scope) -> bool:
    sources = [partition.owner for partition in plan.partitions("traces")]
    return bool(ready_tasks(plan, scope, sources, running=(), passed_over=lambda *_: False))


def _base(partition: Partition) -> Partition:
    return Partition(source=base_name(partition.owner))


def _task(plan: Plan, stage: str, group: list[Partition], pending: Mapping[Partition, list[str]]) -> Task:
    assets = tuple(asset.name for asset in assets_of(stage) if any(asset.name in pending[p] for p in group))
    return Task(stage, assets, tuple(group), any(plan.needs_model(asset, p) for asset in assets for p in group))


def _ranges(stage: str, partitions: list[Partition], source_order: Sequence[str]) -> Iterator[list[Partition]]:
    if STAGES[stage] != "cell":
        yield from ([partition] for partition in partitions)
        return
    for model in dict.fromkeys(partition.model for partition in partitions):
        cells = (Partition(model, source) for source in source_order)
        yield from (list(group) for pending, group in groupby(cells, partitions.__contains__) if pending)
