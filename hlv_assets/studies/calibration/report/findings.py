"""The calibration study's findings, in sentences. Models with the same outcome share one."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import pandas as pd

from hlv_assets.report.elements import Statement
from hlv_assets.report.results import where
from hlv_assets.report.wording import MISSING, Row, counted, estimate, listed, number, sample_size, share
from hlv_assets.stats.evidence import LEVEL, MIN_SAMPLE
from hlv_assets.studies.calibration.report.results import CalibrationResults
from hlv_assets.studies.calibration.report.stopping_findings import stopping_findings
from hlv_assets.studies.calibration.report.unsure import (
    NEEDS_JUDGE,
    UNSETTLED,
    accuracy_directions,
    ece_directions,
    gap_directions,
)

_VERDICTS = {
    "u_shaped": "ECE is U-shaped",
    "hump": "ECE has a hump",
    "mixed": "ECE has both a dip and a hump",
    "rising": "ECE rises over all or part of the budgets",
    "falling": "ECE falls over all or part of the budgets",
    "inconclusive": "The shape of ECE is inconclusive",
    "needs_judge": NEEDS_JUDGE,
}
_GAPS = {1: "Confidence exceeds accuracy", -1: "Confidence is below accuracy", 0: "There is no clear gap"}
_GAINS = {1: "CABStop is more accurate", -1: "CABStop is beaten on accuracy", 0: "There is no clear difference"}
_ECE_GAINS = {1: "CABStop is better calibrated", -1: "CABStop is worse calibrated", 0: "There is no clear difference"}
_RIVALS = ("Another rule beats CABStop", NEEDS_JUDGE, "No other rule is clearly more accurate")
_UNSETTLED = {UNSETTLED: NEEDS_JUDGE}
_CHEAPER = "Every fixed budget costs more than CABStop, so nothing is claimed"
_NO_RIVALS = ["fixed_budget", "oracle"]


def calibration_findings(results: CalibrationResults) -> Iterator[Statement]:
    yield Statement(
        "Does calibration drift with the reasoning budget?",
        drift_sentences(results),
        f"Stated confidence on the {results.questions}, on the responses that are valid at every budget. Figures are "
        "ECE at the largest budget minus ECE at the smallest, of those with enough valid responses. A verdict allows "
        "for all pairs of budgets, and for the number of curves.",
        ["budgets", "drift"],
    )
    yield Statement(
        "Are the models overconfident at the largest budget?",
        gap_sentences(results),
        f"Figures are mean stated confidence minus accuracy, on the valid responses to the {results.questions}.",
        ["reliability", "mistakes"],
    )
    yield Statement(
        "Does CABStop beat the best fixed budget that costs no more?",
        accuracy_sentences(results),
        "Figures are CABStop's gain in accuracy at the configured delta, with its probes counted as cost. The budget, "
        "or random mix of two, is the most accurate one, and the interval allows for having picked it.",
        ["stopping", "cabstop"],
    )
    yield Statement(
        "Is confidence better calibrated where CABStop stops?",
        ece_sentences(results),
        "Figures are the ECE of the best calibrated fixed budget that costs no more, minus CABStop's, on the traces "
        "with a valid response under both.",
        ["cabstop_ece"],
    )
    yield Statement(
        "Does another stopping rule beat CABStop?",
        rival_sentences(results),
        "Figures are CABStop's gain in accuracy over the rule's best setting that costs no more. Fixed budgets and the "
        "oracle are left out.",
        ["stopping", "cabstop"],
    )
    yield from stopping_findings(results)


def drift_sentences(results: CalibrationResults) -> list[str]:
    rows = where(results.drift, signal="stated")
    doubt = f"With {counted(len(rows), 'curve')} looked at, the shape of ECE may be chance"
    claims = rows["verdict"].map(_VERDICTS).mask(may_be_chance(rows), doubt)
    return _sentences(rows, claims, "n_questions", _drift_figures)


def may_be_chance(drift: pd.DataFrame) -> pd.Series:
    """Which verdicts do not survive the number of curves."""
    return drift["p_value"] * len(drift) > LEVEL


def gap_sentences(results: CalibrationResults) -> list[str]:
    rows = results.at_largest_budget
    claims = gap_directions(results, rows).map(_GAPS | _UNSETTLED)
    return _sentences(rows, claims, "n_answered", partial(estimate, figure="overconfidence_gap", signed=True))


def accuracy_sentences(results: CalibrationResults) -> list[str]:
    rows = where(results.stopping_comparison, baseline="fixed_budget")
    claims = accuracy_directions(results, rows).map(_GAINS | _UNSETTLED)
    claims = claims.mask(rows["verdict"] == "cheaper", _CHEAPER)
    return _sentences(rows, claims, "n_questions", partial(_accuracy_figures, rule="budget"))


def ece_sentences(results: CalibrationResults) -> list[str]:
    rows = where(results.stopping_comparison, baseline="fixed_budget")
    claims = ece_directions(results, rows).map(_ECE_GAINS | _UNSETTLED)
    return _sentences(rows, claims.mask(rows["ece_verdict"] == "cheaper", _CHEAPER), "ece_n_questions", _ece_figures)


def rival_sentences(results: CalibrationResults) -> list[str]:
    """Of each model's rules, the one that CABStop loses most to: among those that clearly beat it, if any does."""
    rows = results.stopping_comparison
    rows = rows[~rows["baseline"].isin(_NO_RIVALS) & (rows["verdict"] != "cheaper")]
    rows = rows.assign(outcome=accuracy_directions(results, rows).map({-1: 0, UNSETTLED: 1, 0: 2, 1: 2}))
    rows = rows.sort_values(["outcome", "accuracy_gain"], kind="stable").groupby(["budget_mode", "model"]).head(1)
    rows = rows.sort_index()
    claims = rows["outcome"].map(dict(enumerate(_RIVALS)))

    def figures(row: Row) -> str:
        return _accuracy_figures(row, results.rule_labels.get(row["baseline"]) or row["baseline"])

    return _sentences(rows, claims, "n_questions", figures)


