"""The assets `sentence_effects`, `sentence_summary` and `sentence_agreement`."""

from duckdb import DuckDBPyConnection

from hlv_assets.store.sql import Tables
from hlv_assets.studies.cross_cot.plan import READ, CrossCotPlan
from hlv_assets.studies.cross_cot.sentences.effects import compare_readers, effects_of, summarise_sentences
from hlv_assets.studies.cross_cot.sentences.report import report
from hlv_assets.studies.cross_cot.sentences.work import SentenceReading, SentenceSettings
from hlv_assets.work.assets import model_asset, table_asset
from hlv_assets.work.partitions import SUMMARY, Partition
from hlv_assets.work.study import Part


def _is_read(plan: CrossCotPlan, cell: Partition) -> bool:
    """A control's cell has an empty partition, so that one run can take all of a reader's sources."""
    return bool(plan.of(SentenceReading).config) and cell.model in plan.readers


def _has_pairs(plan: CrossCotPlan, _: Partition) -> bool:
    return bool(plan.of(SentenceReading).config) and len(plan.readers) > 1


@model_asset(
    READ,
    SentenceReading,
    deps=("traces",),
    only_if=_is_read,
    preview="SELECT text, tvd_shift, delta_jsd, flipped, uid, sentence FROM sentence_effects ORDER BY tvd_shift DESC",
)
def sentence_effects(plan: CrossCotPlan, cell: Partition, con: DuckDBPyConnection) -> Tables:
    """With `cross_cot.sentences`: how each sentence of a trace moves a reader's distribution."""
    return {"sentence_effects": effects_of(plan, cell, con)}


@table_asset(
    READ,
    deps=("sentence_effects",),
    settings=("bootstrap",),
    only_if=_is_read,
    preview="SELECT dataset AS row, * EXCLUDE (dataset) FROM sentence_summary",
)
def sentence_summary(plan: CrossCotPlan, cell: Partition, con: DuckDBPyConnection) -> Tables:
    """How few sentences carry most of a reader's movement, and where in the trace they lie."""
    return {"sentence_summary": summarise_sentences(con, cell, plan.bootstrap)}


@table_asset(SUMMARY, deps=("sentence_effects",), settings=("bootstrap",), only_if=_has_pairs)
def sentence_agreement(plan: CrossCotPlan, partition: Partition, con: DuckDBPyConnection) -> Tables:
    """Whether two readers are moved by the same sentences of a trace."""
    return {"sentence_agreement": compare_readers(con, plan.bootstrap)}


PART = Part([sentence_effects, sentence_summary, sentence_agreement], settings=SentenceSettings, report=report)
