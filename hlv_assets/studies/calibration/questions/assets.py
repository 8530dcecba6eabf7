"""The asset `questions`."""

from duckdb import DuckDBPyConnection

from hlv_assets.store.sql import Tables
from hlv_assets.studies.calibration.plan import CalibrationPlan
from hlv_assets.work.assets import table_asset
from hlv_assets.work.partitions import INPUTS, Partition
from hlv_assets.work.study import Part


@table_asset(INPUTS, assumes=CalibrationPlan.imported_files, content=CalibrationPlan.question_digest)
def questions(plan: CalibrationPlan, partition: Partition, con: DuckDBPyConnection) -> Tables:
    """The questions of every set: generated traps and easy controls, those of files, and those of imports."""
    return {"questions": con.table("questions")}


PART = Part([questions])
