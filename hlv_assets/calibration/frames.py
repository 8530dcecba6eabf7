"""From SQL to DataFrames, and from rows to published tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import duckdb
import pandas as pd
import pyarrow as pa

from hlv_assets.store.schema import tables
from hlv_assets.store.sql import sql_text

Row = dict[str, Any]

_ARROW_TYPES = {
    "VARCHAR": pa.string(),
    "VARCHAR[]": pa.list_(pa.string()),
    "BOOLEAN": pa.bool_(),
    "INTEGER": pa.int32(),
    "BIGINT": pa.int64(),
    "DOUBLE": pa.float64(),
}


def query(con: duckdb.DuckDBPyConnection, name: str, **parameters: object) -> pd.DataFrame:
    """The result of `sql/calibration/<name>.sql`."""
    con.execute(sql_text("ece"))
    return con.execute(sql_text(f"calibration/{name}"), parameters).df()


def table(name: str, rows: Sequence[Mapping[str, Any]]) -> pa.Table:
    """Rows as the published table `name`: its columns alone, with NULL for NaN."""
    return pa.table(
        {
            column.name: pa.array([row[column.name] for row in rows], _ARROW_TYPES[column.type], from_pandas=True)
            for column in tables()[name].columns
        }
    )
