"""Wires the assets, resources, jobs and automation for the project in `HLV_PROJECT` or the working folder."""

import dagster as dg

from hlv_assets.assets.automation import backfill_schedule, keep_current
from hlv_assets.assets.executors import executor
from hlv_assets.assets.jobs import backfill, publish, stage_jobs
from hlv_assets.assets.resources import ProjectResource, config_or_defaults
from hlv_assets.assets.tables import sql_checks, table_asset
from hlv_assets.pipeline.graph import ASSETS
from hlv_assets.store.layout import Layout

_layout = Layout.find()
_config = config_or_defaults(_layout)

defs = dg.Definitions(
    assets=[table_asset(asset) for asset in ASSETS.values()],
    asset_checks=[sql_checks],
    jobs=[*stage_jobs, backfill, publish],
    schedules=[backfill_schedule(_config.schedule)],
    sensors=[keep_current],
    resources={"project": ProjectResource(folder=str(_layout.root))},
    executor=executor(_config.executor),
)
