"""The asset `logits`."""

from duckdb import DuckDBPyConnection

from hlv_assets.store.sql import Tables
from hlv_assets.studies.cross_cot.logits.option_mass import STEADY_MASS
from hlv_assets.studies.cross_cot.logits.rows import logits_of_imports, logits_of_readings
from hlv_assets.studies.cross_cot.logits.work import Reading
from hlv_assets.studies.cross_cot.plan import READ, CrossCotPlan
from hlv_assets.work.assets import model_asset
from hlv_assets.work.partitions import Partition
from hlv_assets.work.study import Part
from hlv_assets.work.study_plan import Assumptions


def _origin(plan: CrossCotPlan, cell: Partition) -> Assumptions:
    if cell.model in plan.readers:
        return plan.word_counting(cell)
    return {f"imported logits of {cell.key}": plan.imports.origins(cell.model, cell.source or "")}


@model_asset(
    READ,
    Reading,
    deps=("prefixes",),
    also_fills=("order_logits",),
    assumes=_origin,
    only_if=CrossCotPlan.has_logits,
    preview="SELECT logits, option_mass, status, uid, step FROM logits",
)
def logits(plan: CrossCotPlan, cell: Partition, con: DuckDBPyConnection) -> Tables:
    """A reader's logits for the options, after each prefix of a source's traces and the cue."""
    is_read = cell.model in plan.readers
    return logits_of_readings(plan, cell, con) if is_read else {"logits": logits_of_imports(plan, cell, con)}


PART = Part([logits], checks=[STEADY_MASS])
