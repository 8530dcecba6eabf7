"""The asset `maps`, and its setting."""

from typing import Annotated, cast

from duckdb import DuckDBPyConnection
from pydantic import Field

from hlv_assets.config.affects import Affects
from hlv_assets.config.section import Distinct
from hlv_assets.store.sql import Tables
from hlv_assets.studies.cross_cot.choices import MAPS, MapName
from hlv_assets.studies.cross_cot.config import CrossCotConfig
from hlv_assets.studies.cross_cot.maps.report import report
from hlv_assets.studies.cross_cot.maps.tables import map_tables
from hlv_assets.studies.cross_cot.plan import CrossCotPlan
from hlv_assets.studies.cross_cot.scores.assets import cells_under_other_prompts
from hlv_assets.work.assets import table_asset
from hlv_assets.work.partitions import SUMMARY, Partition
from hlv_assets.work.study import Part


class MapSettings(CrossCotConfig):
    maps: Annotated[Distinct[MapName] | None, Affects()] = Field(
        None,
        description="Maps to fit from the last step's readings to the labels. `matrix` also pools the models. By "
        "default all three if some items have no labels, and else none.",
    )


def _maps_of(plan: CrossCotPlan) -> list[MapName]:
    listed = cast(MapSettings, plan.config).maps
    if listed is None and not all(item.label_dist for item in plan.items):
        return list(MAPS)
    return [name for name in MAPS if name in (listed or ())]


@table_asset(
    SUMMARY,
    deps=("metrics",),
    reads=("traces", "logits"),
    also_fills=("learning_curves", "map_anova", "soft_labels"),
    settings=("cross_cot.maps", "cross_cot.protocol", "bootstrap"),
    assumes=CrossCotPlan.added_metrics,
    only_if=lambda plan, _: bool(_maps_of(plan)),
    preview="""
        SELECT concat_ws(', ', dataset, model, cot_source, map) AS row, jsd, accuracy, effect, beats_mean, worth_labels
        FROM maps ORDER BY dataset, jsd
    """,
)
def maps(plan: CrossCotPlan, partition: Partition, con: DuckDBPyConnection) -> Tables:
    """With `cross_cot.maps` or unlabelled items: fitted maps from the readings to the labels, and soft labels."""
    marked = cells_under_other_prompts(plan, con, "logits")
    return map_tables(con, _maps_of(plan), plan.config.protocol, plan.bootstrap, plan.metrics, marked)


PART = Part([maps], settings=MapSettings, report=report)
