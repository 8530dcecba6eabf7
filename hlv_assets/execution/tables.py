"""Turns stored work into tables, and publishes them. No model is loaded here."""

import logging
import shutil
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, partial

import duckdb
from threadpoolctl import ThreadpoolController

from hlv_assets.config.variants import BASE
from hlv_assets.errors import HlvError
from hlv_assets.planning.graph import ASSETS
from hlv_assets.planning.plan import AssetPartition, Plan
from hlv_assets.planning.project import Project
from hlv_assets.planning.provenance import models_table, settings_table
from hlv_assets.planning.staleness import unmet_inputs
from hlv_assets.store.builds import Build, create_views, drop_damaged, save_build, was_built
from hlv_assets.store.disk import explain_full_disk
from hlv_assets.store.layout import Layout
from hlv_assets.store.publish import Contents, is_held, publish
from hlv_assets.store.sql import borrowed
from hlv_assets.studies.listed import STUDIES
from hlv_assets.work.assets import ModelAsset
from hlv_assets.work.study_plan import StudyPlan

log = logging.getLogger(__name__)

PUBLISH_SECONDS = 60
"""A publication copies the database, so new rows wait this long for others, unless their run ends first."""

BUILDERS = 2
"""While one partition is in Python, another can be in DuckDB. More would only cost memory."""

_thread_pools = cache(ThreadpoolController)
"""Finding them means looking through every loaded library, which takes longer than a small build."""


@contextmanager
def current_plan(project: Project) -> Iterator[Plan]:
    """The one way in to a project's tables: under their lock, and by the settings of this moment."""
    with explain_full_disk(project.layout.root), project.tables_lock():
        shutil.rmtree(project.layout.scratch, ignore_errors=True)
        project.layout.scratch.mkdir(exist_ok=True)
        plan = Plan(project.reopened())
        try:
            _prepare(plan)
            yield plan
        except duckdb.Error:
            if damaged := drop_damaged(build for name in plan.variants for build in plan.builds(variant=name)):
                raise HlvError(
                    f"{damaged[0].folder}: these table files were damaged. `hlv run` rebuilds them from the shards."
                ) from None
            raise


@contextmanager
def views(
    plan: Plan, builds: Sequence[Build], tables: Iterable[str] | None = None
) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection on which some tables, or all, hold these builds' rows. The caller holds the tables' lock."""
    with borrowed(plan.project.layout.scratch / uuid.uuid4().hex) as con:
        create_views(con, builds, [plan.tables[name] for name in (plan.tables if tables is None else tables)])
        yield con


@contextmanager
def study_views(plan: Plan, study: StudyPlan, variant: str = BASE) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection for a study's checks: all of a variant's tables, and what its settings call for."""
    with views(plan, plan.builds(variant=variant)) as con:
        study.add_views(con)
        study.add_check_views(con)
        yield con


def build(plan: Plan, partitions: Sequence[AssetPartition], builders: int = BUILDERS) -> None:
    """Make again those of an asset's builds that are out of date. The caller holds the tables' lock."""
    # The BLAS threads spin while they wait for work, on cores that the builders need.
    with _thread_pools().limit(limits=1, user_api="blas"), ThreadPoolExecutor(builders) as pool:
        each = pool.map if min(len(partitions), builders) > 1 else map
        list(each(partial(_build, plan), partitions))


def publish_plan(plan: Plan) -> bool:
    """Publish what has been built. False if that has to wait for a user to close the database."""
    return publish(plan.project.layout, contents(plan))


def is_overdue(layout: Layout) -> bool:
    """Whether some rows have waited long enough to be published, and can be."""
    try:
        return time.time() - layout.unpublished.stat().st_mtime > PUBLISH_SECONDS and not is_held(layout.database)
    except FileNotFoundError:
        return False


def contents(plan: Plan) -> Contents:
    macros = [macro for study in STUDIES for macro in study.macros]
    return Contents(plan.tables, macros, {name: plan.builds(variant=name) for name in plan.variants})


def publish_now(project: Project) -> bool:
    with current_plan(project) as plan:
        return publish_plan(plan)


def publish_despite_failure(project: Project) -> None:
    """Publish what a failed run has built. Its own error is the one to report."""
    if project.layout.unpublished.exists():
        with suppress(HlvError):
            publish_now(project)


def refresh(project: Project, assets: Sequence[str] = tuple(ASSETS), builders: int = BUILDERS) -> None:
    """Build all that can be built from the stored work, and publish it."""
    with current_plan(project) as plan:
        _build_what_can_be(plan, assets, builders)
        publish_plan(plan)


def _prepare(plan: Plan) -> None:
    """Bring the table `settings` up to date, and delete the builds of variants that are gone.

    Its build is the first that a project gets. A database without it is from a release whose builds are not read,
    or its builds were deleted. They are all made again first, or the next publication would empty the tables.
    """
    layout, target = plan.project.layout, plan.settings_target()
    if layout.database.exists() and not was_built(target.folder):
        log.info("Rebuilding the tables from the stored work. This happens once, and loads no model.")
        _build_what_can_be(plan, [name for name, asset in ASSETS.items() if not asset.file])
    for name in plan.variants:
        if not plan.stored_settings(name):
            rows = settings_table(plan.variants[name].settings)
            save_build(plan.settings_target(name), {"settings": rows}, plan.tables)
    for folder in layout.variant_tables.glob("*"):
        if folder.name not in plan.variants:
            shutil.rmtree(folder)


def _build_what_can_be(plan: Plan, assets: Sequence[str], builders: int = BUILDERS) -> None:
    for asset in assets:
        started = [each for each in plan.wanted(asset, plan.partitions(asset)) if has_started(plan, each)]
        build(plan, [each for each in started if not unmet_inputs(plan, each)], builders)


def has_started(plan: Plan, each: AssetPartition) -> bool:
    """Whether some of a partition's model work is stored, or it needs none."""
    some_stored = any(len(work.missing) < len(work.units) for work in plan.work(*each))
    return (some_stored or not plan.needs_model(*each)) and not plan.obstacle(*each)


def _build(plan: Plan, each: AssetPartition) -> None:
    if plan.up_to_date(*each):
        return
    definition, study = ASSETS[each.asset], plan.study(each.asset, each.variant)
    target, inputs = plan.target(*each), plan.inputs(*each)
    if study:
        readable = [table for name in definition.reads for table in (name, *ASSETS[name].also_fills)]
    else:
        inputs, readable = plan.builds(), list(plan.tables)
    with views(plan, inputs, readable) as con:
        if study:
            study.add_views(con)
        tables = definition.build(study or plan, each.partition, con)
        if isinstance(definition, ModelAsset):
            tables["models"] = models_table(plan.work(*each))
        plan.project.layout.note_new_build()
        save_build(target, tables, plan.tables)
