"""The kinds of panel that figures are made of, as Vega-Lite specifications. Sizes are points on paper.

A panel's rows name their `panel` and their `series`. Their `model` and `source` let the page leave some out. Each
value's mark has a description, which is what the page shows on hover and on focus.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

from hlv_assets.report.wording import estimate, number

Spec: TypeAlias = dict[str, Any]

# Okabe and Ito's palette, without the yellow that fades on white, then three of Paul Tol's.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#332288", "#999933", "#882255")
_SHAPES = (
    *("circle", "square", "diamond", "triangle-up", "triangle-down", "cross"),
    "M-1,-.6L-.6,-1L0,-.4L.6,-1L1,-.6L.4,0L1,.6L.6,1L0,.4L-.6,1L-1,.6L-.4,0Z",
    *("triangle-left", "triangle-right"),
    "M0,-1.3L.3,-.4L1.2,-.4L.5,.2L.8,1.1L0,.6L-.8,1.1L-.5,.2L-1.2,-.4L-.3,-.4Z",
    "M-.5,-.9L.5,-.9L1,0L.5,.9L-.5,.9L-1,0Z",
)
DASHED, DOTTED, DASH_DOTTED = [4.0, 2.0], [1, 1.5], [5, 1.5, 1, 1.5]
LETTER = 4.2
"""The mean width of a character in a label."""
LONGEST_LABEL = 36

_GREY = "#595959"
_COLOUR = {"field": "series", "type": "nominal", "scale": {"domain": {"expr": "series"}}, "title": None}
_SERIES = {"color": _COLOUR, "shape": _COLOUR}
# Names often share a start or an end, so a long one loses its middle.
SHORT_LABEL = f"truncate(datum.label, {LONGEST_LABEL}, 'center')"


class Look(NamedTuple):
    """A series differs from the others in shape as well as in colour."""

    colour: str
    shape: str


RING = Look("#000000", "M-1,0A1,1 0 1 0 1,0A1,1 0 1 0 -1,0ZM-.8,0A.8,.8 0 1 1 .8,0A.8,.8 0 1 1 -.8,0Z")
TICK = Look("#000000", "M-1.4,-.3H1.4V.3H-1.4Z")


class Line(NamedTuple):
    """A value to compare with, drawn across every panel. One with a name is in the legend."""

    value: float
    dash: Sequence[float] = DOTTED
    name: str = ""


@dataclass(frozen=True)
class Panels:
    """One quantity, in panels that share their scale.

    width:    the least that a panel needs.
    height:   a panel's, or `{"step": ...}` for that of each of its rows.
    margin:   what the labels on the left need.
    metric:   the page shows one metric at a time, and print shows those that are `printed`.
    compare:  for curves that may be put beside others, what their `panel` and their `series` are.
    stretched: whether curves of different lengths are compared at the same length.
    """

    title: str
    rows: pd.DataFrame
    layers: list[Spec]
    width: float = 105
    height: float | Spec = 95
    margin: float = 24
    subtitle: Sequence[str] = ()
    digits: int = 3
    own_x: bool = False
    metric: str | None = None
    printed: bool = True
    compare: tuple[str, str] | None = None
    stretched: bool = False

    def document(self) -> Spec:
        figures = self.rows.reindex(columns=["value", "lo", "hi", "floor"]).to_numpy(float).tolist()
        rows = self.rows.assign(shown=[_shown(each, self.digits) for each in figures])
        records = json.loads(rows.to_json(orient="records", double_precision=6))
        return vars(self) | {"rows": [{key: _printable(key, value) for key, value in row.items()} for row in records]}


def look(position: int) -> Look:
    return Look(COLOURS[position % len(COLOURS)], _SHAPES[position % len(_SHAPES)])


def looks_of(names: Sequence[str]) -> dict[str, Look]:
    return {name: look(position) for position, name in enumerate(names)}


def printable(text: str) -> str:
    """One line without the control characters, which SVG cannot hold."""
    return text if text.isprintable() else "".join(each if each.isprintable() else " " for each in text)


def width_of(labels: Iterable[str]) -> float:
    return LETTER * min(max(map(len, labels), default=0), LONGEST_LABEL)


def points(rows: pd.DataFrame, figure: str, **columns: Any) -> pd.DataFrame:
    """A figure as `value`, its interval as `lo` and `hi`, and more columns. Rows without a value are left out."""
    ends = {"value": figure, "lo": f"{figure}_lo", "hi": f"{figure}_hi"}
    found = pd.DataFrame({name: rows.get(column) for name, column in ends.items()}, rows.index).astype(float)
    return found.assign(**columns).dropna(subset="value")


def number_axis(title: str | None, domain: Sequence[float] | None = None, **axis: Any) -> Spec:
    scale = {"domain": list(domain), "nice": False, "padding": 5} if domain else {"zero": False, "padding": 5}
    return {"type": "quantitative", "title": title, "scale": scale | {"nice": False}, "axis": axis}


def name_axis(title: str | None, widest: float = 0, room: float = 2, label: str = SHORT_LABEL) -> Spec:
    """An axis of names in their order, or of numbers at even distances. They lean if the `widest` has no `room`."""
    axis = {"labelExpr": label, "labelAngle": -50 if widest > room - 2 else 0, "ticks": False, "labelPadding": 3}
    return {"type": "ordinal", "title": title, "axis": axis}


def curves(x: Spec, y: Spec | None = None, lines: Sequence[Line] = (), *, bands: bool = True) -> list[Spec]:
    """A curve per series over `x`, which `at` describes. A row's `floor` is drawn dashed, in its series' colour."""
    x, y = {"field": "x"} | x, y or number_axis(None)
    spread = {"x": x, "y": {"field": "lo"} | y, "y2": {"field": "hi"}, "color": _COLOUR}
    value, floor = ({"x": x, "y": {"field": name} | y} for name in ("value", "floor"))
    count = {"joinaggregate": [{"op": "count", "as": "length"}], "groupby": ["panel", "series"]}
    # A single point has a band of no width, and no line.
    alone = [count, {"filter": "datum.length == 1"}]
    whiskers = _layer({"type": "rule", "strokeWidth": 0.7, "opacity": 1 if bands else 0.3}, spread, "lo")
    floor_tick = _layer({"type": "tick", "orient": "horizontal", "size": 10}, floor | {"color": _COLOUR}, "floor")
    return [
        *_lines("y", y, lines),
        *([_layer({"type": "area", "opacity": 0.11, "orient": "vertical"}, spread, "lo")] if bands else []),
        whiskers | {"transform": [*alone * bands, *whiskers["transform"]]},
        _layer({"type": "line", "strokeDash": DASHED, "strokeWidth": 0.7}, floor | {"color": _COLOUR}, "floor"),
        floor_tick | {"transform": [*alone, *floor_tick["transform"]]},
        _layer({"type": "line", "orient": "vertical"}, value | {"color": _COLOUR}),
        _values({"type": "point"}, value | _SERIES),
    ]


def rings(x: Spec, name: str) -> Spec:
    """A ring around the points of curves whose row is `ringed`, with this name in the legend."""
    place = {"x": {"field": "x"} | x, "y": {"field": "value"} | number_axis(None)}
    layer = _layer({"type": "point", "size": 90}, place | _SERIES)
    return layer | {"transform": [{"filter": "datum.ringed"}, {"calculate": json.dumps(name), "as": "series"}]}


def dots(x: Spec, y_title: str, lines: Sequence[Line]) -> list[Spec]:
    """A band for each `at`, and in it a dot with its whisker per series."""
    band: Spec = {"y": {"field": "at", "scale": {"paddingInner": 0.3, "paddingOuter": 0.15}} | name_axis(y_title)}
    band["y"]["axis"] |= {"grid": True, "tickBand": "extent"}
    band["yOffset"] = {"field": "series", "type": "nominal", "scale": {"domain": {"expr": "series"}}}
    whisker = {"x": {"field": "lo"} | x, "x2": {"field": "hi"}, "color": _COLOUR}
    return [
        *_lines("x", x, lines),
        _layer({"type": "rule", "strokeWidth": 0.8}, band | whisker, "lo"),
        _values({"type": "point"}, band | {"x": {"field": "value"} | x} | _SERIES),
    ]


def ranked_dots(x: Spec, order: Sequence[str], lines: Sequence[Line]) -> list[Spec]:
    """A dot with its whisker for each `at`, in this order. A row's `floor` is a dash."""
    y = {"field": "at", "sort": list(order)} | name_axis(None)
    whisker: Spec = {"y": y, "x": {"field": "lo"} | x, "x2": {"field": "hi"}}
    return [
        *_lines("x", x, lines),
        _layer({"type": "tick", "color": _GREY, "size": 8}, {"y": y, "x": {"field": "floor"} | x}, "floor"),
        _layer({"type": "rule", "color": COLOURS[0], "strokeWidth": 0.8}, whisker, "lo"),
        _values({"type": "point", "color": COLOURS[0]}, {"y": y, "x": {"field": "value"} | x}),
    ]


