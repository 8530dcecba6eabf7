"""What maps are fitted to: each cell's readings at its last step, and the pool of all models."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hlv_assets.errors import HlvError
from hlv_assets.stats.maps import log_softmax
from hlv_assets.stats.resampling import Floats
from hlv_assets.stats.temperature import ABSENT
from hlv_assets.studies.cross_cot.analysis.arrays import Mask, item_means
from hlv_assets.studies.cross_cot.analysis.datasets import Dataset
from hlv_assets.studies.cross_cot.analysis.tempering import make_folds, padded

POOL = "pool"

# Labelled items keep their positions in the dataset, and the others follow them.
_ITEMS = """
    CREATE OR REPLACE TEMP TABLE placed AS
    SELECT uid, options, label_dist, row_number() OVER (ORDER BY label_dist IS NULL, uid) - 1 AS place
    FROM items WHERE dataset = $dataset
"""
_READINGS = """
    WITH last_steps AS (
        SELECT dataset, model, cot_source, max(step) AS step, bool_or(has_zero(logits.logits)) AS zeros
        FROM logits
        WHERE dataset = $dataset AND cot_source NOT IN (SELECT cot_source FROM sources WHERE kind = 'control')
        GROUP BY ALL
    )
    SELECT model, cot_source, step, place, coalesce(item, 0) AS rank, logits, smoothed(logits.logits, zeros) AS smooth
    FROM logits
    JOIN last_steps USING (dataset, model, cot_source, step)
    JOIN placed USING (uid)
    LEFT JOIN folds USING (dataset, model, cot_source, uid)
    QUALIFY bool_and(is_scorable(logits.logits, len(options))) OVER (PARTITION BY model, cot_source, place)
    ORDER BY model, cot_source, place, replicate
"""


class Items(NamedTuple):
    """A dataset's items by their places. Arrays are padded to the most options that any has."""

    dataset: Dataset
    uids: list[str]
    options: list[list[str]]
    labels: Floats
    """`[labelled item, option]` shares."""

    @property
    def is_option(self) -> Mask:
        return np.arange(self.labels.shape[1]) < np.array(list(map(len, self.options)))[:, None]


@dataclass(frozen=True)
class Readings:
    """A row for each item and replicate. `ranks` put the labelled items in the seeded order that makes the folds.

    `given` are the log-probabilities as they are, and `x` what maps take. The pool has only the latter.
    """

    model: str
    cot_source: str | None
    step: int
    places: NDArray[np.intp]
    ranks: NDArray[np.intp]
    x: Floats
    given: Floats | None = None

    def where(self, kept: Mask) -> "Readings":
        given = None if self.given is None else self.given[kept]
        return Readings(
            self.model, self.cot_source, self.step, self.places[kept], self.ranks[kept], self.x[kept], given
        )

    def by_item(self, values: Floats, n_items: int) -> Floats:
        """`[reading, column]` values as `[item, column]` means, NaN for an item without readings."""
        return item_means(list(values.T), (self.places,), np.zeros(1), (n_items,))


def load_readings(
    con: duckdb.DuckDBPyConnection, datasets: Sequence[Dataset], seed: int
) -> Iterator[tuple[Items, list[Readings]]]:
    """Each dataset's items and its cells' readings, from the views `items`, `sources` and `logits`."""
    make_folds(con, seed)
    for dataset in datasets:
        con.execute(_ITEMS, {"dataset": dataset.name})
        placed = con.sql("FROM placed ORDER BY place").to_arrow_table()
        options = placed["options"].to_pylist()
        width = max(map(len, options))
        labels = _widened(placed["label_dist"][: dataset.size], width, 0)
        rows = con.sql(_READINGS, params={"dataset": dataset.name}).to_arrow_table()
        keys = rows.select(["model", "cot_source", "step"]).to_pandas()
        given, x = (np.maximum(log_softmax(_widened(rows[n], width, -np.inf)), ABSENT) for n in ("logits", "smooth"))
        places, ranks = (rows[name].to_numpy() for name in ("place", "rank"))
        found = [
            Readings(**keys.iloc[at[0]], places=places[at], ranks=ranks[at], x=x[at], given=given[at])
            for at in keys.groupby(list(keys)).indices.values()
        ]
        yield Items(dataset, placed["uid"].to_pylist(), options, labels / labels.sum(axis=1, keepdims=True)), found


def pooled(items: Items, cells: Sequence[Readings]) -> list[Readings]:
    """Each model's mean `x` over its cells, side by side, for the items that all have read. None for one model."""
    by_model: dict[str, list[Floats]] = defaultdict(list)
    for cell in cells:
        by_model[cell.model].append(cell.by_item(cell.x, len(items.uids)))
    if len(by_model) < 2:
        return []
    if POOL in by_model:
        raise HlvError(f"the map `matrix` adds a predictor named '{POOL}'. Give yours another name.")
    places = reduce(np.intersect1d, (cell.places for cell in cells))
    ranks = cells[0].ranks[np.searchsorted(cells[0].places, places)]
    x = np.hstack([np.mean(own, axis=0) for own in by_model.values()])[places]
    return [Readings(POOL, None, 0, places, np.unique(np.append(ranks, 0), return_inverse=True)[1][:-1], x)]


def _widened(lists: pa.ChunkedArray, width: int, padding: float) -> Floats:
    found = padded(lists, padding).T
    return np.pad(found, [(0, 0), (0, width - found.shape[1])], constant_values=padding)
