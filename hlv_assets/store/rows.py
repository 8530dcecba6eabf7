"""From Python rows to a published table."""

from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from hlv_assets.store.schema import tables

Row = dict[str, Any]

_SCALARS = {
    "VARCHAR": pa.large_string(),
    "BOOLEAN": pa.bool_(),
    "INTEGER": pa.int32(),
    "BIGINT": pa.int64(),
    "DOUBLE": pa.float64(),
}
_TYPES = _SCALARS | {f"{name}[]": pa.list_(kind) for name, kind in _SCALARS.items()}


def as_table(name: str, rows: Iterable[Mapping[str, Any]]) -> pa.Table:
    """Rows as the published table `name`: its columns alone, with NULL for NaN."""
    rows = list(rows)
    return pa.table(
        {
            column.name: pa.array([row[column.name] for row in rows], _TYPES[column.type], from_pandas=True)
            for column in tables()[name].columns
        }
    )
