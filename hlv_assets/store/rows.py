"""From Python rows to a published table."""

from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from hlv_assets.store.schema import Table

Row = dict[str, Any]

_SCALARS = {
    "VARCHAR": pa.large_string(),
    "BOOLEAN": pa.bool_(),
    "INTEGER": pa.int32(),
    "BIGINT": pa.int64(),
    "DOUBLE": pa.float64(),
}
_TYPES = _SCALARS | {f"{name}[]": pa.list_(kind) for name, kind in _SCALARS.items()}


def as_table(table: Table, rows: Iterable[Mapping[str, Any]]) -> pa.Table:
    """Rows as a published table: its columns alone, with NULL for NaN."""
    rows = list(rows)
    return pa.table(
        {
            column.name: pa.array([row[column.name] for row in rows], _TYPES[column.type], from_pandas=True)
            for column in table.columns
        }
    )
