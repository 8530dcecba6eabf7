"""Turns stored work into tables, and publishes them. No model is loaded here."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import duckdb

from hlv_assets.errors import HlvError
from hlv_assets.files.write import atomic
from hlv_assets.pipeline import calibration_tables, cross_cot_tables
from hlv_assets.pipeline.calibration_plan import CalibrationPlan
from hlv_assets.pipeline.cross_cot_plan import CrossCotPlan
from hlv_assets.pipeline.graph import ASSETS, Partition
from hlv_assets.pipeline.plan import Plan
from hlv_assets.pipeline.project import Project
from hlv_assets.pipeline.publishing import current_plan
from hlv_assets.report import render_report
from hlv_assets.store.parts import Part, create_views, save_part
from hlv_assets.store.publish import publish
from hlv_assets.store.sql import Tables, connect


@contextmanager
def views(plan: Plan, parts: Sequence[Part]) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection on which the tables hold these parts' rows. The caller holds the tables' lock."""
    scratch = plan.project.layout.scratch
    shutil.rmtree(scratch, ignore_errors=True)
    with connect(scratch) as con:
        create_views(con, parts)
        yield con


def build(plan: Plan, asset: str, partition: Partition) -> Part:
    """A partition's part, rebuilt if it is out of date. The caller holds the tables' lock."""
    target, stored, inputs = plan.target(asset, partition), plan.stored(asset, partition), plan.inputs(asset, partition)
    if stored and stored.version == target.version and (asset != "report" or plan.project.layout.report.exists()):
        return stored
    if not inputs and ASSETS[asset].axis != "none" and not ASSETS[asset].gpu:
        (upstream,) = ASSETS[asset].deps
        raise HlvError(f"{asset} of {partition.key}: `{upstream}` is missing or stale. Materialize it first.")
    with views(plan, inputs) as con:
        return save_part(plan.project.layout, con, target, _tables(plan, asset, partition, con))


def refresh(project: Project, assets: Sequence[str] = tuple(ASSETS)) -> None:
    """Build all that can be built from the stored work, and publish it."""
    with current_plan(project) as plan:
        for asset in assets:
            for partition in plan.partitions(asset):
                works = plan.work(asset, partition)
                untouched = works and all(len(work.missing) == len(work.keys) for work in works)
                started = not untouched and not plan.lacks_traces(asset, partition)
                derived = ASSETS[asset].deps and not ASSETS[asset].gpu
                if plan.inputs(asset, partition) if derived else started:
                    build(plan, asset, partition)
        publish(project.layout, plan.parts())


def _tables(plan: Plan, asset: str, partition: Partition, con: duckdb.DuckDBPyConnection) -> Tables:
    study = plan.study(asset)
    if isinstance(study, CrossCotPlan):
        cross_cot_tables.show_items(study, con)
        return cross_cot_tables.build(study, asset, partition, con)
    if isinstance(study, CalibrationPlan):
        calibration_tables.show_questions(study, con)
        return calibration_tables.build(study, asset, partition, con)
    page = render_report(con, plan.project.config.probability_mode)
    with atomic(plan.project.layout.report) as temporary:
        temporary.write_text(page, encoding="utf-8")
    return {}
