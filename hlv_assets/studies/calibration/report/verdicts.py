"""The verdicts that the findings, the tables and the downloads share.

Those in the database are each for one row alone. These allow for the other rows under the same question, and for the
answers of which the rules are unsure.
"""

import pandas as pd

from hlv_assets.stats.evidence import LEVEL, MIN_SAMPLE
from hlv_assets.studies.calibration.report.results import CalibrationResults
from hlv_assets.studies.calibration.report.unsure import UNSETTLED, accuracy_directions, ece_directions, gap_directions

OWN_QUESTION = ("fixed_budget", "full_trace", "oracle")
"""The baselines that are judged apart. All other rules are judged together, as CABStop's rivals."""

_GAINS = {1: "better", -1: "beaten", 0: "unclear", UNSETTLED: "needs_judge"}
_GAPS = {1: "over", -1: "under", 0: "unclear", UNSETTLED: "needs_judge"}
TOO_FEW = "too_few_questions"


def judged_drift(results: CalibrationResults) -> pd.DataFrame:
    """The rows of `drift`. A shape that does not survive the number of its signal's curves `may_be_chance`."""
    rows = results.drift
    is_chance = rows["p_value"] * rows.groupby("signal")["signal"].transform("size") > LEVEL
    return rows.assign(verdict=rows["verdict"].mask(is_chance, "may_be_chance").mask(_too_few(rows), TOO_FEW))


def judged_gaps(results: CalibrationResults) -> pd.DataFrame:
    """The rows of stated confidence at the largest budget, with a `verdict` on their gap."""
    return results.once(_judge_gaps)


def _judge_gaps(results: CalibrationResults) -> pd.DataFrame:
    rows = results.at_largest_budget
    return rows.assign(verdict=gap_directions(results, rows).map(_GAPS).mask(_too_few(rows, "n_answered"), TOO_FEW))


def judged_stopping(results: CalibrationResults, baseline: str | None = None) -> pd.DataFrame:
    """The rows of `stopping_comparison`, or of one of `OWN_QUESTION`. The full trace is judged whatever it costs."""
    rows = results.once(_judge_stopping)
    return rows[rows["baseline"] == baseline] if baseline else rows


def _judge_stopping(results: CalibrationResults) -> pd.DataFrame:
    rows = results.stopping_comparison.copy()
    for _, own in rows.groupby(rows["baseline"].where(rows["baseline"].isin(OWN_QUESTION), "")):
        for column, directions, sample in (
            ("verdict", accuracy_directions, "n_questions"),
            ("ece_verdict", ece_directions, "ece_n_questions"),
        ):
            is_cheaper = (own[column] == "cheaper") & (own["baseline"] != "full_trace")
            verdicts = directions(results, own).map(_GAINS).mask(is_cheaper, "cheaper")
            rows.loc[own.index, column] = verdicts.mask(_too_few(own, sample), TOO_FEW)
    return rows


def _too_few(rows: pd.DataFrame, sample: str = "n_questions") -> pd.Series:
    return rows[sample] < MIN_SAMPLE
