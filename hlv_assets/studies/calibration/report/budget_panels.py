"""Panels with the budgets along x, at even distances."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from hlv_assets.report import panels
from hlv_assets.report.panels import Line, Panels, Spec

_WIDTH = 105


def budget_places(rows: pd.DataFrame) -> dict[str, pd.Series]:
    """Each row's `x` and `at`. Budgets of equal tokens get places of their own, by a fraction that labels drop."""
    among_equals = rows.groupby("budget_tokens")["budget"].rank(method="dense") - 1
    at = rows["budget"] + rows["budget_tokens"].map(" ({:,} tokens)".format).astype(str)
    return {"x": rows["budget_tokens"] + among_equals / 1000, "at": at}


def budget_axis(rows: pd.DataFrame, width: float) -> Spec:
    widest, room = panels.width_of([f"{rows['budget_tokens'].max():,}"]), width / rows["budget"].nunique()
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
