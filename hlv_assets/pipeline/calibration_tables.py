"""The rows of each calibration asset. The connection has views of the partition's inputs, and of `questions`."""

from collections import defaultdict

from duckdb import DuckDBPyConnection

from hlv_assets.calibration.collect import PROBE_SCHEMA
from hlv_assets.calibration.curves import calibration_tables
from hlv_assets.calibration.drift import drift_tables
from hlv_assets.calibration.lock_in import lock_in_tables
from hlv_assets.calibration.responses import grade_probes, question_table
from hlv_assets.calibration.stopping import stopping_tables
from hlv_assets.pipeline.calibration_plan import CalibrationPlan
from hlv_assets.pipeline.graph import Partition
from hlv_assets.pipeline.provenance import models_table, settings_table
from hlv_assets.store.sql import Tables

_ANALYSES = {
    "calibration": calibration_tables,
    "drift": drift_tables,
    "lock_in": lock_in_tables,
    "stopping": stopping_tables,
}


def build(plan: CalibrationPlan, asset: str, partition: Partition, con: DuckDBPyConnection) -> Tables:
    if asset == "questions":
        return {"questions": con.table("questions"), "settings": settings_table(plan.project.config, "calibration")}
    if asset in _ANALYSES:
        return _ANALYSES[asset](con, plan.config, plan.project.config.bootstrap)
    works, probes = plan.work(asset, partition), defaultdict(list)
    for work in works:
        for row in work.shelf.rows(work.keys, PROBE_SCHEMA).to_pylist():
            probes[row["key"]].append(row)
    return {**grade_probes(partition.owner, plan.config, plan.questions, dict(probes)), "models": models_table(works)}


def show_questions(plan: CalibrationPlan, con: DuckDBPyConnection) -> None:
    """Make `questions` the current ones, whether or not that asset has been materialized."""
    con.execute("DROP VIEW IF EXISTS questions")
    con.register("questions", question_table(plan.questions)["questions"])