def marks(x: Spec) -> Spec:
    """A dashed upright line at each panel's own `mark`."""
    rule = {"type": "rule", "color": _GREY, "strokeWidth": 0.8, "strokeDash": DASHED}
    return _layer(rule, {"x": {"field": "mark", "aggregate": "max"} | x}, "mark")


def heatmap(x: Spec, y: Spec, scheme: str) -> list[Spec]:
    """A cell at each `x` and `y`, with its `text` on a `shade` from 0 to 1. One with no shade stays white."""
    place: Spec = {"x": {"field": "x"} | x, "y": {"field": "y"} | y}
    for each in place.values():
        each["axis"] = each["axis"] | {"domain": False}
    shade = {"field": "shade", "type": "quantitative", "scale": {"scheme": scheme, "domain": [0, 1]}, "legend": None}
    fill = {"condition": {"test": "!isValid(datum.shade)", "value": "white"}} | shade
    ink = {"expr": "datum.shade > 0.62 ? 'white' : 'black'"}
    return [
        _values({"type": "rect", "stroke": "white", "strokeWidth": 0.5, "invalid": "show"}, place | {"fill": fill}),
        _layer({"type": "text", "fontSize": 6.5, "color": ink}, place | {"text": {"field": "text"}}),
    ]


def stacks(x: Spec, y: Spec, tick: str) -> list[Spec]:
    """A bar of height `value` on each `base`. The lowest has its whisker, and `tick` names the mark at `noise`."""
    x = {"field": "x"} | x
    bar = {"x": x, "y": {"field": "base"} | y, "y2": {"field": "top"}, "color": _COLOUR}
    whisker = _layer({"type": "rule", "strokeWidth": 0.8}, {"x": x, "y": {"field": "lo"} | y, "y2": {"field": "hi"}})
    noise = _layer({"type": "point", "size": 30}, {"x": x, "y": {"field": "noise"} | y} | _SERIES, "noise")
    bars = _values({"type": "bar", "orient": "vertical"}, bar)
    bars["transform"].append({"calculate": "datum.base + datum.value", "as": "top"})
    noise["transform"].append({"calculate": json.dumps(tick), "as": "series"})
    return [bars, whisker | {"transform": [{"filter": "datum.lowest && isValid(datum.lo)"}]}, noise]


