"""Question sets are kept apart: each analysis, and the report, sees the tables of one set at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import pyarrow as pa
from duckdb import DuckDBPyConnection

from hlv_assets.store.schema import Column
from hlv_assets.store.sql import Tables
from hlv_assets.studies.calibration.questions.question import TRAPS
from hlv_assets.studies.calibration.sql import TABLES

_SET = Column("question_set", "VARCHAR", "The set of questions, as in `questions`.")
_BY_QUESTION = [name for name, table in TABLES.items() if "question_id" in (column.name for column in table.columns)]

_OF_SET = "question_id IN (SELECT question_id FROM questions WHERE question_set = ?)"

PUBLISHED = {
    name: table if name in _BY_QUESTION else replace(table, columns=(*table.columns, _SET))
    for name, table in TABLES.items()
}
"""The study's tables. Those that sum up many questions end with the name of their set."""


def each_set(con: DuckDBPyConnection) -> Iterator[tuple[str, DuckDBPyConnection]]:
    """Each set's name, and a connection on which the tables hold its rows alone, without the reasoning's text."""
    visible = {name for (name,) in con.execute("SHOW TABLES").fetchall()}
    with_sets = ["questions", *sorted(visible.intersection(TABLES).difference(_BY_QUESTION))]
    found = (
        con.execute(f"SELECT question_set FROM {table} WHERE question_set NOT NULL").fetchall() for table in with_sets
    )
    names = list(dict.fromkeys(name for rows in found for (name,) in rows)) or [TRAPS]
    if len(names) == 1:
        yield names[0], con
        return
    for name in names:
        cursor = con.cursor()
        for table in visible.intersection(TABLES):
            own = _OF_SET if table in _BY_QUESTION else "question_set = ?"
            rows = f"SELECT COLUMNS(lambda c: c <> 'reasoning') FROM {table} WHERE {own}"
            cursor.register(table, con.sql(rows, params=[name]).to_arrow_table())
        for table in visible.intersection(("models", "settings")):
            cursor.register(table, con.table(table).to_arrow_table())
        yield name, cursor


def by_set(con: DuckDBPyConnection, analysis: Callable[..., Tables], *arguments: Any) -> Tables:
    """The tables of an analysis, which takes a connection and the `arguments`, for all sets."""
    parts: dict[str, list[pa.Table]] = defaultdict(list)
    for name, tables in each_set(con):
        for table, rows in analysis(tables, *arguments).items():
            assert isinstance(rows, pa.Table)
            parts[table].append(rows.append_column(_SET.name, pa.repeat(name, len(rows))))
    return {table: pa.concat_tables(rows) for table, rows in parts.items()}
