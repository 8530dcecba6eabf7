"""From query results to arrays, and from arrays to the rows of a table. NULL is NaN in between."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hlv_assets.stats.resampling import Floats, interval
from hlv_assets.store.schema import Table

Columns = dict[str, NDArray[Any]]
Block = Mapping[str, Any]
"""Rows of a table, as one scalar or array per column. They are broadcast against each other."""

_DECIMALS = 12
"""Figures are rounded to this, so that an interval never leaves out 0 by the noise of a matrix product."""


def fetch(con: duckdb.DuckDBPyConnection, query: str, parameters: Mapping[str, Any] | None = None) -> Columns:
    """The columns of a query's result."""
    result = con.sql(query, params=parameters).to_arrow_table()
    return {name: result[name].to_numpy() for name in result.column_names}


def item_means(
    values: Sequence[Floats], index: tuple[NDArray[Any], ...], repeats: NDArray[Any], shape: tuple[int, ...]
) -> Floats:
    """The mean over `repeats` of each column of `values`, placed by `index` in an array `[*shape, column]`.

    A place with no row is NaN, and so is one where any repeat is NaN.
    """
    places = np.ravel_multi_index(index, shape)
    # Adding in the order of the repeats makes the last bit independent of the order of the rows.
    order = np.argsort(repeats, kind="stable") if repeats.any() else slice(None)
    places, size = places[order], int(np.prod(shape))
    n = np.bincount(places, minlength=size).astype(np.float64)
    n[n == 0] = np.nan
    means = [np.bincount(places, weights=column[order], minlength=size) / n for column in values]
    return np.stack(means, axis=-1).reshape(*shape, len(values))


def figure(name: str, draws: Floats) -> Columns:
    """The columns of a figure and its interval."""
    found = zip((name, f"{name}_lo", f"{name}_hi"), (draws[0], *interval(draws[1:])), strict=True)
    return {column: rounded(values) for column, values in found}


def figures(names: Iterable[str], draws: Floats) -> Columns:
    """The columns of the figures that lie along the last axis of `draws`."""
    return {column: values for i, name in enumerate(names) for column, values in figure(name, draws[..., i]).items()}


def rounded(values: Floats) -> Floats:
    # Adding 0 turns -0.0 into 0.0.
    return np.round(values, _DECIMALS) + 0.0


def to_table(table: Table, blocks: Iterable[Block]) -> pa.Table:
    """The rows of a published table."""
    parts: dict[str, list[NDArray[Any]]] = {column.name: [] for column in table.columns}
    for block in blocks:
        for part, values in zip(parts.values(), np.broadcast_arrays(*(block[c] for c in parts)), strict=True):
            part.append(values.ravel())
    return pa.table({c: pa.array(np.concatenate(part) if part else [], from_pandas=True) for c, part in parts.items()})
