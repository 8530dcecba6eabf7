"""`hlv explore`."""

import sys
from argparse import Namespace
from contextlib import suppress

import uvicorn
from duckdb import DuckDBPyConnection

from hlv_assets.cli.display import say
from hlv_assets.cli.listening import listen
from hlv_assets.errors import HlvError
from hlv_assets.extensions import Extensions
from hlv_assets.report.asset import page_of
from hlv_assets.report.editions import published_editions
from hlv_assets.report.server import explorer
from hlv_assets.report.variants import variants_chapter
from hlv_assets.store.database import open_published
from hlv_assets.store.edits import stamp
from hlv_assets.store.layout import Layout
from hlv_assets.studies.listed import STUDIES


def explore(args: Namespace) -> None:
    layout = Layout.find(args.project)
    with open_published(layout) as con, listen(args.host, args.port) as listener, suppress(KeyboardInterrupt):
        _check_columns(con, layout)
        editions = published_editions(con, STUDIES)
        address, port = listener.getsockname()
        page = page_of(editions, variants_chapter(editions))
        app = explorer(page, address, [args.host], stamp(layout.database))
        say(f"The results are at http://{args.host}:{port}, as they are now. Ctrl-C stops the server.")
        sys.stdout.flush()
        uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=2)).run([listener])


def _check_columns(con: DuckDBPyConnection, layout: Layout) -> None:
    query = "SELECT schema_name, table_name, column_name FROM duckdb_columns() WHERE database_name = 'results'"
    present = set(con.sql(query).fetchall())
    for table in (table for study in STUDIES for table in study.tables(Extensions()).values()):
        for schema, column in ((schema, column) for schema in ("main", "variants") for column in table.columns):
            if (schema, table.name, column.name) not in present:
                raise HlvError(
                    f"{layout.database}: has no column {schema}.{table.name}.{column.name}, so an earlier release "
                    "wrote it, or it was edited. `hlv report` brings it up to date, with no model."
                )
