"""SQL macros: for a working connection, and as part of the published database."""

import re
from collections.abc import Sequence

import duckdb

from hlv_assets.hashing import fingerprint
from hlv_assets.store.sql import literal

_MACRO = re.compile(r"^CREATE MACRO (.*?);$", re.MULTILINE | re.DOTALL)
_OURS = "From hlv-assets, version "


def read_macros(text: str) -> list[str]:
    """The definitions in a file of `CREATE MACRO` statements, each as `name(parameters) AS expression`."""
    return _MACRO.findall(text)


def define_macros(con: duckdb.DuckDBPyConnection, macros: Sequence[str]) -> None:
    """Define macros for as long as the connection is open."""
    con.execute(";".join(f"CREATE OR REPLACE TEMP MACRO {macro}" for macro in macros))


def macros_to_publish(con: duckdb.DuckDBPyConnection, macros: Sequence[str]) -> list[str]:
    """The macros that the database lacks, or has in another version. A user's own macro keeps its name."""
    query = "SELECT function_name, coalesce(comment, '') FROM duckdb_functions() WHERE database_name = 'results'"
    present = dict(con.execute(f"{query} AND schema_name = 'main'").fetchall())
    comments = ((macro, present.get(_name(macro), _OURS)) for macro in macros)
    return [macro for macro, comment in comments if comment.startswith(_OURS) and comment != _comment(macro)]


def publish_macros(con: duckdb.DuckDBPyConnection, macros: Sequence[str]) -> None:
    for macro in macros_to_publish(con, macros):
        con.execute(f"CREATE OR REPLACE MACRO {macro}; COMMENT ON MACRO {_name(macro)} IS {literal(_comment(macro))}")


def _name(macro: str) -> str:
    return macro.partition("(")[0]


def _comment(macro: str) -> str:
    return _OURS + fingerprint(macro)[:8]
