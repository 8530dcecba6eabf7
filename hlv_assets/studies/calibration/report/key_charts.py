"""The one chart that the UI shows on an asset: that of the first question set and budget mode with rows."""

from duckdb import DuckDBPyConnection

from hlv_assets.report.elements import Chart
from hlv_assets.studies.calibration.plan import CalibrationPlan
from hlv_assets.studies.calibration.report.curves import budget_chart
from hlv_assets.studies.calibration.report.results import CalibrationResults
from hlv_assets.studies.calibration.report.stopping import stopping_chart


def budgets(plan: CalibrationPlan, con: DuckDBPyConnection) -> Chart | None:
    results = CalibrationResults.of(plan, con).sets[0]
    return next(filter(None, (budget_chart(results, mode, ["stated"]) for mode in plan.config.budget_modes)), None)


def stopping(plan: CalibrationPlan, con: DuckDBPyConnection) -> Chart | None:
    return stopping_chart(CalibrationResults.of(plan, con).sets[0], "forced")
