"""Reads a file of records. Every command and asset reads its input through here."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from hlv_assets.errors import HlvError
from hlv_assets.files.csv_records import read_csv
from hlv_assets.files.json_records import read_json
from hlv_assets.files.record import Record
from hlv_assets.files.text import MIB, check_size, detect_encoding, read_lines, reading
from hlv_assets.files.values import check_nested, unique_keys

__all__ = ["Record", "read_records", "stream_records"]

MAX_FILE_BYTES = 32 * 1024 * MIB


def read_records(path: Path, expect: Collection[str] = ()) -> list[Record]:
    """The records of a JSONL, JSON, CSV, TSV or Parquet file; never none.

    `expect` names columns that the file may have, which tell its header from a title above it.
    """
    return list(stream_records(path, expect))


def stream_records(path: Path, expect: Collection[str] = ()) -> Iterator[Record]:
    """The same, one at a time. Only a file that is a single JSON document is held in memory."""
    path = Path(path)
    check_size(path, MAX_FILE_BYTES)
    with reading(path), path.open("rb") as file:
        is_parquet = file.read(4) == b"PAR1" or path.suffix.lower() == ".parquet"
    records = iter(_read_parquet(path) if is_parquet else _read_text_records(path, expect))
    if (first := next(records, None)) is None:
        raise HlvError(f"{path}: holds no records. Check that it is the right file.")
    yield first
    yield from records


def _read_text_records(path: Path, expect: Collection[str]) -> Iterable[Record]:
    encoding = detect_encoding(path)
    first = next((line.lstrip() for line in read_lines(path, encoding) if line.strip()), None)
    if first is None:
        return []
    suffix = path.suffix.lower()
    if suffix in (".json", ".jsonl", ".ndjson") or (suffix not in (".csv", ".tsv") and first[0] in "[{"):
        return read_json(path, encoding)
    return read_csv(path, encoding, expect)


def _read_parquet(path: Path) -> Iterator[Record]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with pq.ParquetFile(path, buffer_size=MIB, pre_buffer=False) as file:
            unique_keys([(name, None) for name in file.schema_arrow.names])
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            if sum(group.total_byte_size for group in groups) > MAX_FILE_BYTES:
                raise HlvError(f"{path}: unpacks to more than the limit of {MAX_FILE_BYTES // MIB:,} MiB. Split it.")
            rows = (row for batch in file.iter_batches(128) for row in batch.to_pylist(maps_as_pydicts="strict"))
            for number, row in enumerate(rows, 1):
                check_nested(row)
                yield Record(row, f"{path}:row {number}")
    except (pa.ArrowException, OSError, ValueError, KeyError, OverflowError) as error:
        raise HlvError(f"{path}: cannot be read as Parquet: {error}") from None
