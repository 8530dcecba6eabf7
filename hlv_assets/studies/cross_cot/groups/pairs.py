"""Two groups of annotators, and a predictor's distance to each at equal numbers of labels.

Few labels are noisy, which alone puts them further from any prediction. So the larger group is cut to the smaller's
size on each item, in random draws.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hlv_assets.hashing import seed_for
from hlv_assets.stats.distances import js_distance
from hlv_assets.stats.resampling import Floats, ratio, with_interval
from hlv_assets.store.rows import Row
from hlv_assets.studies.cross_cot.item import Item, Vote

DRAWS = 20

Counts = NDArray[np.int_]


class Distances(NamedTuple):
    """A predictor's `[group, item]` distances, and its `[item, option]` distance to a single label of each option."""

    to_groups: Floats
    to_labels: Floats


class Pair:
    """`places` are those of the items that both groups have labelled. `votes` has each group's on each of them."""

    def __init__(self, attribute: str, names: tuple[str, str], votes: dict[int, list[list[Vote]]], seed: int) -> None:
        self.attribute, self.names, self.places = attribute, names, np.array(list(votes))
        width = max(len(own[0][0].counts) for own in votes.values())
        flat = [(n, side, vote) for n, own in enumerate(votes.values()) for side in (0, 1) for vote in own[side]]
        self._item, self._side = (np.array([each[n] for each in flat]) for n in (0, 1))
        self._votes = np.array([vote.counts + (0,) * (width - len(vote.counts)) for *_, vote in flat])
        self._are_named = all(vote.annotator for *_, vote in flat)
        people = [f"{side} {vote.annotator or -n}" for n, (_, side, vote) in enumerate(flat)]
        self._annotator = np.unique(people, return_inverse=True)[1]
        self._counts = np.zeros((2, len(votes), width), dtype=int)
        np.add.at(self._counts, (self._side, self._item), self._votes)
        self._kept = self._counts.sum(axis=-1).min(axis=0)
        drawn = _draw(self._counts, self._kept, np.random.default_rng(seed_for("groups", seed, attribute, *names)))
        # Few labels can fall in few ways, so each way is scored once.
        cases = np.broadcast_to(np.arange(2 * len(votes)).reshape(2, -1, 1), (*drawn.shape[:-1], 1))
        ways, self._times = np.unique(
            np.concatenate([cases, drawn], -1).reshape(-1, width + 1), axis=0, return_counts=True
        )
        self._case, self._shares = ways[:, 0].astype(int), ways[:, 1:] / ways[:, 1:].sum(axis=1, keepdims=True)

    def distances(self, predicted: Floats) -> Distances:
        """From `[item of the dataset, replicate, option]` probabilities, NaN where there is no reading."""
        own, width = predicted[self.places], self._shares.shape[1]
        own = np.pad(own, [(0, 0), (0, 0), (0, max(width - own.shape[2], 0))])
        shares = np.pad(self._shares, [(0, 0), (0, own.shape[2] - width)])
        of_ways = _over_replicates(js_distance(own[self._case % len(own)], shares[:, None]))
        to_labels = _over_replicates(js_distance(own[:, :, None], np.eye(width, own.shape[2])))
        return Distances(np.bincount(self._case, of_ways * self._times).reshape(2, -1) / DRAWS, to_labels)

    def compare(self, found: Distances) -> Row | None:
        """The columns of `group_comparisons`, or None without a scored item."""
        from scipy.special import stdtr, stdtrit

        if not (n := int((scored := ~np.isnan(found.to_groups[0])).sum())):
            return None
        a, b = found.to_groups[:, scored]
        mean, used = (a - b).mean(), scored[self._item]
        people = [len(np.unique(self._annotator[used & (self._side == side)])) for side in (0, 1)]
        error, df = np.nan, np.nan
        if min(n, *people) > 1:
            added, df = self._annotators_variance(found.to_labels, used)
            error, df = np.sqrt((a - b).var(ddof=1) / n * added), min(df, n - 1)
        reach = stdtrit(df, 0.975) * error
        return {
            "attribute": self.attribute,
            **dict(zip(("name_a", "name_b"), self.names, strict=True)),
            **dict(zip(("n_annotators_a", "n_annotators_b"), people if self._are_named else [None] * 2, strict=True)),
            "n": n,
            "labels_per_item": self._kept[scored].mean(),
            "score_a": a.mean(),
            "score_b": b.mean(),
            **with_interval("difference", mean, mean - reach, mean + reach),
            "p_value": 2 * stdtr(df, -abs(mean) / max(error, 1e-12)),
        }

    def _annotators_variance(self, to_labels: Floats, used: NDArray[np.bool_]) -> tuple[float, float]:
        """The factor by which annotators' own habits widen the variance over items, and its degrees of freedom.

        A vote's residual is its distance less the mean of its item and of its group. The factor holds the variance of
        their sums by annotator against that of independent votes.
        """
        item, side, votes = self._item[used], self._side[used], self._votes[used]
        to_labels, counts = np.nan_to_num(to_labels), self._counts.sum(axis=0)
        centred = to_labels - ((counts * to_labels).sum(axis=1) / counts.sum(axis=1))[:, None]
        weights = votes / self._counts.sum(axis=-1)[side, item, None]
        residuals, weights = (weights * centred[item]).sum(axis=1), weights.sum(axis=1)
        independent, by_annotator, dfs = 0.0, [], []
        for own in (side == 0, side == 1):
            left = residuals[own] - weights[own] * residuals[own].sum() / weights[own].sum()
            sums, shares = (np.bincount(self._annotator[used][own], each) for each in (left, weights[own]))
            shares = shares / shares.sum()
            independent += np.square(left).sum()
            # The jackknife's form, since a group's mean is closest to its busiest annotators.
            by_annotator.append((np.square(sums) / (1 - shares)).sum())
            dfs.append(max(1 / np.square(shares).sum() - 1, 1))
        if not (total := sum(by_annotator)) > 1e-18:
            return 1, min(dfs)
        return max(total / independent, 1), total**2 / (np.square(by_annotator) / dfs).sum()


def pairs_of(items: Sequence[Item], attributes: Sequence[str], seed: int) -> Iterator[Pair]:
    """Each two groups of an attribute that have labelled a common item. An item's place is that in `items`."""
    for column, attribute in enumerate(attributes):
        groups: dict[str, dict[int, list[Vote]]] = defaultdict(lambda: defaultdict(list))
        for place, item in enumerate(items):
            for vote in (vote for vote in item.votes if vote.groups[column]):
                groups[vote.groups[column]][place].append(vote)
        for a, b in combinations(sorted(groups), 2):
            if both := {place: [own, groups[b][place]] for place, own in groups[a].items() if place in groups[b]}:
                yield Pair(attribute, (a, b), both, seed)


def _draw(counts: Counts, kept: Counts, random: np.random.Generator) -> Counts:
    """`[draw, group, item, option]` counts of as many labels as are `kept[item]`, without replacement."""
    drawn = np.zeros((DRAWS, *counts.shape), dtype=int)
    for option in range(counts.shape[-1]):
        wanted = kept - drawn.sum(axis=-1)
        drawn[..., option] = random.hypergeometric(counts[..., option], counts[..., option + 1 :].sum(axis=-1), wanted)
    return drawn


def _over_replicates(values: Floats) -> Floats:
    """The mean over axis 1 of those that exist."""
    return ratio(np.nansum(values, axis=1), (~np.isnan(values)).sum(axis=1))
