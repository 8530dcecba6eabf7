"""A study is a folder of parts. Each part is an experiment or an analysis, in a folder of its own."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
from duckdb import DuckDBPyConnection
from pydantic import create_model

from hlv_assets.config.root import Config
from hlv_assets.config.section import Section
from hlv_assets.extensions import Extensions
from hlv_assets.report.elements import Chapter, Claim
from hlv_assets.store.schema import Table, read_tables, tables_in
from hlv_assets.store.sql import sql_text
from hlv_assets.work.assets import Kind, ModelAsset, TableAsset
from hlv_assets.work.checks import Check, read_checks
from hlv_assets.work.study_plan import StudyPlan
from hlv_assets.work.workspace import Workspace

CONTRAST_TABLES = read_tables(sql_text("contrasts.sql"))


class LaterWork(NamedTuple):
    """A kind of work that another part's asset does after its own, and the further tables that it fills."""

    asset: str
    kind: Kind
    tables: tuple[str, ...] = ()


@dataclass(frozen=True)
class Part:
    """What a folder's `assets.py` adds to its study, as `PART`. Its `schema.sql` and `checks/` are found beside it.

    assets:      in an order in which they can be built.
    later_work:  what it does in other parts' assets.
    settings:    the study's section, extended by the part's own settings.
    checks:      any that are not plain files.
    report:      its share of the study's chapter, from what the study's `results` returns.
    contrasts:   by the name of an asset, its rows of `contrasts`, from the plan and tables of `base` and of a variant.
    """

    assets: Sequence[TableAsset] = ()
    later_work: Sequence[LaterWork] = ()
    settings: type[Section] | None = None
    checks: Sequence[Check] = ()
    report: Callable[[Any], Chapter] | None = None
    contrasts: Mapping[str, Callable[[Any, DuckDBPyConnection, Any, DuckDBPyConnection], pa.Table]] = field(
        default_factory=dict
    )

    @property
    def works_in(self) -> set[str]:
        """The names of its own assets, and of those in which it has later work."""
        return {*(asset.name for asset in self.assets), *(later.asset for later in self.later_work)}


@dataclass(frozen=True)
class Comparison:
    """How the report compares a study's variants.

    claims:     the findings that one variant supports, from what the study's `results` returns.
    headlines:  SQL that selects the study's rows of `contrasts` which the report shows.
    unpaired:   from the tables of `base` and a variant, the datasets that get no contrasts, with the reason for each.
    """

    claims: Callable[[Any], Iterable[Claim]]
    headlines: str
    unpaired: Callable[[DuckDBPyConnection, DuckDBPyConnection], Mapping[str, str]] = lambda *_: {}


@dataclass(frozen=True, eq=False)
class Study:
    """What a folder's `study.py` defines, as `STUDY`. It runs when `hlv.yaml` has a section of the folder's name.

    part_names:  the folders of its parts, in the order of the method.
    settings:    the general settings, extended by the study's own sections.
    results:     what its chapter is made from, given its plan and a connection with all tables. `hlv explore` has
                 only the tables, and gives None for the plan.
    report:      the start of its chapter, to which the parts add theirs.
    schema:      its tables, to which a user's extensions may add columns. By default as the files define them.
    macros:      SQL macros to ship in the database, as `name(parameters) AS expression`.
    """

    name: str
    part_names: Sequence[str]
    settings: type[Config]
    plan_class: type[StudyPlan]
    results: Callable[[Any, DuckDBPyConnection], Any] = lambda _, con: con
    report: Callable[[Any], Chapter] = lambda _: Chapter()
    schema: Callable[[Extensions], Mapping[str, Table]] | None = None
    macros: Sequence[str] = ()
    comparison: Comparison | None = None

    @cached_property
    def folder(self) -> Path:
        return Path(import_module(f"hlv_assets.studies.{self.name}").__path__[0])

    @cached_property
    def parts(self) -> dict[Path, Part]:
        package = f"hlv_assets.studies.{self.name}"
        return {self.folder / name: import_module(f"{package}.{name}.assets").PART for name in self.part_names}

    @cached_property
    def assets(self) -> list[TableAsset]:
        """In an order in which they can be built."""
        found = {asset.name: asset for part in self.parts.values() for asset in part.assets}
        for part in self.parts.values():
            for name, kind, tables in part.later_work:
                asset = found[name]
                assert isinstance(asset, ModelAsset)
                found[name] = replace(asset, kinds=(*asset.kinds, kind), also_fills=(*asset.also_fills, *tables))
        return list(found.values())

    @cached_property
    def kinds(self) -> list[Kind]:
        return [kind for asset in self.assets if isinstance(asset, ModelAsset) for kind in asset.kinds]

    @cached_property
    def checks(self) -> list[Check]:
        return [each for folder, part in self.parts.items() for each in (*read_checks(folder / "checks"), *part.checks)]

    @cached_property
    def section(self) -> type[Section]:
        """The study's own section, with the settings of all its parts. Its name lets other processes unpickle it."""
        (own, _) = self.settings.model_fields[self.name].annotation.__args__  # type: ignore[union-attr]
        added = [part.settings for part in reversed(self.parts.values()) if part.settings]
        about = {"__module__": f"hlv_assets.studies.{self.name}.study", "__qualname__": "STUDY.section"}
        return type(own.__name__, (*added, own), {"__doc__": own.__doc__, **about})

    @cached_property
    def config(self) -> type[Config]:
        """`settings`, with that section."""
        whole: Any = {self.name: (self.section | None, self.settings.model_fields[self.name])}
        return create_model(self.settings.__name__, __base__=self.settings, **whole)

    def plan(self, project: Workspace) -> StudyPlan:
        return self.plan_class(project, getattr(project.config, self.name), self.kinds)

    def tables(self, extensions: Extensions) -> dict[str, Table]:
        """In the order of the assets that fill them."""
        schema = self.schema(extensions) if self.schema else tables_in(self.folder)
        return {name: schema[name] for asset in self.assets for name in (asset.name, *asset.also_fills)}

    def chapter(self, plan: StudyPlan | None, con: DuckDBPyConnection) -> Chapter:
        return self.chapter_of(self.results(plan, con))

    def chapter_of(self, results: Any) -> Chapter:
        return sum((part.report(results) for part in self.parts.values() if part.report), self.report(results))
