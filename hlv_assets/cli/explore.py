"""`hlv explore`."""

from argparse import Namespace
from contextlib import closing, suppress
from functools import partial

from duckdb import DuckDBPyConnection

from hlv_assets.cli.access import Listener
from hlv_assets.errors import HlvError
from hlv_assets.extensions import Extensions
from hlv_assets.hashing import fingerprint
from hlv_assets.overview.editions import published_editions
from hlv_assets.overview.report import page_of
from hlv_assets.overview.variants import variants_chapter
from hlv_assets.report.page import Page
from hlv_assets.report.server import explorer
from hlv_assets.store.database import open_database, open_published
from hlv_assets.store.edits import stamp
from hlv_assets.store.layout import Layout
from hlv_assets.studies.listed import STUDIES


def explore(args: Namespace) -> None:
    layout = Layout.find(args.project)
    open_published(layout).close()  # It says so if there are no results.
    with closing(Listener.open(args.host, args.port)) as listener, suppress(KeyboardInterrupt):
        app = explorer(partial(_page, layout), partial(_stamp, layout))
        listener.serve(app, "The results are at {link}\nThe page follows new ones. Ctrl-C stops the server.")


def _page(layout: Layout) -> Page:
    _check_columns(con := open_database(layout.database), layout)
    editions = published_editions(con, STUDIES)
    return page_of(editions, variants_chapter(editions))


def _stamp(layout: Layout) -> str:
    return fingerprint(stamp(layout.database))[:12] if layout.database.exists() else ""


def _check_columns(con: DuckDBPyConnection, layout: Layout) -> None:
    query = "SELECT schema_name, table_name, column_name FROM duckdb_columns() WHERE database_name = 'results'"
    present = set(con.execute(query).fetchall())
    for table in (table for study in STUDIES for table in study.tables(Extensions()).values()):
        for schema, column in ((schema, column) for schema in ("main", "variants") for column in table.columns):
            if (schema, table.name, column.name) not in present:
                raise HlvError(
                    f"{layout.database}: has no column {schema}.{table.name}.{column.name}, so an earlier release "
                    "wrote it, or it was edited. `hlv report` brings it up to date, with no model."
                )
