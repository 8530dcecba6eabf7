"""One budget mode's calibration: the curves by budget, the reliability diagrams and the confident mistakes."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import pandas as pd

from hlv_assets.report import panels
from hlv_assets.report.elements import Chart, Drawing, Table, element_name
from hlv_assets.report.panels import Line, Panels
from hlv_assets.report.results import where
from hlv_assets.report.wording import MISSING, counted
from hlv_assets.studies.calibration.budgets import IMPORTED, sizes
from hlv_assets.studies.calibration.report.budget_panels import budget_axis, budget_curves, budget_places
from hlv_assets.studies.calibration.report.results import CalibrationResults
from hlv_assets.studies.calibration.report.verdicts import judged_drift

SIGNALS = {
    "stated": ("stated", "the number that the model gives"),
    "token": ("token", "the probability of its answer"),
    "consistency": ("consistency", "the share of samples that agree"),
    "p_true": ("P(True)", "the probability that it calls its own answer true"),
}
"""Each kind of confidence, with its name and its meaning on the page."""
SIGNAL_NAMES = {signal: name for signal, (name, _) in SIGNALS.items()}
_VERDICTS = {"u_shaped": "U-shaped", "needs_judge": "needs a judge", "cheaper": "cheaper than every setting"}
_VERDICTS |= {"unclear": "no clear difference"}
_SIGNATURES = {
    "lock_in_tokens": "tokens after which the answer stays",
    "locked_from_start": "same answer throughout",
    "wrong_across_budgets": "wrong answer that every budget repeats",
    "confidence_growth": "growth of confidence in those",
    "wrong_across_seeds": "wrong answer that another seed repeats",
    "correction_rate": "wrong turns right",
    "corruption_rate": "right turns wrong",
}
_FIGURES = {"ece": "ECE ↓", "overconfidence_gap": "Overconfidence gap", "accuracy": "Accuracy ↑"}
_MISTAKES = """
    SELECT
        model, category, budget, budget_tokens, count(*) FILTER (valid) AS n_valid, count(*) AS n_total,
        count(*) FILTER (valid AND NOT correct AND confidence >= $threshold) AS wrong_and_confident
    FROM responses JOIN questions USING (question_id)
    WHERE budget_mode = $budget_mode AND NOT is_control
    GROUP BY model, category, budget, budget_tokens
    ORDER BY model, category, budget_size(budget, budget_tokens), budget
"""


def calibration_elements(results: CalibrationResults, budget_mode: str) -> Iterator[Chart | Table | None]:
    yield budget_chart(results, budget_mode, list(SIGNALS))
    yield _reliability_chart(results, budget_mode)
    yield from _mistakes(results, budget_mode)
    yield from _tables(results, budget_mode)


def mode_table(
    results: CalibrationResults, budget_mode: str, kind: str, title: str, rows: pd.DataFrame, **more: Any
) -> Table:
    """A table of the rows in one budget mode."""
    words = {"signal": SIGNAL_NAMES, "signature": _SIGNATURES, "verdict": _VERDICTS, "ece_verdict": _VERDICTS}
    words |= {"rule": results.rule_labels, "baseline": results.rule_labels}
    more = {"note": results.note(budget_mode), "context": {"budget_mode": budget_mode}, "words": words} | more
    return Table(element_name(kind, budget_mode), title, where(rows, budget_mode=budget_mode), **more)


def budget_chart(results: CalibrationResults, budget_mode: str, signals: Sequence[str]) -> Chart | None:
    rows = where(results.calibration, budget_mode=budget_mode)
    shown = [signal for signal in signals if where(rows, signal=signal)["n_valid"].any()]
    if not shown:
        return None
    meanings = " ".join(f"The {name} confidence is {meaning}." for name, meaning in map(SIGNALS.__getitem__, shown))
    caption = (
        f"Means over seeds on the valid responses, with 95% bands. The gap is confidence minus accuracy. {meanings} "
        "Dashes mark the noise floor: the ECE that a perfectly calibrated model would get by chance."
    )
    name, draw = element_name("budgets", budget_mode), partial(_draw_budgets, rows, shown, results.names)
    return Chart(name, "Calibration by budget", caption, results.note(budget_mode), draw, comparable=has_curves(rows))


def has_curves(rows: pd.DataFrame) -> bool:
    """False for responses that were imported at a single budget."""
    return bool(rows["budget"].nunique() > 1 or (rows["budget_mode"] != IMPORTED).any())


def _draw_budgets(rows: pd.DataFrame, signals: list[str], names: list[str]) -> Drawing:
    rows = pd.concat(where(rows, signal=signal) for signal in signals)
    if not has_curves(rows):
        return Drawing([_by_model(title, rows, figure) for figure, title in _FIGURES.items()])
    series = {"panel": "Confidence: " + rows["signal"].map(SIGNAL_NAMES), "series": rows["model"]}
    groups = [
        budget_curves(title, rows, figure, [Line(0)] * figure.endswith("gap"), ("Confidence", "Model"), **series)
        for figure, title in _FIGURES.items()
    ]
    return Drawing(groups, panels.looks_of(names))


def _by_model(title: str, rows: pd.DataFrame, figure: str) -> Panels:
    """At a single budget there is no curve, and the models' points would cover each other."""
    found = panels.points(
        rows, figure, panel="", model=rows["model"], at=rows["model"], floor=rows.get(f"{figure}_floor")
    )
    layers = panels.ranked_dots(panels.number_axis(None), sorted(found["at"]), [Line(0)] * figure.endswith("gap"))
    return Panels(title, found, layers, 150, {"step": 12}, panels.width_of(rows["model"]) + 8, metric=figure)


