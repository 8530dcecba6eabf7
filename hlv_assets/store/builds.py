"""Builds: the table rows of one partition of one asset, as Parquet files. The shards suffice to make them again."""

import glob
import json
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from hlv_assets.files.write import atomic
from hlv_assets.store.layout import write_json
from hlv_assets.store.rows import as_batches, write_batches
from hlv_assets.store.schema import Table
from hlv_assets.store.sql import Tables, literal

SHARED_TABLES = ("models", "settings")
"""Tables to which several builds may give the same rows."""

LONG_ROW_BYTES, PIECE_BYTES = 24_000, 48_000_000

_MANIFEST = "build.json"


@dataclass(frozen=True)
class Build:
    """`version` tells whether the build is up to date. `assumptions` are digests of the settings that its rows rest on.

    A build whose assumptions still hold is right, if perhaps incomplete, so it stays published until it is replaced.
    """

    folder: Path
    version: str
    assumptions: Sequence[str]
    where: Mapping[str, str]
    rows: Mapping[str, int] = field(default_factory=dict)
    pieces: Mapping[str, int] = field(default_factory=dict)
    """For each table whose texts are long, how many of its rows to publish at a time."""

    @property
    def name(self) -> str:
        return f"{self.folder.parent.name}/{self.folder.name}"

    @property
    def condition(self) -> str:
        """SQL that selects its rows in a published table."""
        return " AND ".join(f"{column} = {literal(value)}" for column, value in self.where.items()) or "true"

    def file(self, table: str) -> Path:
        return self.folder / f"{table}.{self.version}.parquet"


def was_built(folder: Path) -> bool:
    return any(folder.glob("*.json"))


def load_build(folder: Path) -> Build | None:
    """The stored build, unless it is absent or one of its files has changed."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        manifest = json.loads((folder / _MANIFEST).read_bytes())
        sizes = manifest.pop("bytes")
        build = Build(folder, **manifest)
        if all(build.file(table).stat().st_size == size for table, size in sizes.items()):
            return build
    return None


def save_build(build: Build, tables: Tables, schema: Mapping[str, Table]) -> Build:
    """Write the files, then switch to them by replacing the manifest. The caller holds the tables' lock."""
    rows, pieces = {}, {}
    for name, content in tables.items():
        with atomic(build.file(name)) as temporary:
            if isinstance(content, duckdb.DuckDBPyRelation):
                schema[name].conform(content).to_parquet(str(temporary), use_tmp_file=False)
            else:
                write_batches(
                    temporary, as_batches(schema[name], content) if isinstance(content, pa.Table) else content
                )
        about = pq.read_metadata(build.file(name))
        size = sum(about.row_group(number).total_byte_size for number in range(about.num_row_groups))
        rows[name] = about.num_rows
        if size > LONG_ROW_BYTES * about.num_rows > 0 and name not in SHARED_TABLES:
            pieces[name] = max(about.num_rows * PIECE_BYTES // size, 1)
    sizes = {name: build.file(name).stat().st_size for name in tables}
    manifest = {"version": build.version, "assumptions": build.assumptions, "where": build.where}
    write_json(build.folder / _MANIFEST, manifest | {"rows": rows, "pieces": pieces, "bytes": sizes})
    for path in set(build.folder.iterdir()) - {build.folder / _MANIFEST, *map(build.file, tables)}:
        path.unlink()
    return replace(build, rows=rows, pieces=pieces)


def drop_damaged(builds: Iterable[Build]) -> list[Build]:
    """Delete the builds that cannot be read, so that they are made again, and return them."""
    damaged = []
    for build in builds:
        try:
            for table in build.rows:
                duckdb.execute(f"SELECT max(hash(t)) FROM {scan([build.file(table)])} t").fetchall()
        except duckdb.Error:
            shutil.rmtree(build.folder)
            damaged.append(build)
    return damaged


def scan(files: Iterable[Path]) -> str:
    """SQL that reads Parquet files, whatever characters their paths hold."""
    paths = ", ".join(literal(glob.escape(str(path))) for path in files)
    return f"read_parquet([{paths}], hive_partitioning = false)"


def select(table: str, builds: Iterable[Build]) -> str | None:
    """SQL for a table's rows in some builds, or None if they have none."""
    files = [build.file(table) for build in builds if build.rows.get(table)]
    return f"SELECT {'DISTINCT' if table in SHARED_TABLES else ''} * FROM {scan(files)}" if files else None


def insert(con: duckdb.DuckDBPyConnection, into: str, table: str, builds: Sequence[Build], more: str = "") -> None:
    """Add a table's rows in some builds, after `more` columns, to another table. It may commit the open transaction.

    To write a row group, DuckDB holds 2,048 of its rows several times over. So long texts get groups of fewer rows.
    """
    start = f"INSERT INTO {into} BY NAME SELECT {more} *"
    if rows := select(table, [build for build in builds if table not in build.pieces]):
        con.execute(f"{start} FROM ({rows})")
    for build in builds:
        if size := build.pieces.get(table):
            for first in range(0, build.rows[table], size):
                piece = f"{scan([build.file(table)])} WHERE file_row_number BETWEEN {first} AND {first + size - 1}"
                con.execute(f"{start} FROM {piece}; COMMIT; CHECKPOINT; BEGIN")


def create_views(con: duckdb.DuckDBPyConnection, builds: Sequence[Build], tables: Iterable[Table]) -> None:
    """Make these tables visible, holding the rows of these builds."""
    views = []
    for table in tables:
        nulls = ", ".join(f'NULL::{column.type} AS "{column.name}"' for column in table.columns)
        rows = select(table.name, builds) or f"SELECT {nulls} LIMIT 0"
        views.append(f"CREATE OR REPLACE TEMP VIEW {table.name} AS {rows}")
    con.execute(";".join(views))
