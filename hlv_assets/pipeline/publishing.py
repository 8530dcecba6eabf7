"""The one way in to a project's tables: under their lock, and by the settings of this moment."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from hlv_assets.errors import HlvError
from hlv_assets.pipeline.plan import Plan
from hlv_assets.pipeline.project import Project
from hlv_assets.store.disk import explain_full_disk
from hlv_assets.store.parts import drop_damaged
from hlv_assets.store.publish import publish


@contextmanager
def current_plan(project: Project) -> Iterator[Plan]:
    """Hold the tables' lock, and explain the storage failures that can happen under it."""
    with explain_full_disk(project.layout.root), project.tables_lock():
        shutil.rmtree(project.layout.scratch, ignore_errors=True)
        project.layout.scratch.mkdir(exist_ok=True)
        plan = Plan(project.reopened())
        try:
            yield plan
        except duckdb.Error:
            if damaged := drop_damaged(plan.parts()):
                raise HlvError(
                    f"{damaged[0].folder}: these table files were damaged. `hlv run` rebuilds them from the shards."
                ) from None
            raise


def publish_now(project: Project) -> bool:
    """Publish what has been built. False if that has to wait for a user to close the database."""
    with current_plan(project) as plan:
        return publish(project.layout, plan.parts())
