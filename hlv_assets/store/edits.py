"""What users may have done to the published database: edited our tables, or made their own under our names."""

import logging
from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path

import duckdb

from hlv_assets.store.builds import Build, select
from hlv_assets.store.layout import Layout, read_json, write_json
from hlv_assets.store.schema import Table
from hlv_assets.store.sql import identifier

log = logging.getLogger(__name__)

_RELATIONS = """
    WITH relations AS (
        SELECT database_name, schema_name, table_name, 'TABLE' AS kind, comment FROM duckdb_tables()
        UNION ALL SELECT database_name, schema_name, view_name, 'VIEW', comment FROM duckdb_views()
    )
    SELECT table_name, kind, r.comment, kind = 'TABLE' AND bool_and(c.comment IS NOT NULL)
    FROM relations r JOIN duckdb_columns() c USING (database_name, schema_name, table_name)
    WHERE database_name = 'results' AND schema_name = ? GROUP BY table_name, kind, r.comment
"""


def stamp(database: Path) -> list[int]:
    status = database.stat()
    return [status.st_size, status.st_mtime_ns]


def published_digests(layout: Layout) -> dict[str, str] | None:
    """The digests of what the database holds. None if it has been written to since that was last known."""
    note = read_json(layout.tables / "published.json", "Delete it.")
    return note.get("digests", {}) if note.get("stamp") == stamp(layout.database) else None


def note_published(layout: Layout, file_stamp: list[int], digests: dict[str, str]) -> None:
    """Note that the database with this stamp holds the builds' rows."""
    write_json(layout.tables / "published.json", {"stamp": file_stamp, "digests": digests})


def differs(con: duckdb.DuckDBPyConnection, table: Table, builds: Sequence[Build]) -> bool:
    """Whether a published table has other rows than these builds."""
    rows = select(table.name, builds) or f"FROM {table.name} LIMIT 0"
    return checksum(con, table, table.name) != checksum(con, table, f"({rows})")


def checksum(con: duckdb.DuckDBPyConnection, table: Table, rows: str) -> object:
    """Stands for some rows that have a table's columns, whatever their order."""
    row = ", ".join(f'CAST("{column.name}" AS {column.type})' for column in table.columns)
    return con.execute(f"SELECT count(*), sum(hash({row})) FROM {rows}").fetchall()


def relations(con: duckdb.DuckDBPyConnection, schema: str) -> dict[str, tuple[str, str]]:
    """The kind and the comment of each table and view in a schema, by its name in small letters."""
    found = con.execute(_RELATIONS, [schema]).fetchall()
    return {name.lower(): (kind, comment or "") for name, kind, comment, _ in found}


def users_own(con: duckdb.DuckDBPyConnection, tables: Iterable[Table], filled: set[str]) -> list[tuple[str, str]]:
    """The name and kind of each table or view that has one of our names, but may hold something of a user's.

    Ours have a comment on every column. Besides, they have our own comment, or we have `filled` them, or nobody has.
    """
    ours, found = {table.name: table for table in tables}, []
    for name, kind, comment, all_described in con.execute(_RELATIONS, ["main"]).fetchall():
        if table := ours.get(name.lower()):
            known = comment == table.comment or name in filled
            if not (comment and all_described and (known or not con.execute(f"FROM {name} LIMIT 1").fetchall())):
                found.append((name, kind))
    return found


def set_aside(con: duckdb.DuckDBPyConnection, name: str, kind: str, schema: str = "main") -> None:
    """Keep a user's table or view under a free name."""
    taken = relations(con, schema)
    free = next(new for n in count(1) if (new := f"{name}_yours{n if n > 1 else ''}").lower() not in taken)
    indexes = "SELECT index_name FROM duckdb_indexes() WHERE schema_name = ? AND table_name = ?"
    for (index,) in con.execute(indexes, [schema, name]).fetchall():  # DuckDB renames no table that has one.
        con.execute(f"DROP INDEX {schema}.{identifier(index)}")
    con.execute(f"ALTER {kind} {schema}.{name} RENAME TO {free}")
    log.warning(f"The {kind.lower()} `{name}` is yours, but the results need its name. It is kept as `{free}`.")
