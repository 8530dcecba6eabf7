"""The assets `calibration`, `drift`, `lock_in` and `calibration_comparisons`."""

import pyarrow as pa
from duckdb import DuckDBPyConnection

from hlv_assets.store.sql import Tables
from hlv_assets.studies.calibration.analysis.contrasts import budget_contrasts
from hlv_assets.studies.calibration.analysis.points import calibration_tables
from hlv_assets.studies.calibration.curves.comparisons import comparison_tables
from hlv_assets.studies.calibration.curves.drift import drift_tables
from hlv_assets.studies.calibration.curves.lock_in import lock_in_tables
from hlv_assets.studies.calibration.curves.recalibration import recalibration_tables
from hlv_assets.studies.calibration.curves.selective import selective_tables
from hlv_assets.studies.calibration.plan import ANSWER, CalibrationPlan
from hlv_assets.studies.calibration.report import key_charts
from hlv_assets.studies.calibration.sets import by_set
from hlv_assets.work.assets import table_asset
from hlv_assets.work.partitions import SUMMARY, Partition
from hlv_assets.work.study import Part


@table_asset(
    ANSWER,
    deps=("responses",),
    also_fills=("calibration_by_seed", "control_calibration", "reliability", "recalibration", "selective_accuracy"),
    settings=("calibration.ece_bins", "calibration.overconfidence_threshold", "bootstrap"),
    preview="""
        SELECT
            concat_ws(', ', nullif(question_set, 'traps'), budget, signal) AS row, ece, ece_floor, smooth_ece,
            overconfidence_gap, accuracy, mean_confidence, brier, auroc, n_valid, n_total, budget_mode
        FROM calibration
        ORDER BY signal <> 'stated', signal, question_set, budget_mode, budget_tokens, budget
    """,
    plot=key_charts.budgets,
)
def calibration(plan: CalibrationPlan, partition: Partition, con: DuckDBPyConnection) -> Tables:
    """ECE, overconfidence and accuracy at each budget, with intervals, and what the confidence is good for."""
    analyses = (calibration_tables, recalibration_tables, selective_tables)
    return {name: rows for each in analyses for name, rows in by_set(con, each, plan.config, plan.bootstrap).items()}


@table_asset(
    ANSWER,
    deps=("responses",),
    settings=("calibration.ece_bins", "bootstrap"),
    preview="""
        SELECT
            concat_ws(', ', nullif(question_set, 'traps'), signal) AS row, verdict, ece_change, ece_floor_change,
            n_questions, n_common, n_responses, budget_mode, reason
        FROM drift
        ORDER BY signal <> 'stated', signal, budget_mode
    """,
)
def drift(plan: CalibrationPlan, partition: Partition, con: DuckDBPyConnection) -> Tables:
    """The shape of ECE over the budgets, where the evidence shows one."""
    return by_set(con, drift_tables, plan.config, plan.bootstrap)


@table_asset(ANSWER, deps=("responses",), settings=("bootstrap",), preview="SELECT signature AS row, * FROM lock_in")
def lock_in(plan: CalibrationPlan, partition: Partition, con: DuckDBPyConnection) -> Tables:
    """Signs that more reasoning only hardens a model's first hypothesis."""
    return by_set(con, lock_in_tables, plan.config, plan.bootstrap)


@table_asset(
    SUMMARY,
    deps=("responses",),
    settings=("calibration.ece_bins", "calibration.overconfidence_threshold", "bootstrap"),
    only_if=lambda plan, _: len(plan.partitions(ANSWER)) > 1,
    preview="""
        SELECT
            concat_ws(', ', nullif(question_set, 'traps'), name_a || ' − ' || name_b, metric) AS row,
            difference, better, n
        FROM calibration_comparisons WHERE is_largest AND metric IN ('accuracy', 'ece') ORDER BY row
    """,
)
def calibration_comparisons(plan: CalibrationPlan, partition: Partition, con: DuckDBPyConnection) -> Tables:
    """Each two models' paired differences, and which of them hold."""
    return by_set(con, comparison_tables, plan.config, plan.bootstrap)


def _contrasts(
    base: CalibrationPlan, ours: DuckDBPyConnection, variant: CalibrationPlan, theirs: DuckDBPyConnection
) -> pa.Table:
    return budget_contrasts((ours, base.config), (theirs, variant.config), base.bootstrap)


PART = Part(
    [calibration, drift, lock_in, calibration_comparisons],
    contrasts=dict.fromkeys(("responses", "calibration"), _contrasts),
)