def reliability(x_title: str, y_title: str) -> list[Spec]:
    """Points beside the diagonal, over a histogram of `n` from `start` to `end`, whose bars have a `height` up to 1."""
    x = number_axis(x_title, (0, 1), values=[0, 0.5, 1])
    y = number_axis(y_title, (-0.36, 1), values=[0, 0.5, 1])
    diagonal = {"x": {"field": "x"} | x, "y": {"field": "x"} | y}
    counts: Spec = {
        "x": {"field": "start"} | x,
        "x2": {"field": "end"},
        "y": {"field": "top"} | y,
        "y2": {"datum": -0.42},
    }
    numbers: Spec = {"x": {"field": "middle"} | x, "y": {"datum": -0.39}, "text": {"field": "n"}}
    whisker = {"x": {"field": "x"} | x, "y": {"field": "lo"} | y, "y2": {"field": "hi"}}
    return [
        _layer({"type": "line", "color": _GREY, "strokeDash": DOTTED}, diagonal)
        | {"data": {"values": [{"x": 0}, {"x": 1}]}},
        _layer({"type": "rect", "color": "#d1d1d1", "stroke": "white", "strokeWidth": 0.4}, counts)
        | {"transform": [{"calculate": "0.35 * datum.height - 0.42", "as": "top"}]},
        _layer({"type": "text", "angle": 270, "align": "left", "fontSize": 5.5}, numbers)
        | {"transform": [{"calculate": "(datum.start + datum.end) / 2", "as": "middle"}]},
        _layer({"type": "rule", "color": COLOURS[0], "strokeWidth": 0.8}, whisker, "lo"),
        _values({"type": "point", "color": COLOURS[0]}, {"x": {"field": "x"} | x, "y": {"field": "value"} | y}),
    ]


