"""Reads a file of records. Every command and asset reads its input through here."""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from hlv_assets.errors import HlvError
from hlv_assets.files.csv_records import read_csv
from hlv_assets.files.json_records import read_json
from hlv_assets.files.record import Record
from hlv_assets.files.sheet_records import read_sheet
from hlv_assets.files.tables import Columns, Unnamed
from hlv_assets.files.text import MIB, check_size, read_lines, reading
from hlv_assets.files.values import check_nested, unique_keys

__all__ = ["Record", "read_records", "stream_records"]

MAX_FILE_BYTES = 32 * 1024 * MIB


def read_records(
    path: Path,
    expect: Collection[str] = (),
    encoding: str | None = None,
    under: str | None = None,
    unnamed: Unnamed = lambda _: None,
) -> list[Record]:
    """The records of a JSONL, JSON, CSV, TSV or Parquet file or of a workbook; never none. See `Columns`."""
    return list(stream_records(path, expect, encoding, under, unnamed))


def stream_records(
    path: Path,
    expect: Collection[str] = (),
    encoding: str | None = None,
    under: str | None = None,
    unnamed: Unnamed = lambda _: None,
) -> Iterator[Record]:
    """A file's records, one at a time. Only a workbook, or a single JSON document, is held in memory."""
    check_size(path := Path(path), MAX_FILE_BYTES)
    records = iter(_read(path, encoding, Columns(expect, unnamed, under)))
    if (first := next(records, None)) is None:
        raise HlvError(f"{path}: holds no records. Check that it is the right file.")
    yield first
    yield from records


def _read(path: Path, encoding: str | None, columns: Columns) -> Iterable[Record]:
    with reading(path), path.open("rb") as file:
        start, suffix = file.read(32), Path(path.name.lower().removesuffix(".gz")).suffix
    if start.startswith(b"version https://git-lfs"):
        raise HlvError(f"{path}: is a Git LFS pointer. Fetch the real file with `git lfs pull`.")
    if start.startswith(b"PAR1") or suffix == ".parquet":
        return _read_parquet(path)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_sheet(path, columns)
    if not (first := next((line.lstrip() for line in read_lines(path, encoding) if line.strip()), None)):
        return []
    if suffix in (".json", ".jsonl", ".ndjson") or (suffix not in (".csv", ".tsv") and first[0] in "[{"):
        return read_json(path, encoding, columns)
    return read_csv(path, encoding, columns)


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
