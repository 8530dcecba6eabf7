"""A dataset's step calibration: does reasoning make a reader sure where the labels are split?"""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from hlv_assets.report.elements import Chart, Drawing, Table, element_name
from hlv_assets.report.panels import DASHED, Line
from hlv_assets.report.results import where
from hlv_assets.report.wording import sample_size
from hlv_assets.studies.cross_cot.report.cell_charts import cell_dots, source_looks, step_curves
from hlv_assets.studies.cross_cot.report.results import CrossCotResults, Dataset, at_last_step, with_traces
from hlv_assets.studies.cross_cot.report.score_tables import cell_headings, dataset_table

MODE = "softmax"
"""`step_calibration` holds this mode alone, whatever mode the scores are shown in."""

_LEVELS = ("low", "medium", "high")
_LEVEL_NOTE = "Agreement is the majority label's share: low under 0.6, high from 0.8."
_FIGURES = {
    "ece": "ECE",
    "ece_floor": "ECE's noise floor",
    "oracle_ece": "Oracle's ECE",
    "smooth_ece": "Smooth ECE",
    "overconfidence_gap": "Overconfidence gap",
    "oracle_overconfidence_gap": "Oracle's gap",
    "entropy_gap": "Entropy gap (bits)",
    "oracle_entropy_gap": "Oracle's entropy gap",
    "delta_entropy": "Entropy change from step 0",
    "lock_in_step": "Lock-in step",
}
_OF_STEPS = ("delta_entropy", "lock_in_step")
_BY_LEVEL = {
    "entropy_gap": ("Entropy gap", "Left of the dashed oracle, the reader is surer than a perfect one."),
    "overconfidence_gap": (
        "Overconfidence gap",
        "It is confidence minus accuracy on the majority label. The dashed oracle predicts the labels' shares.",
    ),
    "lock_in_step": ("Lock-in step", "It is the mean step from which a reader's top option never changes."),
}


def step_calibration_elements(results: CrossCotResults, dataset: Dataset) -> Iterator[Chart | Table | None]:
    yield _curves_chart(results, dataset)
    yield from (agreement_chart(results, dataset, figure) for figure in _BY_LEVEL)
    rows = at_last_step(where(results.step_calibration, dataset=dataset.name))
    rows = rows.sort_values("agreement", key=lambda level: level.map(["all", *_LEVELS].index), kind="stable")
    headings = {"agreement": "Agreement", **cell_headings(dataset), **_FIGURES}
    headings = {name: text for name, text in headings.items() if dataset.has_traces or name not in _OF_STEPS}
    title = f"Calibration{dataset.at_the_end} by label agreement"
    yield dataset_table(dataset, MODE, "agreement", title, rows, headings=headings, digits={"lock_in_step": 1})


def _curves_chart(results: CrossCotResults, dataset: Dataset) -> Chart | None:
    rows = with_traces(where(results.step_calibration, dataset=dataset.name, agreement="all"))
    if rows.empty:
        return None
    caption = (
        "ECE and the overconfidence gap (confidence minus accuracy) against the majority label, and the entropy gap "
        f"(the reader's entropy minus that of the {dataset.labels} distribution), with 95% bands. "
        "The oracle predicts the label distribution exactly, so it is the mark to aim for, not 0. ECE has no sign: "
        "a reader is near the oracle only if its gaps are too. "
        "Thin dashed curves are the ECE that noise alone gives a calibrated reader with the same confidences."
    )
    name, draw = element_name("confidence", dataset.name), partial(_draw_curves, rows, results.names)
    return Chart(name, "Confidence by step", caption, dataset.note(MODE), draw, comparable=True)


def _draw_curves(rows: pd.DataFrame, names: list[str]) -> Drawing:
    fullest = rows.sort_values("n", kind="stable").iloc[-1]
    groups = [
        step_curves(_FIGURES[each], rows, each, [Line(fullest[f"oracle_{each}"], DASHED, "oracle")], metric=each)
        for each in ("ece", "overconfidence_gap", "entropy_gap")
    ]
    return Drawing(groups, source_looks(names))


def agreement_chart(results: CrossCotResults, dataset: Dataset, figure: str) -> Chart | None:
    rows = at_last_step(where(results.step_calibration, dataset=dataset.name))
    rows = with_traces(rows) if figure in _OF_STEPS else rows
    levels = [
        cells.assign(panel=f"{level.capitalize()} agreement, {sample_size(cells['n'], 'item')}")
        for level in _LEVELS
        if len(cells := where(rows, agreement=level))
    ]
    if not levels:
        return None
    (name, meaning), rows = _BY_LEVEL[figure], pd.concat(levels)
    return Chart(
        element_name(figure, dataset.name),
        f"{name} by label agreement",
        f"{meaning} Values are means{dataset.at_the_end}, with 95% intervals.",
        f"{dataset.note(MODE)} {_LEVEL_NOTE}",
        lambda: Drawing([cell_dots(_FIGURES[figure], rows, figure, rows["panel"])], source_looks(results.names)),
    )
