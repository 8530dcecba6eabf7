"""Brings a project up to date, for `hlv run` and `hlv_assets.run`."""

import gc
import logging
import time
from contextlib import ExitStack

from hlv_assets.engine.devices import visible_gpus
from hlv_assets.execution.dispatch import MODEL_SERVER
from hlv_assets.execution.run_server import RUN_SERVER
from hlv_assets.execution.tables import publish_now
from hlv_assets.planning.former_defaults import stale_by_default
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.preflight import check_scope, models_with_work, unusable_models
from hlv_assets.planning.project import Project
from hlv_assets.planning.tasks import Scope, has_work
from hlv_assets.progress import duration
from hlv_assets.store.disk import explain_full_disk
from hlv_assets.store.locks import check_locks

log = logging.getLogger(__name__)


def run_project(project: Project, scope: Scope) -> None:
    start = time.monotonic()
    with ExitStack() as stack:
        # A large plan is many objects and no garbage, so frequent collections only slow it.
        stack.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(50_000)
        stack.enter_context(explain_full_disk(project.layout.root))
        check_locks(project.layout.store)
        plan = Plan(project)
        check_scope(plan, scope)
        unusable = unusable_models(plan, scope)
        for sentence in stale_by_default(plan):
            log.info(sentence)
        pending = has_work(plan, scope)
        launched = _launch(Plan(project), scope, unusable) if pending or _record_may_lag(project) else 0
    if pending or launched:
        log.info(f"Done in {duration(time.monotonic() - start)}. Results: {project.layout.database}")
    else:
        publish_now(project)
        log.info("Nothing to do: everything is up to date.")


def _record_may_lag(project: Project) -> bool:
    """Dagster takes seconds to start, so a run without work starts it only for what the planner cannot see.

    That is a build that it has not recorded, a run that was killed, or the assets of an extension.
    """
    layout = project.layout
    killed = any(path.suffix != ".lock" for path in layout.running.glob("*"))
    return layout.unrecorded.exists() or killed or bool(project.config.extensions)


def _launch(plan: Plan, scope: Scope, unusable: list[str]) -> int:
    """The fork servers import their libraries while this process imports Dagster and opens its storage."""
    config = plan.project.config
    usable = ((alias, variant) for alias, variant in models_with_work(plan, scope) if alias not in unusable)
    models = [plan.variants[variant].project.config.models[alias] for alias, variant in usable]
    off_gpu = any(not model.uses_devices or not model.gpus or not visible_gpus() for model in models)
    with MODEL_SERVER.open(at_once=off_gpu and config.executor.kind == "multiprocess"), RUN_SERVER.open(at_once=True):
        from hlv_assets.assets.instance import open_instance
        from hlv_assets.assets.runner import run_all

        with open_instance(plan.project) as instance:
            return run_all(plan, scope, unusable, instance, {})
