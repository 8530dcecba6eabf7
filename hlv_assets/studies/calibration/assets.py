"""The calibration study, asset by asset. Models answer trap questions at several budgets, and state a confidence."""

import pyarrow as pa
from duckdb import DuckDBPyConnection

from hlv_assets.store.sql import Tables
from hlv_assets.studies.base import INPUTS, Comparison, Partition, Study, model_asset, table_asset
from hlv_assets.studies.calibration import sql
from hlv_assets.studies.calibration.config import CalibrationSettings
from hlv_assets.studies.calibration.contrasts import budget_contrasts
from hlv_assets.studies.calibration.curves import calibration_tables
from hlv_assets.studies.calibration.drift import drift_tables
from hlv_assets.studies.calibration.lock_in import lock_in_tables
from hlv_assets.studies.calibration.model_work import Answering, Judging, Measuring
from hlv_assets.studies.calibration.plan import ANSWER, CalibrationPlan
from hlv_assets.studies.calibration.recalibration import recalibration_tables
from hlv_assets.studies.calibration.report import chapter, key_charts
from hlv_assets.studies.calibration.report.claims import HEADLINES, claims
from hlv_assets.studies.calibration.responses import grade_probes
from hlv_assets.studies.calibration.selective import selective_tables
from hlv_assets.studies.calibration.sets import PUBLISHED, by_set
from hlv_assets.studies.calibration.stopping import stopping_tables
from hlv_assets.studies.checks import read_checks


@table_asset(INPUTS, content=CalibrationPlan.question_digest)
def questions(plan: CalibrationPlan, partition: Partition, con: DuckDBPyConnection) -> Tables:
    """The questions of every set: generated traps and easy controls, or those of files."""
    return {"questions": con.table("questions")}


@model_asset(
    ANSWER,
    Answering(),
    deps=("questions",),
    later_work=(Measuring(), Judging()),
    also_fills=("checkpoints", "judgements"),
    settings=("calibration.budgets", "calibration.prompts"),
    assumes=CalibrationPlan.later_settings,
    preview="SELECT correct, confidence, valid, answer, question_id, budget, seed, reasoning FROM responses",
)
def responses(plan: CalibrationPlan, partition: Partition, con: DuckDBPyConnection) -> Tables:
    """A model's answer and confidence for each question, seed and budget, graded."""
    model = partition.owner
    return grade_probes(model, plan.config, plan.questions, plan.probes(model), plan.verdicts(model))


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
        ORDER BY signal <> 'stated', signal, question_set, budget_mode, budget_tokens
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
    ANSWER,
    deps=("responses",),
    also_fills=("stopping_comparison", "stopping_decisions", "stopping_thresholds", "stopping_choice"),
    settings=("calibration.cabstop", "calibration.stopping", "calibration.ece_bins", "bootstrap"),
    assumes=CalibrationPlan.added_rules,
    preview="""
        SELECT
            concat_ws(' ', nullif(question_set, 'traps'), rule, parameter) AS row, accuracy, mean_tokens, ece,
            ece_floor, share_stopped_early, n_valid, n_total
        FROM stopping ORDER BY NOT configured, question_set, rule <> 'fixed_budget', rule, parameter
    """,
    plot=key_charts.stopping,
)
def stopping(plan: CalibrationPlan, partition: Partition, con: DuckDBPyConnection) -> Tables:
    """CABStop and the other stopping rules, replayed on the stored traces and compared, and the cheapest of them."""
    return by_set(con, stopping_tables, plan.config, plan.bootstrap, plan.rules)


def _contrasts(
    base: CalibrationPlan, ours: DuckDBPyConnection, variant: CalibrationPlan, theirs: DuckDBPyConnection
) -> pa.Table:
    return budget_contrasts((ours, base.config), (theirs, variant.config), base.bootstrap)


STUDY = Study(
    name="calibration",
    config=CalibrationSettings,
    plan=CalibrationPlan,
    assets=[questions, responses, calibration, drift, lock_in, stopping],
    tables=lambda _: PUBLISHED,
    checks=read_checks(sql.FOLDER / "checks"),
    macros=sql.MACROS,
    chapter=chapter,
    comparison=Comparison(("responses", "calibration"), _contrasts, claims, HEADLINES),
)
