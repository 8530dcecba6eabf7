"""What the UI shows of a materialization: its scores, a plot, and row counts."""

import json
import re
from collections.abc import Sequence
from typing import Any

import dagster as dg
import duckdb

from hlv_assets.config.variants import BASE
from hlv_assets.execution.tables import views
from hlv_assets.files.write import write_file
from hlv_assets.hashing import fingerprint
from hlv_assets.planning.graph import ASSETS, STUDY_OF, ancestors
from hlv_assets.planning.plan import Plan
from hlv_assets.report.figures import for_paper
from hlv_assets.store.builds import SHARED_TABLES, Build
from hlv_assets.work.assets import TableAsset
from hlv_assets.work.partitions import SUMMARY, Partition

PREVIEW_ROWS, PREVIEW_CHARACTERS = 8, 80
PREVIEW_SCORES, PREVIEW_COLUMNS = 6, 14


def describe(plan: Plan, asset: str, partitions: Sequence[Partition]) -> dict[Partition, dict[str, Any]]:
    """Metadata for partitions that belong to one model. They share a plot, which is that of their first variant."""
    definition, wanted = ASSETS[asset], plan.wanted(asset, partitions)
    unfinished = plan.unfinished(STUDY_OF.get(asset)) if definition.stage == SUMMARY else []
    gaps = {"lacks results of": ", ".join(unfinished)} if unfinished else {}
    if definition.file:
        path = definition.file(plan.project.layout)
        # `hlv ui` serves it at this address, which holds on whatever host and port the UI is reached by.
        links = {"open": dg.MetadataValue.url(f"/{path.name}"), "path": dg.MetadataValue.path(path)}
        return dict.fromkeys(partitions, gaps | links)
    builds = {each: build for each in wanted if (build := plan.stored(*each))}
    first, study = wanted[0].variant, plan.study(asset, wanted[0].variant)
    plotted = [build for each, build in builds.items() if each.variant == first]
    common = gaps | _plot(plan, definition, first, plotted) | (study.metadata() if study else {})
    found: dict[Partition, dict[str, Any]] = {partition: {} for partition in partitions}
    for each, build in builds.items():
        name = "preview" if each.variant == BASE else f"preview of the variant {each.variant}"
        more = {} if found[each.partition] else common | _counts(asset, build)
        found[each.partition] |= {name: _preview(plan, definition, each.variant, build)} | more
    return found


def markdown_table(rows: duckdb.DuckDBPyRelation, hidden: frozenset[str] = frozenset()) -> dg.MetadataValue:
    """The first rows. Their label `row`, if they have one, is followed by the scores: the columns with an interval."""
    names = [name for name in rows.columns if name not in hidden and not name.endswith(("_lo", "_hi", "_std"))]
    scores = [name for name in names if f"{name}_lo" in rows.columns]
    leading = [*(["row"] if "row" in names else []), *scores[:PREVIEW_SCORES]]
    shown = [*leading, *(name for name in names if name not in leading and name not in scores)][:PREVIEW_COLUMNS]
    places = [rows.columns.index(name) for name in shown]
    first = [[row[place] for place in places] for row in rows.limit(PREVIEW_ROWS).fetchall()]
    return dg.MetadataValue.md(markdown_rows(shown, first))


def markdown_rows(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Users' text is escaped, so that it stays text."""
    lines = [list(map(_cell, row)) for row in (headings, *rows)]
    lines.insert(1, ["---"] * len(headings))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _preview(plan: Plan, asset: TableAsset, variant: str, build: Build) -> dg.MetadataValue:
    with views(plan, [build, *filter(None, [plan.stored_settings(variant)])], [asset.name, "settings"]) as con:
        return markdown_table(con.sql(asset.preview or f"FROM {asset.name}"), frozenset(build.where))


def _counts(asset: str, build: Build) -> dict[str, Any]:
    own = {"dagster/partition_row_count" if build.where else "dagster/row_count": build.rows[asset]}
    return own | {f"rows in {table}": count for table, count in build.rows.items()}


def _plot(plan: Plan, asset: TableAsset, variant: str, builds: list[Build]) -> dict[str, Any]:
    """`hlv ui` draws the plot when it is looked at, which spares each run the renderer's start and its memory."""
    if not asset.plot or not builds:
        return {}
    upstream = plan.builds(*sorted(ancestors(asset.name)), variant=variant)
    tables = [*STUDY_OF[asset.name].tables(plan.project.extensions()), *SHARED_TABLES]
    with views(plan, [*upstream, *filter(None, [plan.stored_settings(variant)]), *builds], tables) as con:
        chart = asset.plot(plan.context(asset.name, variant), con)
        if not chart:
            return {}
        spec = for_paper(chart)
    name = fingerprint(spec)
    write_file(plan.project.layout.plots / f"{name}.json", json.dumps(spec))
    return {"plot": dg.MetadataValue.md(f"![{asset.name}](/plots/{name}.png)")}


def _cell(value: object) -> str:
    text = " ".join(_text(value).split())
    short = text if len(text) <= PREVIEW_CHARACTERS else text[: PREVIEW_CHARACTERS - 1] + "…"
    unbroken = short.replace(" ", "\N{NO-BREAK SPACE}")  # The UI would wrap at every space, and make rows tall.
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", unbroken)


def _text(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_text, value))}]"
    return "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
