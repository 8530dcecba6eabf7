"""The packaged `.sql` files, and working connections to run them on."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypeVar

import duckdb

if TYPE_CHECKING:
    import pyarrow as pa

Tables: TypeAlias = "dict[str, duckdb.DuckDBPyRelation | pa.Table | pa.RecordBatchReader]"
"""Rows by the name of the table that they fill. Columns are matched by name and cast to the schema's types.

A stream of batches, which is for long texts, must have them already.
"""

MEMORY_LIMIT = "1GB"
"""DuckDB spills to disk past this, which keeps a grid of any size within a laptop's memory."""

COPYING_LIMITS = ("200MB", "400MB", "800MB", "3GB", "12GB", "48GB")
"""For work that only passes rows on. DuckDB fills any amount with texts that it has read, and needs 2,048 at once."""

_OUT_OF_MEMORY = re.compile("out of memory|failed to (pin|allocate)|could not allocate", re.IGNORECASE)

_SMALL_JOB_SECONDS = 1

_idle: list[duckdb.DuckDBPyConnection] = []

T = TypeVar("T")


@cache
def sql_folder() -> Path:
    """Where the `.sql` files are: inside an installed package, or beside it in a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "sql" if (package / "sql").is_dir() else package.parent / "sql"


@cache
def sql_text(name: str) -> str:
    """The text of a file in `sql/`, which holds the SQL that belongs to no one study."""
    return (sql_folder() / name).read_text(encoding="utf-8")


@cache
def sql_in(folder: Path, name: str) -> str:
    """The text of a study's file of SQL, in whichever of its folders that lies."""
    (path,) = folder.rglob(name)
    return path.read_text(encoding="utf-8")


def connect(spill_folder: Path | None = None, memory: str = MEMORY_LIMIT) -> duckdb.DuckDBPyConnection:
    """An in-memory connection. Its memory is bounded if it has a folder to spill to."""
    con = duckdb.connect()
    con.execute("SET enable_progress_bar = false")
    if spill_folder:
        con.execute(f"SET memory_limit = '{memory}'; SET temp_directory = {literal(str(spill_folder))}")
    return con


@contextmanager
def borrowed(spill_folder: Path, memory: str = MEMORY_LIMIT) -> Iterator[duckdb.DuckDBPyConnection]:
    """A connection for one block. Starting DuckDB takes longer than a small job, so an idle one is used again."""
    try:
        database = _idle.pop()
    except IndexError:
        database = connect().execute("SET enable_external_file_cache = false")
    start, is_reusable = time.monotonic(), False
    try:
        with database.cursor() as con:
            con.execute(f"SET memory_limit = '{memory}'; SET temp_directory = {literal(str(spill_folder))}")
            con.execute("SET enable_progress_bar = false; RESET threads; ATTACH ':memory:' AS block; USE block")
            yield con
        # After a large job it may hold memory, or be tied to its folder.
        if time.monotonic() - start < _SMALL_JOB_SECONDS and not spill_folder.exists():
            database.execute("DETACH block; DETACH DATABASE IF EXISTS results")
            is_reusable = True
    finally:
        if is_reusable:
            _idle.append(database)
        else:
            database.close()


def in_least_memory(work: Callable[[str], T], *, parallel: bool = False) -> T:
    """Do work that can be repeated, under the lowest of the copying limits that its texts fit into.

    Under the very lowest, DuckDB fills a table on one core, so `parallel` work skips it.
    """
    for memory in COPYING_LIMITS[parallel:-1]:
        try:
            return work(memory)
        except (duckdb.Error, OSError) as error:  # A stream of Arrow batches passes DuckDB's errors on as OSError.
            if not _OUT_OF_MEMORY.search(str(error)):
                raise
    return work(COPYING_LIMITS[-1])


def identifier(name: str) -> str:
    """A name as SQL, whatever characters it has."""
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    """Text as an SQL string, for the statements that take no parameters."""
    return "'" + text.replace("'", "''") + "'"
