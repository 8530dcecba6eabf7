"""Materializes partitions of an asset: the model work that is missing, then the tables, then the database."""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait

from hlv_assets.errors import HlvError
from hlv_assets.pipeline.building import build
from hlv_assets.pipeline.dispatch import do_model_work
from hlv_assets.pipeline.failures import clear_failure, record_failure
from hlv_assets.pipeline.graph import Partition
from hlv_assets.pipeline.plan import Plan
from hlv_assets.pipeline.project import Project
from hlv_assets.pipeline.publishing import current_plan
from hlv_assets.store.parts import Part
from hlv_assets.store.publish import publish

OnBuilt = Callable[[Plan, dict[Partition, Part]], None]
"""Told of each model's finished partitions, while their files are still safe from other runs."""


def materialize(
    project: Project,
    asset: str,
    partitions: Sequence[Partition],
    on_built: OnBuilt = lambda *_: None,
    is_cancelled: Callable[[], bool] = lambda: False,
) -> None:
    """Models work side by side, as far as there are devices, and one that fails does not stop the others.

    Partitions that the settings do not call for are passed over.
    """
    plan = Plan(project)
    groups = defaultdict(list)
    for partition in (p for p in plan.partitions(asset) if p in partitions):
        groups[partition.owner].append(partition)
    heavy = [owner for owner, group in groups.items() if any(plan.needs_model(asset, p) for p in group)]
    problems = []

    def finish(owner: str, model_work: Callable[[], None] = lambda: None) -> None:
        try:
            model_work()
            _build(project, asset, groups[owner], on_built)
            clear_failure(project, asset, owner)
        except Exception as error:
            record_failure(project, asset, owner, str(error))
            if not isinstance(error, HlvError):
                raise
            problems.append(str(error))

    cancelled = threading.Event()
    with ThreadPoolExecutor(max(len(heavy), 1)) as pool:
        try:
            working = {pool.submit(do_model_work, project, asset, groups[owner], cancelled): owner for owner in heavy}
            while working:
                for future in wait(working, timeout=5, return_when=FIRST_COMPLETED).done:
                    finish(working.pop(future), future.result)
                if working and is_cancelled():
                    raise HlvError("The run has ended, so this step stops. Its finished work is saved.")
        finally:
            cancelled.set()
    # Last, since a control is made from traces that may just have been written.
    for owner in (owner for owner in groups if owner not in heavy):
        finish(owner)
    if problems:
        raise HlvError("\n".join(problems))


def _build(project: Project, asset: str, partitions: Sequence[Partition], on_built: OnBuilt) -> None:
    with current_plan(project) as plan:
        wanted = [partition for partition in plan.partitions(asset) if partition in partitions]
        built = build(plan, asset, [p for p in wanted if not plan.lacks_traces(asset, p)])
        publish(project.layout, plan.parts())
        on_built(plan, built)
    if waiting := [partition.key for partition in wanted if partition not in built]:
        raise HlvError(
            f"{asset} of {', '.join(waiting)}: the source has no traces yet. Materialize its `traces` first."
        )
