"""The asset `items`."""

from duckdb import DuckDBPyConnection

from hlv_assets.store.sql import Tables
from hlv_assets.studies.cross_cot.items.yardsticks import yardsticks
from hlv_assets.studies.cross_cot.plan import CrossCotPlan
from hlv_assets.work.assets import table_asset
from hlv_assets.work.partitions import INPUTS, Partition
from hlv_assets.work.study import Part


@table_asset(
    INPUTS,
    also_fills=("yardsticks",),
    settings=("cross_cot.protocol", "bootstrap"),
    assumes=CrossCotPlan.added_metrics,
    content=CrossCotPlan.item_digests,
)
def items(plan: CrossCotPlan, partition: Partition, con: DuckDBPyConnection) -> Tables:
    """The items of every dataset, and the yardsticks for their scores."""
    return {"items": con.table("items"), **yardsticks(con, plan.config.protocol, plan.bootstrap, plan.metrics)}


PART = Part([items])
