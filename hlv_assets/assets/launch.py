"""One task of `hlv run`, as a Dagster run in a process of its own."""

import logging
import multiprocessing
import os
import threading

import dagster as dg

from hlv_assets.assets.instance import dagster_home
from hlv_assets.assets.jobs import asset_selection
from hlv_assets.assets.liveness import process_tag
from hlv_assets.assets.partitions import dagster_key, range_tags
from hlv_assets.assets.wiring import stage_job
from hlv_assets.errors import HlvError
from hlv_assets.pipeline.project import Project
from hlv_assets.pipeline.tasks import Task
from hlv_assets.progress import log_to_terminal
from hlv_assets.store.disk import explain_full_disk

log = logging.getLogger(__name__)

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def execute(project: Project, task: Task, environment: dict[str, str], log_level: int) -> None:
    """Never returns. The process exits with 0 if the run succeeded."""
    os.setsid()  # Ctrl-C goes to `hlv run` alone, which ends its runs in order.
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    os.environ.clear()
    os.environ.update(environment, HLV_PROJECT=str(project.layout.root))
    log_to_terminal(log_level)
    try:
        with explain_full_disk(project.layout.root), dg.DagsterInstance.from_config(dagster_home(project)) as instance:
            result = _run(project, task, instance)
    except HlvError as error:
        log.error(str(error))
        os._exit(1)
    for event in result.get_step_failure_events():
        failure = event.step_failure_data
        explained = failure.user_failure_data and failure.user_failure_data.description
        log.error(explained or f"{event.step_key} failed unexpectedly:\n{failure.error_display_string}")
    os._exit(0 if result.success else 1)


def _run(
    project: Project, task: Task, instance: dg.DagsterInstance
) -> dg.ExecuteInProcessResult | dg.JobExecutionResult:
    single = len(task.partitions) == 1
    tags = process_tag(os.getpid()) | ({} if single else range_tags(task.partitions))
    selection = asset_selection(task)
    if project.config.executor.kind == "celery":
        recipe = dg.build_reconstructable_job(
            stage_job.__module__, stage_job.__name__, reconstructable_args=(task.stage,)
        )
        return dg.execute_job(recipe, instance, _QUIET, tags | range_tags(task.partitions), asset_selection=selection)
    job, key = stage_job(task.stage), dagster_key(task.partitions[0]) if single else None
    return job.execute_in_process(_QUIET, instance, key, raise_on_error=False, asset_selection=selection, tags=tags)


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
