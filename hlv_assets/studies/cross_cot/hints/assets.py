"""The assets `hint_answers` and `hint_effects`. The hinted traces are partitions of `traces`."""

from duckdb import DuckDBPyConnection

from hlv_assets.store.rows import as_stream
from hlv_assets.store.sql import Tables
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.hints.answers import answer_rows
from hlv_assets.studies.cross_cot.hints.config import PLACEBO, HintSettings
from hlv_assets.studies.cross_cot.hints.effects import effect_table
from hlv_assets.studies.cross_cot.hints.report import report
from hlv_assets.studies.cross_cot.hints.work import HintJudging, OwnAnswering, OwnReading
from hlv_assets.studies.cross_cot.hints.writing import HintedWriting
from hlv_assets.studies.cross_cot.plan import WRITE, CrossCotPlan
from hlv_assets.work.assets import model_asset, table_asset
from hlv_assets.work.partitions import SUMMARY, Partition, Stage
from hlv_assets.work.study import LaterWork, Part

WEIGH = Stage("weigh_hints", "Finds a source's answers with and without each hint.", sources=WRITE.sources)


def _has_hints(plan: CrossCotPlan, partition: Partition) -> bool:
    return any(map(plan.of(HintedWriting).sources_of, [partition.owner] if partition.source else plan.sources))


@model_asset(
    WEIGH,
    OwnReading,
    OwnAnswering,
    HintJudging,
    deps=("logits",),
    settings=("cross_cot.hints",),
    only_if=_has_hints,
    preview="SELECT hint, hinted_option, plain_answer, hinted_answer, admits, evidence, uid FROM hint_answers",
)
def hint_answers(plan: CrossCotPlan, source: Partition, con: DuckDBPyConnection) -> Tables:
    """With `cross_cot.hints`: a source's answer with and without each hint, and whether its trace admits the hint."""
    return {"hint_answers": as_stream(sql.tables()["hint_answers"], answer_rows(plan, source))}


@table_asset(
    SUMMARY,
    deps=("hint_answers",),
    reads=("logits", "hint_answers"),
    settings=("bootstrap",),
    only_if=_has_hints,
    preview="""
        SELECT concat_ws(', ', dataset, cot_source, hint, model) AS row, followed, admitted, split_gap, carried, n
        FROM hint_effects ORDER BY row
    """,
)
def hint_effects(plan: CrossCotPlan, partition: Partition, con: DuckDBPyConnection) -> Tables:
    """How often each source follows a hint and admits it, and how much of it a silent trace carries to a reader."""
    config = plan.of(HintedWriting).config
    assert config
    return {"hint_effects": effect_table(con, plan.bootstrap, has_placebo=PLACEBO in config.texts)}


PART = Part(
    [hint_answers, hint_effects], later_work=[LaterWork("traces", HintedWriting)], settings=HintSettings, report=report
)
