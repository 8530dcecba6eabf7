"""Wires a project's catalogue to the automation that launches its runs."""

import dagster as dg

from hlv_assets.assets.automation import backfill, backfill_schedule, keep_current
from hlv_assets.assets.catalogue import catalogue, settings_of
from hlv_assets.store.layout import Layout


def wire(layout: Layout) -> dg.Definitions:
    config, extensions = settings_of(layout)
    automation = dg.Definitions(jobs=[backfill], schedules=[backfill_schedule(config.schedule)], sensors=[keep_current])
    return dg.Definitions.merge(catalogue(layout, config, extensions), automation)
