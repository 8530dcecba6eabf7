"""What the UI shows of a materialization: row counts, a preview and a plot."""

import base64
import re
from collections.abc import Mapping
from typing import Any

import dagster as dg
import duckdb

from hlv_assets.pipeline.building import views
from hlv_assets.pipeline.graph import Partition
from hlv_assets.pipeline.plan import Plan
from hlv_assets.report import key_plot
from hlv_assets.store.parts import Part, scan
from hlv_assets.store.sql import connect

PLOTTED = ("metrics", "anova", "step_calibration", "calibration", "stopping")
PREVIEW_ROWS, PREVIEW_COLUMNS, PREVIEW_CHARACTERS = 5, 14, 80


def describe(plan: Plan, asset: str, built: Mapping[Partition, Part]) -> dict[Partition, dict[str, Any]]:
    """Metadata for partitions that belong to one model. They share a plot."""
    common = _plot(plan, asset, list(built.values()))
    if asset == "report":
        common["path"] = dg.MetadataValue.path(plan.project.layout.report)
    if plan.cross_cot and plan.study(asset) is plan.cross_cot:
        labelled = [name for name, items in plan.cross_cot.datasets.items() if items[0].label_origin == "model"]
        common |= {"model-labelled datasets": ", ".join(labelled)} if labelled else {}
    with connect() as con:
        return {partition: _rows(con, asset, part) | common for partition, part in built.items()}


def markdown_table(rows: duckdb.DuckDBPyRelation) -> dg.MetadataValue:
    """The first rows and columns. Users' text is escaped, so that it stays text."""
    shown = [place for place, name in enumerate(rows.columns) if not name.endswith(("_lo", "_hi"))][:PREVIEW_COLUMNS]
    lines = [[_cell(row[place]) for place in shown] for row in (rows.columns, *rows.limit(PREVIEW_ROWS).fetchall())]
    lines.insert(1, ["---"] * len(shown))
    return dg.MetadataValue.md("\n".join(f"| {' | '.join(line)} |" for line in lines))


def _rows(con: duckdb.DuckDBPyConnection, asset: str, part: Part) -> dict[str, Any]:
    if asset not in part.rows:
        return {}
    return {
        "dagster/partition_row_count" if part.where else "dagster/row_count": part.rows[asset],
        **{f"rows in {table}": count for table, count in part.rows.items()},
        "preview": markdown_table(con.sql(f"FROM {scan([part.file(asset)])}")),
    }


def _plot(plan: Plan, asset: str, parts: list[Part]) -> dict[str, Any]:
    if asset not in PLOTTED or not parts:
        return {}
    with views(plan, [*plan.parts("items", "traces", "questions"), *parts]) as con:
        png = key_plot(con, asset, plan.project.config.probability_mode)
    return (
        {"plot": dg.MetadataValue.md(f"![{asset}](data:image/png;base64,{base64.b64encode(png).decode()})")}
        if png
        else {}
    )


def _cell(value: object) -> str:
    text = " ".join(("" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)).split())
    short = text if len(text) <= PREVIEW_CHARACTERS else text[: PREVIEW_CHARACTERS - 1] + "…"
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", short)
