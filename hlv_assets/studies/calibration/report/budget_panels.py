"""Panels with the budgets along x, at even distances."""

import json
from collections.abc import Sequence
from typing import Any

import pandas as pd

from hlv_assets.report import panels
from hlv_assets.report.panels import Line, Panels, Spec
from hlv_assets.studies.calibration.budgets import sizes

_WIDTH = 105


def budget_places(rows: pd.DataFrame) -> dict[str, pd.Series]:
    """Each row's `x` and `at`. Budgets of equal tokens get places of their own, by a fraction that labels drop."""
    size = sizes(rows)
    among_equals = rows.groupby(size)["budget"].rank(method="dense") - 1
    tokens = rows["budget_tokens"].astype(object).map(" ({:,.0f} tokens)".format, na_action="ignore")
    return {"x": size + among_equals / 1000, "at": rows["budget"] + tokens.fillna("").astype(str)}


def budget_axis(rows: pd.DataFrame, width: float) -> Spec:
    room = width / rows["budget"].nunique()
    if rows["budget_tokens"].isna().any():
        names = {f"{x:.3f}": name for x, name in zip(budget_places(rows)["x"], rows["budget"], strict=True)}
        label = f"{json.dumps(names)}[format(datum.value, '.3f')]"
        return panels.name_axis("Reasoning budget", panels.width_of(rows["budget"]), room, label)
    widest = panels.width_of([f"{rows['budget_tokens'].max():,}"])
    return panels.name_axis("Reasoning budget (tokens)", widest, room, "format(floor(datum.value), ',')")


def budget_curves(
    title: str, rows: pd.DataFrame, figure: str, lines: Sequence[Line], compare: tuple[str, str], **columns: Any
) -> Panels:
    """A curve per `series` in each `panel`, with its noise floor if it has one."""
    floor, more = rows.get(f"{figure}_floor"), rows["n_valid"].map("{:,} valid".format)
    found = panels.points(rows, figure, **budget_places(rows), **columns, model=rows["model"], floor=floor, more=more)
    width = max(_WIDTH, 10 * rows["budget"].nunique())
    layers = panels.curves(budget_axis(rows, width) | {"scale": {"padding": 0.25}}, lines=lines)
    return Panels(title, found, layers, width, metric=figure, compare=compare)
