"""Opens the published database for reading."""

import logging
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import duckdb

from hlv_assets.errors import HlvError, suggestion
from hlv_assets.store.layout import Layout, check_format
from hlv_assets.store.sql import connect, identifier, literal

log = logging.getLogger(__name__)


def is_lock_conflict(error: duckdb.Error) -> bool:
    return "Could not set lock" in str(error)


def open_published(layout: Layout) -> duckdb.DuckDBPyConnection:
    """A project's results, with a warning if newer ones are waiting."""
    if layout.unpublished.exists():
        log.warning(f"Some results are unpublished: they are computed, but not yet in {layout.database.name}.")
    return open_database(layout.database)


def open_database(path: Path) -> duckdb.DuckDBPyConnection:
    """A read-only connection, which keeps its snapshot while runs publish newer results."""
    if not path.is_file():
        raise HlvError(f"{path}: there are no results yet. Run `hlv run`, or choose a project with --project.")
    con = connect()
    try:
        attach(con, path, read_only=True)
    except duckdb.Error as error:
        if is_lock_conflict(error):
            raise HlvError(
                f"{path}: another program has it open for writing, so nobody else can read it. "
                "Close it there, or open it there with read_only=True."
            ) from None
        raise unreadable(path, error) from None
    return con


class FilledTable(NamedTuple):
    name: str
    n_rows: int | None
    row: str


def filled_tables(con: duckdb.DuckDBPyConnection) -> list[FilledTable]:
    """The tables that have rows, each with what one row is.

    One that only variants fill goes by `variants.<name>`. A user's views are listed too, but are not run.
    """
    names = _names(con)
    query = "SELECT table_name, comment FROM duckdb_tables() WHERE (database_name, schema_name) = ('results', 'main')"
    comments = dict(con.execute(query).fetchall())

    def count(name: str) -> int:
        return con.execute(f"SELECT count(*) FROM {names[name]}").fetchall()[0][0] if name in names else 0

    found = []
    for (table,) in con.execute("SHOW TABLES").fetchall():
        row = re.split(r"(?<=\.) ", comments.get(table) or "")[0]  # The comment's first sentence.
        if table not in comments:
            found.append(FilledTable(table, None, row))
        elif n_rows := count(table):
            found.append(FilledTable(table, n_rows, row))
        elif n_rows := count(f"variants.{table}"):
            found.append(FilledTable(f"variants.{table}", n_rows, row))
    return found


def table_named(con: duckdb.DuckDBPyConnection, name: str) -> str:
    """A table's name as SQL, from a user's `metrics` or `variants.metrics`."""
    known = _names(con)
    if name not in known:
        alike = (each for each in known if ("." in each) == ("." in name))
        raise HlvError(f"There is no table '{name}'. {suggestion(name, alike)}")
    return known[name]


def _names(con: duckdb.DuckDBPyConnection) -> dict[str, str]:
    """Each public table's name as a user writes it, and as SQL."""
    query = "SELECT schema, name FROM (SHOW ALL TABLES) WHERE database = 'results' AND schema IN ('main', 'variants')"
    return {
        table if schema == "main" else f"{schema}.{table}": f"{schema}.{identifier(table)}"
        for schema, table in con.execute(query).fetchall()
    }


def model_labelled_notice(con: duckdb.DuckDBPyConnection) -> str | None:
    """A sentence for any output from a database whose items were not all labelled by people."""
    with suppress(duckdb.CatalogException):
        if rows := con.execute(
            "SELECT DISTINCT dataset FROM items WHERE label_origin = 'model' ORDER BY ALL"
        ).fetchall():
            return f"The label distributions of {', '.join(row[0] for row in rows)} are model-labelled, not human."
    return None


def attach(con: duckdb.DuckDBPyConnection, path: Path, *, read_only: bool) -> None:
    """Make a database the connection's default one, and refuse it if a newer release wrote it.

    `duckdb.connect(path)` would hand back the file that this process opened first, even after a newer one is published.
    """
    con.execute(f"ATTACH {literal(str(path))} AS results (READ_ONLY {read_only}); USE results")
    if con.execute("FROM duckdb_tables() WHERE schema_name = 'hlv' AND table_name = 'format'").fetchall():
        check_format(con.execute("SELECT max(format_version) FROM hlv.format").fetchall()[0][0], path)


def unreadable(path: Path, error: duckdb.Error) -> HlvError:
    return HlvError(
        f"{path}: cannot be opened ({error}). Move it away, with its .wal file if it has one, "
        "and `hlv run` rebuilds it from the shards."
    )
