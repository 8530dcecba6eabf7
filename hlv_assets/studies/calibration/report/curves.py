"""One budget mode's calibration: the curves by budget, the reliability diagrams and the confident mistakes."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from hlv_assets.report import drawing
from hlv_assets.report.canvas import FONT_SIZE, Canvas, label
from hlv_assets.report.elements import Chart, Table, element_name
from hlv_assets.report.results import where
from hlv_assets.studies.calibration.config import CalibrationConfig
from hlv_assets.studies.calibration.report.budget_panels import budget_panels, budgets_of, draw_floor, label_budgets
from hlv_assets.studies.calibration.report.results import CalibrationResults

SIGNALS = {
    "stated": ("stated", "the number that the model gives"),
    "token": ("token", "the probability of its answer"),
    "consistency": ("consistency", "the share of samples that agree"),
    "p_true": ("P(True)", "the probability that it calls its own answer true"),
}
"""Each kind of confidence, with its name and its meaning on the page."""
_FIGURES = {"ece": "ECE ↓", "overconfidence_gap": "Overconfidence gap", "accuracy": "Accuracy ↑"}
_MISTAKES = """
    SELECT
        model, category, budget, budget_tokens, count(*) FILTER (valid) AS n_valid, count(*) AS n_total,
        count(*) FILTER (valid AND NOT correct AND confidence >= $threshold) AS wrong_and_confident
    FROM responses JOIN questions USING (question_id)
    WHERE budget_mode = $budget_mode AND NOT is_control
    GROUP BY ALL ORDER BY model, category, budget_tokens, budget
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
    more = {"note": results.note(budget_mode), "context": {"budget_mode": budget_mode}} | more
    return Table(element_name(kind, budget_mode), title, where(rows, budget_mode=budget_mode), **more)


def budget_chart(results: CalibrationResults, budget_mode: str, signals: Sequence[str]) -> Chart | None:
    rows = where(results.calibration, budget_mode=budget_mode)
    shown = [signal for signal in signals if where(rows, signal=signal)["n_valid"].any()]
    if not shown:
        return None
    meanings = " ".join(f"The {name} confidence is {meaning}." for name, meaning in map(SIGNALS.__getitem__, shown))
    caption = (
        f"Means over seeds on the valid responses, with 95% bands. The gap is confidence minus accuracy. {meanings} "
        "A dashed line is the noise floor: the ECE that a perfectly calibrated model would get by chance."
    )
    draw = partial(_draw_budgets, rows=rows, signals=shown, names=results.names)
    return Chart(
        element_name("budgets", budget_mode), "Calibration by budget", caption, results.note(budget_mode), draw
    )


def _draw_budgets(canvas: Canvas, rows: pd.DataFrame, signals: list[str], names: list[str]) -> None:
    budgets, looks = budgets_of(rows), drawing.looks_of(rows["model"], names)
    panels = budget_panels(canvas, len(signals), len(_FIGURES), budgets, looks)
    for signal, row in zip(signals, panels, strict=True):
        row[0].set_title(f"Confidence: {SIGNALS[signal][0]}", loc="left", size="medium", color="0.25")
        row[1].axhline(0, **drawing.DOTTED)
        for model, points in where(rows, signal=signal).groupby("model"):
            x = points["budget"].map(list(budgets).index)
            for ax, figure in zip(row, _FIGURES, strict=True):
                drawing.curve(ax, x, points, figure, looks[model])
            draw_floor(row[0], x, points, looks[model])
    label_budgets(panels, _FIGURES.values(), budgets)


def _reliability_chart(results: CalibrationResults, budget_mode: str) -> Chart | None:
    query = "FROM reliability WHERE budget_mode = $budget_mode AND signal = 'stated' ORDER BY ALL"
    rows = results.frame(query, budget_mode=budget_mode)
    if rows.empty:
        return None
    caption = (
        "Accuracy against mean stated confidence per bin, seeds pooled, with 95% intervals. Grey bars and their "
        "numbers count the responses in each bin. Points under the diagonal are overconfident."
    )
    draw = partial(_draw_reliability, rows=rows)
    return Chart(element_name("reliability", budget_mode), "Reliability", caption, results.note(budget_mode), draw)


