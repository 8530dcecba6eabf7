"""`hlv run`."""

import gc
import logging
import time
from argparse import Namespace

from hlv_assets.cli.status import show_status
from hlv_assets.errors import HlvError
from hlv_assets.pipeline.plan import Plan
from hlv_assets.pipeline.preflight import check_scope, unusable_models
from hlv_assets.pipeline.project import Project
from hlv_assets.pipeline.publishing import publish_now
from hlv_assets.pipeline.tasks import Scope, has_work
from hlv_assets.progress import duration
from hlv_assets.store.disk import explain_full_disk

log = logging.getLogger(__name__)


def run(args: Namespace) -> None:
    if args.dry_run:
        show_status(args)
    else:
        run_project(Project.open(args.project), Scope(args.study, args.models))


def run_project(project: Project, scope: Scope) -> None:
    start = time.monotonic()
    # A large plan is many objects and no garbage, so frequent collections only slow it.
    gc.set_threshold(50_000)
    check_scope(project, scope)
    plan = Plan(project)
    unusable = unusable_models(plan, scope)
    with explain_full_disk(project.layout.root):
        launched, failed = _launch(plan, scope, unusable)
    publish_now(project)
    if unusable or failed:
        raise HlvError(
            f"Not done: {'; '.join([*unusable, *failed])}. All other work is saved. "
            "Mend the cause above, and `hlv run` does what is left."
        )
    if launched:
        log.info(f"Done in {duration(time.monotonic() - start)}. Results: {project.layout.database}")
    else:
        log.info("Nothing to do: everything is up to date.")


def _launch(plan: Plan, scope: Scope, unusable: list[str]) -> tuple[int, list[str]]:
    """Dagster takes seconds to start, so it is left alone unless there is work, or a run that may have been killed."""
    if not has_work(plan, scope) and not any(plan.project.layout.marks.glob("*")):
        return 0, []
    from hlv_assets.assets.runner import run_all

    return run_all(plan.project, scope, unusable)
