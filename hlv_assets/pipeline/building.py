"""Turns stored work into tables, and publishes them. No model is loaded here."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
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

BUILDERS = 2
"""While one partition is in Python, another can be in DuckDB. More would only cost memory."""


@contextmanager
def views(plan: Plan, parts: Sequence[Part]) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection on which the tables hold these parts' rows. The caller holds the tables' lock."""
    with connect(plan.project.layout.scratch / str(threading.get_ident())) as con:
        create_views(con, parts)
        yield con


def build(plan: Plan, asset: str, partitions: Sequence[Partition]) -> dict[Partition, Part]:
    """The partitions' parts, rebuilt where they are out of date. The caller holds the tables' lock."""
    if len(partitions) < 2:
        return {partition: _build(plan, asset, partition) for partition in partitions}
    with ThreadPoolExecutor(BUILDERS) as pool:
        return dict(zip(partitions, pool.map(lambda p: _build(plan, asset, p), partitions), strict=True))


def _build(plan: Plan, asset: str, partition: Partition) -> Part:
    if stored := plan.up_to_date(asset, partition):
        return stored
    target, inputs = plan.target(asset, partition), plan.inputs(asset, partition)
    if not inputs and ASSETS[asset].axis != "none" and not ASSETS[asset].gpu:
        (upstream,) = ASSETS[asset].deps
        raise HlvError(f"{asset} of {partition.key}: `{upstream}` is missing or stale. Materialize it first.")
    with views(plan, inputs) as con:
        return save_part(plan.project.layout, con, target, _tables(plan, asset, partition, con))


def refresh(project: Project, assets: Sequence[str] = tuple(ASSETS)) -> None:
    """Build all that can be built from the stored work, and publish it."""
    with current_plan(project) as plan:
        for asset in assets:
            build(plan, asset, [p for p in plan.partitions(asset) if _has_input(plan, asset, p)])
        publish(project.layout, plan.parts())


def _has_input(plan: Plan, asset: str, partition: Partition) -> bool:
    if ASSETS[asset].deps and not ASSETS[asset].gpu:
        return bool(plan.inputs(asset, partition))
    works = plan.work(asset, partition)
    started = not works or any(len(work.missing) < len(work.keys) for work in works)
    return started and not plan.lacks_traces(asset, partition)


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
