"""The asset `report`, which follows every study."""

from collections.abc import Sequence
from dataclasses import replace

from duckdb import DuckDBPyConnection

from hlv_assets.files.write import write_file
from hlv_assets.overview.editions import Edition, WholePlan, planned_editions
from hlv_assets.overview.variants import planned_variants_chapter
from hlv_assets.report.elements import Chapter, of_variant
from hlv_assets.report.page import Page, Part
from hlv_assets.report.wording import listed
from hlv_assets.store.sql import Tables
from hlv_assets.work.assets import TableAsset
from hlv_assets.work.partitions import SUMMARY, Partition
from hlv_assets.work.study_plan import Assumptions


def report_asset(assets: Sequence[TableAsset], contrasts: TableAsset) -> TableAsset:
    """The report reads all the given assets, and depends on `contrasts` and on those that no other one does."""
    upstream = {name for asset in assets for name in asset.deps}
    return TableAsset(
        name="report",
        description="One self-contained HTML file, `report.html`, with the findings, the figures and their origin.",
        stage=SUMMARY,
        build=_write_report,
        deps=tuple(asset.name for asset in (*assets, contrasts) if asset.name not in upstream),
        reads=tuple(asset.name for asset in (*assets, contrasts)),
        assumes=_settings,
        file=lambda layout: layout.report,
    )


def page_of(editions: Sequence[Edition], on_variants: Chapter) -> Page:
    """The chapter on the variants joins those of `base`, which comes first."""
    base, *others = (Part(each.variant, each.con, _chapters(each, editions)) for each in editions)
    return Page([replace(base, chapters=[*base.chapters, on_variants]), *others])


def chapters(plan: WholePlan, con: DuckDBPyConnection) -> list[Chapter]:
    """The chapters of `base`: one for each study that is switched on, and one on the variants."""
    editions = planned_editions(plan, con)
    return [*_chapters(editions[0], editions), planned_variants_chapter(plan, editions)]


def _chapters(edition: Edition, among: Sequence[Edition]) -> list[Chapter]:
    return [of_variant(each, edition.variant) if len(among) > 1 else each for each in edition.chapters()]


def _settings(plan: WholePlan, partition: Partition) -> Assumptions:
    overlays = {f"variants.{name}": overlay for name, overlay in plan.project.config.variants.items()}
    return {**plan.settings, **overlays}


def _write_report(plan: WholePlan, partition: Partition, con: DuckDBPyConnection) -> Tables:
    editions = planned_editions(plan, con)
    left = listed(plan.unfinished())
    notice = left and f"Work is left for {left}, so some results are missing here. hlv status says which, and why."
    page = page_of(editions, replace(planned_variants_chapter(plan, editions), notice=notice)).as_file()
    write_file(plan.project.layout.report, page)
    return {}
