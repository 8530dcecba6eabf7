"""From query results to arrays, and from arrays to the rows of a table. NULL is NaN in between."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from hlv_assets.stats.resampling import Floats, interval, unseen_share, with_interval
from hlv_assets.store.schema import Table
from hlv_assets.studies.cross_cot.metrics import Metric

Mask = NDArray[np.bool_]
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
    means = np.empty((len(values), size))
    for column, into in zip(values, means, strict=True):
        np.divide(np.bincount(places, weights=column[order], minlength=size), n, out=into)
    return means.T.reshape(*shape, len(values))


def figure(name: str, draws: Floats, unseen: ArrayLike = 0, least: float = 0) -> Columns:
    """The columns of a figure and its interval, which holds the figure.

    Where all items agree, the interval reaches `unseen` to either side, within `least` and 1.
    """
    value, (low, high) = draws[0], interval(draws[1:])
    reach = np.where(rounded(high - low) == 0, unseen, 0)
    low, high = (np.where(reach > 0, np.clip(end, least, 1), end) for end in (low - reach, high + reach))
    return bounded(name, value, low, high)


def bounded(name: str, value: Floats, low: Floats, high: Floats) -> Columns:
    """The rounded columns of a figure and an interval."""
    return {column: rounded(values) for column, values in with_interval(name, value, low, high).items()}


def figures(
    metrics: Sequence[Metric], draws: Floats, n: ArrayLike, changes: Mask | None = None, prefix: str = ""
) -> Columns:
    """The columns of the metrics that lie along the last axis of `draws`, which are means of `n` items.

    With `changes`, they are differences, and that array is false where both sides are the same readings.
    """
    least, unseen = (0, unseen_share(n)) if changes is None else (-1, unseen_share(n) * changes)
    columns = figure("", draws, np.multiply.outer(unseen, [metric.is_binary for metric in metrics]), least)
    return {
        prefix + metric.name + end: values[..., place]
        for place, metric in enumerate(metrics)
        for end, values in columns.items()
    }


def rounded(values: Floats) -> Floats:
    # Adding 0 turns -0.0 into 0.0.
    return np.round(values, _DECIMALS) + 0.0


def progress_of(steps: NDArray[Any]) -> Floats:
    """Each step over the last."""
    return steps / np.max(steps, initial=1)


def to_table(table: Table, blocks: Iterable[Block]) -> pa.Table:
    """The rows of a published table. A block that does not give its `progress` has all the steps of a trace."""
    parts: dict[str, list[NDArray[Any]]] = {column.name: [] for column in table.columns}
    for given in blocks:
        block = {"progress": progress_of(given["step"]), **given} if "progress" in parts else given
        for part, values in zip(parts.values(), np.broadcast_arrays(*(block[c] for c in parts)), strict=True):
            part.append(values.ravel())
    return pa.table({c: pa.array(np.concatenate(part) if part else [], from_pandas=True) for c, part in parts.items()})
