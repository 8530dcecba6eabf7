"""One budget mode's stated confidence, before and after recalibration."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from hlv_assets.report.elements import Chart, Drawing, Table, element_name
from hlv_assets.report.panels import looks_of
from hlv_assets.studies.calibration.curves.recalibration import FOLDS, METHODS
from hlv_assets.studies.calibration.report.budget_panels import budget_curves
from hlv_assets.studies.calibration.report.curves import mode_table
from hlv_assets.studies.calibration.report.results import CalibrationResults

_METHODS = ["none", *METHODS]
_FIGURES = {"ece": "ECE ↓", "brier": "Brier score ↓"}
_STATED = """
    FROM recalibration WHERE budget_mode = $budget_mode AND signal = 'stated'
    ORDER BY model, budget_size(budget, budget_tokens), budget, list_position($methods, method)
"""


def recalibration_elements(results: CalibrationResults, budget_mode: str) -> Iterator[Chart | Table]:
    rows = results.frame(_STATED, budget_mode=budget_mode, methods=_METHODS)
    if rows.empty:
        return
    title = "Recalibration of the stated confidence"
    note = f"{results.note(budget_mode)} Each of {FOLDS} folds of questions is mapped by a fit on the others."
    caption = (
        "Means over seeds on the valid responses, with 95% bands. Dashed lines are noise floors. Constant gives every "
        "answer the same confidence, which is enough for a low ECE: a method adds something where its Brier score is "
        "lower than that one's."
    )
    yield Chart(element_name("recalibration", budget_mode), title, caption, note, partial(_draw, rows), comparable=True)
    headings = {"model": "Model", "budget": "Budget", "method": "Method", "n_valid": "Valid", "n_total": "Total"}
    headings |= {"ece": "ECE", "ece_floor": "Noise floor", "smooth_ece": "Smooth ECE", "brier": "Brier"}
    yield mode_table(results, budget_mode, "recalibration", title, rows, headings=headings, note=note)


def _draw(rows: pd.DataFrame) -> Drawing:
    series = {"panel": rows["model"], "series": rows["method"]}
    groups = [budget_curves(title, rows, name, (), ("Model", "Method"), **series) for name, title in _FIGURES.items()]
    return Drawing(groups, looks_of(_METHODS))
