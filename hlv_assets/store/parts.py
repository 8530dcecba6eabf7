"""Parts: the table rows of one partition of one asset, as Parquet files. They can all be rebuilt from the shards."""

import glob
import json
import shutil
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import duckdb

from hlv_assets.files.write import atomic
from hlv_assets.store import schema
from hlv_assets.store.layout import Layout, write_json
from hlv_assets.store.sql import Tables, literal

SHARED_TABLES = ("models", "settings")
"""Tables to which several parts give the same rows."""


@dataclass(frozen=True)
class Part:
    """`version` tells whether the part is up to date. `basis` lists the settings that its rows assume.

    A part whose basis still holds is right, if perhaps incomplete, so it stays published until it is rebuilt.
    """

    folder: Path
    version: str
    basis: Sequence[str]
    where: Mapping[str, str]
    rows: Mapping[str, int] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"{self.folder.parent.name}/{self.folder.name}"

    def file(self, table: str) -> Path:
        return self.folder / f"{table}.{self.version}.parquet"


def load_part(folder: Path) -> Part | None:
    """The stored part, unless it is absent or one of its files has changed."""
    with suppress(OSError, ValueError, KeyError):
        manifest = json.loads((folder / "part.json").read_bytes())
        part = Part(folder, manifest["version"], manifest["basis"], manifest["where"], manifest["rows"])
        if all(part.file(table).stat().st_size == size for table, size in manifest["bytes"].items()):
            return part
    return None


def save_part(layout: Layout, con: duckdb.DuckDBPyConnection, part: Part, tables: Tables) -> Part:
    """Write the files, then switch to them by replacing the manifest. The caller holds the tables' lock."""
    rows = {}
    for name, content in tables.items():
        con.register("new_rows", content)
        with atomic(part.file(name)) as temporary:
            schema.tables()[name].conform(con.table("new_rows")).to_parquet(str(temporary), use_tmp_file=False)
        rows[name] = con.sql(f"SELECT count(*) FROM {scan([part.file(name)])}").fetchall()[0][0]
    sizes = {name: part.file(name).stat().st_size for name in tables}
    layout.tables.mkdir(parents=True, exist_ok=True)
    layout.unpublished.touch()
    manifest = {"version": part.version, "basis": part.basis, "where": part.where, "rows": rows, "bytes": sizes}
    write_json(part.folder / "part.json", manifest)
    for path in set(part.folder.iterdir()) - {part.folder / "part.json", *map(part.file, tables)}:
        path.unlink()
    return Part(part.folder, part.version, part.basis, part.where, rows)


def drop_damaged(parts: Iterable[Part]) -> list[Part]:
    """Delete the parts that cannot be read, so that they are rebuilt, and return them."""
    damaged = []
    for part in parts:
        try:
            for table in part.rows:
                duckdb.execute(f"SELECT max(hash(t)) FROM {scan([part.file(table)])} t").fetchall()
        except duckdb.Error:
            shutil.rmtree(part.folder)
            damaged.append(part)
    return damaged


def scan(files: Iterable[Path]) -> str:
    """SQL that reads Parquet files, whatever characters their paths hold."""
    paths = ", ".join(literal(glob.escape(str(path))) for path in files)
    return f"read_parquet([{paths}], hive_partitioning = false)"


def select(table: str, parts: Iterable[Part]) -> str | None:
    """SQL for a table's rows in some parts, or None if they have none."""
    files = [part.file(table) for part in parts if part.rows.get(table)]
    return f"SELECT {'DISTINCT' if table in SHARED_TABLES else ''} * FROM {scan(files)}" if files else None


def create_views(con: duckdb.DuckDBPyConnection, parts: Sequence[Part]) -> None:
    """Make every published table visible, holding the rows of these parts."""
    views = []
    for name, table in schema.tables().items():
        nulls = ", ".join(f'NULL::{column.type} AS "{column.name}"' for column in table.columns)
        views.append(f"CREATE OR REPLACE TEMP VIEW {name} AS {select(name, parts) or f'SELECT {nulls} LIMIT 0'}")
    con.execute(";".join(views))
