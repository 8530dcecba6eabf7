"""The one plot that the Dagster UI shows on an asset."""

from collections.abc import Iterable

import duckdb

from hlv_assets.report.bridge import agreement_chart
from hlv_assets.report.calibration import budget_chart
from hlv_assets.report.canvas import render
from hlv_assets.report.cross_cot import anova_chart, curves_chart, grid_chart
from hlv_assets.report.parts import Chart
from hlv_assets.report.results import Results
from hlv_assets.report.stopping import stopping_chart


def key_plot(con: duckdb.DuckDBPyConnection, asset: str, probability_mode: str = "linear") -> bytes | None:
    """A small PNG of the first dataset or budget mode with rows. None if the asset has no plot or nothing to show."""
    chart = next(filter(None, _candidates(Results(con, probability_mode), asset)), None)
    return render(chart.draw, chart.note, ["png"])[0] if chart else None


def _candidates(results: Results, asset: str) -> Iterable[Chart | None]:
    match asset:
        case "metrics":
            chart = curves_chart if results.metrics["model"].nunique() == 1 else grid_chart
            return (chart(results, dataset) for dataset in results.datasets)
        case "anova":
            return (anova_chart(results, dataset) for dataset in results.datasets)
        case "step_calibration":
            return (agreement_chart(results, dataset, "entropy_gap") for dataset in results.datasets)
        case "calibration":
            return (budget_chart(results, mode, ["stated"]) for mode in results.calibration["budget_mode"].unique())
        case "stopping":
            return (stopping_chart(results, mode) for mode in results.stopping["budget_mode"].unique())
    return ()
