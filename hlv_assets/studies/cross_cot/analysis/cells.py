"""A cell's rows of `item_metrics` as arrays, and the paired difference between two cells."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import duckdb
import numpy as np

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.stats.anova import Cell
from hlv_assets.stats.resampling import Floats, unseen_share
from hlv_assets.studies.cross_cot.analysis.arrays import Block, Mask, fetch, figure, item_means, rounded
from hlv_assets.studies.cross_cot.analysis.datasets import Dataset
from hlv_assets.studies.cross_cot.choices import ProbabilityMode
from hlv_assets.studies.cross_cot.metrics import Metric

PROBABILITY_MODES = get_args(ProbabilityMode)

_PAIRED = """
    AND (dataset, uid, replicate) IN (
        SELECT (dataset, uid, replicate) FROM item_metrics WHERE model = $model AND cot_source = $other AND step = 0
    )
"""
_SLOPES = "SELECT dataset, step, slopes FROM temperatures WHERE model = $model AND cot_source = $cot_source"


@dataclass(frozen=True)
class Scores:
    """A cell's `[item, step, metric]` scores in one dataset and mode.

    Tempered ones come with the `[item, step, 1]` pulls on their temperatures, and the `[step, metric]` slopes.
    """

    values: Floats
    pulls: Floats
    slopes: Floats

    @property
    def n_steps(self) -> int:
        return int(self.values.shape[1])

    def last(self) -> "Scores":
        """The last step alone."""
        return Scores(self.values[:, -1:], self.pulls[:, -1:], self.slopes[-1:])

    def fitting_noise(self, dataset: Dataset, bootstrap: BootstrapConfig) -> Floats:
        """What to add to the draws of a mean, since each resample would have had temperatures of its own."""
        if not self.slopes.any():
            return np.zeros(())
        moved = np.nan_to_num(dataset.means(self.pulls, is_scored(self.pulls), bootstrap))
        return (moved - moved[0]) * self.slopes


def list_cells(con: duckdb.DuckDBPyConnection) -> list[Cell]:
    rows = con.execute("SELECT DISTINCT model, cot_source FROM item_metrics ORDER BY ALL").fetchall()
    return [Cell(*row) for row in rows]


def load_scores(
    con: duckdb.DuckDBPyConnection,
    datasets: Sequence[Dataset],
    cell: Cell,
    metrics: Sequence[str],
    *,
    from_step: int = 0,
    paired_with: str | None = None,
) -> dict[tuple[Dataset, str], Scores]:
    """A cell's scores by dataset and probability mode, for the datasets that it has read.

    Replicates are averaged. If one of them has no score the item has none, or its steps would average unlike traces.
    The steps before `from_step` are not read, and have no scores. With `paired_with`, only those traces count that have
    a counterpart from that other source.
    """
    modes = " ".join(f"WHEN '{mode}' THEN {i}" for i, mode in enumerate(PROBABILITY_MODES))
    names = [*metrics, "temperature_pull"]
    columns = ", ".join(f'"{name}"' for name in names)
    rows = fetch(
        con,
        f"""
        SELECT position, replicate, step, CASE probability_mode {modes} END AS mode, {columns}
        FROM item_metrics JOIN item_positions USING (dataset, uid)
        WHERE model = $model AND cot_source = $cot_source AND step >= $step {_PAIRED if paired_with else ""}
        """,
        cell._asdict() | {"step": from_step} | ({"other": paired_with} if paired_with else {}),
    )
    if not len(rows["step"]):
        return {}
    n_items = datasets[-1].rows.stop
    shape = (len(PROBABILITY_MODES), n_items, rows["step"].max() + 1)
    index = (rows["mode"], rows["position"], rows["step"])
    scores = item_means([rows[name] for name in names], index, rows["replicate"], shape)
    n_steps = np.zeros(n_items, dtype=rows["step"].dtype)
    np.maximum.at(n_steps, rows["position"], rows["step"] + 1)
    slopes = {dataset.name: np.zeros((len(PROBABILITY_MODES), shape[-1], len(metrics))) for dataset in datasets}
    for name, step, by_metric in con.execute(_SLOPES, cell._asdict()).fetchall():
        if name in slopes:
            slopes[name][PROBABILITY_MODES.index("tempered"), step] = [(by_metric or {}).get(m) or 0 for m in metrics]
    return {
        (dataset, mode): Scores(
            scores[i, dataset.rows, :steps, :-1], scores[i, dataset.rows, :steps, -1:], slopes[dataset.name][i, :steps]
        )
        for dataset in datasets
        if (steps := n_steps[dataset.rows].max())
        for i, mode in enumerate(PROBABILITY_MODES)
    }


def is_scored(scores: Floats) -> Mask:
    """Which `[item, step]` have scores. A reading that has the first has all, but for those that can be undefined."""
    return ~np.isnan(scores[..., 0])


def is_complete(scores: Floats) -> Mask:
    """Which items have scores at every step, as `[item, 1]`."""
    return np.asarray(is_scored(scores).all(axis=1, keepdims=True))


def differ(scores: Floats, others: Floats) -> Mask:
    """At which steps two sets of `[item, step, metric]` scores are not the very same."""
    return np.asarray(((scores < others) | (scores > others)).any(axis=0).any(axis=-1))


def paired(
    dataset: Dataset,
    metrics: Sequence[Metric],
    scores: tuple[Floats, Floats],
    common: Mask,
    bootstrap: BootstrapConfig,
    names: tuple[str, str, str],
    noise: Floats | float = 0,
) -> Block:
    """Rows by step and metric, from two `[item, step, metric]` arrays, on the items that are `common[item, step]`.

    `names` are the columns of the first mean, of the second, and of the second minus the first. `noise` is added to
    the draws of that difference.
    """
    first, second = scores
    n = np.broadcast_to(common.sum(axis=0), first.shape[1])[:, None]
    means = (np.where(common[..., None], each, 0).sum(axis=0) / np.where(n, n, np.nan) for each in scores)
    unseen = unseen_share(n) * differ(first, second)[:, None] * [metric.is_binary for metric in metrics]
    return {
        **dataset.columns,
        "metric": [metric.name for metric in metrics],
        "n": n,
        "n_excluded": dataset.size - n,
        **dict(zip(names, map(rounded, means), strict=False)),
        **figure(names[2], dataset.means(second - first, common, bootstrap) + noise, unseen, least=-1),
    }
