"""Curves, dots and heatmaps. A series always differs from the others in shape as well as in colour."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hlv_assets.report.canvas import FONT_SIZE, label, width_of
from hlv_assets.report.wording import MISSING

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

Look = Mapping[str, Any]

# Okabe and Ito's palette, without the yellow that fades on white, then three of Paul Tol's.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#332288", "#999933", "#882255")
MARKERS = "osD^vPX<>*h"
DASHED: Look = {"color": "0.35", "linestyle": (0, (4, 2)), "linewidth": 0.8, "zorder": 1}
DOTTED: Look = {"color": "0.35", "linestyle": (0, (1, 1.5)), "linewidth": 0.9, "zorder": 1}


def look(position: int) -> Look:
    return {"color": COLOURS[position % len(COLOURS)], "marker": MARKERS[position % len(MARKERS)]}


def looks_of(names: Iterable[str], among: Sequence[str]) -> dict[str, Look]:
    return {name: look(among.index(name)) for name in sorted(set(names))}


def legend(looks: Mapping[str, Look], template: str = "{}") -> dict[str, "Artist"]:
    from matplotlib.lines import Line2D

    return {template.format(label(name)): Line2D([], [], **each) for name, each in looks.items()}


def values_of(rows: pd.DataFrame, figure: str) -> list[np.ndarray]:
    """A figure and the ends of its interval."""
    return [rows[figure + end].to_numpy(float, na_value=np.nan) for end in ("", "_lo", "_hi")]


def curve(ax: "Axes", x: ArrayLike, rows: pd.DataFrame, figure: str, style: Look) -> None:
    """A line in its band. A single point gets a whisker, since its band would have no width."""
    from matplotlib.patches import Polygon

    value, low, high = values_of(rows, figure)
    if np.isfinite(value).sum() > 1:
        known = np.isfinite(low)
        outline = [np.r_[np.asarray(a)[known], np.asarray(b)[known][::-1]] for a, b in ((x, x), (low, high))]
        # `fill_between` draws the same, but takes several times as long.
        if known.any():
            ax.add_artist(Polygon(np.column_stack(outline), color=style["color"], alpha=0.11, linewidth=0))
            ax.update_datalim(np.column_stack(outline))
    else:
        ax.vlines(x, low, high, color=style["color"], linewidth=0.8)
    ax.plot(x, value, markevery=math.ceil(len(value) / 12), **style)


def dots_height(n_readers: int, n_sources: int) -> float:
    return max(0.7, n_readers * max(0.2, 0.05 * n_sources + 0.06))


def dots(ax: "Axes", rows: pd.DataFrame, figure: str, readers: Sequence[str], looks: Mapping[str, Look]) -> None:
    """A band per reader, and in it a dot with its whisker per source."""
    for place, (source, style) in enumerate(looks.items()):
        of_source = rows[rows["cot_source"] == source]
        y = [readers.index(reader) + 0.8 * ((place + 0.5) / len(looks) - 0.5) for reader in of_source["model"]]
        value, low, high = values_of(of_source, figure)
        gap = np.full(len(y), np.nan)
        ax.plot(np.column_stack([low, high, gap]).ravel(), np.repeat(y, 3), color=style["color"], linewidth=0.8)
        ax.plot(value, y, linestyle="none", **style)
    for band in range(1, len(readers), 2):
        ax.axhspan(band - 0.5, band + 0.5, color="0.95", linewidth=0, zorder=-1)
    ax.set_ylim(len(readers) - 0.5, -0.5)
    row_labels(ax, readers)


def heatmap(ax: "Axes", values: np.ndarray, texts: ArrayLike, colours: str, limits: tuple[float, float]) -> None:
    """Coloured cells with their numbers. A cell with no value stays white and shows a dash."""
    n_rows, n_columns = values.shape
    edges = np.arange(n_columns + 1) - 0.5, np.arange(n_rows + 1) - 0.5
    mesh = ax.pcolormesh(*edges, values, cmap=colours, vmin=limits[0], vmax=limits[1], edgecolors="white", lw=0.5)
    light = mesh.to_rgba(values)[..., :3] @ [0.299, 0.587, 0.114] > 0.5
    for (y, x), text in np.ndenumerate(np.asarray(texts)):
        missing = np.isnan(values[y, x])
        colour = "0.45" if missing else "black" if light[y, x] else "white"
        ax.text(x, y, MISSING if missing else text, ha="center", va="center", color=colour, size=FONT_SIZE - 1.5)
    ax.invert_yaxis()
    ax.spines[["left", "bottom"]].set_visible(False)
    ax.tick_params(length=0)


def column_title(ax: "Axes", title: str) -> None:
    """A heading that leaves a line free for the row's own title."""
    ax.annotate(title, (0.5, 1), (0, 18), "axes fraction", "offset points", ha="center", weight="bold")


def row_labels(ax: "Axes", names: Sequence[str]) -> None:
    """Name the rows of the leftmost panel, which the others share."""
    spec = ax.get_subplotspec()
    shown = names if spec and spec.is_first_col() else []
    ax.set_yticks(range(len(shown)), [label(name) for name in shown])


def margin_for(names: Iterable[str]) -> float:
    return width_of(label(name) for name in names) + 0.15


def _crowded(names: Sequence[str], pitch: float) -> bool:
    widths = [width_of([label(name)]) for name in names]
    return any((a + b) / 2 + 0.04 > pitch for a, b in pairwise(widths)) or max(widths) > pitch + 0.1


def column_labels(ax: "Axes", names: Sequence[str], pitch: float) -> None:
    """Name columns that are at least `pitch` inches apart, upright if they would touch."""
    ax.set_xticks(range(len(names)), [label(name) for name in names], rotation=90 if _crowded(names, pitch) else 0)


def column_margin(names: Sequence[str], pitch: float) -> float:
    """The room that `column_labels` needs below a panel."""
    return margin_for(names) - 0.05 if _crowded(names, pitch) else 0.2


def same_scale(panels: Iterable["Axes"], axis: str) -> None:
    """Give panels one range and a few round ticks. Fixed ticks also draw faster than shared axes."""
    from matplotlib.ticker import MaxNLocator

    shown = list(panels)
    ends = [end for ax in shown for end in getattr(ax.dataLim, f"interval{axis}") if np.isfinite(end)] or [0, 1]
    pad = max(0.06 * (max(ends) - min(ends)), 0.005)
    low, high = min(ends) - pad, max(ends) + pad
    places = MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high)
    for ax in shown:
        ax.set(**{f"{axis}ticks": places[(low <= places) & (places <= high)], f"{axis}lim": (low, high)})
