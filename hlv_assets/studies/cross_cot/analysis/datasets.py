"""Datasets as runs of array rows, and sums and means over resamples of their items.

Arrays of *draws* have the figure for the items as they are in row 0, and a resample's in each further row.
"""

from dataclasses import dataclass

import duckdb
import numpy as np
from numpy.typing import NDArray

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.stats.resampling import Floats, counts
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.analysis.arrays import Mask

_SLICE = 1 << 19
"""Weights that are turned into doubles at a time, which bounds memory for any number of items."""


@dataclass(frozen=True)
class Dataset:
    name: str
    start: int
    size: int
    label_origin: str

    @property
    def rows(self) -> slice:
        return slice(self.start, self.start + self.size)

    @property
    def columns(self) -> dict[str, str]:
        return {"dataset": self.name, "label_origin": self.label_origin}

    def sums(self, values: Floats, kept: NDArray[np.intp], bootstrap: BootstrapConfig) -> Floats:
        """Draws of the sums of `values`, whose rows belong to the items at the rising positions `kept`.

        The weights are drawn for all of the dataset's items, so every cell sees the same resamples.
        """
        drawn = counts(self.size, bootstrap, self.name)
        if len(kept) < self.size:
            drawn = drawn.take(kept, axis=1)
        flat = values.reshape(len(kept), np.prod(values.shape[1:], dtype=int))
        sums = np.full((1 + len(drawn), flat.shape[1]), np.nan)
        sums[0] = flat.sum(axis=0)
        defined = np.flatnonzero(~np.isnan(sums[0]))
        flat, height = flat.take(defined, axis=1), max(64, _SLICE // max(len(kept), 1))
        for top in range(0, len(drawn), height):
            sums[1 + top : 1 + top + height, defined] = drawn[top : top + height].astype(np.float64) @ flat
        return sums.reshape(len(sums), *values.shape[1:])

    def means(self, scores: Floats, scored: Mask, bootstrap: BootstrapConfig) -> Floats:
        """Draws of the means of `scores[item, ..., metric]` where `scored[item, ...]`, which may be broadcast.

        A mean of no items is NaN, and so are the resamples of a mean of one.
        """
        counted = np.empty((*scores.shape[:-1], scores.shape[-1] + 1))
        counted[..., :-1], counted[..., -1] = scores, 1
        counted[~np.broadcast_to(scored, scores.shape[:-1])] = 0
        kept = np.flatnonzero(scored.reshape(self.size, -1).any(axis=1))
        sums = self.sums(counted[kept], kept, bootstrap)
        return ratio(sums[..., :-1], sums[..., -1:])


def ratio(sums: Floats, n: Floats) -> Floats:
    """Draws of a mean, from the draws of a sum and of its number of items."""
    divisor = np.where(n > 0, n, np.nan)
    # One item resamples to itself, and an interval of no width would claim certainty.
    divisor[1:] = np.where(n[0] > 1, divisor[1:], np.nan)
    return sums / divisor


def load_datasets(con: duckdb.DuckDBPyConnection) -> list[Dataset]:
    """The datasets of `items`. Leaves the temporary table `item_positions` on the connection."""
    return [Dataset(*row) for row in con.execute(sql.text("datasets.sql")).fetchall()]
