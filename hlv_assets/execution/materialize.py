"""Materializes partitions of an asset: the model work that is missing, then the tables."""

import threading
from collections import defaultdict
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import closing, suppress
from functools import partial

from hlv_assets.errors import HlvError
from hlv_assets.execution.dispatch import UnitsFailedError, do_model_work
from hlv_assets.execution.processes import StoppedError
from hlv_assets.execution.slurm import do_model_work_in_jobs
from hlv_assets.execution.tables import build, current_plan, has_started, is_overdue, publish_now, publish_plan
from hlv_assets.planning.failures import clear_failure, record_failure
from hlv_assets.planning.plan import AssetPartition, Plan
from hlv_assets.planning.project import Project
from hlv_assets.planning.staleness import refusal, unmet_inputs
from hlv_assets.work.partitions import Partition

OnBuilt = Callable[[Plan, str, list[Partition]], None]
"""Told of an asset's finished partitions, one model at a time, while their files are still safe from other runs."""


class StaleInputsError(HlvError):
    """A partition was not built, since what it reads has to be materialized first. No model is at fault."""


def materialize(
    project: Project,
    asset: str,
    partitions: Sequence[Partition],
    on_built: OnBuilt = lambda *_: None,
    is_cancelled: Callable[[], bool] = lambda: False,
    must_publish: Callable[[Plan], bool] = lambda _: False,
) -> None:
    """Models work side by side, as far as there are devices, and one that fails does not stop the others.

    Partitions that the settings do not call for are passed over. Rows are published once they are overdue, or at once
    if `must_publish` says so. The rest is the caller's to publish.
    """
    plan, problems = Plan(project), list[HlvError]()
    wanted, groups = plan.wanted(asset, partitions), defaultdict(list)
    for partition in dict.fromkeys(each.partition for each in wanted):
        groups[partition.owner].append(partition)

    def build_for(owner: str, current: Plan, is_there: Callable[[Plan, AssetPartition], bool] | None = None) -> None:
        _build(current, asset, groups[owner], on_built, must_publish, is_there)

    def after_model_work(owner: str, future: Future[None]) -> None:
        try:
            future.result()
        except HlvError as error:
            is_there = partial(_is_there, with_gaps=isinstance(error, UnitsFailedError))
            with suppress(HlvError), current_plan(project) as current:  # The model's failure is the one to report.
                build_for(owner, current, is_there)
            raise
        with current_plan(project) as current:
            build_for(owner, current)

    def finish(owner: str, action: Callable[[], None]) -> None:
        try:
            action()
            clear_failure(project, asset, owner)
        except (StaleInputsError, StoppedError) as error:
            problems.append(error)
        except Exception as error:
            record_failure(project, asset, owner, str(error))
            if not isinstance(error, HlvError):
                raise
            problems.append(error)

    def work_for(owners: Sequence[str], now: Plan) -> None:
        with_work = [owner for owner in owners if any(work.missing for work in now.all_work(asset, groups[owner]))]
        with closing(_model_work(project, asset, {owner: groups[owner] for owner in with_work}, is_cancelled)) as ended:
            for owner, future in ended:
                finish(owner, partial(after_model_work, owner, future))
        if others := [owner for owner in owners if owner not in with_work]:
            with current_plan(project) as current:
                for owner in others:
                    finish(owner, partial(build_for, owner, current))

    # Some partitions are made from others' work, as a control is from its source's traces.
    derived = dict.fromkeys(each.partition.owner for each in wanted if plan.origin(*each))
    work_for([owner for owner in groups if owner not in derived], plan)
    if derived:
        work_for(list(derived), Plan(project))
    if problems:
        raise _joined(problems)


def _model_work(
    project: Project, asset: str, groups: Mapping[str, Sequence[Partition]], is_cancelled: Callable[[], bool]
) -> Generator[tuple[str, Future[None]], None, None]:
    """Start each owner's work, and yield it once it has ended. Closing the generator cancels the rest."""
    cancelled = threading.Event()
    compute = do_model_work_in_jobs if project.config.executor.kind == "slurm" else do_model_work
    with ThreadPoolExecutor(max(len(groups), 1)) as pool:
        try:
            working = {pool.submit(compute, project, asset, group, cancelled): owner for owner, group in groups.items()}
            while working:
                for future in wait(working, timeout=5, return_when=FIRST_COMPLETED).done:
                    yield working.pop(future), future
                if is_overdue(project.layout):
                    publish_now(project)
                if working and is_cancelled():
                    raise HlvError("The run has ended, so this step stops. Its finished work is saved.")
        finally:
            cancelled.set()


def _build(
    plan: Plan,
    asset: str,
    partitions: Sequence[Partition],
    on_built: OnBuilt,
    must_publish: Callable[[Plan], bool],
    is_there: Callable[[Plan, AssetPartition], bool] | None,
) -> None:
    """Build what can be built, and refuse the rest. A partition is reported once no variant lacks it."""
    wanted = plan.wanted(asset, partitions)
    reasons = {each: _reason_to_wait(plan, each) for each in wanted if not is_there or is_there(plan, each)}
    if ready := [each for each, reason in reasons.items() if not reason]:
        build(plan, ready)
        if is_overdue(plan.project.layout) or must_publish(plan):
            publish_plan(plan)
        lacking = {each.partition for each in set(wanted).difference(ready)}
        if whole := list(dict.fromkeys(each.partition for each in ready if each.partition not in lacking)):
            on_built(plan, asset, whole)
    if refused := [reason for reason in reasons.values() if reason]:
        raise StaleInputsError("\n".join(refused))


def _is_there(plan: Plan, each: AssetPartition, *, with_gaps: bool) -> bool:
    """Whether a partition is built although its model failed: if it is finished, or `with_gaps` if it is begun."""
    return has_started(plan, each) and (with_gaps or not plan.needs_model(*each))


def _reason_to_wait(plan: Plan, each: AssetPartition) -> str | None:
    if obstacle := plan.obstacle(*each):
        return f"{each}: {obstacle}"
    unmet = unmet_inputs(plan, each)
    return refusal(plan, each, unmet) if unmet else None


def _joined(problems: Sequence[HlvError]) -> HlvError:
    """One error with every message, and with every traceback that came as a note."""
    joined = HlvError("\n".join(map(str, problems)))
    for note in (note for problem in problems for note in getattr(problem, "__notes__", ())):
        joined.add_note(note)
    return joined
