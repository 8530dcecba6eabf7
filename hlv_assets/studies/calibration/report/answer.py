"""The study's answer on the first screen: the shape of ECE, overconfidence, and what CABStop does to accuracy."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from hlv_assets.report.elements import Answer, Chart, Drawing, Verdict
from hlv_assets.report.results import where
from hlv_assets.report.wording import listed
from hlv_assets.studies.calibration.report import findings
from hlv_assets.studies.calibration.report.comparisons import WHICH, comparison_verdicts
from hlv_assets.studies.calibration.report.curves import budget_chart
from hlv_assets.studies.calibration.report.results import CalibrationResults
from hlv_assets.studies.calibration.report.verdicts import judged_drift, judged_gaps, judged_stopping


def answers(results: CalibrationResults) -> list[Answer]:
    """For one set of questions, under forced budgets if it has them."""
    if results.calibration.empty:
        return []
    mode = min(results.calibration["budget_mode"])
    judged = {
        "ECE over the budgets": (where(judged_drift(results), signal="stated"), findings.SHAPES),
        "overconfidence at the largest budget": (judged_gaps(results), findings.GAPS),
        "CABStop against the full trace": (judged_stopping(results, "full_trace"), findings.LOSSES),
    }
    lines = [_line(subject, where(rows, budget_mode=mode), words) for subject, (rows, words) in judged.items()]
    chart, question = budget_chart(results, mode, ["stated"]), findings.DRIFT
    if not lines[0]:  # Responses that were imported at one budget.
        lines, question = [*(ranks := comparison_verdicts(results)), *lines], WHICH if ranks else findings.OVERCONFIDENT
    return [Answer(results.titled(question), list(filter(None, lines)), chart and _of_ece(results, chart))]


def _line(subject: str, rows: pd.DataFrame, words: Mapping[str, str]) -> list[Verdict]:
    groups = rows.groupby("verdict", sort=False)["model"]
    return [Verdict(words[str(verdict)], f"{subject}, for {listed(models, 4)}") for verdict, models in groups]


def _of_ece(results: CalibrationResults, chart: Chart) -> Chart:
    def draw() -> Drawing:
        drawing = chart.draw()
        (ece,) = (group for group in drawing.groups if group.metric == "ece")
        return drawing._replace(groups=[replace(ece, title="", rows=ece.rows.assign(panel=""), height=70)])

    note = f"{chart.note} Intervals are at 95%, and dashes are the noise floor."
    return Chart(results.named(chart.name), "ECE of the stated confidence", "", note, draw)
