"""What a perfect reader would get in `step_calibration`. Its figures are not 0, so they stand beside the real ones."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import duckdb
import numpy as np

from hlv_assets.stats.entropy import missed_entropy, prior_allowance
from hlv_assets.stats.resampling import Floats, interval
from hlv_assets.studies.cross_cot.analysis.arrays import Columns, bounded, fetch, rounded
from hlv_assets.studies.cross_cot.analysis.datasets import ratio

# Rounding keeps a share that was computed as 0.7999999999999999 at its level.
_LABELS = """
    SELECT round(list_max(q), 9) AS majority, human_entropy FROM with_labels(item_positions) ORDER BY position
"""
_COUNTS = "SELECT dataset, position, label_counts FROM item_positions WHERE list_sum(label_counts) > 0 ORDER BY ALL"


@dataclass(frozen=True)
class Labels:
    """Per item position: the majority label's share, and the labels' entropy with what it misses, in bits.

    Shares that come without counts are taken to be exact.
    """

    majority: Floats
    entropy: Floats
    missed: Floats
    allowance: Floats

    @property
    def terms(self) -> Floats:
        return np.column_stack([np.ones(len(self.majority)), self.majority, self.missed, self.allowance])


def load_labels(con: duckdb.DuckDBPyConnection) -> Labels:
    columns = fetch(con, _LABELS)
    missed, allowance = np.zeros((2, len(columns["majority"])))
    for positions, counts in pooled_counts(con.execute(_COUNTS).fetchall()):
        missed[positions], allowance[positions] = missed_entropy(counts), prior_allowance(counts)
    return Labels(columns["majority"], columns["human_entropy"], missed, allowance)


def pooled_counts(items: Iterable[tuple[str, int, list[int]]]) -> list[tuple[list[int], Floats]]:
    """The positions and `[item, option]` label counts of the items that share a dataset and a number of options."""
    pools: dict[tuple[str, int], dict[int, list[int]]] = defaultdict(dict)
    for dataset, position, counts in items:
        pools[dataset, len(counts)][position] = counts
    return [(list(pool), np.array(list(pool.values()), dtype=np.float64)) for pool in pools.values()]


def oracle_figures(sums: Floats) -> Columns:
    """The columns `oracle_...`, from draws of the sums of some items' `Labels.terms`.

    Predicting the labels' shares is always right by the majority label, with the majority's share as its confidence.
    """
    majority, missed, allowance = ratio(sums[:, 1:], sums[:, :1]).T
    low, high = interval(missed[1:])
    return {
        "oracle_ece": rounded(1 - majority[0]),
        "oracle_overconfidence_gap": rounded(majority[0] - 1),
        **bounded("oracle_entropy_gap", missed[0], low - allowance[0], high + allowance[0]),
    }
