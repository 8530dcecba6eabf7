"""The assets `rollouts` and `rollout_cuts`."""

from duckdb import DuckDBPyConnection

from hlv_assets.store.rows import as_stream
from hlv_assets.store.sql import Tables
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.plan import WRITE, CrossCotPlan
from hlv_assets.studies.cross_cot.rollouts.config import RolloutSettings
from hlv_assets.studies.cross_cot.rollouts.cuts import rollout_tables
from hlv_assets.studies.cross_cot.rollouts.report import report
from hlv_assets.studies.cross_cot.rollouts.rows import rollout_rows
from hlv_assets.studies.cross_cot.rollouts.work import RollingOut
from hlv_assets.work.assets import model_asset, table_asset
from hlv_assets.work.partitions import Partition, Stage
from hlv_assets.work.study import Part

ROLL_OUT = Stage("roll_out_traces", "Has a source finish its traces again from some cuts.", sources=WRITE.sources)


def _is_chosen(plan: CrossCotPlan, source: Partition) -> bool:
    return source.owner in plan.of(RollingOut).chosen_sources


@model_asset(
    ROLL_OUT,
    RollingOut,
    deps=("traces",),
    settings=("cross_cot.rollouts", "cross_cot.cue"),
    only_if=_is_chosen,
    preview="SELECT answer, continuation, uid, cut, sample, finish_reason FROM rollouts",
)
def rollouts(plan: CrossCotPlan, source: Partition, con: DuckDBPyConnection) -> Tables:
    """With `cross_cot.rollouts`: a source's own endings of its traces from some cuts, each with its answer."""
    return {"rollouts": as_stream(sql.tables()["rollouts"], rollout_rows(plan, source.owner))}


@table_asset(
    ROLL_OUT,
    deps=("rollouts",),
    reads=("traces", "rollouts"),
    also_fills=("rollout_summary",),
    settings=("bootstrap",),
    only_if=_is_chosen,
    preview="SELECT text, tvd_shift, q_value, changed, probabilities, uid, cut FROM rollout_cuts ORDER BY q_value",
)
def rollout_cuts(plan: CrossCotPlan, source: Partition, con: DuckDBPyConnection) -> Tables:
    """The distribution of the answers from each cut, and a test of whether it differs from that of the cut before."""
    return rollout_tables(con, source.owner, plan.bootstrap)


PART = Part([rollouts, rollout_cuts], settings=RolloutSettings, report=report)
