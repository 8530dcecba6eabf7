"""The packaged `.sql` files, and working connections to run them on."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import duckdb

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

Tables: TypeAlias = "dict[str, duckdb.DuckDBPyRelation | pd.DataFrame | pa.Table | pa.RecordBatchReader]"
"""Rows by the name of the table that they fill. Columns are matched by name and cast to the schema's types.

A stream of batches, which is for long texts, must have them already.
"""

MEMORY_LIMIT = "1GB"
"""DuckDB spills to disk past this, which keeps a grid of any size within a laptop's memory."""

COPYING_MEMORY_LIMIT = "400MB"
"""For work that only passes rows on. DuckDB would fill any amount with texts that it has already read."""


@cache
def sql_folder() -> Path:
    """Where the `.sql` files are: inside an installed package, or beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "sql" if (package / "sql").is_dir() else package.parent / "sql"


@cache
def sql_text(name: str) -> str:
    """The text of a file in `sql/`, which holds the SQL that belongs to no one study."""
    return (sql_folder() / name).read_text(encoding="utf-8")


def connect(spill_folder: Path | None = None, memory: str = MEMORY_LIMIT) -> duckdb.DuckDBPyConnection:
    """An in-memory connection. Its memory is bounded if it has a folder to spill to."""
    con = duckdb.connect()
    con.execute("SET enable_progress_bar = false")
    if spill_folder:
        limit_memory(con, spill_folder, memory)
    return con


def limit_memory(con: duckdb.DuckDBPyConnection, spill_folder: Path, memory: str) -> None:
    con.execute(f"SET memory_limit = '{memory}'; SET temp_directory = {literal(str(spill_folder))}")


def literal(text: str) -> str:
    """Text as an SQL string, for the statements that take no parameters."""
    return "'" + text.replace("'", "''") + "'"