def _reliability_chart(results: CalibrationResults, budget_mode: str) -> Chart | None:
    query = "FROM reliability WHERE budget_mode = $budget_mode AND signal = 'stated' ORDER BY ALL"
    rows = results.frame(query, budget_mode=budget_mode)
    if rows.empty:
        return None
    caption = (
        "Accuracy against mean stated confidence per bin, seeds pooled, with 95% intervals. Grey bars and their "
        "numbers count the responses in each bin. Points under the diagonal are overconfident."
    )
    draw = partial(_draw_reliability, rows)
    return Chart(element_name("reliability", budget_mode), "Reliability", caption, results.note(budget_mode), draw)


def _draw_reliability(rows: pd.DataFrame) -> Drawing:
    rows = rows.iloc[sizes(rows).argsort(kind="stable")]
    bins = panels.points(
        rows,
        "accuracy",
        model=rows["model"],
        panel=budget_places(rows)["at"],
        x=rows["mean_confidence"],
        at=rows["mean_confidence"].map("accuracy at confidence {:.2f}".format),
        more=rows["n"].map(partial(counted, noun="response")),
        start=rows["bin_start"],
        end=rows["bin_end"],
        n=rows["n"],
        height=rows["n"] / rows["n"].max(),
    )
    layers = panels.reliability("Stated confidence", "Accuracy")
    width = max(95, panels.width_of(bins["panel"]), 6.5 / (rows["bin_end"] - rows["bin_start"]).min())
    height = 105 if rows["model"].nunique() < 4 else 70
    return Drawing([Panels(str(model), own, layers, width, height, 34) for model, own in bins.groupby("model")])


def _mistakes(results: CalibrationResults, budget_mode: str) -> Iterator[Chart | Table]:
    threshold = results.confident_from
    rows = results.frame(_MISTAKES, budget_mode=budget_mode, threshold=threshold).assign(budget_mode=budget_mode)
    title = "Wrong and confident answers by category"
    note = (
        f"{results.note(budget_mode)} Confident means a stated confidence of {threshold:g} or more. Seeds are pooled."
    )
    if rows["n_valid"].any():
        caption = "Wrong and confident answers out of the valid ones. Darker is a larger share. A dash: none is valid."
        yield Chart(element_name("mistakes", budget_mode), title, caption, note, partial(_draw_mistakes, rows))
    headings = {"model": "Model", "category": "Category", "budget": "Budget"}
    headings |= {"wrong_and_confident": "Wrong and confident", "n_valid": "Valid", "n_total": "Total"}
    yield mode_table(results, budget_mode, "mistakes", title, rows, headings=headings, note=note)


def _draw_mistakes(rows: pd.DataFrame) -> Drawing:
    counts = rows["wrong_and_confident"].astype(str) + "/" + rows["n_valid"].astype(str)
    share, place = rows["wrong_and_confident"] / rows["n_valid"], budget_places(rows)
    cells = pd.DataFrame({"model": rows["model"], "panel": rows["model"], "x": place["x"], "y": rows["category"]})
    cells = cells.assign(at=rows["category"] + ", " + place["at"], value=share, shade=0.9 * share, more=counts)
    cells["text"] = counts.where(share.notna(), MISSING)
    width = max(rows["budget"].nunique() * max(22, panels.width_of(counts)), panels.width_of(rows["model"]))
    layers = panels.heatmap(budget_axis(rows, width), panels.name_axis(None), "oranges")
    margin = panels.width_of(rows["category"]) + 8
    return Drawing([Panels("Wrong and confident, of the valid answers", cells, layers, width, {"step": 11}, margin)])


def _tables(results: CalibrationResults, budget_mode: str) -> Iterator[Table]:
    table = partial(mode_table, results, budget_mode)
    curve = {"model": "Model", "signal": "Signal", "budget": "Budget", "n_valid": "Valid", "n_total": "Total"}
    curve |= {"accuracy": "Accuracy", "accuracy_all": "Accuracy of all", "ece": "ECE", "ece_std": "ECE SD"}
    curve |= {"ece_floor": "Noise floor", "smooth_ece": "Smooth ECE"}
    curve |= {"overconfidence_gap": "Gap", "brier": "Brier", "auroc": "AUROC", "share_reaching_budget": "Reach budget"}
    yield table("budgets", "Calibration by budget", results.calibration, headings=curve)
    easy = results.by_budget("control_calibration")
    yield table("easy", "The easy controls", easy, headings=curve, note=f"Easy questions, {budget_mode} budgets.")
    drift = {"model": "Model", "signal": "Signal", "verdict": "Verdict", "n_questions": "Questions"}
    drift |= {"n_common": "Valid throughout", "n_responses": "Total", "ece_change": "ECE, largest − smallest budget"}
    drift |= {
        "ece_floor_change": "Noise floor, likewise",
        "p_value": "p of this curve",
        "reason": "Evidence in it alone",
    }
    yield table("drift", "The shape of ECE over the budgets", judged_drift(results), headings=drift)
    lock_in = {"model": "Model", "signature": "Signature", "from_budget": "From", "to_budget": "To", "n": "n"}
    rows = results.frame("""
        SELECT * FROM lock_in ORDER BY model, signature,
            (SELECT min(budget_size(budget, budget_tokens)) FROM calibration WHERE budget = from_budget), from_budget,
            (SELECT min(budget_size(budget, budget_tokens)) FROM calibration WHERE budget = to_budget), to_budget
    """)
    yield table("lock_in", "Signatures of hypothesis lock-in", rows, headings=lock_in | {"value": "Value"})
