"""Brings a project up to date, for `hlv run` and `hlv_assets.run`."""

import gc
import logging
import time
from contextlib import ExitStack

from hlv_assets.engine.devices import visible_gpus
from hlv_assets.execution.dispatch import MODEL_SERVER
from hlv_assets.execution.run_server import RUN_SERVER
from hlv_assets.execution.tables import publish_now
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.preflight import check_scope, models_with_work, unusable_models
from hlv_assets.planning.project import Project
from hlv_assets.planning.tasks import Scope, has_work
from hlv_assets.progress import duration
from hlv_assets.store.disk import explain_full_disk

log = logging.getLogger(__name__)


def run_project(project: Project, scope: Scope) -> None:
    start = time.monotonic()
    with ExitStack() as stack:
        # A large plan is many objects and no garbage, so frequent collections only slow it.
        stack.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(50_000)
        stack.enter_context(explain_full_disk(project.layout.root))
        plan = Plan(project)
        check_scope(plan, scope)
        unusable = unusable_models(plan, scope)
        launched = _launch(Plan(project), scope, unusable) if _needs_dagster(plan, scope) else 0
    if launched:
        log.info(f"Done in {duration(time.monotonic() - start)}. Results: {project.layout.database}")
    else:
        publish_now(project)
        log.info("Nothing to do: everything is up to date.")


def _needs_dagster(plan: Plan, scope: Scope) -> bool:
    """Dagster takes seconds to start. Besides for work, it is needed where its record may have fallen behind."""
    layout = plan.project.layout
    unfinished = layout.unrecorded.exists() or any(path.suffix != ".lock" for path in layout.running.glob("*"))
    return unfinished or bool(plan.project.config.extensions) or has_work(plan, scope)


def _launch(plan: Plan, scope: Scope, unusable: list[str]) -> int:
    """The fork servers import their libraries while this process imports Dagster and opens its storage."""
    config = plan.project.config
    models = [config.models[alias] for alias in models_with_work(plan, scope) if alias not in unusable]
    off_gpu = any(model.server or not model.gpus or not visible_gpus() for model in models)
    with MODEL_SERVER.open(at_once=off_gpu and config.executor.kind == "multiprocess"), RUN_SERVER.open(at_once=True):
        from hlv_assets.assets.instance import open_instance
        from hlv_assets.assets.runner import run_all

        with open_instance(plan.project) as instance:
            return run_all(plan, scope, unusable, instance, {})
