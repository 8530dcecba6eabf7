"""How many labels a map needs, and how many it is worth."""

from collections.abc import Iterator, Sequence

import numpy as np

from hlv_assets.hashing import seed_for
from hlv_assets.stats import maps
from hlv_assets.stats.distances import js_distance
from hlv_assets.stats.resampling import Floats
from hlv_assets.store.rows import Row
from hlv_assets.studies.cross_cot.items.yardsticks import DRAWS, Counted
from hlv_assets.studies.cross_cot.maps.fitting import labelled
from hlv_assets.studies.cross_cot.maps.readings import Items, Readings

FITTED_ITEMS = (10, 20, 50, 100, 200, 500, 1000)
FRESH_LABELS = np.array([1, 2, 3, 4, 5, 7, 10, 15, 20, 30, 50, 100])

_LEAST_SCORED, _MOST_SCORED = 10, 2000


def learning_curve(items: Items, readings: Readings, name: maps.FittedMap, seed: int) -> Iterator[Row]:
    """Each draw puts the items in a random order, fits on the first ones and scores the last."""
    own, random = labelled(readings, items), np.random.default_rng(seed_for("learning curve", seed))
    _, starts, counts = np.unique(own.places, return_index=True, return_counts=True)
    orders = random.permuted(np.tile(np.arange(len(starts)), (DRAWS, 1)), axis=1)
    drawn = starts[orders] + random.integers(counts[orders])  # One replicate of each item.
    for size in (size for size in FITTED_ITEMS if size + _LEAST_SCORED <= len(starts)):
        fitted, scored = drawn[:, :size], drawn[:, size:][:, -_MOST_SCORED:]
        found = maps.fit(name, own.x[fitted], items.labels[own.places[fitted]], np.ones(fitted.shape))
        predicted = np.exp(maps.log_softmax(maps.mapped_logits(found, own.x[scored])))
        means = np.sort(js_distance(predicted, items.labels[own.places[scored]]).mean(axis=1))
        yield {"n_fitted": size, "n": scored.shape[1], "jsd": means.mean(), "jsd_lo": means[1], "jsd_hi": means[-2]}


def fresh_label_scores(items: Items, counted: Sequence[Counted], seed: int) -> Floats:
    """The JS distance from an item's labels to the shares among each number of `FRESH_LABELS`, as `[item, number]`.

    They are drawn from what the item's true distribution may be. An item without two counted labels has NaN.
    """
    found = np.full((items.dataset.size, len(FRESH_LABELS)), np.nan)
    random, own = (
        np.random.default_rng(seed_for("worth", seed)),
        [e for e in counted if e.dataset == items.dataset.name],
    )
    for size in sorted({len(each.counts) for each in own}):
        alike = [each for each in own if len(each.counts) == size]
        places = np.array([each.position for each in alike]) - items.dataset.start
        truth = random.gamma([each.posterior for each in alike], size=(DRAWS, len(alike), size))
        truth /= truth.sum(axis=-1, keepdims=True)
        for column, n in enumerate(FRESH_LABELS):
            found[places, column] = js_distance(random.multinomial(n, truth) / n, items.labels[places, :size]).mean(0)
    return found


def worth_in_labels(distances: Floats, of_fresh_labels: Floats) -> float:
    """The number of fresh labels at which their mean JS distance is that of a predictor's `distances[item]`."""
    if not (both := ~np.isnan(distances + of_fresh_labels[:, 0])).any():
        return np.nan
    curve = np.minimum.accumulate(of_fresh_labels[both].mean(axis=0))
    return round(float(np.exp(np.interp(-distances[both].mean(), -curve, np.log(FRESH_LABELS), left=-np.inf))), 1)
