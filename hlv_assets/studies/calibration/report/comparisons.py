"""The ranking of the models, at the largest budget that each two share."""

from collections.abc import Iterator

import pandas as pd

from hlv_assets.report import ranking
from hlv_assets.report.elements import Statement, Table, Verdict
from hlv_assets.report.results import where
from hlv_assets.report.wording import sample_size
from hlv_assets.studies.calibration.budgets import IMPORTED
from hlv_assets.studies.calibration.curves.comparisons import BETTER
from hlv_assets.studies.calibration.report.curves import mode_table
from hlv_assets.studies.calibration.report.results import CalibrationResults

WHICH = "Which model is the most accurate, and which the best calibrated?"

_LABELS = {"accuracy": "Accuracy", "accuracy_all": "Accuracy of all", "ece": "ECE", "brier": "Brier score"}
_LABELS |= {"auroc": "AUROC", "wrong_and_confident": "Wrong and confident", "mean_confidence": "Mean confidence"}
_LABELS |= {"overconfidence_gap": "Gap"}


def comparison_finding(results: CalibrationResults) -> Statement:
    lines = [
        " ".join(
            [
                f"On {sample_size(pairs['n'], 'question')} with {mode} budgets.",
                *(
                    each
                    for metric, own in _headlines(pairs)
                    for each in ranking.sentences(_LABELS[metric], own, BETTER[metric])
                ),
            ]
        )
        for mode, pairs in _by_mode(results).items()
    ]
    note = f"Stated confidence, at the largest budget that two models share, or else at each one's own. {ranking.HOW}"
    return Statement(WHICH, lines, note, ["ranking", "pairs"])


def comparison_verdicts(results: CalibrationResults) -> list[list[Verdict]]:
    """For the first screen, in the first budget mode."""
    return [
        [Verdict(ranking.verdict(own, BETTER[metric]), _LABELS[metric].replace("Accuracy", "accuracy"))]
        for pairs in list(_by_mode(results).values())[:1]
        for metric, own in _headlines(pairs)
    ]


def comparison_elements(results: CalibrationResults, budget_mode: str) -> Iterator[Table]:
    if (pairs := _by_mode(results).get(budget_mode)) is None:
        return
    more = {"words": {"metric": _LABELS}, "note": f"{results.note(budget_mode)} {ranking.HOW}"}
    ranks = pd.concat(
        ranking.ranking(own, side) for name, side in BETTER.items() if len(own := where(pairs, metric=name))
    )
    ranks = ranks.assign(budget_mode=budget_mode)
    yield mode_table(results, budget_mode, "ranking", "Ranking of the models", ranks, headings=ranking.HEADINGS, **more)
    rows = results.comparisons[results.comparisons["budget_mode"].isin((budget_mode, IMPORTED))]
    headings = ranking.PAIR_HEADINGS | {"n": "Questions", "budget_a": "Budget of A", "budget_b": "Budget of B"}
    rows = rows.assign(budget_mode=budget_mode)
    yield mode_table(results, budget_mode, "pairs", "Paired differences", rows, headings=headings, **more)


def _by_mode(results: CalibrationResults) -> dict[str, pd.DataFrame]:
    """Imported models stand beside those of each other mode."""
    rows = results.comparisons[results.comparisons["is_largest"].astype(bool)]
    modes = sorted(set(rows["budget_mode"]) - {IMPORTED}) or sorted(set(rows["budget_mode"]))
    return {mode: rows[rows["budget_mode"].isin((mode, IMPORTED))] for mode in modes}


def _headlines(pairs: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """Where a model has no confidences, only the accuracy of all answers ranks them all."""
    is_whole = len(where(pairs, metric="accuracy")) == len(where(pairs, metric="accuracy_all"))
    for metric in ("accuracy" if is_whole else "accuracy_all", "ece", "brier"):
        if len(own := where(pairs, metric=metric)):
            yield metric, own
