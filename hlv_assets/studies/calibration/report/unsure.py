"""Whether a finding holds whichever way the verdicts fall of which the rules are unsure."""

import pandas as pd

from hlv_assets.stats.evidence import directions
from hlv_assets.studies.calibration.report.results import CalibrationResults

UNSETTLED = 2
"""In the place of a direction, where that depends on the unsure verdicts."""

NEEDS_JUDGE = "A judge is needed to tell"

# The gap falls if an answer that counts as wrong is right after all, and rises the other way round.
_OF_GAP = """
    SELECT model, budget_mode, budget, avg(down) AS down, avg(up) AS up FROM (
        SELECT
            model, budget_mode, budget,
            avg((unsure AND correct IS NOT TRUE)::INTEGER) AS down,
            avg((unsure AND correct IS NOT FALSE)::INTEGER) AS up
        FROM responses JOIN questions USING (question_id) WHERE valid AND NOT is_control
        GROUP BY model, budget_mode, budget, seed
    ) GROUP BY ALL
"""
# Two rules stop a trace at two of its answers, so a trace with a single answer gives neither an edge.
_OF_STOPPING = """
    SELECT
        model, budget_mode,
        avg(if(n_answers > 1, least(n_unsure, 2), 0)) AS accuracy, count(*) FILTER (n_unsure > 0) AS n_traces
    FROM (
        SELECT
            model, budget_mode,
            count(DISTINCT answer) AS n_answers, count(DISTINCT answer) FILTER (unsure) AS n_unsure
        FROM checkpoints JOIN questions USING (question_id) WHERE NOT is_control
        GROUP BY model, budget_mode, question_id, seed
    ) GROUP BY ALL
"""


def gap_directions(results: CalibrationResults, rows: pd.DataFrame) -> pd.Series:
    """For rows of `calibration`, the direction of the overconfidence gap."""
    leeway = _beside(rows, results.frame(_OF_GAP))
    return _settled(rows, "overconfidence_gap", "n_answered", leeway["down"], leeway["up"])


def accuracy_directions(results: CalibrationResults, rows: pd.DataFrame) -> pd.Series:
    """For rows of `stopping_comparison`, the direction of CABStop's gain in accuracy."""
    leeway = accuracy_leeway(results, rows)
    return _settled(rows, "accuracy_gain", "n_questions", leeway, leeway)


def ece_directions(results: CalibrationResults, rows: pd.DataFrame) -> pd.Series:
    """For rows of `stopping_comparison`, the direction of CABStop's gain in ECE. A verdict can move both ECEs."""
    n_traces = _beside(rows, results.once(_stopping_leeway))["n_traces"]
    leeway = 2 * n_traces / rows["ece_n_valid"].astype(float).clip(lower=1)
    return _settled(rows, "ece_gain", "ece_n_questions", leeway, leeway)


def accuracy_leeway(results: CalibrationResults, rows: pd.DataFrame) -> pd.Series:
    """For each row's model, the most that unsure verdicts can move a difference between two rules' accuracies."""
    return _beside(rows, results.once(_stopping_leeway))["accuracy"]


def _stopping_leeway(results: CalibrationResults) -> pd.DataFrame:
    return results.frame(_OF_STOPPING)


def _beside(rows: pd.DataFrame, figures: pd.DataFrame) -> pd.DataFrame:
    """The figures for each of the rows, and 0 where there are none."""
    keys = [key for key in ("model", "budget_mode", "budget") if key in figures and key in rows]
    merged = rows[keys].merge(figures, "left", on=keys).set_axis(rows.index)
    return merged.select_dtypes("number").astype(float).fillna(0)


def _settled(rows: pd.DataFrame, figure: str, sample: str, down: pd.Series, up: pd.Series) -> pd.Series:
    """The figure's direction if it is the same at both ends of its leeway, and else `UNSETTLED`."""
    columns = [figure + end for end in ("", "_lo", "_hi")]
    lowest, highest = (
        directions(rows.assign(**{name: rows[name] + shift for name in columns}), figure, sample, len(rows))
        for shift in (-down, up)
    )
    return lowest.where(lowest == highest, UNSETTLED)
