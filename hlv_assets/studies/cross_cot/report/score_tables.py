"""The tables of a dataset's Cross-CoT scores."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from hlv_assets.report.elements import Table, element_name
from hlv_assets.report.results import where
from hlv_assets.studies.cross_cot.choices import JUDGED_MODES
from hlv_assets.studies.cross_cot.report.findings import clear_changes
from hlv_assets.studies.cross_cot.report.results import CrossCotResults, Dataset, at_last_step, with_traces

CELL_HEADINGS = {"model": "Reader", "cot_source": "Source", "n": "Items"}
BOTH_MODES = " and ".join(JUDGED_MODES)
YARDSTICKS = {"uniform": "uniform guess", "mean": "mean distribution", "noise_floor": "noise floor"}
YARDSTICKS |= {"human": "split halves"}
FACTORS = {"model": "Reader", "cot_source": "Source", "residual": "Residual"}


def cell_headings(dataset: Dataset) -> dict[str, str]:
    return CELL_HEADINGS if dataset.has_traces else {"model": "Predictor", "n": "Items"}


def dataset_table(dataset: Dataset, mode: str, kind: str, title: str, rows: pd.DataFrame, **more: Any) -> Table:
    context = {"dataset": dataset.name, "labels": dataset.labels, "probability_mode": mode}
    context |= {"one_letter": dataset.one_letter} if dataset.one_letter else {}
    return Table(element_name(kind, dataset.name), title, rows, note=dataset.note(mode), context=context, **more)


def score_tables(results: CrossCotResults, dataset: Dataset) -> Iterator[Table]:
    table, steps = partial(dataset_table, dataset, results.mode), where(results.metrics, dataset=dataset.name)
    last = at_last_step(steps)
    labels = {metric: name for metric, name in results.labels.items() if last[metric].notna().any()}
    if not last.empty:
        marks = where(results.yardsticks, dataset=dataset.name)
        rows = pd.concat([last, marks.assign(model=marks["yardstick"].map(YARDSTICKS))])
        yield table(
            "grid", f"Scores{dataset.at_the_end}, and yardsticks", rows, headings=cell_headings(dataset) | labels
        )
    if not dataset.has_traces:
        return
    by_step, unprinted = CELL_HEADINGS | {"step": "Step"} | labels, [m for m in labels if m not in results.plotted]
    yield table("steps", "Scores by step", steps, headings=by_step, unprinted=unprinted)
    last, changes = with_traces(last), {"model": "Reader", "cot_source": "Source"}
    if results.mode in JUDGED_MODES:
        last, changes = last.assign(clear=clear_changes(results, last)), changes | {"clear": "Clear changes"}
    changes |= {"delta_n": "Items"} | {f"delta_{metric}": name for metric, name in labels.items()}
    yield table("changes", "Paired changes from step 0 to the whole trace", last, headings=changes)
    anova = {"metric": "Metric", "factor": "Factor", "contribution_pct": "Share (%)", "noise_pct": "Noise (%)"}
    anova |= {"p_value": "p over items", "sum_sq": "Sum of squares", "df": "df", "F": "F of the cells"}
    anova |= {"n": "Items", "n_excluded": "Excluded", "unbalanced": "Unbalanced"}
    rows = at_last_step(where(results.anova, dataset=dataset.name)).dropna(subset="sum_sq")
    digits = {"contribution_pct": 1, "noise_pct": 1, "sum_sq": 5, "F": 2}
    words = {"metric": results.labels, "factor": FACTORS}
    yield table("anova", "ANOVA after the whole trace", rows, headings=anova, digits=digits, words=words)
    effects = results.controls_on(dataset)
    controls = {"control": "Control", **CELL_HEADINGS, "metric": "Metric"}
    controls |= {"base_score": "Original", "control_score": "Altered", "effect": "Difference"}
    controls |= {"n_changed": "Traces changed", "n_traces": "Traces"}
    yield table("controls", "Controls after the whole trace", effects, headings=controls, words=words)


def tempering_table(results: CrossCotResults, dataset: Dataset) -> Table:
    rows = at_last_step(results.tempering_on(dataset))
    yardsticks = where(results.yardsticks, dataset=dataset.name).set_index("yardstick")["jsd"]
    headings = (
        cell_headings(dataset)
        | {"temperature": "Temperature"}
        | {mode: f"JS distance, {mode}" for mode in JUDGED_MODES}
    )
    mean, floor = yardsticks.get("mean", np.nan), yardsticks.get("noise_floor", np.nan)
    if mean > floor:
        rows = rows.assign(**{f"{mode}_way": 100 * (mean - rows[mode]) / (mean - floor) for mode in JUDGED_MODES})
        headings |= {f"{mode}_way": f"Way to the floor, {mode} (%)" for mode in JUDGED_MODES}
    digits = {"temperature": 2} | {f"{mode}_way": 0 for mode in JUDGED_MODES}
    title = f"JS distance{dataset.at_the_end}, and its way from the mean distribution to the noise floor"
    return dataset_table(dataset, BOTH_MODES, "tempering", title, rows, headings=headings, digits=digits)
