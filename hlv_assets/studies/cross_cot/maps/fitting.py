"""A cell's scores under a map, each from a fit that did not see the item."""

from collections.abc import Sequence
from dataclasses import dataclass

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hlv_assets.stats import maps
from hlv_assets.stats.resampling import Floats
from hlv_assets.store.sql import literal
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.analysis.scores import score
from hlv_assets.studies.cross_cot.analysis.tempering import FOLDS
from hlv_assets.studies.cross_cot.maps.readings import Items, Readings
from hlv_assets.studies.cross_cot.metrics import Metric

_SLOPE_READINGS, _NUDGE = 300, 0.1

_GUESSES = """
    CREATE OR REPLACE TEMP VIEW guesses AS
    SELECT mapped.*, label_dist, scale_order, NULL::INTEGER AS choice FROM mapped JOIN item_positions USING (position)
"""


@dataclass(frozen=True)
class Mapped:
    """`scores[item, metric]` have the cross-entropy as one more column, and are NaN for an item without readings.

    They include each item's pull on the fit, which leaves their means as they are and widens their resamples.
    `coefficients` are those of the fit on all items, or None for the map `none`.
    """

    readings: Readings
    name: str
    scores: Floats
    coefficients: Floats | None = None

    @property
    def keys(self) -> dict[str, str | None]:
        return {"model": self.readings.model, "cot_source": self.readings.cot_source, "map": self.name}


class Fitter:
    """Fits and scores maps on one dataset. Its connection has `item_positions` and the scoring macros."""

    def __init__(self, con: duckdb.DuckDBPyConnection, items: Items, protocol: str, metrics: Sequence[Metric]) -> None:
        self._con, self._items, self._protocol, self._metrics = con, items, protocol, metrics
        self._is_option = items.is_option

    def unmapped(self, readings: Readings) -> Mapped:
        own = labelled(readings, self._items)
        assert own.given is not None
        return Mapped(readings, "none", own.by_item(self._scores(own.given, own.places), self._items.dataset.size))

    def mapped(self, readings: Readings, name: maps.FittedMap) -> Mapped:
        own = labelled(readings, self._items)
        labels, folds = self._items.labels[own.places], own.ranks % FOLDS
        # No reading is in the fold of the last fit, so it takes them all.
        *held_out, whole = maps.fit(name, own.x, labels, 1.0 * (folds != np.arange(FOLDS + 1)[:, None]))
        logits = maps.mapped_logits(np.array(held_out), own.x)[folds, np.arange(len(folds))]
        scores, slopes = self._with_slopes(own, logits, whole)
        scores += maps.pulls(name, whole, own.x, labels, slopes)
        return Mapped(readings, name, own.by_item(scores, self._items.dataset.size), whole)

    def mean_distribution(self) -> Floats:
        """The scores of guessing for each item the mean of those with as many options."""
        labels, places = self._items.labels, np.arange(self._items.dataset.size)
        sizes, means = self._is_option[places].sum(axis=1), np.empty_like(labels)
        for size in np.unique(sizes):
            means[sizes == size] = labels[sizes == size].mean(axis=0)
        return self._scores(np.log(np.maximum(means, 1e-300)), places)

    def _with_slopes(self, own: Readings, logits: Floats, whole: Floats) -> tuple[Floats, Floats]:
        """The readings' scores, and how their means grow with each coefficient, judged by some nudged readings."""
        some, n_options = np.argsort(own.ranks, kind="stable")[:_SLOPE_READINGS], logits.shape[1]
        nudges = np.multiply.outer([_NUDGE, -_NUDGE], np.eye(n_options))[:, :, None]
        nudged = (maps.mapped_logits(whole, own.x[some]) + nudges).reshape(-1, n_options)
        places = np.concatenate([own.places, np.tile(own.places[some], 2 * n_options)])
        scores, around = np.split(self._scores(np.vstack([logits, nudged]), places), [len(logits)])
        up, down = np.nan_to_num(around).reshape(2, n_options, len(some), -1)
        features = np.column_stack([own.x[some], np.ones(len(some))])
        return scores, np.einsum("orm,rf->ofm", (up - down) / (2 * _NUDGE), features) / len(some)

    def _scores(self, logits: Floats, places: NDArray[np.intp]) -> Floats:
        logs, is_option = maps.log_softmax(logits), self._is_option[places]
        masses = pa.ListArray.from_arrays(np.append(0, is_option.sum(axis=1).cumsum()), np.exp(logs[is_option]))
        rows = {"row": np.arange(len(places)), "position": places + self._items.dataset.start, "masses": masses}
        self._con.register("mapped", pa.table(rows))
        self._con.execute(_GUESSES + ";" + sql.text("guesses.sql"))
        found = score(self._con, f"predicted_guesses({literal(self._protocol)})", "row", self._metrics).sort_by("row")
        cross_entropy = -(self._items.labels[places] * logs).sum(axis=1)
        return np.column_stack([*(found[metric.name].to_numpy() for metric in self._metrics), cross_entropy])


def labelled(readings: Readings, items: Items) -> Readings:
    return readings.where(readings.places < items.dataset.size)


def can_be_fitted(readings: Readings, items: Items) -> bool:
    """Whether each fold leaves items to fit on."""
    return len(np.unique(labelled(readings, items).ranks % FOLDS)) > 1
