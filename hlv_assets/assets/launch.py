"""One task of the launch loop, as a Dagster run in a process of its own."""

import logging
import os
from collections.abc import Mapping

import dagster as dg

from hlv_assets.assets.catalogue import task_job
from hlv_assets.assets.instance import dagster_home
from hlv_assets.assets.liveness import run_alive
from hlv_assets.assets.partitions import VARIANTS_TAG, dagster_key, model_tag, range_tags
from hlv_assets.planning.project import Project
from hlv_assets.planning.tasks import Task
from hlv_assets.store.disk import explain_full_disk

log = logging.getLogger(__name__)

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def execute(project: Project, task: Task, tags: Mapping[str, str]) -> bool:
    """Whether the run succeeded. If not, the log says why."""
    os.environ["HLV_PROJECT"] = str(project.layout.root)
    with (
        explain_full_disk(project.layout.root),
        run_alive(project.layout) as process,
        dg.DagsterInstance.from_config(dagster_home(project)) as instance,
    ):
        chosen = {} if project.chosen is None else {VARIANTS_TAG: ",".join(project.chosen)}
        result = _run(project, task, instance, {**tags, **process, **chosen, **model_tag(task.partitions)})
    for event in result.get_step_failure_events():
        failure = event.step_failure_data
        explained = failure.user_failure_data and failure.user_failure_data.description
        log.error(explained or f"{event.step_key} failed unexpectedly:\n{failure.error_display_string}")
    return result.success


def _run(
    project: Project, task: Task, instance: dg.DagsterInstance, tags: dict[str, str]
) -> dg.ExecuteInProcessResult | dg.JobExecutionResult:
    if project.config.executor.kind == "celery":
        arguments = {"name": task.job, "assets": list(task.assets)}
        recipe = dg.build_reconstructable_job(task_job.__module__, task_job.__name__, reconstructable_kwargs=arguments)
        return dg.execute_job(recipe, instance, _QUIET, tags | range_tags(task.partitions))
    single = len(task.partitions) == 1
    key = dagster_key(task.partitions[0]) if single else None
    tags |= {} if single else range_tags(task.partitions)
    return task_job(task.job, task.assets).execute_in_process(_QUIET, instance, key, raise_on_error=False, tags=tags)
