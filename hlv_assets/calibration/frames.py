"""From the study's SQL to DataFrames."""

import duckdb
import pandas as pd

from hlv_assets.store.sql import sql_text


def query(con: duckdb.DuckDBPyConnection, name: str, **parameters: object) -> pd.DataFrame:
    """The result of `sql/calibration/<name>.sql`."""
    con.execute(sql_text("ece"))
    return con.execute(sql_text(f"calibration/{name}"), parameters).df()
