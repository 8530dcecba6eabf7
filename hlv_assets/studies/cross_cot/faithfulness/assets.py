"""The asset `faithfulness`, and its setting."""

from typing import Annotated, cast

from duckdb import DuckDBPyConnection
from pydantic import Field

from hlv_assets.config.affects import Affects
from hlv_assets.config.section import (
    Section,
    Switch,
)
from hlv_assets.store.sql import Tables
from hlv_assets.studies.cross_cot.config import CrossCotConfig
from hlv_assets.studies.cross_cot.faithfulness.report import report
from hlv_assets.studies.cross_cot.faithfulness.rows import faithfulness_tables
from hlv_assets.studies.cross_cot.plan import READ, CrossCotPlan
from hlv_assets.work.assets import table_asset
from hlv_assets.work.partitions import Partition, Stage
from hlv_assets.work.study import Part

COMPARE = Stage("compare_answers", "Compares a reader's answers across steps and controls.", models=READ.models)


class FaithfulnessConfig(Section):
    """Early answering, and each control's answers against its source's. It has no settings."""


class FaithfulnessSettings(CrossCotConfig):
    faithfulness: Annotated[Switch[FaithfulnessConfig], Affects()] = Field(
        None, description="If present, or with any control but `mismatched` and `redacted`, `faithfulness` is built."
    )


def _is_wanted(plan: CrossCotPlan, _: Partition) -> bool:
    config = cast(FaithfulnessSettings, plan.config)
    return config.faithfulness is not None or not {"mismatched", "redacted"}.issuperset(config.controls)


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
