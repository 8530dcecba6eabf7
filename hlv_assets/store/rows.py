"""From Python rows to a published table."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from hlv_assets.store.schema import Table

Row = dict[str, Any]

BATCH_CHARACTERS = 8_000_000
ROW_GROUP = 122_880
_OTHER_VALUE = 100

_SCALARS = {
    "VARCHAR": pa.large_string(),
    "BOOLEAN": pa.bool_(),
    "INTEGER": pa.int32(),
    "BIGINT": pa.int64(),
    "DOUBLE": pa.float64(),
}
_TYPES = _SCALARS | {f"{name}[]": pa.list_(kind) for name, kind in _SCALARS.items()}
_TYPES["MAP(VARCHAR, DOUBLE)"] = pa.map_(pa.string(), pa.float64())


def batched(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """Rows in lists of a bounded size, however long their texts are."""
    batch, size = list[Row](), 0
    for row in rows:
        batch.append(row)
        size += sum(len(value) if isinstance(value, str) else _OTHER_VALUE for value in row.values())
        if size >= BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def as_stream(table: Table, rows: Iterable[Row]) -> pa.RecordBatchReader:
    """Rows as a stream of a published table, which memory should not hold all at once."""
    batches = (batch for some in batched(rows) for batch in as_table(table, some).to_batches())
    return pa.RecordBatchReader.from_batches(as_table(table, []).schema, batches)


def as_batches(table: Table, rows: pa.Table) -> pa.RecordBatchReader:
    """Arrow rows as a stream with exactly the columns and types of a published table."""
    schema = as_table(table, []).schema
    return rows.select(schema.names).cast(schema).combine_chunks().to_reader(ROW_GROUP)


def as_table(table: Table, rows: Iterable[Mapping[str, Any]]) -> pa.Table:
    """Rows as a published table: its columns alone, with NULL for NaN."""
    rows = list(rows)
    return pa.table(
        {
            column.name: pa.array([row[column.name] for row in rows], _TYPES[column.type], from_pandas=True)
            for column in table.columns
        }
    )


def write_batches(path: Path, batches: pa.RecordBatchReader, **options: Any) -> None:
    """Write Parquet with a row group for each batch, so that neither its writer nor its readers hold more."""
    texts = [field.name for field in batches.schema if field.type in (pa.string(), pa.large_string())]
    with pq.ParquetWriter(path, batches.schema, use_dictionary=texts, **options) as writer:
        for batch in batches:
            writer.write_batch(batch)
