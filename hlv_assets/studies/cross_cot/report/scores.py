"""A dataset's Cross-CoT scores: the grid, the curves by step, the ANOVA and the controls."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from hlv_assets.report import drawing
from hlv_assets.report.canvas import WIDTH, Canvas
from hlv_assets.report.elements import Chart, Table, element_name
from hlv_assets.report.results import where
from hlv_assets.report.wording import number
from hlv_assets.studies.cross_cot.choices import JUDGED_MODES
from hlv_assets.studies.cross_cot.metrics import Metric
from hlv_assets.studies.cross_cot.report.cell_charts import Lines, cell_dots, step_curves, step_ticks
from hlv_assets.studies.cross_cot.report.results import CrossCotResults, Dataset, at_last_step

CELL_HEADINGS = {"model": "Reader", "cot_source": "Source", "n": "Items"}
_BOTH = " and ".join(JUDGED_MODES)
_YARDSTICKS = {"uniform": "uniform guess", "mean": "mean distribution", "noise_floor": "noise floor"}
_YARDSTICKS |= {"human": "split halves"}
_LOOKS = {
    "uniform": drawing.DOTTED,
    "mean": {**drawing.DASHED, "linestyle": (0, (5, 1.5, 1, 1.5))},
    "noise_floor": drawing.DASHED,
}
_NOISE = {"marker": "_", "markersize": 6, "markeredgewidth": 1.4, "color": "black", "linestyle": "none", "zorder": 4}
_FACTORS: dict[str, tuple[str, drawing.Look]] = {
    "model": ("Reader (model)", {"facecolor": drawing.COLOURS[0]}),
    "cot_source": ("CoT source", {"facecolor": drawing.COLOURS[1], "hatch": "////", "edgecolor": "white"}),
    "residual": ("Residual", {"facecolor": "0.85"}),
}


def score_elements(results: CrossCotResults, dataset: Dataset) -> Iterator[Chart | Table | None]:
    yield grid_chart(results, dataset)
    yield curves_chart(results, dataset)
    yield _tempering_chart(results, dataset)
    yield anova_chart(results, dataset)
    yield _controls_chart(results, dataset)
    yield from _tables(results, dataset)


def _chart(
    results: CrossCotResults, dataset: Dataset, kind: str, title: str, caption: str, draw: partial[None]
) -> Chart:
    return Chart(element_name(kind, dataset.name), title, caption, dataset.note(results.mode), draw)


def _yardsticks(results: CrossCotResults, dataset: Dataset) -> Lines:
    """Those that figures show. The split halves are a looser bound than the noise floor, so only the table has them."""
    rows = where(results.yardsticks, dataset=dataset.name).to_dict("records")
    return {
        _YARDSTICKS[row["yardstick"]]: (_LOOKS[row["yardstick"]], row) for row in rows if row["yardstick"] in _LOOKS
    }


def grid_chart(results: CrossCotResults, dataset: Dataset) -> Chart | None:
    rows = at_last_step(where(results.metrics, dataset=dataset.name))
    if rows.empty:
        return None
    caption = (
        "Each reader's mean score after each source's whole trace. Darker is better within a panel, however small the "
        "difference: the intervals are in the table. A dash is a cell with no score."
    )
    draw = partial(_draw_grid, rows=rows, plotted=results.plotted, lines=_yardsticks(results, dataset))
    return _chart(results, dataset, "grid", "Scores after the whole trace", caption, draw)


def _draw_grid(canvas: Canvas, rows: pd.DataFrame, plotted: Mapping[str, Metric], lines: Lines) -> None:
    readers, sources = sorted(set(rows["model"])), sorted(set(rows["cot_source"]))
    left, digits = drawing.margin_for(readers), 3 if len(sources) < 5 else 2
    pitch = max((WIDTH - left - 0.7) / len(plotted), 1.5, 0.275 * len(sources)) / len(sources)
    panels = canvas.grid(
        (1, len(plotted)),
        max(0.27 * len(readers), 0.5),
        widths=(pitch * len(sources), 0),
        left=left,
        bottom=drawing.column_margin(sources, pitch),
        gaps=(0.14, 0),
        top=0.3 + 0.12 * len(lines),
        labels=("CoT source", "Reader"),
    )
    for ax, metric in zip(panels.flat, plotted, strict=True):
        values = rows.pivot(index="model", columns="cot_source", values=metric).loc[readers, sources].to_numpy(float)
        middle, reach = (np.nanmax(values) + np.nanmin(values)) / 2, max(0.65 * np.ptp(rows[metric]), 0.01)
        colours = "Blues" if plotted[metric].better == "higher" else "Blues_r"
        texts = [[number(value, digits) for value in row] for row in values]
        drawing.heatmap(ax, values, texts, colours, (middle - reach, middle + reach))
        drawing.row_labels(ax, readers)
        drawing.column_labels(ax, sources, pitch)
        ax.set_title(plotted[metric].heading, pad=5 + 9 * len(lines), weight="bold")
        yardsticks = "\n".join(f"{name} {number(row[metric], digits)}" for name, (_, row) in lines.items())
        ax.annotate(yardsticks, (0.5, 1), (0, 4), "axes fraction", "offset points", ha="center", color="0.3")


def curves_chart(results: CrossCotResults, dataset: Dataset) -> Chart | None:
    rows, lines = where(results.metrics, dataset=dataset.name), _yardsticks(results, dataset)
    if rows.empty:
        return None
    caption = (
        "Mean scores from no reasoning (step 0) to the whole trace, with 95% bands. Arrows point to the better side."
    )
    if _YARDSTICKS["noise_floor"] in lines:
        caption += " The noise floor scores each item's distribution against a fresh draw of as many labels."
    if rows["last_step"].nunique() > 1:
        caption += " Cells with fewer steps are stretched to the same length."
    headings = {name: metric.heading for name, metric in results.plotted.items()}
    draw = partial(step_curves, rows=rows, figures=headings, names=results.names, lines=lines)
    return _chart(results, dataset, "steps", "Scores by step", caption, draw)


def _tempering_rows(results: CrossCotResults, dataset: Dataset) -> pd.DataFrame:
    """The temperatures, with the JS distance before and after them as `softmax` and `tempered`."""
    keys, rows = ["model", "cot_source", "step"], where(results.temperatures, dataset=dataset.name)
    for mode in JUDGED_MODES:
        names = {f"jsd{end}": mode + end for end in ("", "_lo", "_hi")}
        scores = where(results.metrics_by_mode, dataset=dataset.name, probability_mode=mode)
        rows = rows.merge(scores[[*keys, *names]].rename(columns=names), on=keys)
    return rows


def _tempering_chart(results: CrossCotResults, dataset: Dataset) -> Chart | None:
    rows = _tempering_rows(results, dataset)
    if rows.empty:
        return None
    rows = rows.assign(log=np.log10(rows["temperature"]), log_lo=np.nan, log_hi=np.nan)
    figures = {mode: f"JS distance, {mode} ↓" for mode in JUDGED_MODES} | {"log": "Temperature (log₁₀)"}
    lines = {
        name: (look, dict.fromkeys(JUDGED_MODES, row["jsd"]))
        for name, (look, row) in _yardsticks(results, dataset).items()
    }
    caption = (
        "The distance of the reader's own probabilities, and of the same at a temperature that is fitted on other "
        "items, with 95% bands. A temperature that grows by step means that reasoning sharpens the reader. At the top "
        "of its range, 2 on this scale, the logits say nothing about the labels."
    )
    draw = partial(step_curves, rows=rows, figures=figures, names=results.names, lines=lines, alike=JUDGED_MODES)
    return Chart(
        element_name("tempering", dataset.name), "Before and after tempering", caption, dataset.note(_BOTH), draw
    )


def anova_chart(results: CrossCotResults, dataset: Dataset) -> Chart | None:
    rows = where(results.anova, dataset=dataset.name)
    if rows["contribution_pct"].isna().all():
        return None
    caption = (
        "Shares of the variance among the cell means (type II ANOVA). Whiskers are 95% intervals of the reader's "
        "share, and a dash in a bar marks how much of that share item noise alone would give. At step 0 all "
        "sources share one reading, so the source has no share. A step at which all cells score the same has no bar."
    )
    chart = _chart(
        results, dataset, "anova", "Reader or CoT?", caption, partial(_draw_anova, rows=rows, plotted=results.plotted)
    )
    return replace(chart, note=f"{chart.note} The grid is unbalanced.") if rows["unbalanced"].any() else chart


def _draw_anova(canvas: Canvas, rows: pd.DataFrame, plotted: Mapping[str, Metric]) -> None:
    from matplotlib.patches import Patch

    legend: dict[str, Any] = {name: Patch(linewidth=0, **style) for name, style in _FACTORS.values()}
    legend |= drawing.legend({"Noise alone": _NOISE})
    labels = ("Step", "Share of variance (%)")
    panels = canvas.grid((1, len(plotted)), 1.5, left=0.35, gaps=(0.2, 0), labels=labels, legend=legend)
    for ax, metric in zip(panels.flat, plotted, strict=True):
        base = np.zeros(rows["step"].nunique())
        for factor, (_, style) in _FACTORS.items():
            of_factor = where(rows, metric=metric, factor=factor)
            share, low, high = drawing.values_of(of_factor, "contribution_pct")
            ax.bar(of_factor["step"], np.nan_to_num(share), 0.8, bottom=base, linewidth=0, **style)
            if factor == "model":
                ax.vlines(of_factor["step"], low, high, color="black", linewidth=0.8, zorder=3)
            if factor != "residual":
                noise = np.minimum(of_factor["noise_pct"].to_numpy(float, na_value=np.nan), share)
                ax.plot(of_factor["step"], np.where(share > 0, base + noise, np.nan), **_NOISE)
            base = base + np.nan_to_num(share)
        ax.set(title=plotted[metric].label, ylim=(0, 100), yticks=range(0, 101, 25) if ax is panels[0, 0] else [])
        step_ticks(ax, rows["step"].max())


def _control_rows(results: CrossCotResults, dataset: Dataset) -> pd.DataFrame:
    rows = where(results.control_effects, dataset=dataset.name)
    return rows.assign(cot_source=rows["base_source"])


def _controls_chart(results: CrossCotResults, dataset: Dataset) -> Chart | None:
    rows = _control_rows(results, dataset)
    if rows.empty:
        return None
    panels = [
        [
            (f"{control} − original\n{metric.heading}", where(of, metric=name), "effect")
            for name, metric in results.plotted.items()
        ]
        for control, of in rows.groupby("control")
    ]
    caption = (
        "The paired change in score when the whole trace is altered, with 95% intervals. Mismatched: a trace of "
        "similar length from another item. Redacted: the trace without its explicit answer statements."
    )
    draw = partial(cell_dots, panels=panels, names=results.names)
    return _chart(results, dataset, "controls", "Controls", caption, draw)


def dataset_table(dataset: Dataset, mode: str, kind: str, title: str, rows: pd.DataFrame, **more: Any) -> Table:
    context = {"dataset": dataset.name, "labels": dataset.labels, "probability_mode": mode}
    context |= {"one_letter": dataset.one_letter} if dataset.one_letter else {}
    return Table(element_name(kind, dataset.name), title, rows, note=dataset.note(mode), context=context, **more)


def _tempering_table(results: CrossCotResults, dataset: Dataset, yardsticks: pd.Series) -> Table:
    rows = at_last_step(_tempering_rows(results, dataset))
    headings = CELL_HEADINGS | {"temperature": "Temperature"} | {mode: f"JS distance, {mode}" for mode in JUDGED_MODES}
    mean, floor = yardsticks.get("mean", np.nan), yardsticks.get("noise_floor", np.nan)
    if mean > floor:
        rows = rows.assign(**{f"{mode}_way": 100 * (mean - rows[mode]) / (mean - floor) for mode in JUDGED_MODES})
        headings |= {f"{mode}_way": f"Way to the floor, {mode} (%)" for mode in JUDGED_MODES}
    digits = {"temperature": 2} | {f"{mode}_way": 0 for mode in JUDGED_MODES}
    title = "JS distance after the whole trace, and its way from the mean distribution to the noise floor"
    return dataset_table(dataset, _BOTH, "tempering", title, rows, headings=headings, digits=digits)


def _tables(results: CrossCotResults, dataset: Dataset) -> Iterator[Table]:
    table = partial(dataset_table, dataset, results.mode)
    last = at_last_step(where(results.metrics, dataset=dataset.name))
    labels = {metric: name for metric, name in results.labels.items() if last[metric].notna().any()}
    if not last.empty:
        marks = where(results.yardsticks, dataset=dataset.name).set_index("yardstick")
        rows = pd.DataFrame(
            [*last.to_dict("records"), *marks.assign(model=marks.index.map(_YARDSTICKS)).to_dict("records")]
        )
        yield table("grid", "Scores after the whole trace, and yardsticks", rows, headings=CELL_HEADINGS | labels)
        yield _tempering_table(results, dataset, marks["jsd"])
    changes = {"model": "Reader", "cot_source": "Source", "delta_n": "Items"}
    changes |= {f"delta_{metric}": name for metric, name in labels.items()}
    yield table("changes", "Paired changes from step 0 to the whole trace", last, headings=changes)
    anova = {"metric": "Metric", "factor": "Factor", "contribution_pct": "Share (%)", "noise_pct": "Noise (%)"}
    anova |= {"p_value": "p over items", "sum_sq": "Sum of squares", "df": "df", "F": "F of the cells"}
    anova |= {"n": "Items", "n_excluded": "Excluded", "unbalanced": "Unbalanced"}
    rows = at_last_step(where(results.anova, dataset=dataset.name)).dropna(subset="sum_sq")
    digits = {"contribution_pct": 1, "noise_pct": 1, "sum_sq": 5, "F": 2, "p_value": 4}
    yield table("anova", "ANOVA after the whole trace", rows, headings=anova, digits=digits)
    effects = _control_rows(results, dataset)
    controls = {"control": "Control", **CELL_HEADINGS, "metric": "Metric"}
    controls |= {"base_score": "Original", "control_score": "Altered", "effect": "Difference"}
    controls |= {"n_changed": "Traces changed", "n_traces": "Traces"}
    rows = effects[effects["metric"].isin(results.plotted)]
    yield table("controls", "Controls after the whole trace", rows, headings=controls)
