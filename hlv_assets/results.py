"""A project's published tables, for reading. Nothing here runs a project's extensions."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import pandas as pd

from hlv_assets.errors import HlvError
from hlv_assets.store.database import filled_tables, open_database, open_published, table_named
from hlv_assets.store.layout import Layout
from hlv_assets.studies.cross_cot.text.prefixes import prefixes


class Results:
    """A snapshot of a project's published tables. It is read-only, and holds up no run."""

    def __init__(self, path: str | Path | None = None) -> None:
        is_file = path is not None and Path(path).is_file()
        self._con = open_database(Path(path or "")) if is_file else open_published(Layout.find(path))

    @property
    def tables(self) -> dict[str, str]:
        """The names of the tables that have rows, each with what one row is."""
        return {table.name: table.row for table in filled_tables(self._con)}

    def table(self, name: str) -> pd.DataFrame:
        """A whole table, such as `metrics` or `variants.metrics`."""
        return self.sql(f"FROM {table_named(self._con, name)}")

    def sql(self, query: str, parameters: Sequence[Any] | dict[str, Any] = (), **frames: pd.DataFrame) -> pd.DataFrame:
        """A query's rows. `?` or `$name` in it takes a value from `parameters`.

        Each further keyword makes a DataFrame a table of that name, for this query alone.
        """
        with ExitStack() as registered:
            for name, frame in frames.items():
                if not isinstance(frame, pd.DataFrame):
                    raise HlvError(f"sql: `{name}` is no DataFrame. Give other values in `parameters`.")
                self._con.register(name, frame)
                registered.callback(self._con.unregister, name)
            return self._con.execute(query, parameters).df()

    def prefixes(self, dataset: str, uid: str, cot_source: str, replicate: int = 0) -> list[str]:
        """The text of each step of one trace, as the readers got it."""
        query = "SELECT reasoning FROM traces WHERE (dataset, uid, cot_source, replicate) = (?, ?, ?, ?)"
        if not (rows := self._con.execute(query, [dataset, uid, cot_source, replicate]).fetchall()):
            raise HlvError(f"'{cot_source}' has no trace {replicate} for the item '{uid}' of '{dataset}'.")
        ((text,),) = self._con.sql("SELECT value FROM settings WHERE section = 'cross_cot'").fetchall()
        study = json.loads(text)
        return prefixes(rows[0][0], study["num_chunks"], study["method"], study["protocol"])

    def close(self) -> None:
        self._con.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def open_results(project: str | Path | None = None) -> Results:
    """Open a project's folder, or a copy of its `results.duckdb`. By default `HLV_PROJECT` or the working directory."""
    return Results(project)
