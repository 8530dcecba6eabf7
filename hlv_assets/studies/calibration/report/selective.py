"""One budget mode's accuracy against coverage."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from hlv_assets.report import panels
from hlv_assets.report.elements import Chart, Drawing, Table, element_name
from hlv_assets.studies.calibration.report.curves import SIGNAL_NAMES, mode_table
from hlv_assets.studies.calibration.report.results import CalibrationResults

_AT_LARGEST_BUDGET = """
    FROM selective_accuracy WHERE budget_mode = $budget_mode
    QUALIFY budget_size(budget, budget_tokens) = max(budget_size(budget, budget_tokens)) OVER (PARTITION BY model)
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
    yield Chart(element_name("coverage", budget_mode), title, caption, note, partial(_draw, rows), comparable=True)
    headings = {"model": "Model", "signal": "Signal", "budget": "Budget", "coverage": "Coverage"}
    headings |= {"threshold": "Lowest confidence", "n_kept": "Kept", "n_valid": "Valid", "n_total": "Total"}
    headings |= {"accuracy": "Accuracy"}
    digits = {"coverage": 1, "n_kept": 1}
    yield mode_table(results, budget_mode, "coverage", title, rows, headings=headings, note=note, digits=digits)


def _draw(rows: pd.DataFrame) -> Drawing:
    place = {"x": rows["coverage"], "at": rows["coverage"].map("{:.0%} kept".format), "model": rows["model"]}
    series = {"panel": rows["model"] + ", " + rows["budget"], "series": rows["signal"].map(SIGNAL_NAMES)}
    found = panels.points(rows, "accuracy", **place, **series)
    layers = panels.curves(panels.number_axis("Share of the valid responses kept", (0, 1), values=[0, 0.5, 1]))
    width = max(125, panels.width_of(found["panel"]))
    group = panels.Panels("Accuracy ↑", found, layers, width, 105, compare=("Model", "Confidence"))
    return Drawing([group], panels.looks_of(list(SIGNAL_NAMES.values())))
