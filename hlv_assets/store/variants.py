"""The schema `variants`: every table again, as a view with a leading column `variant`.

A build that a variant shares with `base` is read from `main`, so a second cue does not copy the traces. Other builds
are stored once each, in the tables `hlv.variant_<table>`, whose column `part` has the build's version.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import duckdb

from hlv_assets.hashing import fingerprint
from hlv_assets.store.builds import SHARED_TABLES, Build, insert, scan
from hlv_assets.store.edits import checksum, relations, set_aside
from hlv_assets.store.schema import Column, Table
from hlv_assets.store.sql import literal

_OURS = "From hlv-assets, version "


@dataclass(frozen=True)
class _View:
    """One table in all variants. `builds` has those with rows in it, by variant, and `base` comes first."""

    table: Table
    builds: Mapping[str, Sequence[Build]]

    @property
    def stored(self) -> Table:
        """The private table."""
        part = Column("part", "VARCHAR", "The version of the build.")
        layout = fingerprint([(column.name, column.type) for column in self.table.columns])[:8]
        return replace(
            self.table, name=f"hlv.variant_{self.table.name}", comment=layout, columns=(part, *self.table.columns)
        )

    @property
    def own(self) -> dict[str, Build]:
        """The builds that `main` does not provide, by version."""
        _, *others = self.builds.values()
        return {build.version: build for builds in others for build in builds if not self._is_in_main(build)}

    @property
    def comment(self) -> str:
        return f"`{self.table.name}` in every variant. {_OURS}{fingerprint(self.query)[:8]}"

    @property
    def query(self) -> str:
        name, columns = self.table.name, ", ".join(f'"{column.name}"' for column in self.table.columns)
        if any(column.name == "variant" for column in self.table.columns):
            return f"SELECT {columns} FROM main.{name}"
        (base, _), *others = self.builds.items()
        branches = [f"SELECT {literal(base)} AS variant, {columns} FROM main.{name}"]
        distinct = "DISTINCT" if name in SHARED_TABLES else ""
        for variant, builds in others:
            rows = f"SELECT {distinct} {literal(variant)}, {columns}"
            if shared := [build.condition for build in builds if self._is_in_main(build)]:
                branches.append(f"{rows} FROM main.{name} WHERE {' OR '.join(shared)}")
            if versions := [literal(build.version) for build in builds if not self._is_in_main(build)]:
                branches.append(f"{rows} FROM {self.stored.name} WHERE part IN ({', '.join(versions)})")
        return " UNION ALL ".join(branches)

    def rows(self, build: Build) -> str:
        return f"SELECT {literal(build.version)} AS part, * FROM {scan([build.file(self.table.name)])}"

    def _is_in_main(self, build: Build) -> bool:
        return self.table.name not in SHARED_TABLES and build in next(iter(self.builds.values()))


def view_versions(tables: Iterable[Table], builds: Mapping[str, Sequence[Build]]) -> list[str]:
    """They change whenever a view does, or the rows behind it that `main` does not provide."""
    return [view.comment for view in _views(tables, builds)]


def _views(tables: Iterable[Table], builds: Mapping[str, Sequence[Build]]) -> list[_View]:
    return [_View(t, {name: [b for b in own if b.rows.get(t.name)] for name, own in builds.items()}) for t in tables]


def outdated_views(
    con: duckdb.DuckDBPyConnection, tables: Iterable[Table], builds: Mapping[str, Sequence[Build]], *, touched: bool
) -> list[_View]:
    """The views that are absent or list other builds. In a `touched` database, also those whose rows were edited."""
    present = relations(con, "variants")
    return [
        view
        for view in _views(tables, builds)
        if present.get(view.table.name) != ("VIEW", view.comment) or (touched and _was_edited(con, view))
    ]


def publish_views(con: duckdb.DuckDBPyConnection, views: Sequence[_View], *, touched: bool) -> None:
    """Replace some views, and bring the rows behind them up to date. The tables in `main` are there already."""
    con.execute("CREATE SCHEMA IF NOT EXISTS variants")
    present, private = relations(con, "variants"), relations(con, "hlv")
    for view in views:
        name = view.table.name
        if name in present and (present[name][0] != "VIEW" or _OURS not in present[name][1]):
            set_aside(con, name, present[name][0], "variants")
        _store_rows(con, view, can_keep=not touched and _has_its_columns(view, private))
        con.execute(f"CREATE OR REPLACE VIEW variants.{name} AS {view.query}")
        con.execute(f"COMMENT ON VIEW variants.{name} IS {literal(view.comment)}")


def _store_rows(con: duckdb.DuckDBPyConnection, view: _View, *, can_keep: bool) -> None:
    stored, own = view.stored, view.own
    if own and can_keep:
        con.execute(f"DELETE FROM {stored.name} WHERE part NOT IN ({', '.join(map(literal, own))})")
    else:
        con.execute(f"DROP TABLE IF EXISTS {stored.name}")
        if not own:
            return
        stored.create(con)
    there = {part for (part,) in con.execute(f"SELECT DISTINCT part FROM {stored.name}").fetchall()}
    for version, build in own.items():
        if version not in there:
            insert(con, stored.name, view.table.name, [build], f"{literal(version)} AS part,")


def _was_edited(con: duckdb.DuckDBPyConnection, view: _View) -> bool:
    if not view.own:
        return False
    wanted = " UNION ALL ".join(map(view.rows, view.own.values()))
    stored = view.stored
    is_there = _has_its_columns(view, relations(con, "hlv"))
    return not is_there or checksum(con, stored, stored.name) != checksum(con, stored, f"({wanted})")


def _has_its_columns(view: _View, private: Mapping[str, tuple[str, str]]) -> bool:
    return private.get(view.stored.name.removeprefix("hlv.")) == ("TABLE", view.stored.comment)
