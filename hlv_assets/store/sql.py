"""The packaged `.sql` files, and working connections to run them on."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import duckdb

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

Tables: TypeAlias = "dict[str, duckdb.DuckDBPyRelation | pd.DataFrame | pa.Table]"
"""Rows by the name of the table that they fill. Columns are matched by name and cast to the schema's types."""

MEMORY_LIMIT = "1GB"
"""DuckDB spills to disk past this, which keeps a grid of any size within a laptop's memory."""


@cache
def sql_folder() -> Path:
    """Where the `.sql` files are: inside an installed package, or beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "sql" if (package / "sql").is_dir() else package.parent / "sql"


@cache
def sql_text(name: str) -> str:
    """The text of a file in `sql/`, which holds the SQL that belongs to no one study."""
    return (sql_folder() / name).read_text(encoding="utf-8")


def connect(spill_folder: Path | None = None) -> duckdb.DuckDBPyConnection:
    """An in-memory connection. Its memory is bounded if it has a folder to spill to."""
    con = duckdb.connect()
    con.execute("SET enable_progress_bar = false")
    if spill_folder:
        con.execute(f"SET memory_limit = '{MEMORY_LIMIT}'; SET temp_directory = {literal(str(spill_folder))}")
    return con


def literal(text: str) -> str:
    """Text as an SQL string, for the statements that take no parameters."""
    return "'" + text.replace("'", "''") + "'"
