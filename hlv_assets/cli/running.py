"""`hlv run`."""

import logging
import time
from argparse import Namespace

from hlv_assets.cli.status import show_status
from hlv_assets.errors import HlvError
from hlv_assets.pipeline.preflight import unusable_models
from hlv_assets.pipeline.project import Project
from hlv_assets.pipeline.tasks import Scope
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
    unusable = unusable_models(project, scope)
    from hlv_assets.assets.runner import run_all  # Dagster takes seconds to import, so bad input is refused first.

    with explain_full_disk(project.layout.root):
        launched, failed = run_all(project, scope, unusable)
    if unusable or failed:
        raise HlvError(
            f"Not done: {'; '.join([*unusable, *failed])}. All other work is saved. "
            "Mend the cause above, and `hlv run` does what is left."
        )
    if launched:
        log.info(f"Done in {duration(time.monotonic() - start)}. Results: {project.layout.database}")
    else:
        log.info("Nothing to do: everything is up to date.")
