"""The calibration study. Models answer trap questions at several budgets, and state a confidence."""

from hlv_assets.studies.calibration import sql
from hlv_assets.studies.calibration.config import CalibrationSettings
from hlv_assets.studies.calibration.plan import CalibrationPlan
from hlv_assets.studies.calibration.report.chapter import report
from hlv_assets.studies.calibration.report.claims import HEADLINES, claims
from hlv_assets.studies.calibration.report.results import CalibrationResults
from hlv_assets.studies.calibration.sets import PUBLISHED
from hlv_assets.work.study import Comparison, Study

STUDY = Study(
    name="calibration",
    part_names=[
        "questions",
        "probes",
        "signals",
        "judge",
        "curves",
        "stopping",
    ],
    settings=CalibrationSettings,
    plan_class=CalibrationPlan,
    results=CalibrationResults.of,
    report=report,
    schema=lambda _: PUBLISHED,
    macros=sql.MACROS,
    comparison=Comparison(claims, HEADLINES),
)
