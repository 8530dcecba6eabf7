"""Brings a project up to date, for `hlv run` and `hlv_assets.run`."""

import gc
import logging
import sys
import threading
import time
from contextlib import ExitStack
from typing import NamedTuple

from hlv_assets.engine.devices import visible_gpus
from hlv_assets.execution.dispatch import MODEL_SERVER
from hlv_assets.execution.run_server import RUN_SERVER
from hlv_assets.execution.tables import publish_now
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.preflight import check_scope, models_with_work, stale_by_default, unusable_models
from hlv_assets.planning.project import Project
from hlv_assets.planning.tasks import Scope, has_work
from hlv_assets.progress import duration
from hlv_assets.store.disk import explain_full_disk
from hlv_assets.store.locks import check_locks

log = logging.getLogger(__name__)


class _Outlook(NamedTuple):
    """What a first plan shows. `uses_cpu` says that a model will work on this machine without a GPU."""

    has_work: bool
    unusable: list[str]
    uses_cpu: bool


def run_project(project: Project, scope: Scope, *, is_command: bool = False) -> None:
    """`is_command` says that this process holds nothing of a user's program."""
    start = time.monotonic()
    with ExitStack() as stack:
        # A large plan is many objects and no garbage, so frequent collections only slow it.
        stack.callback(gc.set_threshold, *gc.get_threshold())
        gc.set_threshold(50_000)
        stack.enter_context(explain_full_disk(project.layout.root))
        check_locks(project.layout.store)
        outlook = _look_ahead(Plan(project), scope)
        launched = _launch(project, scope, outlook, is_command) if outlook.has_work or _record_may_lag(project) else 0
    if outlook.has_work or launched:
        log.info(f"Done in {duration(time.monotonic() - start)}. Results: {project.layout.database}")
    else:
        publish_now(project)
        log.info("Nothing to do: everything is up to date.")


def _look_ahead(plan: Plan, scope: Scope) -> _Outlook:
    check_scope(plan, scope)
    unusable = unusable_models(plan, scope)
    for sentence in stale_by_default(plan):
        log.info(sentence)
    usable = ((alias, variant) for alias, variant in models_with_work(plan, scope) if alias not in unusable)
    models = [plan.variants[variant].project.config.models[alias] for alias, variant in usable]
    off_gpu = any(not model.uses_devices or not model.gpus or not visible_gpus() for model in models)
    return _Outlook(has_work(plan, scope), unusable, off_gpu and plan.project.config.executor.kind == "multiprocess")


def _record_may_lag(project: Project) -> bool:
    """Dagster takes seconds to start, so a run without work starts it only for what the planner cannot see.

    That is a build that it has not recorded, a run that was killed, or the assets of an extension.
    """
    layout = project.layout
    killed = any(path.suffix != ".lock" for path in layout.running.glob("*"))
    return layout.unrecorded.exists() or killed or bool(project.config.extensions)


def _launch(project: Project, scope: Scope, outlook: _Outlook, is_command: bool) -> int:
    """The fork servers import their libraries while this process imports Dagster and opens its storage."""
    # A copy of this process has its imports for free, but must not inherit threads, connections or a GPU.
    is_plain = threading.active_count() == 1 and not {"torch", "huggingface_hub"} & sys.modules.keys()
    as_copy = is_command and is_plain and sys.platform == "linux" and not project.config.extensions
    gc.collect()
    with MODEL_SERVER.open(at_once=outlook.uses_cpu, as_copy=as_copy), ExitStack() as stack:
        if not as_copy:
            stack.enter_context(RUN_SERVER.open(at_once=True))
        from hlv_assets.assets.instance import open_instance
        from hlv_assets.assets.runner import run_all

        instance = stack.enter_context(open_instance(project))
        if as_copy:
            gc.freeze()
            stack.enter_context(RUN_SERVER.open(at_once=True, as_copy=True))
        return run_all(project, scope, outlook.unusable, instance, {})
