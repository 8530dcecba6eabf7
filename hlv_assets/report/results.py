"""What a chapter reads the tables through. Tables with a row per item are only counted or sampled, in SQL."""

import json
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import duckdb
import numpy as np
import pandas as pd


class Results:
    """The tables on one connection."""

    def __init__(self, con: duckdb.DuckDBPyConnection) -> None:
        self.con = con

    def has(self, table: str) -> bool:
        return (table,) in self.rows("SHOW TABLES")

    def frame(self, query: str, **parameters: object) -> pd.DataFrame:
        return self.con.execute(query, parameters).df()

    def rows(self, query: str, **parameters: object) -> list[tuple[Any, ...]]:
        return self.con.execute(query, parameters).fetchall()

    def records(self, query: str, **parameters: object) -> list[dict[str, Any]]:
        rows = self.rows(query, **parameters)
        columns = [column[0] for column in self.con.description]
        return [dict(zip(columns, row, strict=True)) for row in rows]

    @cached_property
    def settings(self) -> dict[str, Any]:
        return {section: json.loads(value) for section, value in self.rows("FROM settings ORDER BY section")}

    def after_models(self, names: Iterable[str]) -> list[str]:
        """Every model, then the other names. A name's position gives it one look in the figures of all studies."""
        models = [model for (model,) in self.rows("SELECT DISTINCT model FROM models ORDER BY ALL")]
        return models + sorted(set(names).difference(models))


def where(rows: pd.DataFrame, **values: object) -> pd.DataFrame:
    chosen = np.ones(len(rows), dtype=bool)
    for column, value in values.items():
        chosen &= (rows[column] == value).to_numpy(bool, na_value=False)
    return rows[chosen]
