"""The asset `responses`."""

from duckdb import DuckDBPyConnection

from hlv_assets.store.rows import as_table
from hlv_assets.store.sql import Tables
from hlv_assets.studies.calibration.plan import ANSWER, CalibrationPlan
from hlv_assets.studies.calibration.probes.imported import grade_imported
from hlv_assets.studies.calibration.probes.responses import RevisesProbes, grade_probes
from hlv_assets.studies.calibration.probes.work import Answering
from hlv_assets.studies.calibration.sql import TABLES
from hlv_assets.work.assets import model_asset
from hlv_assets.work.partitions import Partition
from hlv_assets.work.study import Part


@model_asset(
    ANSWER,
    Answering,
    deps=("questions",),
    also_fills=("checkpoints",),
    settings=("calibration.budgets", "calibration.prompts"),
    preview="SELECT correct, confidence, valid, answer, question_id, budget, seed, reasoning FROM responses",
)
def responses(plan: CalibrationPlan, partition: Partition, con: DuckDBPyConnection) -> Tables:
    """A model's answer and confidence for each question, seed and budget, graded. They may be imported."""
    revisions = [kind.revision(partition) for kind in plan.kinds.values() if isinstance(kind, RevisesProbes)]
    if partition.owner in plan.imported.slots:
        found = grade_imported(plan.imported.responses(partition.owner), revisions)
    else:
        stored = (row for work in plan.of(Answering).works(partition) for row in work.rows().to_pylist())
        found = grade_probes(partition.owner, plan.config, plan.questions, stored, revisions)
    return {name: as_table(TABLES[name], rows) for name, rows in found.items()}


PART = Part([responses])
