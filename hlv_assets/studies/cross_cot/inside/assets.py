"""The assets that look inside a trace. Each is off until its setting is present."""

from duckdb import DuckDBPyConnection

from hlv_assets.store.rows import as_stream
from hlv_assets.store.sql import Tables
from hlv_assets.studies.base import SUMMARY, Partition, model_asset, table_asset
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.inside.faithfulness import faithfulness_tables
from hlv_assets.studies.cross_cot.inside.rollout_cuts import rollout_tables
from hlv_assets.studies.cross_cot.inside.rollout_work import RollingOut
from hlv_assets.studies.cross_cot.inside.rollouts import rollout_rows
from hlv_assets.studies.cross_cot.inside.sentence_effects import effects_of
from hlv_assets.studies.cross_cot.inside.sentence_summary import compare_readers, summarise_sentences
from hlv_assets.studies.cross_cot.inside.sentence_work import SentenceReading
from hlv_assets.studies.cross_cot.plan import COMPARE, READ, ROLL_OUT, CrossCotPlan


@model_asset(
    READ,
    SentenceReading(),
    deps=("traces",),
    assumes=CrossCotPlan.sentence_settings,
    only_if=CrossCotPlan.has_sentences,
    preview="SELECT text, tvd_shift, delta_jsd, flipped, uid, sentence FROM sentence_effects ORDER BY tvd_shift DESC",
)
def sentence_effects(plan: CrossCotPlan, cell: Partition, con: DuckDBPyConnection) -> Tables:
    """With `cross_cot.sentences`: how each sentence of a trace moves a reader's distribution."""
    return {"sentence_effects": effects_of(plan, cell, con)}


@table_asset(
    READ,
    deps=("sentence_effects",),
    settings=("bootstrap",),
    only_if=CrossCotPlan.has_sentences,
    preview="SELECT dataset AS row, * EXCLUDE (dataset) FROM sentence_summary",
)
def sentence_summary(plan: CrossCotPlan, cell: Partition, con: DuckDBPyConnection) -> Tables:
    """How few sentences carry most of a reader's movement, and where in the trace they lie."""
    return {"sentence_summary": summarise_sentences(con, cell, plan.bootstrap)}


@model_asset(
    ROLL_OUT,
    RollingOut(),
    deps=("traces",),
    settings=("cross_cot.rollouts", "cross_cot.cue"),
    only_if=CrossCotPlan.has_rollouts,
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
    only_if=CrossCotPlan.has_rollouts,
    preview="SELECT text, tvd_shift, q_value, changed, probabilities, uid, cut FROM rollout_cuts ORDER BY q_value",
)
def rollout_cuts(plan: CrossCotPlan, source: Partition, con: DuckDBPyConnection) -> Tables:
    """The distribution of the answers from each cut, and a test of whether it differs from that of the cut before."""
    return rollout_tables(con, source.owner, plan.bootstrap)


@table_asset(
    COMPARE,
    deps=("logits",),
    reads=("traces", "logits"),
    also_fills=("early_answering",),
    settings=("bootstrap",),
    only_if=CrossCotPlan.has_faithfulness,
    preview="SELECT dataset || ', ' || cot_source AS row, * FROM faithfulness",
)
def faithfulness(plan: CrossCotPlan, reader: Partition, con: DuckDBPyConnection) -> Tables:
    """With `cross_cot.faithfulness`: how early a reader has its final answer, and whether a control keeps it."""
    return faithfulness_tables(con, reader.owner, plan.bootstrap)


@table_asset(SUMMARY, deps=("sentence_effects",), settings=("bootstrap",), only_if=CrossCotPlan.has_reader_pairs)
def sentence_agreement(plan: CrossCotPlan, partition: Partition, con: DuckDBPyConnection) -> Tables:
    """Whether two readers are moved by the same sentences of a trace."""
    return {"sentence_agreement": compare_readers(con, plan.bootstrap)}


INSIDE = (sentence_effects, sentence_summary, rollouts, rollout_cuts, faithfulness, sentence_agreement)
