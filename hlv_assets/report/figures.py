"""A chart as one Vega-Lite specification for paper, and as a file. On the page, `figures.js` lays it out."""

import math
import textwrap
from collections.abc import Sequence

from hlv_assets.report.elements import Chart
from hlv_assets.report.library import converter
from hlv_assets.report.panels import LETTER, SHORT_LABEL, Spec, printable, width_of

WIDTH = 504
"""Points: the text width of a two-column paper. A figure is wider only if its panels would not fit."""
WIDEST_PANEL, TALLEST_COLUMN, GAP = 190, 520, 12

_TEXT = {"labelFontSize": 7.5, "titleFontSize": 7.5, "titleFontWeight": "normal", "labelLimit": 0}
CONFIG: Spec = {
    "font": "Liberation Sans, Arial, Helvetica, sans-serif",
    "padding": 4,
    "view": {"stroke": None},
    "concat": {"spacing": GAP},
    "axis": {**_TEXT, "grid": False, "gridColor": "#e4e4e4", "tickSize": 2.5, "labelFlush": False, "aria": False}
    | {"domainColor": "black", "domainWidth": 0.6, "tickColor": "black", "tickWidth": 0.6, "gridWidth": 0.6},
    "axisQuantitative": {"tickCount": 4, "labelSeparation": 3},
    "header": {**_TEXT, "title": None, "labelPadding": 3, "labelExpr": SHORT_LABEL},
    "legend": {**_TEXT, "orient": "top", "labelExpr": SHORT_LABEL, "symbolSize": 30, "symbolOpacity": 1, "offset": 8}
    | {"symbolLimit": 0, "rowPadding": 2, "aria": False, "layout": {"top": {"direction": "vertical", "margin": 3}}},
    "title": {"fontSize": 8, "subtitleFontSize": 7, "subtitleColor": "#4d4d4d", "offset": 3, "aria": False},
    "line": {"strokeWidth": 1},
    "point": {"filled": True, "size": 13, "opacity": 1},
}
NOTE: Spec = {"orient": "bottom", "anchor": "start", "frame": "bounds", "offset": 8}
NOTE |= {"fontSize": 6.5, "fontWeight": "normal", "color": "#4d4d4d"}


def document(chart: Chart) -> Spec:
    """What a figure is laid out from, on paper and on the page."""
    drawing = chart.draw()
    return {
        "groups": [group.document() for group in drawing.groups if len(group.rows)],
        "looks": [[printable(name), *look] for name, look in drawing.looks.items()],
        "always": drawing.always,
        "note": printable(chart.note),
    }


def for_paper(chart: Chart) -> Spec:
    """Each quantity is a column of panels if those fit side by side, and else has rows of its own."""
    drawn = document(chart)
    groups = [group for group in drawn["groups"] if group["printed"]]
    counts = [len({row["panel"] for row in group["rows"]}) for group in groups]
    across = _across(groups, counts)
    room = (WIDTH - 8 - GAP * (across - 1)) / across
    if 1 < across == len(groups) and all(isinstance(group["height"], dict) for group in groups):
        room += groups[0]["margin"] * (across - 1) / across
        groups[1:] = [group | {"layers": list(map(_without_names, group["layers"]))} for group in groups[1:]]
    used = {row.get("series") for group in groups for row in group["rows"]}
    looks = [look for look in drawn["looks"] if look[0] in used or look[0] in drawn["always"]]
    names, colours, shapes = (list(column) for column in zip(*looks, strict=True)) if looks else ([], [], [])
    legend = CONFIG["legend"] | {"columns": _even(max(len(names), 3), int(WIDTH // (width_of(names) + 14)))}
    return {
        "title": NOTE | {"text": textwrap.wrap(drawn["note"], int(WIDTH / (0.78 * LETTER)))},
        "params": [{"name": "series", "value": names}],
        "config": CONFIG | {"range": {"category": colours, "symbol": shapes}, "legend": legend},
        "columns": across,
        "concat": [_facet(group, n, 1 if across > 1 else n, room) for group, n in zip(groups, counts, strict=True)],
    }


def render(spec: Spec, formats: Sequence[str]) -> list[bytes]:
    """What `for_paper` gives, in each of the formats `svg`, `pdf` and `png`."""
    vl_convert = converter()
    svg = vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
    convert = {"svg": str.encode, "pdf": vl_convert.svg_to_pdf, "png": lambda text: vl_convert.svg_to_png(text, 1.6)}
    return [convert[kind](svg) for kind in formats]


def _across(groups: Sequence[Spec], counts: Sequence[int]) -> int:
    """How many quantities stand side by side. Those with named rows share the names."""
    if len(groups) < 2 or any(n > 1 and n * _height(g) > TALLEST_COLUMN for g, n in zip(groups, counts, strict=True)):
        return 1
    width, margin = (max(group[size] for group in groups) for size in ("width", "margin"))
    if all(isinstance(group["height"], dict) for group in groups) and margin + len(groups) * (width + GAP) <= WIDTH:
        return len(groups)
    fitting = max(1, int(WIDTH // (width + margin + GAP)))
    return _even(len(groups), fitting) if len(groups) <= fitting or max(counts) == 1 else 1


def _without_names(layer: Spec) -> Spec:
    if not (y := layer["encoding"].get("y")):
        return layer
    return layer | {"encoding": layer["encoding"] | {"y": y | {"title": None, "axis": y["axis"] | {"labels": False}}}}


def _even(n: int, most: int) -> int:
    """How many go into a row, for as few rows as hold `n`."""
    return math.ceil(n / math.ceil(n / most))


def _height(group: Spec) -> float:
    """The least for one of many panels."""
    if isinstance(group["height"], dict):
        return float(group["height"]["step"] * len({row.get("y", row["at"]) for row in group["rows"]}))
    return 0.64 * float(group["height"])


def _facet(group: Spec, n: int, most: int, room: float) -> Spec:
    columns = _even(n, min(most, max(1, int((room - group["margin"] + GAP) // (group["width"] + GAP)))))
    width = max(group["width"], min(WIDEST_PANEL, (room - group["margin"] + GAP) / columns - GAP))
    is_low = n / columns > 3 and not isinstance(group["height"], dict)
    order = list(dict.fromkeys(row["panel"] for row in group["rows"]))
    own_axes = {"axis": {"x": "independent"}} if n % columns else {}
    return {
        "title": {"text": group["title"], "subtitle": group["subtitle"] or "", "anchor": "middle"},
        "data": {"values": [row | {"order": order.index(row["panel"])} for row in group["rows"]]},
        "facet": {"field": "panel", "sort": {"field": "order", "op": "min"}, "header": {"labels": any(order)}},
        "columns": columns,
        "spacing": {"row": GAP / 3 if is_low else GAP, "column": GAP},
        "spec": {"layer": group["layers"], "width": width, "height": _height(group) if is_low else group["height"]},
        "resolve": {"scale": {"x": "independent"}} if group["own_x"] else own_axes,
    }
