"""The asset `faithfulness`."""

from typing import cast

from duckdb import DuckDBPyConnection

from hlv_assets.store.sql import Tables
from hlv_assets.studies.cross_cot.faithfulness.config import FaithfulnessSettings
from hlv_assets.studies.cross_cot.faithfulness.report import report
from hlv_assets.studies.cross_cot.faithfulness.rows import faithfulness_tables
from hlv_assets.studies.cross_cot.plan import READ, CrossCotPlan
from hlv_assets.work.assets import table_asset
from hlv_assets.work.partitions import Partition, Stage
from hlv_assets.work.study import Part

COMPARE = Stage("compare_answers", "Compares a reader's answers across steps and controls.", models=READ.models)


def _is_wanted(plan: CrossCotPlan, _: Partition) -> bool:
    config = cast(FaithfulnessSettings, plan.config)
    return config.faithfulness is not None or not {"filler", "shuffled"}.isdisjoint(config.controls)


@table_asset(
    COMPARE,
    deps=("logits",),
    reads=("traces", "logits"),
    also_fills=("early_answering",),
    settings=("bootstrap",),
    only_if=_is_wanted,
    preview="SELECT dataset || ', ' || cot_source AS row, * FROM faithfulness",
)
def faithfulness(plan: CrossCotPlan, reader: Partition, con: DuckDBPyConnection) -> Tables:
    """With `cross_cot.faithfulness`: how early a reader has its final answer, and whether a control keeps it."""
    return faithfulness_tables(con, reader.owner, plan.bootstrap)


PART = Part([faithfulness], settings=FaithfulnessSettings, report=report)
