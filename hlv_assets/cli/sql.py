"""`hlv sql`."""

import json
import logging
import math
import re
import sys
from argparse import Namespace
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb

from hlv_assets.cli.display import show_table
from hlv_assets.errors import HlvError
from hlv_assets.files.text import read_text
from hlv_assets.files.write import write_csv
from hlv_assets.store.database import filled_tables, model_labelled_notice, open_database, open_published
from hlv_assets.store.layout import Layout
from hlv_assets.store.sql import sql_folder
from hlv_assets.studies.cross_cot.analysis.one_letter import one_letter_notice

log = logging.getLogger(__name__)

TABLE_ROWS = 1000

_OLD_TABLES = "If an earlier release wrote these tables, `hlv run` brings them up to date without a model."
_SCORES = re.compile("metrics|anova|control_effects|step_calibration|temperatures", re.IGNORECASE)


def sql(args: Namespace) -> None:
    query = _query(args)
    with open_database(args.database) if args.database else open_published(Layout.find(args.project)) as con:
        if query is None:
            _print(["table", "rows", "one_row_is"], iter(filled_tables(con)), args.format)
            return
        if notice := model_labelled_notice(con):
            log.info(notice)
        if _SCORES.search(query) and (warning := one_letter_notice(con)):
            log.warning(warning)
        try:
            for statement in con.extract_statements(query):
                # A read-only database would still let COPY write a file over it.
                if statement.type.name in ("COPY", "EXPORT", "ATTACH", "COPY_DATABASE"):
                    raise HlvError(f"hlv sql is read-only and runs no {statement.type.name}. See `hlv export`.")
            if columns := [column[0] for column in con.execute(query).description or ()]:
                _print(columns, _rows(con), args.format)
        except duckdb.Error as error:
            raise HlvError(f"{error}\n{_OLD_TABLES}" if args.query in _examples() else str(error)) from None


def _examples() -> dict[str, Path]:
    return {path.stem: path for path in (sql_folder() / "examples").glob("*.sql")}


def _query(args: Namespace) -> str | None:
    if args.file is None and args.query is None:
        return None
    if bool(args.file) == bool(args.query):
        raise HlvError("Give either a query or --file.")
    if args.query == "-":
        return sys.stdin.read()
    if args.file or (args.query.endswith(".sql") and (len(args.query.split()) == 1 or Path(args.query).is_file())):
        return read_text(args.file or Path(args.query))
    return read_text(example) if (example := _examples().get(args.query)) else args.query


def _print(columns: list[str], rows: Iterator[tuple[Any, ...]], style: str) -> None:
    if style == "table":
        show_table(columns, islice(rows, TABLE_ROWS))
        if next(rows, None):
            log.warning(f"Only the first {TABLE_ROWS:,} rows are shown. Use --format csv or json for all.")
    elif style == "csv":
        write_csv(None, columns, rows)
    elif len(set(columns)) < len(columns):
        raise HlvError("Two columns have the same name, which JSON cannot hold. Rename one with AS.")
    else:
        sys.stdout.write("[")
        for number, row in enumerate(rows):
            record = dict(zip(columns, map(_jsonable, row), strict=True))
            sys.stdout.write((",\n" if number else "") + json.dumps(record, default=str))
        print("]")


def _rows(con: duckdb.DuckDBPyConnection) -> Iterator[tuple[Any, ...]]:
    while batch := con.fetchmany(4096):
        yield from batch


def _jsonable(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_jsonable(part) for part in value]
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    return value
