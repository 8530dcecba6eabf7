"""Wires the assets, resources, jobs and automation of one project."""

import dagster as dg

from hlv_assets.assets.automation import backfill_schedule, keep_current
from hlv_assets.assets.executors import executor
from hlv_assets.assets.jobs import backfill, publish, stage_jobs
from hlv_assets.assets.resources import ProjectResource, config_or_defaults
from hlv_assets.assets.tables import sql_checks, table_asset
from hlv_assets.pipeline.graph import ASSETS
from hlv_assets.store.layout import Layout


def wire(layout: Layout) -> dg.Definitions:
    config = config_or_defaults(layout)
    return dg.Definitions(
        assets=[table_asset(asset) for asset in ASSETS.values()],
        asset_checks=[sql_checks],
        jobs=[*stage_jobs, backfill, publish],
        schedules=[backfill_schedule(config.schedule)],
        sensors=[keep_current],
        resources={"project": ProjectResource(folder=str(layout.root))},
        executor=executor(config.executor),
    )


def stage_job(stage: str) -> dg.JobDefinition:
    """A job of the project in `HLV_PROJECT`, as `hlv run` and its Celery tasks load it."""
    return wire(Layout.find()).resolve_job_def(stage)
