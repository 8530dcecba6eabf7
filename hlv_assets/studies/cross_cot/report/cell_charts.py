"""Drawings of the model x source grid, which the Cross-CoT scores and the step calibration share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from hlv_assets.report import drawing
from hlv_assets.report.canvas import Canvas, label
from hlv_assets.report.drawing import Look
from hlv_assets.report.results import where

Lines = Mapping[str, tuple[Look, Mapping[str, float]]]
"""Reference lines by their name in the legend: a look, and the height for each figure that has one."""

_SOURCE_ENTRY = "{}’s CoT"


def step_ticks(ax: Any, last_step: int) -> None:
    ax.set_xticks(np.unique(np.linspace(0, last_step, 6 if last_step % 5 == 0 or last_step < 5 else 3).round()))


def step_curves(
    canvas: Canvas,
    rows: pd.DataFrame,
    figures: Mapping[str, str],
    names: Sequence[str],
    lines: Lines,
    alike: Sequence[str] = (),
) -> None:
    """A row of panels per reader, a column per figure, and a curve per source, with its noise floor if it has one.

    Each column has one scale, and the figures in `alike` share theirs.
    """
    readers, last_step = sorted(set(rows["model"])), max(rows["last_step"].max(), 1)
    looks = drawing.looks_of(rows["cot_source"], names)
    legend = drawing.legend(looks, _SOURCE_ENTRY) | drawing.legend({name: line[0] for name, line in lines.items()})
    height = 1.5 if len(readers) < 3 else 0.95
    panels = canvas.grid(
        (len(readers), len(figures)), height, gaps=(0.5, 0.28), top=0.42, labels=("Step", ""), legend=legend
    )
    for reader, row in zip(readers, panels, strict=True):
        row[0].set_title(f"Reader: {label(reader)}", loc="left", size="medium", color="0.25")
        for source, cell in where(rows, model=reader).groupby("cot_source"):
            # Imported cells may have fewer steps. The last one is always the whole trace.
            x = cell["step"].to_numpy() * last_step / max(cell["last_step"].iloc[0], 1)
            for ax, figure in zip(row, figures, strict=True):
                drawing.curve(ax, x, cell, figure, looks[source])
                if f"{figure}_floor" in cell:
                    ax.plot(x, cell[f"{figure}_floor"], **{**drawing.DOTTED, "color": looks[source]["color"]})
    for column, (figure, title) in zip(panels.T, figures.items(), strict=True):
        drawing.column_title(column[0], title)
        for ax in column:
            for style, heights in lines.values():
                if figure in heights:
                    ax.axhline(heights[figure], **style)
            ax.set(xlim=(-0.04 * last_step, 1.04 * last_step), xticks=[])
        step_ticks(column[-1], last_step)
        if figure not in alike:
            drawing.same_scale(column, "y")
    drawing.same_scale(panels[:, [figure in alike for figure in figures]].flat, "y")


def cell_dots(
    canvas: Canvas,
    panels: Sequence[Sequence[tuple[str, pd.DataFrame, str]]],
    names: Sequence[str],
    shared_axis: str = "",
) -> None:
    """Rows of panels, each given as (title, cells, figure). A column has one scale, or with `shared_axis` all do."""
    cells = pd.concat([rows[["model", "cot_source"]] for row in panels for _, rows, _ in row])
    readers, looks = sorted(set(cells["model"])), drawing.looks_of(cells["cot_source"], names)
    axes = canvas.grid(
        (len(panels), len(panels[0])),
        drawing.dots_height(len(readers), len(looks)),
        widths=(1.7, 2.6),
        left=drawing.margin_for(readers),
        gaps=(0.25, 0.62),
        top=0.38,
        labels=(shared_axis, "Reader"),
        legend=drawing.legend(looks, _SOURCE_ENTRY),
    )
    for ax, (title, rows, figure) in zip(axes.flat, (panel for row in panels for panel in row), strict=True):
        drawing.dots(ax, rows, figure, readers, looks)
        ax.axvline(0, **drawing.DOTTED)
        if f"oracle_{figure}" in rows:
            ax.axvline(rows.sort_values("n", kind="stable")[f"oracle_{figure}"].iloc[-1], **drawing.DASHED)
        ax.set_title(title)
    for group in [axes.ravel()] if shared_axis else axes.T:
        drawing.same_scale(group, "x")
