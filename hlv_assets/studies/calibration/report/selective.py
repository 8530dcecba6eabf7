"""One budget mode's accuracy against coverage."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from hlv_assets.report import drawing
from hlv_assets.report.canvas import Canvas, label
from hlv_assets.report.elements import Chart, Table, element_name
from hlv_assets.report.results import where
from hlv_assets.studies.calibration.report.curves import SIGNALS, mode_table
from hlv_assets.studies.calibration.report.results import CalibrationResults

_AT_LARGEST_BUDGET = """
    FROM selective_accuracy WHERE budget_mode = $budget_mode
    QUALIFY budget_tokens = max(budget_tokens) OVER (PARTITION BY model)
    ORDER BY model, signal <> 'stated', signal, coverage
"""


def selective_elements(results: CalibrationResults, budget_mode: str) -> Iterator[Chart | Table]:
    rows = results.frame(_AT_LARGEST_BUDGET, budget_mode=budget_mode)
    if rows.empty:
        return
    title = "Accuracy against coverage"
    note = f"{results.note(budget_mode)} Each model's largest budget with valid responses. Seeds are pooled."
    caption = (
        "Accuracy when only the most confident responses are kept, with 95% bands. A useful confidence gives a curve "
        "that falls to the right. Responses of equal confidence are kept in equal part, which gives a flat stretch."
    )
    yield Chart(element_name("coverage", budget_mode), title, caption, note, partial(_draw, rows=rows))
    headings = {"model": "Model", "signal": "Signal", "budget": "Budget", "coverage": "Coverage"}
    headings |= {"threshold": "Lowest confidence", "n_kept": "Kept", "n_valid": "Valid", "n_total": "Total"}
    headings |= {"accuracy": "Accuracy"}
    digits = {"coverage": 1, "n_kept": 1}
    yield mode_table(results, budget_mode, "coverage", title, rows, headings=headings, note=note, digits=digits)


def _draw(canvas: Canvas, rows: pd.DataFrame) -> None:
    models, looks = sorted(set(rows["model"])), drawing.looks_of(rows["signal"], list(SIGNALS))
    titles = [f"{model}, {where(rows, model=model)['budget'].iloc[0]}" for model in models]
    width, labels = max(1.75, drawing.margin_for(titles)), ("Share of the valid responses kept", "Accuracy")
    legend = drawing.legend(looks)
    panels = canvas.wrapped(len(models), 1.5, width, left=0.4, gaps=(0.42, 0.48), labels=labels, legend=legend)
    for ax, model, title in zip(panels, models, titles, strict=True):
        for signal, points in where(rows, model=model).groupby("signal"):
            drawing.curve(ax, points["coverage"], points, "accuracy", looks[signal])
        ax.set(title=label(title), xlim=(0, 1.04), xticks=[0, 0.5, 1])
    drawing.same_scale(panels, "y")
