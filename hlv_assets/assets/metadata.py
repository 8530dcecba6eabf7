"""What the UI shows of a materialization: its scores, a plot, and row counts."""

import base64
import re
from collections.abc import Mapping
from typing import Any

import dagster as dg
import duckdb

from hlv_assets.execution.tables import views
from hlv_assets.planning.graph import ASSETS, ancestors
from hlv_assets.planning.plan import Plan
from hlv_assets.report.canvas import render
from hlv_assets.store.builds import Build
from hlv_assets.studies.base import Partition, TableAsset

PREVIEW_ROWS, PREVIEW_CHARACTERS = 8, 80
PREVIEW_SCORES, PREVIEW_COLUMNS = 6, 14


def describe(plan: Plan, asset: str, builds: Mapping[Partition, Build]) -> dict[Partition, dict[str, Any]]:
    """Metadata for partitions that belong to one model. They share a plot."""
    definition, study = ASSETS[asset], plan.study(asset)
    if definition.file:
        path = definition.file(plan.project.layout)
        # `hlv ui` serves it at this address, which holds on whatever host and port the UI is reached by.
        links = {"open": dg.MetadataValue.url(f"/{path.name}"), "path": dg.MetadataValue.path(path)}
        return dict.fromkeys(builds, links)
    common = _plot(plan, definition, list(builds.values())) | (study.metadata() if study else {})
    return {
        partition: _preview(plan, definition, build) | common | _counts(asset, build)
        for partition, build in builds.items()
    }


def markdown_table(rows: duckdb.DuckDBPyRelation, hidden: frozenset[str] = frozenset()) -> dg.MetadataValue:
    """The first rows. Their label `row`, if they have one, is followed by the scores: the columns with an interval.

    Users' text is escaped, so that it stays text.
    """
    names = [name for name in rows.columns if name not in hidden and not name.endswith(("_lo", "_hi", "_std"))]
    scores = [name for name in names if f"{name}_lo" in rows.columns]
    leading = [*(["row"] if "row" in names else []), *scores[:PREVIEW_SCORES]]
    shown = [*leading, *(name for name in names if name not in leading and name not in scores)][:PREVIEW_COLUMNS]
    places = [rows.columns.index(name) for name in shown]
    lines = [[_cell(row[place]) for place in places] for row in (rows.columns, *rows.limit(PREVIEW_ROWS).fetchall())]
    lines.insert(1, ["---"] * len(shown))
    return dg.MetadataValue.md("\n".join(f"| {' | '.join(line)} |" for line in lines))


def _preview(plan: Plan, asset: TableAsset, build: Build) -> dict[str, Any]:
    with views(plan, [build, *filter(None, [plan.stored_settings()])], [asset.name, "settings"]) as con:
        return {"preview": markdown_table(con.sql(asset.preview or f"FROM {asset.name}"), frozenset(build.where))}


def _counts(asset: str, build: Build) -> dict[str, Any]:
    own = {"dagster/partition_row_count" if build.where else "dagster/row_count": build.rows[asset]}
    return own | {f"rows in {table}": count for table, count in build.rows.items()}


def _plot(plan: Plan, asset: TableAsset, builds: list[Build]) -> dict[str, Any]:
    if not asset.plot or not builds:
        return {}
    upstream = [*plan.builds(*sorted(ancestors(asset.name))), *filter(None, [plan.stored_settings()])]
    with views(plan, [*upstream, *builds]) as con:
        chart = asset.plot(plan.context(asset.name), con)
    if not chart:
        return {}
    png = base64.b64encode(render(chart.draw, chart.note, ["png"])[0]).decode()
    return {"plot": dg.MetadataValue.md(f"![{asset.name}](data:image/png;base64,{png})")}


def _cell(value: object) -> str:
    text = " ".join(_text(value).split())
    short = text if len(text) <= PREVIEW_CHARACTERS else text[: PREVIEW_CHARACTERS - 1] + "…"
    unbroken = short.replace(" ", "\N{NO-BREAK SPACE}")  # The UI would wrap at every space, and make rows tall.
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", unbroken)


def _text(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_text, value))}]"
    return "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