def _draw_reliability(canvas: Canvas, rows: pd.DataFrame) -> None:
    models, budgets = sorted(set(rows["model"])), budgets_of(rows)
    titles = {budget: f"{label(budget)} ({tokens:,})" for budget, tokens in budgets.items()}
    least = max(1.2, drawing.margin_for(titles.values()), 0.09 / (rows["bin_end"] - rows["bin_start"]).min())
    labels = ("Stated confidence", "Accuracy")
    shape, height = (len(models), len(budgets)), 1.5 if len(models) < 4 else 0.95
    panels = canvas.grid(shape, height, widths=(least, 1.7), left=0.3, gaps=(0.18, 0.24), top=0.42, labels=labels)
    for (y, x), ax in np.ndenumerate(panels):
        bins = where(rows, model=models[y], budget=list(budgets)[x])
        accuracy, low, high = drawing.values_of(bins, "accuracy")
        ax.plot([0, 1], [0, 1], **drawing.DOTTED)
        ax.vlines(bins["mean_confidence"], low, high, color=drawing.COLOURS[0], linewidth=0.8)
        ax.plot(bins["mean_confidence"], accuracy, linestyle="none", **drawing.look(0))
        _draw_counts(ax, bins, rows["n"].max())
        ax.set(xlim=(-0.04, 1.04), ylim=(-0.42, 1.05))
        ax.set(xticks=[0, 0.5, 1] if y == len(models) - 1 else [], yticks=[0, 0.5, 1] if x == 0 else [])
        ax.spines["left"].set_bounds(0, 1)
        ax.spines["bottom"].set_color("black" if y == len(models) - 1 else "0.7")
        if x == 0:
            ax.set_title(label(models[y]), loc="left", size="medium", color="0.25")
        if y == 0:
            drawing.column_title(ax, list(titles.values())[x])


def _draw_counts(ax: Any, bins: pd.DataFrame, most: int) -> None:
    """A histogram in the strip below accuracy 0."""
    from matplotlib.collections import PolyCollection

    bars = []
    for start, end, n in zip(bins["bin_start"], bins["bin_end"], bins["n"], strict=True):
        top = -0.42 + 0.35 * n / most
        bars.append([(start, -0.42), (start, top), (end, top), (end, -0.42)])
        ax.text((start + end) / 2, -0.39, str(n), size=FONT_SIZE - 2, rotation=90, ha="center", va="bottom")
    ax.add_collection(PolyCollection(bars, facecolors="0.82", edgecolors="white", linewidths=0.4))


def _mistakes(results: CalibrationResults, budget_mode: str) -> Iterator[Chart | Table]:
    setting = "overconfidence_threshold"
    threshold = (results.settings.get("calibration") or {}).get(
        setting, CalibrationConfig.model_fields[setting].default
    )
    rows = results.frame(_MISTAKES, budget_mode=budget_mode, threshold=threshold).assign(budget_mode=budget_mode)
    title = "Wrong and confident answers by category"
    note = (
        f"{results.note(budget_mode)} Confident means a stated confidence of {threshold:g} or more. Seeds are pooled."
    )
    if rows["n_valid"].any():
        caption = "Wrong and confident answers out of the valid ones. Darker is a larger share. A dash: none is valid."
        yield Chart(element_name("mistakes", budget_mode), title, caption, note, partial(_draw_mistakes, rows=rows))
    headings = {"model": "Model", "category": "Category", "budget": "Budget"}
    headings |= {"wrong_and_confident": "Wrong and confident", "n_valid": "Valid", "n_total": "Total"}
    yield mode_table(results, budget_mode, "mistakes", title, rows, headings=headings, note=note)


def _draw_mistakes(canvas: Canvas, rows: pd.DataFrame) -> None:
    models, categories, budgets = sorted(set(rows["model"])), sorted(set(rows["category"])), budgets_of(rows)
    rows = rows.assign(
        share=rows["wrong_and_confident"] / rows["n_valid"],
        text=rows["wrong_and_confident"].astype(str) + "/" + rows["n_valid"].astype(str),
    )
    ticks = [f"{tokens:,}" for tokens in budgets.values()]
    pitch = max(0.31, drawing.margin_for(rows["text"]) - 0.1, drawing.margin_for(models) / len(budgets))
    below = drawing.column_margin(ticks, pitch)
    panels = canvas.wrapped(
        len(models),
        max(0.14 * len(categories), 0.3),
        width=pitch * len(budgets),
        left=drawing.margin_for(categories),
        bottom=below,
        gaps=(0.15, below + 0.25),
        labels=("Reasoning budget (tokens)", ""),
    )
    for ax, model in zip(panels, models, strict=True):
        of_model = where(rows, model=model).pivot(index="category", columns="budget")
        shares, texts = (of_model[key].reindex(index=categories, columns=list(budgets)) for key in ("share", "text"))
        drawing.heatmap(ax, shares.to_numpy(float), texts.to_numpy(), "Oranges", (-0.05, 1.1))
        drawing.row_labels(ax, categories)
        drawing.column_labels(ax, ticks, pitch)
        ax.set_title(label(model))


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
    drift |= {"ece_floor_change": "Noise floor, likewise", "p_value": "p", "reason": "Evidence"}
    yield table("drift", "The shape of ECE over the budgets", results.drift, headings=drift)
    lock_in = {"model": "Model", "signature": "Signature", "from_budget": "From", "to_budget": "To", "n": "n"}
    rows = results.frame("""
        SELECT * FROM lock_in ORDER BY model, signature,
            (SELECT min(budget_tokens) FROM calibration WHERE budget = from_budget), from_budget,
            (SELECT min(budget_tokens) FROM calibration WHERE budget = to_budget), to_budget
    """)
    yield table("lock_in", "Signatures of hypothesis lock-in", rows, headings=lock_in | {"value": "Value"})
