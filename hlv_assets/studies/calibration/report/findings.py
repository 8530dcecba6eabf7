"""The calibration study's findings, in sentences. Models with the same outcome share one."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import pandas as pd

from hlv_assets.report.elements import Statement
from hlv_assets.report.results import where
from hlv_assets.report.wording import MISSING, Row, estimate, listed, number, sample_size, share
from hlv_assets.studies.calibration.report.comparisons import comparison_finding
from hlv_assets.studies.calibration.report.results import CalibrationResults
from hlv_assets.studies.calibration.report.stopping_findings import stopping_findings
from hlv_assets.studies.calibration.report.unsure import (
    NEEDS_JUDGE,
)
from hlv_assets.studies.calibration.report.verdicts import (
    OWN_QUESTION,
    TOO_FEW,
    judged_drift,
    judged_gaps,
    judged_stopping,
)

DRIFT = "Does calibration drift with the reasoning budget?"
OVERCONFIDENT = "Are the models overconfident at the largest budget?"

_EVERYWHERE = {"needs_judge": NEEDS_JUDGE, TOO_FEW: "The sample is too small to tell"}
SHAPES = _EVERYWHERE | {
    "u_shaped": "ECE is U-shaped",
    "hump": "ECE has a hump",
    "mixed": "ECE has both a dip and a hump",
    "rising": "ECE rises over all or part of the budgets",
    "falling": "ECE falls over all or part of the budgets",
    "inconclusive": "The shape of ECE is inconclusive",
    "may_be_chance": "With this many curves looked at, the shape of ECE may be chance",
}
GAPS = _EVERYWHERE | {"over": "Confidence exceeds accuracy", "under": "Confidence is below accuracy"}
GAPS |= {"unclear": "There is no clear gap"}
GAINS = _EVERYWHERE | {"better": "CABStop is more accurate", "beaten": "CABStop is beaten on accuracy"}
GAINS |= {"unclear": "There is no clear difference"}
GAINS |= {"cheaper": "Every fixed budget costs more than CABStop, so nothing is claimed"}
_ECE_GAINS = GAINS | {"better": "CABStop is better calibrated", "beaten": "CABStop is worse calibrated"}
LOSSES = GAINS | {"better": "CABStop gains accuracy", "beaten": "CABStop loses accuracy"}
_RIVALS = {"beaten": "Another rule beats CABStop", **_EVERYWHERE}
_RIVALS |= dict.fromkeys(["unclear", "better"], "No other rule is clearly more accurate")
"""The worst for CABStop comes first."""


def calibration_findings(results: CalibrationResults) -> Iterator[Statement]:
    yield Statement(
        DRIFT,
        drift_sentences(results),
        f"Stated confidence on the {results.questions}, on the responses that are valid at every budget. Figures are "
        "ECE at the largest budget minus ECE at the smallest, of those with enough valid responses. A verdict allows "
        "for all pairs of budgets, and for the number of curves.",
        ["budgets", "drift"],
    )
    yield Statement(
        OVERCONFIDENT,
        gap_sentences(results),
        f"Figures are mean stated confidence minus accuracy, on the valid responses to the {results.questions}.",
        ["reliability", "mistakes"],
    )
    yield comparison_finding(results)
    yield Statement(
        "What does CABStop cost in accuracy, against the full trace?",
        loss_sentences(results),
        "Figures are at the configured delta, with CABStop's probes counted as cost.",
        ["stopping", "cabstop"],
        alert=bool((judged_stopping(results, "full_trace")["verdict"] == "beaten").any()),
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
        "Figures are CABStop's gain in accuracy over the rule's best setting that costs no more. Fixed budgets, the "
        "full trace and the oracle are left out.",
        ["stopping", "cabstop"],
    )
    yield from stopping_findings(results)


def drift_sentences(results: CalibrationResults) -> list[str]:
    rows = where(judged_drift(results), signal="stated")
    return _sentences(rows, rows["verdict"].map(SHAPES), "n_questions", _drift_figures)


def gap_sentences(results: CalibrationResults) -> list[str]:
    rows, figures = judged_gaps(results), partial(estimate, figure="overconfidence_gap", signed=True)
    return _sentences(rows, rows["verdict"].map(GAPS), "n_answered", figures)


def loss_sentences(results: CalibrationResults) -> list[str]:
    rows = judged_stopping(results, "full_trace")
    return _sentences(rows, rows["verdict"].map(LOSSES), "n_questions", _loss_figures)


def accuracy_sentences(results: CalibrationResults) -> list[str]:
    rows = judged_stopping(results, "fixed_budget")
    return _sentences(rows, rows["verdict"].map(GAINS), "n_questions", partial(_accuracy_figures, rule="budget"))


def ece_sentences(results: CalibrationResults) -> list[str]:
    rows = judged_stopping(results, "fixed_budget")
    return _sentences(rows, rows["ece_verdict"].map(_ECE_GAINS), "ece_n_questions", _ece_figures)


def rival_sentences(results: CalibrationResults) -> list[str]:
    """Of each model's rules, the one that CABStop loses most to: among those that clearly beat it, if any does."""
    rows = judged_stopping(results)
    rows = rows[~rows["baseline"].isin(OWN_QUESTION) & (results.stopping_comparison["verdict"] != "cheaper")]
    rows = rows.assign(outcome=rows["verdict"].map(list(_RIVALS).index))
    rows = rows.sort_values(["outcome", "accuracy_gain"], kind="stable").groupby(["budget_mode", "model"]).head(1)
    rows = rows.sort_index()
    claims = rows["verdict"].map(_RIVALS)

    def figures(row: Row) -> str:
        return _accuracy_figures(row, results.rule_labels.get(row["baseline"]) or row["baseline"])

    return _sentences(rows, claims, "n_questions", figures)


def _drift_figures(row: Row) -> str:
    counts = f"{share(row['n_common'], row['n_responses'])} responses valid throughout"
    return counts if pd.isna(row["ece_change"]) else f"{estimate(row, 'ece_change', signed=True)} on {counts}"


def _loss_figures(row: Row) -> str:
    accuracy = f"from {number(row['baseline_accuracy'])} to {number(row['accuracy'])}"
    tokens = f"{number(row['mean_tokens'], 0)} tokens to the full trace's {number(row['baseline_tokens'], 0)}"
    return f"{accuracy}, a change of {estimate(row, 'accuracy_gain', signed=True)}, at {tokens}"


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
        groups[row["budget_mode"], claim].append(row)
    sentences = []
    for (mode, outcome), group in groups.items():
        models = [f"{row['model']} ({figures(row)})".removesuffix(f" ({MISSING})") for row in group]
        size = sample_size(pd.Series([row[sample] for row in group]), "question")
        sentences.append(f"{outcome} for {listed(models, most=len(models))}, on {size} with {mode} budgets.")
    return sentences
