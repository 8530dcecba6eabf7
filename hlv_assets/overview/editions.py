"""The tables that a report is made from, variant by variant: those of a project's builds, or of a database."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from duckdb import DuckDBPyConnection

from hlv_assets.config.variants import BASE
from hlv_assets.report.elements import Chapter
from hlv_assets.store.sql import identifier, literal
from hlv_assets.work.assets import ModelAsset
from hlv_assets.work.study import Study
from hlv_assets.work.study_plan import StudyPlan
from hlv_assets.work.workspace import Workspace


class WholePlan(Protocol):
    """`planning.plan.Plan` is one. It cannot be imported here, since it plans these very assets."""

    @property
    def project(self) -> Workspace: ...

    @property
    def settings(self) -> Mapping[str, Any]: ...

    def studies_of(self, variant: str) -> Mapping[Study, StudyPlan]: ...

    def variants_of(self, study: Study) -> Sequence[str]: ...

    def unfinished(self) -> Sequence[str]: ...

    def is_built(self, study: Study, variant: str) -> bool: ...

    def tables_of(self, variant: str, con: DuckDBPyConnection) -> DuckDBPyConnection: ...


@dataclass(frozen=True)
class Edition:
    """One variant's tables, and the studies that have results of their own in it. A database has no plans for them."""

    variant: str
    con: DuckDBPyConnection
    plans: Mapping[Study, StudyPlan | None]

    def chapters(self) -> list[Chapter]:
        return [study.chapter(plan, self.con) for study, plan in self.plans.items()]


def planned_editions(plan: WholePlan, con: DuckDBPyConnection) -> list[Edition]:
    """`base`, whose tables `con` has, and each variant with the studies that it changes and that are finished."""
    found = [Edition(BASE, con, plan.studies_of(BASE))]
    changed_by = {study: plan.variants_of(study) for study in found[0].plans}
    for name in plan.project.config.variants:
        own = (study for study, names in changed_by.items() if name in names and plan.is_built(study, name))
        if plans := {study: plan.studies_of(name)[study] for study in own}:
            found.append(Edition(name, plan.tables_of(name, con), plans))
    return found


def published_editions(con: DuckDBPyConnection, studies: Sequence[Study]) -> list[Edition]:
    """`base`, and each variant with the studies whose results there differ from those of every earlier variant."""
    others = con.execute("SELECT DISTINCT variant FROM variants.settings WHERE variant <> ? ORDER BY ALL", [BASE])
    found, seen = [], set[object]()
    for place, variant in enumerate([BASE, *(name for (name,) in others.fetchall())]):
        tables = _tables_of(variant, con, f"memory.edition_{place}")
        sections = {section for (section,) in tables.execute("SELECT section FROM settings").fetchall()}
        digests = {study: _digest(study, tables) for study in studies if study.name in sections}
        plans = {study: None for study, digest in digests.items() if digest not in seen}
        seen.update(digests.values())
        found += [Edition(variant, tables, plans)] if plans or variant == BASE else []
    return found


def _tables_of(variant: str, con: DuckDBPyConnection, schema: str) -> DuckDBPyConnection:
    """The views get a schema of their own. Temporary ones would hide the tables that the schema `variants` reads."""
    names = con.sql("SELECT view_name FROM duckdb_views() WHERE schema_name = 'variants' INTERSECT SHOW TABLES")
    cursor = con.cursor().execute(f"CREATE SCHEMA {schema}; USE {schema}")
    for (name,) in names.fetchall():
        table = identifier(name)
        own = f"SELECT * EXCLUDE (variant) FROM results.variants.{table} WHERE variant = {literal(variant)}"
        is_whole = variant == BASE or name == "contrasts"
        cursor.execute(f"CREATE VIEW {table} AS {f'FROM results.main.{table}' if is_whole else own}")
    return cursor


def _digest(study: Study, con: DuckDBPyConnection) -> tuple[object, ...]:
    """Of the tables that follow from the models' work. They are far smaller than that."""
    names = (asset.name for asset in study.assets if not isinstance(asset, ModelAsset))
    return study.name, *(con.execute(f"SELECT sum(hash(t)) FROM {name} AS t").fetchall()[0] for name in names)