def _drift_figures(row: Row) -> str:
    counts = f"{share(row['n_common'], row['n_responses'])} responses valid throughout"
    return counts if pd.isna(row["ece_change"]) else f"{estimate(row, 'ece_change', signed=True)} on {counts}"


def _accuracy_figures(row: Row, rule: str) -> str:
    baseline = _baseline(rule, row["baseline_mix"], row["baseline_tokens"], row["mean_tokens"])
    return f"{estimate(row, 'accuracy_gain', signed=True)} against {baseline}"


def _ece_figures(row: Row) -> str:
    counts = f"{share(row['ece_n_valid'], row['n_total'])} traces"
    if pd.isna(row["ece_gain"]):
        return counts
    baseline = _baseline("budget", row["ece_baseline_mix"], row["ece_baseline_tokens"], row["mean_tokens"])
    own = f"CABStop's ECE is {number(row['ece'])} on {counts}, and its noise floor {number(row['ece_floor'])}"
    return f"{estimate(row, 'ece_gain', signed=True)} against {baseline}; {own}"


def _baseline(rule: str, mix: str | None, tokens: float, cabstop_tokens: float) -> str:
    name = rule if pd.isna(mix) else f"{rule} {mix}"
    return f"{name}, at {number(tokens, 0)} tokens to CABStop's {number(cabstop_tokens, 0)}"


def _sentences(rows: pd.DataFrame, claims: Iterable[str], sample: str, figures: Callable[[Row], str]) -> list[str]:
    groups = defaultdict(list)
    for row, claim in zip(rows.to_dict("records"), claims, strict=True):
        outcome = claim if row[sample] >= MIN_SAMPLE else "The sample is too small to tell"
        groups[row["budget_mode"], outcome].append(row)
    sentences = []
    for (mode, outcome), group in groups.items():
        models = [f"{row['model']} ({figures(row)})".removesuffix(f" ({MISSING})") for row in group]
        size = sample_size(pd.Series([row[sample] for row in group]), "question")
        sentences.append(f"{outcome} for {listed(models, most=len(models))}, on {size} with {mode} budgets.")
    return sentences
