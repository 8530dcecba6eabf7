"""The assets `estimates` and `estimate_metrics`."""

import pyarrow as pa
from duckdb import DuckDBPyConnection

from hlv_assets.stats.anova import Cell
from hlv_assets.store.sql import Tables
from hlv_assets.studies.cross_cot.estimates.config import EstimatorSettings, estimators_of
from hlv_assets.studies.cross_cot.estimates.report import report
from hlv_assets.studies.cross_cot.estimates.rows import estimates_of
from hlv_assets.studies.cross_cot.estimates.scores import estimate_contrasts, estimate_scores
from hlv_assets.studies.cross_cot.estimates.work import Replying
from hlv_assets.studies.cross_cot.plan import READ, CrossCotPlan
from hlv_assets.work.assets import model_asset, table_asset
from hlv_assets.work.partitions import Partition
from hlv_assets.work.study import Part
from hlv_assets.work.study_plan import Assumptions


def _is_wanted(plan: CrossCotPlan, cell: Partition) -> bool:
    return bool(estimators_of(plan.config).listed) or plan.has_orders(cell)


def _settings(plan: CrossCotPlan, cell: Partition) -> Assumptions:
    """What a cell's estimates rest on, besides its readings and its model's replies."""
    found = plan.added_metrics(cell)
    if plan.of(Replying).works(cell):
        more = {"num_chunks", "method", *(() if plan.has_logits(cell) else ("max_new_tokens",))}
        found[f"prefixes given to {cell.owner}"] = plan.config.model_dump(include=more)
    return found


@model_asset(
    READ,
    Replying,
    deps=("logits",),
    reads=("logits",),
    settings=("cross_cot.estimators", "cross_cot.protocol"),
    assumes=_settings,
    only_if=_is_wanted,
    preview="""
        SELECT estimator AS row, probabilities, valid_share, uid, step, replies FROM estimates
        ORDER BY uid, step DESC, row
    """,
)
def estimates(plan: CrossCotPlan, cell: Partition, con: DuckDBPyConnection) -> Tables:
    """With `cross_cot.estimators` or `option_orders`: a reader's distribution, estimated in other ways."""
    return {"estimates": estimates_of(plan, cell, con)}


@table_asset(
    READ,
    deps=("estimates",),
    settings=("bootstrap",),
    only_if=_is_wanted,
    preview="""
        SELECT concat_ws(', ', dataset, estimator, 'step ' || step) AS row, n, valid_share, * EXCLUDE (n, valid_share)
        FROM estimate_metrics ORDER BY step DESC, dataset, estimator
    """,
)
def estimate_metrics(plan: CrossCotPlan, cell: Partition, con: DuckDBPyConnection) -> Tables:
    """A cell's mean scores under each estimator, and how they differ from those of the logits."""
    return {"estimate_metrics": estimate_scores(con, Cell(cell.owner, cell.source or ""), plan.metrics, plan.bootstrap)}


def _contrasts(base: CrossCotPlan, ours: DuckDBPyConnection, _: CrossCotPlan, theirs: DuckDBPyConnection) -> pa.Table:
    return estimate_contrasts(ours, theirs, base.metrics, base.bootstrap)


PART = Part(
    [estimates, estimate_metrics], settings=EstimatorSettings, report=report, contrasts={"estimates": _contrasts}
)
