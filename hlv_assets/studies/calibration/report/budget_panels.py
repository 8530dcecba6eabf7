"""A grid of panels with the budgets along x and a column per figure, the first being ECE."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from hlv_assets.report import drawing
from hlv_assets.report.canvas import Canvas

_WIDTH = 1.7


def budgets_of(rows: pd.DataFrame) -> dict[str, int]:
    """Each budget's tokens, smallest first."""
    return dict(sorted(zip(rows["budget"], rows["budget_tokens"], strict=True), key=lambda budget: budget[1]))


def budget_panels(
    canvas: Canvas, n_rows: int, n_figures: int, budgets: Mapping[str, int], looks: Mapping[str, drawing.Look]
) -> Any:
    return canvas.grid(
        (n_rows, n_figures),
        1.3 if n_rows < 4 else 0.95,
        widths=(max(_WIDTH, 0.14 * len(budgets)), 2.6),
        bottom=drawing.column_margin(*_ticks(budgets)),
        gaps=(0.5, 0.28),
        top=0.42,
        labels=("Reasoning budget (tokens)", ""),
        legend=drawing.legend({**looks, "noise floor of ECE": drawing.DASHED}),
    )


def draw_floor(ax: Any, x: pd.Series, points: pd.DataFrame, look: drawing.Look) -> None:
    """The noise floor of a curve of ECE, in its colour. A floor of one point shows as a dash."""
    floor = points["ece_floor"].to_numpy(float, na_value=np.nan)
    marker = "_" if np.isfinite(floor).sum() == 1 else "none"
    ax.plot(x, floor, **{**drawing.DASHED, "color": look["color"], "marker": marker, "markersize": 10})


def label_budgets(panels: Any, titles: Iterable[str], budgets: Mapping[str, int]) -> None:
    """Once the panels are drawn: give each column its title, its budgets and one scale."""
    for column, title in zip(panels.T, titles, strict=True):
        drawing.column_title(column[0], title)
        for ax in column:
            ax.set(xlim=(-0.25, len(budgets) - 0.75), xticks=[])
        drawing.column_labels(column[-1], *_ticks(budgets))
        drawing.same_scale(column, "y")


def _ticks(budgets: Mapping[str, int]) -> tuple[list[str], float]:
    """The budgets' labels, and the least inches between two."""
    return [f"{tokens:,}" for tokens in budgets.values()], _WIDTH / len(budgets)
