"""One budget mode's stopping rules: accuracy against tokens, and CABStop against each baseline."""

from collections.abc import Iterator, Mapping
from functools import partial

import pandas as pd

from hlv_assets.report import panels
from hlv_assets.report.elements import Chart, Drawing, Table, element_name
from hlv_assets.report.results import where
from hlv_assets.studies.calibration.report.curves import mode_table
from hlv_assets.studies.calibration.report.results import CalibrationResults
from hlv_assets.studies.calibration.report.verdicts import judged_stopping

_RING = "configured delta"
_FIGURES = {"accuracy": "Accuracy ↑", "ece": "ECE at the stop ↓"}


def stopping_elements(results: CalibrationResults, budget_mode: str) -> Iterator[Chart | Table | None]:
    yield stopping_chart(results, budget_mode)
    digits = dict.fromkeys(["mean_tokens", "baseline_tokens", "ece_baseline_tokens"], 0) | {"parameter": 2}
    table = partial(mode_table, results, budget_mode, digits=digits)
    rules = {"model": "Model", "rule": "Rule", "parameter": "Setting", "n_valid": "Valid", "n_total": "Total"}
    rules |= {"accuracy": "Accuracy", "mean_tokens": "Tokens", "share_stopped_early": "Stopped early", "ece": "ECE"}
    rules |= {"ece_floor": "Noise floor", "smooth_ece": "Smooth ECE"}
    yield table("stopping", "Stopping rules", results.stopping, headings=rules)

    note = (
        f"{results.note(budget_mode)} Each baseline is at its best setting, or mix of two, that costs no more than "
        "CABStop, or else at its cheapest. A verdict is on CABStop, and is the one that the findings give."
    )
    judged, shared = judged_stopping(results), {"model": "Model", "baseline": "Baseline"}
    against = shared | {"verdict": "Verdict", "accuracy_gain": "Gain", "accuracy": "Accuracy"}
    against |= {"baseline_accuracy": "Baseline's accuracy", "mean_tokens": "Tokens"}
    against |= {"baseline_tokens": "Baseline's tokens", "baseline_mix": "Best setting", "delta": "Delta"}
    against |= {"n_total": "Traces"}
    yield table("cabstop", "CABStop against each baseline", judged, headings=against, note=note)
    on_ece = shared | {"ece_verdict": "Verdict", "ece_gain": "Gain", "ece_n_valid": "Valid", "n_total": "Total"}
    on_ece |= {"mean_tokens": "Tokens", "ece_baseline_tokens": "Baseline's tokens", "ece": "ECE"}
    on_ece |= {"ece_floor": "Noise floor", "baseline_ece": "Baseline's ECE", "baseline_ece_floor": "Its floor"}
    on_ece |= {"ece_baseline_mix": "Best setting", "delta": "Delta"}
    title = "ECE at the stop: CABStop against each baseline"
    yield table("cabstop_ece", title, judged, headings=on_ece, note=note)

    risk = {"model": "Model", "signal": "Signal", "epsilon": "Epsilon", "threshold": "Threshold"}
    risk |= {"n_questions": "Questions", "share_differing": "Held-out stops that differ"}
    title, digits = "Risk-controlled thresholds", {"epsilon": 2, "threshold": 4}
    yield table("thresholds", title, results.stopping_thresholds, headings=risk, digits=digits)

    why = {"model": "Model", "n_traces": "Traces", "n_cannot_fire": "Cannot fire", "n_samples_agree": "Samples agree"}
    why |= {"n_agree_and_wrong": "Of those, wrong", "n_too_short": "Too short", "n_invalid": "No valid check"}
    yield table("cannot_fire", "Where CABStop cannot fire", results.cannot_fire, headings=why)


def stopping_chart(results: CalibrationResults, budget_mode: str) -> Chart | None:
    rows = where(results.stopping, budget_mode=budget_mode)
    if rows.empty:
        return None
    caption = (
        "Each point is one setting of a rule, with its 95% interval. Accuracy is over all traces, and ECE is that of "
        "the stated confidence where the rule stops. Tokens include the probes that the rule needs. The oracle knows "
        "the right answer, so it is a bound and no usable rule."
    )
    draw = partial(_draw, rows, results.rule_labels)
    return Chart(
        element_name("stopping", budget_mode),
        "Accuracy against tokens",
        caption,
        results.note(budget_mode),
        draw,
        comparable=True,
    )


def _draw(rows: pd.DataFrame, rules: Mapping[str, str]) -> Drawing:
    setting = rows["parameter"].map("setting {:g}, ".format, na_action="ignore").fillna("").astype(str)
    place = {"x": rows["mean_tokens"], "at": setting + rows["mean_tokens"].map("{:,.0f} tokens".format)}
    series = {"model": rows["model"], "panel": rows["model"], "series": rows["rule"].map(rules)}
    x = panels.number_axis("Mean tokens generated")
    layers = [*panels.curves(x, bands=False), panels.rings(x, _RING)]
    groups = [
        panels.Panels(
            title,
            panels.points(rows, figure, **place, **series, ringed=rows["configured"]),
            layers,
            width=170,
            height=125,
            own_x=True,
            metric=figure,
            compare=("Model", "Rule"),
        )
        for figure, title in _FIGURES.items()
    ]
    return Drawing(groups, panels.looks_of(list(rules.values())) | {_RING: panels.RING}, [_RING])
