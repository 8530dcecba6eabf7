"""The panels that show the cells of a grid: curves by step, and dots by reader."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from hlv_assets.report import panels
from hlv_assets.report.panels import Line, Look, Panels, Spec
from hlv_assets.studies.cross_cot.imports.store import NO_TRACE


def _entry(source: str) -> str:
    """What the legend calls a source."""
    return "no CoT" if source == NO_TRACE else f"{source}’s CoT"


def source_looks(names: Sequence[str]) -> dict[str, Look]:
    return panels.looks_of(list(map(_entry, names)))


def step_curves(
    title: str, rows: pd.DataFrame, figure: str, lines: Sequence[Line] = (), y: Spec | None = None, **more: Any
) -> Panels:
    """A panel per reader and a curve per source, with its noise floor if it has one."""
    last_step = max(int(rows["last_step"].max()), 1)
    # Imported cells may have fewer steps. The last one is always the whole trace.
    x = rows["step"] * last_step / rows["last_step"].clip(lower=1)
    place = {"panel": "Reader: " + rows["model"], "x": x, "at": "step " + rows["step"].astype(str)}
    found = panels.points(rows, figure, **place, **_cell(rows), floor=rows.get(f"{figure}_floor"))
    axis = panels.number_axis("Step", (0, last_step), tickMinStep=1, tickCount=min(last_step, 5), format="d")
    return Panels(title, found, panels.curves(axis, y, lines), compare=("Reader", "Source"), stretched=True, **more)


def cell_dots(
    title: str, rows: pd.DataFrame, figure: str, panel: pd.Series, axis: str | None = None, **more: Any
) -> Panels:
    """In each panel a band per reader, and in it a dot per source. `oracle_<figure>` is dashed, if the rows have it."""
    found = panels.points(rows, figure, panel=panel, at=rows["model"], **_cell(rows))
    x = panels.number_axis(axis)
    layers = panels.dots(x, "Reader", [Line(0)])
    if f"oracle_{figure}" in rows:
        fullest = rows.sort_values("n", kind="stable").groupby(panel)[f"oracle_{figure}"].transform("last")
        found["mark"] = fullest.astype(float)
        found["more"] = found["mark"].map("perfect reader {:.3f}".format, na_action="ignore")
        layers.insert(0, panels.marks(x))
    band = {"step": max(19, 4.5 * rows["cot_source"].nunique() + 5), "for": "position"}
    return Panels(title, found, layers, height=band, margin=panels.width_of(rows["model"]) + 20, **more)


def _cell(rows: pd.DataFrame) -> dict[str, pd.Series]:
    return {
        "model": rows["model"],
        "source": rows["cot_source"],
        "series": rows["cot_source"].map(_entry),
    }
