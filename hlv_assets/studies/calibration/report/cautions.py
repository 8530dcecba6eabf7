"""The warnings: what a reader must know before trusting the numbers."""

from collections.abc import Iterator

from hlv_assets.report.elements import Statement
from hlv_assets.report.results import where
from hlv_assets.report.wording import Row, listed, share
from hlv_assets.stats.calibration import MIN_QUESTIONS
from hlv_assets.studies.calibration.report.results import CalibrationResults

FEW_REACH_BUDGET = 0.5
NEARLY_ALWAYS = 0.9

_INVALID = """
    SELECT model, budget_mode, sum(n) FILTER (NOT valid) AS n_invalid, sum(n),
        string_agg(invalid_reason || ': ' || n, ', ' ORDER BY invalid_reason)
    FROM (SELECT model, budget_mode, valid, invalid_reason, count(*) AS n FROM responses GROUP BY ALL)
    GROUP BY model, budget_mode HAVING n_invalid > 0 ORDER BY model, budget_mode
"""
_UNSURE = """
    SELECT model, budget_mode, count_if(unsure) AS n_unsure, count(*) FROM responses
    GROUP BY ALL HAVING n_unsure > 0 ORDER BY ALL
"""
_ONE_CONFIDENCE = """
    SELECT model, budget_mode, confidence, count(*) AS n, sum(n) OVER (PARTITION BY model, budget_mode) AS n_valid
    FROM responses JOIN questions USING (question_id)
    WHERE valid AND NOT is_control
    GROUP BY model, budget_mode, confidence
    QUALIFY n >= $share * n_valid AND n_valid >= $least
    ORDER BY model, budget_mode
"""


def cautions(results: CalibrationResults) -> Iterator[Statement]:
    yield Statement(
        "Invalid responses",
        [f"{model}, {mode} budgets: {share(k, n)} ({why})." for model, mode, k, n, why in results.rows(_INVALID)],
        "They get no default confidence, so the figures for stated confidence describe the valid responses only.",
    )
    yield Statement(
        "Unsure verdicts",
        [f"{model}, {mode} budgets: {share(k, n)} responses." for model, mode, k, n in results.rows(_UNSURE)],
        "The figures take the rules' best guess, which fails many right answers in other words. A finding is stated "
        "only if it holds whichever way these verdicts fall. Set calibration.judge to settle them.",
    )
    yield Statement(
        "One stated confidence for nearly every answer",
        [
            f"{model}, {mode} budgets: {share(k, n)} valid responses to the {results.questions} state {confidence:g}."
            for model, mode, confidence, k, n in results.rows(_ONE_CONFIDENCE, share=NEARLY_ALWAYS, least=MIN_QUESTIONS)
        ],
        "Such a confidence says next to nothing about an answer. Its ECE and its gap follow accuracy alone, and so "
        "does their drift. Read the token and consistency signals, or reword the request for a confidence.",
    )
    rows = where(results.calibration, signal="stated")
    rare = rows[(rows["budget_tokens"] > 0) & (rows["share_reaching_budget"] < FEW_REACH_BUDGET)]
    lines = [
        f"{model}, {mode} budgets: " + listed(map(_reaching, points.to_dict("records"))) + "."
        for (mode, model), points in rare.groupby(["budget_mode", "model"])
    ]
    note = (
        "Most traces end before these budgets do. Forced budgets that no trace reaches are the same experiment: "
        "choose smaller ones, or set extend. Prompted budgets still differ in their instruction."
    )
    yield Statement("Budgets that few traces reach", lines, note)


def _reaching(point: Row) -> str:
    n_reached = round(point["share_reaching_budget"] * point["n_total"])
    return f"{share(n_reached, point['n_total'])} traces reach {point['budget']}"
