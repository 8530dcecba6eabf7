"""One budget mode's stopping rules: accuracy against tokens, and CABStop against each baseline."""

from collections.abc import Iterator, Mapping
from functools import partial

import pandas as pd

from hlv_assets.report import drawing
from hlv_assets.report.canvas import Canvas, label
from hlv_assets.report.elements import Chart, Table, element_name
from hlv_assets.report.results import where
from hlv_assets.studies.calibration.report.curves import mode_table
from hlv_assets.studies.calibration.report.results import CalibrationResults

_RING = {"marker": "o", "markersize": 8, "markerfacecolor": "none", "color": "black", "linestyle": "none"}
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
        "CABStop. A verdict is on CABStop, and does not allow for the other rows."
    )
    shared = {"model": "Model", "delta": "Delta", "baseline": "Baseline"}
    against = shared | {"baseline_mix": "Best setting", "n_total": "Traces", "equal_tokens": "Equal tokens"}
    against |= {"mean_tokens": "Tokens", "baseline_tokens": "Baseline's tokens", "accuracy": "Accuracy"}
    against |= {"baseline_accuracy": "Baseline's accuracy", "accuracy_gain": "Gain", "verdict": "Verdict"}
    yield table("cabstop", "CABStop against each baseline", results.stopping_comparison, headings=against, note=note)
    on_ece = shared | {"ece_baseline_mix": "Best setting", "ece_n_valid": "Valid", "n_total": "Total"}
    on_ece |= {"mean_tokens": "Tokens", "ece_baseline_tokens": "Baseline's tokens", "ece": "ECE"}
    on_ece |= {"ece_floor": "Noise floor", "baseline_ece": "Baseline's ECE", "baseline_ece_floor": "Its floor"}
    on_ece |= {"ece_gain": "Gain", "ece_verdict": "Verdict"}
    title = "ECE at the stop: CABStop against each baseline"
    yield table("cabstop_ece", title, results.stopping_comparison, headings=on_ece, note=note)

    risk = {"model": "Model", "signal": "Signal", "epsilon": "Epsilon", "threshold": "Threshold"}
    risk |= {"n_questions": "Questions", "share_differing": "Held-out stops that differ"}
    title, digits = "Risk-controlled thresholds", {"epsilon": 2, "threshold": 4}
    yield table("thresholds", title, results.stopping_thresholds, headings=risk, digits=digits)


def stopping_chart(results: CalibrationResults, budget_mode: str) -> Chart | None:
    rows = where(results.stopping, budget_mode=budget_mode)
    if rows.empty:
        return None
    caption = (
        "Each point is one setting of a rule, with its 95% interval. Accuracy is over all traces, and ECE is that of "
        "the stated confidence where the rule stops. Tokens include the probes that the rule needs. The oracle knows "
        "the right answer, so it is a bound and no usable rule."
    )
    draw = partial(_draw, rows=rows, rules=results.rule_labels)
    return Chart(
        element_name("stopping", budget_mode), "Accuracy against tokens", caption, results.note(budget_mode), draw
    )


def _draw(canvas: Canvas, rows: pd.DataFrame, rules: Mapping[str, str]) -> None:
    """A row for each model: its accuracy, and beside it the ECE."""
    models, shown = sorted(set(rows["model"])), set(rows["rule"])
    looks = {rule: drawing.look(place) for place, rule in enumerate(rules) if rule in shown}
    legend = drawing.legend({rules[rule]: style for rule, style in looks.items()} | {"configured delta": _RING})
    labels = ("Mean tokens generated", "")
    panels = canvas.grid(
        (len(models), 2), 1.7, widths=(1.75, 3.0), left=0.55, gaps=(0.6, 0.48), labels=labels, legend=legend
    )
    for pair, model in zip(panels, models, strict=True):
        own = where(rows, model=model).sort_values("mean_tokens", kind="stable")
        for ax, (figure, name) in zip(pair, _FIGURES.items(), strict=True):
            for rule, points in own.groupby("rule"):
                value, low, high = drawing.values_of(points, figure)
                ax.vlines(points["mean_tokens"], low, high, color=looks[rule]["color"], linewidth=0.6, alpha=0.25)
                ax.plot(points["mean_tokens"], value, zorder=3 if rule == "cabstop" else 2, **looks[rule])
            configured = where(own, configured=True)
            ax.plot(configured["mean_tokens"], configured[figure], zorder=4, **_RING)
            ax.set(title=label(model), ylabel=name)
        drawing.same_scale(pair, "x")
    for column in panels.T:
        drawing.same_scale(column, "y")
