"""The study's SQL files and its tables."""

from functools import partial
from pathlib import Path

import duckdb
import pandas as pd

from hlv_assets.store.macros import define_macros, read_macros
from hlv_assets.store.schema import tables_in
from hlv_assets.store.sql import sql_in, sql_text
from hlv_assets.studies.calibration.budgets import SIZE_MACRO

text = partial(sql_in, Path(__file__).parent)

TABLES = tables_in(Path(__file__).parent)
"""The analyses fill theirs for one set of questions at a time. `sets.PUBLISHED` adds the set's name."""

MACROS = read_macros(f"{sql_text('ece.sql')}\n{SIZE_MACRO}")


def query(con: duckdb.DuckDBPyConnection, name: str, **parameters: object) -> pd.DataFrame:
    """The result of one of the files."""
    define_macros(con, MACROS)
    return con.execute(text(name), parameters).df()
