"""The one chart that the UI shows on an asset: that of the first dataset with rows."""

from collections.abc import Callable
from functools import partial

from duckdb import DuckDBPyConnection

from hlv_assets.report.elements import Chart
from hlv_assets.studies.cross_cot.plan import CrossCotPlan
from hlv_assets.studies.cross_cot.report.results import CrossCotResults, Dataset
from hlv_assets.studies.cross_cot.report.scores import anova_chart, curves_chart
from hlv_assets.studies.cross_cot.report.step_calibration import agreement_chart


def _first(
    chart: Callable[[CrossCotResults, Dataset], Chart | None], plan: CrossCotPlan, con: DuckDBPyConnection
) -> Chart | None:
    results = CrossCotResults.of(plan, con)
    return next(filter(None, (chart(results, dataset) for dataset in results.datasets)), None)


scores = partial(_first, curves_chart)
shares = partial(_first, anova_chart)
entropy_gap = partial(_first, partial(agreement_chart, figure="entropy_gap"))
