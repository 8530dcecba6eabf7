"""The figures of a dataset's Cross-CoT scores: the curves by step, the grid, the ANOVA and the controls."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from hlv_assets.report import panels
from hlv_assets.report.elements import Chart, Drawing, element_name
from hlv_assets.report.panels import Line, Look, Panels
from hlv_assets.report.results import where
from hlv_assets.report.wording import MISSING, number
from hlv_assets.studies.cross_cot.choices import JUDGED_MODES
from hlv_assets.studies.cross_cot.metrics import Metric
from hlv_assets.studies.cross_cot.report.cell_charts import cell_dots, source_looks, step_curves
from hlv_assets.studies.cross_cot.report.results import CrossCotResults, Dataset, at_last_step, with_traces
from hlv_assets.studies.cross_cot.report.score_tables import BOTH_MODES, FACTORS, YARDSTICKS

# The split halves are a looser bound than the noise floor, so only the table has them.
_DASHES = {"uniform": panels.DOTTED, "mean": panels.DASH_DOTTED, "noise_floor": panels.DASHED}
_NOISE = "Noise alone"
_FACTOR_COLOURS = (*panels.COLOURS[:2], "#d9d9d9")

Draw = Callable[[CrossCotResults, Dataset, pd.DataFrame], Drawing]


def score_charts(results: CrossCotResults, dataset: Dataset) -> Iterator[Chart | None]:
    return (chart(results, dataset) for chart in (curves_chart, _grid_chart, anova_chart, _controls_chart))


def _chart(
    results: CrossCotResults, dataset: Dataset, kind: str, title: str, caption: str, draw: Draw, rows: pd.DataFrame
) -> Chart | None:
    name, note = element_name(kind, dataset.name), dataset.note(results.mode)
    return Chart(name, title, caption, note, partial(draw, results, dataset, rows)) if len(rows) else None


def yardstick_lines(results: CrossCotResults, dataset: Dataset, metric: str) -> list[Line]:
    rows = where(results.yardsticks, dataset=dataset.name)
    found = zip(rows["yardstick"], rows[metric], strict=True)
    return [
        Line(value, _DASHES[name], YARDSTICKS[name]) for name, value in found if name in _DASHES and pd.notna(value)
    ]


def metric_choice(metric: Metric) -> dict[str, Any]:
    return {"metric": metric.name, "printed": metric.plotted}


def curves_chart(results: CrossCotResults, dataset: Dataset) -> Chart | None:
    rows = with_traces(where(results.metrics, dataset=dataset.name))
    caption = (
        "Mean scores from no reasoning (step 0) to the whole trace, with 95% bands. Arrows point to the better side. "
        "The uniform guess and the mean distribution ignore the item."
    )
    if len(where(results.yardsticks, dataset=dataset.name, yardstick="noise_floor")):
        caption += " The noise floor scores each item's distribution against a fresh draw of as many labels."
    if rows["last_step"].nunique() > 1:
        caption += " Cells with fewer steps are stretched to the same length."
    chart = _chart(results, dataset, "steps", "Scores by step", caption, _draw_curves, rows)
    return chart and replace(chart, comparable=True)


def _draw_curves(results: CrossCotResults, dataset: Dataset, rows: pd.DataFrame) -> Drawing:
    groups = [
        step_curves(
            metric.heading, rows, metric.name, yardstick_lines(results, dataset, metric.name), **metric_choice(metric)
        )
        for metric in results.scored_by
    ]
    return Drawing(groups, source_looks(results.names))


def _grid_chart(results: CrossCotResults, dataset: Dataset) -> Chart | None:
    caption = (
        "Each reader's mean score after each source's whole trace. Darker is further along the arrow, however small "
        "the difference, so check the intervals. A dash is a cell with no score."
    )
    rows = at_last_step(with_traces(where(results.metrics, dataset=dataset.name)))
    return _chart(results, dataset, "grid", "Scores after the whole trace", caption, _draw_grid, rows)


def _draw_grid(results: CrossCotResults, dataset: Dataset, rows: pd.DataFrame) -> Drawing:
    readers, sources = sorted(set(rows["model"])), sorted(set(rows["cot_source"]))
    every = pd.MultiIndex.from_product([readers, sources], names=["model", "cot_source"]).to_frame(index=False)
    rows, digits = every.merge(rows, how="left"), 3 if len(sources) < 5 else 2
    place = {"panel": "", "x": rows["cot_source"], "y": rows["model"], "model": rows["model"]}
    place |= {"source": rows["cot_source"], "at": rows["model"] + " reading " + rows["cot_source"]}
    width = max(105, 17.5 * len(sources))
    x = panels.name_axis("Source", room=width / len(sources), widest=panels.width_of(sources))
    layers = panels.heatmap(x, panels.name_axis("Reader"), "blues")
    groups = []
    for metric in results.scored_by:
        if not (rows[metric.name].notna().any()):
            continue
        cells = panels.points(rows, metric.name).reindex(rows.index).assign(**place)
        least, most = cells["value"].min(), cells["value"].max()
        shade = 0.5 + (cells["value"] - (least + most) / 2) / max(1.3 * (most - least), 0.02)
        cells["shade"] = 1 - shade if metric.better == "lower" else shade
        cells["text"] = [MISSING if pd.isna(value) else number(value, digits) for value in cells["value"]]
        marks = [f"{line.name} {number(line.value, digits)}" for line in yardstick_lines(results, dataset, metric.name)]
        size: dict[str, Any] = {"width": width, "height": {"step": 18}, "margin": panels.width_of(readers) + 16}
        groups.append(Panels(metric.heading, cells, layers, subtitle=marks, **size, **metric_choice(metric)))
    return Drawing(groups)


def tempering_chart(results: CrossCotResults, dataset: Dataset) -> Chart | None:
    caption = (
        "The JS distance of the reader's own probabilities, and of the same at a temperature that is fitted on other "
        "items, with 95% bands. A temperature that grows by step means that reasoning sharpens the reader. At the top "
        "of its range, 100, the logits say nothing about the labels."
    )
    title = "Before and after tempering"
    chart = _chart(
        results, dataset, "tempering", title, caption, _draw_tempering, with_traces(results.tempering_on(dataset))
    )
    return chart and replace(chart, note=dataset.note(BOTH_MODES), comparable=True)


def _draw_tempering(results: CrossCotResults, dataset: Dataset, rows: pd.DataFrame) -> Drawing:
    lines = yardstick_lines(results, dataset, "jsd")
    ends = rows[[mode + end for mode in JUDGED_MODES for end in ("", "_lo", "_hi")]].astype(float).stack().dropna()
    values = [*ends, *(line.value for line in lines)]
    y = panels.number_axis(None, (min(values), max(values)) if values else None)
    groups = [step_curves(f"JS distance, {mode} ↓", rows, mode, lines, y) for mode in JUDGED_MODES]
    log = panels.number_axis(None, format="~g", labelOverlap="greedy")
    log["scale"] = {"type": "log", "nice": False, "padding": 5}
    return Drawing([*groups, step_curves("Temperature", rows, "temperature", y=log)], source_looks(results.names))


def anova_chart(results: CrossCotResults, dataset: Dataset) -> Chart | None:
    rows = where(results.anova, dataset=dataset.name)
    caption = (
        "Shares of the variance among the cell means (type II ANOVA). Whiskers are 95% intervals of the reader's "
        "share, and a dash in a bar marks how much of that share item noise alone would give. At step 0 all "
        "sources share one reading, so the source has no share. A step at which all cells score the same has no bar."
    )
    chart = _chart(results, dataset, "anova", "Reader or CoT?", caption, _draw_anova, rows)
    if not chart or rows["contribution_pct"].isna().all():
        return None
    return replace(chart, note=f"{chart.note} The grid is unbalanced.") if rows["unbalanced"].any() else chart


def _draw_anova(results: CrossCotResults, _: Dataset, rows: pd.DataFrame) -> Drawing:
    rows = rows.sort_values("factor", key=lambda factor: factor.map(list(FACTORS).index), kind="stable")
    share, noise = rows["contribution_pct"].astype(float), rows["noise_pct"].astype(float)
    base = share.groupby([rows["metric"], rows["step"]]).cumsum() - share
    is_tested = (share > 0) & (rows["factor"] != "residual")
    bars = panels.points(
        rows,
        "contribution_pct",
        panel="",
        series=rows["factor"].map(FACTORS),
        x=rows["step"],
        at="share (%) at step " + rows["step"].astype(str),
        base=base,
        lowest=rows["factor"] == "model",
        noise=(base + noise.clip(upper=share)).where(is_tested),
        more=noise.where(is_tested).map("noise alone {:.1f}".format, na_action="ignore"),
    )
    x = {"type": "ordinal", "title": "Step", "axis": {"labelAngle": 0, "labelOverlap": True, "labelSeparation": 2}}
    x["scale"] = {"domain": sorted(map(int, set(rows["step"])))}
    layers = panels.stacks(x, panels.number_axis("Share of the variance (%)", (0, 100)), _NOISE)
    groups = [
        Panels(
            metric.label,
            bars[rows["metric"][bars.index] == metric.name],
            layers,
            100,
            110,
            36,
            digits=1,
            **metric_choice(metric),
        )
        for metric in results.scored_by
    ]
    looks = {name: Look(colour, "square") for name, colour in zip(FACTORS.values(), _FACTOR_COLOURS, strict=True)}
    return Drawing(groups, looks | {_NOISE: panels.TICK}, [_NOISE])


def _controls_chart(results: CrossCotResults, dataset: Dataset) -> Chart | None:
    named = (f" {name}: {label}." for name, label in sorted(results.control_labels.items()) if label != name)
    caption = "The paired change in score when the whole trace is altered, with 95% intervals." + "".join(named)
    return _chart(results, dataset, "controls", "Controls", caption, _draw_controls, results.controls_on(dataset))


def _draw_controls(results: CrossCotResults, _: Dataset, rows: pd.DataFrame) -> Drawing:
    rows = rows.sort_values("control", kind="stable")
    groups = [
        cell_dots(metric.heading, own, "effect", own["control"] + " − original", **metric_choice(metric))
        for metric in results.scored_by
        if len(own := where(rows, metric=metric.name))
    ]
    return Drawing(groups, source_looks(results.names))
