"""The calibration study's findings, in sentences. Models with the same outcome share one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import pandas as pd

from hlv_assets.report.elements import Statement
from hlv_assets.report.evidence import MIN_SAMPLE, directions
from hlv_assets.report.results import where
from hlv_assets.report.wording import estimate, listed, sample_size
from hlv_assets.studies.calibration.report.results import CalibrationResults

_VERDICTS = {
    "u_shaped": "ECE is U-shaped",
    "hump": "ECE has a hump",
    "mixed": "ECE has both a dip and a hump",
    "rising": "ECE rises over all or part of the budgets",
    "falling": "ECE falls over all or part of the budgets",
    "inconclusive": "The shape of ECE is inconclusive",
}
_GAPS = {1: "Confidence exceeds accuracy", -1: "Confidence is below accuracy", 0: "There is no clear gap"}
_GAINS = {1: "CABStop is more accurate", -1: "CABStop is less accurate", 0: "There is no clear difference"}
# Invalid responses can leave far fewer questions behind a figure than were asked.
_ANSWERED = """
    SELECT model, budget_mode, budget, count(DISTINCT question_id) FILTER (valid) AS n_answered
    FROM responses JOIN questions USING (question_id) WHERE NOT is_control GROUP BY ALL
"""
_ASKED = """
    SELECT model, budget_mode, count(DISTINCT question_id) AS n_questions
    FROM stopping_decisions JOIN questions USING (question_id) WHERE NOT is_control GROUP BY ALL
"""


def calibration_findings(results: CalibrationResults) -> Iterator[Statement]:
    drift = where(results.drift, signal="stated")
    yield Statement(
        "Does calibration drift with the reasoning budget?",
        _sentences(drift, drift["verdict"].map(_VERDICTS), "ece_change", "n_questions"),
        "Stated confidence on the trap questions. Figures are ECE at the largest budget minus ECE at the smallest, of "
        "those with enough valid responses. A verdict weighs all pairs of budgets, for each model on its own.",
    )
    yield Statement(
        "Are the models overconfident at the largest budget?",
        _overconfidence(results),
        "Figures are mean stated confidence minus accuracy, on the valid responses to the trap questions.",
    )
    yield Statement(
        "Does CABStop beat a fixed budget of the same cost?",
        _cabstop(results),
        "Figures are CABStop's gain in accuracy at the configured delta, with its probes counted as cost.",
    )


def _sentences(rows: pd.DataFrame, claims: Iterable[str], figure: str, sample: str) -> list[str]:
    groups = defaultdict(list)
    for row, claim in zip(rows.to_dict("records"), claims, strict=True):
        outcome = claim if row[sample] >= MIN_SAMPLE else "The sample is too small to tell"
        groups[row["budget_mode"], outcome].append(row)
    sentences = []
    for (mode, outcome), group in groups.items():
        models = [
            row["model"] if pd.isna(row[figure]) else f"{row['model']} ({estimate(row, figure, signed=True)})"
            for row in group
        ]
        size = sample_size(pd.Series([row[sample] for row in group]), "question")
        sentences.append(f"{outcome} for {listed(models, most=len(models))}, on {size} with {mode} budgets.")
    return sentences


def _overconfidence(results: CalibrationResults) -> list[str]:
    rows = where(results.calibration, signal="stated").groupby(["budget_mode", "model"]).tail(1)
    rows = rows.merge(results.frame(_ANSWERED), on=["model", "budget_mode", "budget"])
    signs = directions(rows, "overconfidence_gap", "n_answered", len(rows))
    return _sentences(rows, signs.map(_GAPS), "overconfidence_gap", "n_answered")


def _cabstop(results: CalibrationResults) -> list[str]:
    rows = where(results.stopping_comparison, baseline="fixed_budget")
    rows = rows.merge(results.frame(_ASKED), on=["model", "budget_mode"])
    claims = directions(rows, "accuracy_gain", "n_questions", len(rows)).map(_GAINS)
    unequal = "No fixed budget costs the same, so the nearest one stands in and nothing is claimed"
    claims = claims.where(rows["equal_tokens"].astype(bool), unequal)
    return _sentences(rows, claims, "accuracy_gain", "n_questions")