def _layer(mark: Spec, encoding: Mapping[str, Spec], needs: str | None = None) -> Spec:
    """Marks that a screen reader skips, of the rows that have the column which they need."""
    only = [{"filter": f"isValid(datum.{needs})"}] if needs else []
    return {"mark": mark | {"aria": False}, "encoding": encoding, "transform": only}


def _values(mark: Spec, encoding: Mapping[str, Spec]) -> Spec:
    """Marks that say where they are, what their value and its interval are, and any `more` of their row."""
    parts = [
        "(datum.panel ? datum.panel + ', ' : '') + (datum.series ? datum.series + ', ' : '')",
        "datum.at + ': ' + datum.shown + (datum.more ? ', ' + datum.more : '')",
    ]
    described = {**encoding, "description": {"field": "description"}}
    transform = [{"calculate": " + ".join(parts), "as": "description"}]
    return {"mark": mark | {"ariaRoleDescription": "value"}, "encoding": described, "transform": transform}


def _lines(channel: str, axis: Spec, lines: Sequence[Line]) -> list[Spec]:
    layers = []
    for line in lines:
        if pd.isna(line.value):
            continue
        mark = {"type": "rule", "color": _GREY, "strokeWidth": 0.8}
        encoding = {channel: {"field": "value"} | axis}
        data = {
            "data": {"values": [{"value": float(line.value), "at": line.name, "shown": number(line.value)}]},
            "is_line": True,
        }
        if line.name:
            scale = {"domain": [each.name for each in lines if each.name], "range": [e.dash for e in lines if e.name]}
            legend = {"symbolType": "stroke", "symbolSize": 200, "symbolStrokeWidth": 0.8, "symbolStrokeColor": _GREY}
            encoding["strokeDash"] = {"field": "at", "type": "nominal", "scale": scale, "title": None, "legend": legend}
            layers.append(_values(mark, encoding) | data)
        else:
            layers.append(_layer(mark | {"strokeDash": line.dash}, encoding) | data)
    return layers


def _shown(figures: Sequence[float], digits: int) -> str:
    """Rounded here as in the tables, since JavaScript rounds ties another way."""
    value, low, high, floor = figures
    text = estimate({"x": value, "x_lo": low, "x_hi": high}, "x", digits)
    return text if pd.isna(floor) else f"{text}, noise floor {number(floor, digits)}"


def _printable(key: str, value: object) -> object:
    return printable(value) if isinstance(value, str) and key not in ("model", "source") else value
