"""The warnings: what a reader must know before trusting the numbers."""

from collections.abc import Iterator

from hlv_assets.report.elements import Statement
from hlv_assets.report.results import where
from hlv_assets.report.wording import listed, share
from hlv_assets.studies.calibration.report.results import CalibrationResults

FEW_REACH_BUDGET = 0.5

_INVALID = """
    SELECT model, budget_mode, sum(n) FILTER (NOT valid) AS n_invalid, sum(n),
        string_agg(invalid_reason || ': ' || n, ', ' ORDER BY invalid_reason)
    FROM (SELECT model, budget_mode, valid, invalid_reason, count(*) AS n FROM responses GROUP BY ALL)
    GROUP BY model, budget_mode HAVING n_invalid > 0 ORDER BY model, budget_mode
"""


def cautions(results: CalibrationResults) -> Iterator[Statement]:
    yield Statement(
        "Invalid responses",
        [f"{model}, {mode} budgets: {share(k, n)} ({why})." for model, mode, k, n, why in results.rows(_INVALID)],
        "They get no default confidence, so the figures for stated confidence describe the valid responses only.",
    )
    rows = where(results.calibration, signal="stated")
    rare = rows[(rows["budget_tokens"] > 0) & (rows["share_reaching_budget"] < FEW_REACH_BUDGET)]
    lines = [
        f"{model}, {mode} budgets: "
        + listed(f"{row.share_reaching_budget:.0%} reach {row.budget}" for row in points.itertuples())
        + "."
        for (mode, model), points in rare.groupby(["budget_mode", "model"])
    ]
    note = (
        "Most traces end before these budgets do. Forced budgets that no trace reaches are the same experiment: "
        "choose smaller ones, or set extend. Prompted budgets still differ in their instruction."
    )
    yield Statement("Budgets that few traces reach", lines, note)
