"""The asset `order_effects`."""

from duckdb import DuckDBPyConnection

from hlv_assets.stats.anova import Cell
from hlv_assets.store.sql import Tables
from hlv_assets.studies.cross_cot.orders.effects import order_tables
from hlv_assets.studies.cross_cot.orders.report import report
from hlv_assets.studies.cross_cot.plan import READ, CrossCotPlan
from hlv_assets.work.assets import table_asset
from hlv_assets.work.partitions import Partition
from hlv_assets.work.study import Part


@table_asset(
    READ,
    deps=("logits",),
    also_fills=("letter_probabilities",),
    settings=("bootstrap",),
    only_if=CrossCotPlan.has_orders,
    preview="SELECT dataset || ', step ' || step AS row, * FROM order_effects ORDER BY step, dataset",
)
def order_effects(plan: CrossCotPlan, cell: Partition, con: DuckDBPyConnection) -> Tables:
    """With `cross_cot.option_orders`: which letters a reader favours, and how often the order changes its answer."""
    return order_tables(con, Cell(cell.owner, cell.source or ""), plan.bootstrap)


PART = Part([order_effects], report=report)
