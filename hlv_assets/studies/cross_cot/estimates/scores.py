"""A cell's mean scores under each estimator, and their paired differences from those of the logits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.stats.anova import Cell
from hlv_assets.stats.resampling import Floats
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.analysis.arrays import Block, fetch, figures, to_table
from hlv_assets.studies.cross_cot.analysis.cells import differ, is_scored, paired
from hlv_assets.studies.cross_cot.analysis.contrasts import PAIR_COLUMNS, contrast_rows
from hlv_assets.studies.cross_cot.analysis.datasets import Dataset, load_datasets
from hlv_assets.studies.cross_cot.metrics import Metric


@dataclass(frozen=True)
class Estimated:
    """One estimator's `[item, step, metric]` scores in a dataset, at its `steps` alone."""

    steps: NDArray[np.int_]
    progress: Floats
    values: Floats
    valid_share: Floats
    trace_in: str


def load_estimates(
    con: duckdb.DuckDBPyConnection, datasets: Sequence[Dataset], cell: Cell, metrics: Sequence[str]
) -> dict[tuple[Dataset, str], Estimated]:
    """A cell's scores by dataset and estimator."""
    columns = ", ".join(f'"{name}"' for name in metrics)
    query = f"""
        SELECT dataset, position, estimator, trace_in, step, progress, n_valid, n_total, {columns}
        FROM estimates JOIN item_positions USING (dataset, uid) WHERE model = $model AND cot_source = $cot_source
    """
    rows, found = fetch(con, query, cell._asdict()), {}
    for dataset in datasets:
        in_dataset = rows["dataset"] == dataset.name
        for estimator in np.unique(rows["estimator"][in_dataset]):
            own = {name: column[in_dataset & (rows["estimator"] == estimator)] for name, column in rows.items()}
            steps, first, places = np.unique(own["step"], return_index=True, return_inverse=True)
            values = np.full((dataset.size, len(steps), len(metrics)), np.nan)
            values[own["position"] - dataset.start, places] = np.column_stack([own[name] for name in metrics])
            valid_share = np.bincount(places, own["n_valid"]) / np.bincount(places, own["n_total"])
            found[dataset, estimator] = Estimated(
                steps, own["progress"][first], values, valid_share, own["trace_in"][0]
            )
    return found


def estimate_scores(
    con: duckdb.DuckDBPyConnection, cell: Cell, metrics: tuple[Metric, ...], bootstrap: BootstrapConfig
) -> pa.Table:
    """`estimate_metrics`, from the views `items` and `estimates`."""
    found = load_estimates(con, load_datasets(con), cell, [metric.name for metric in metrics])
    blocks = (
        {**dataset.columns, **cell._asdict(), "estimator": name, "trace_in": own.trace_in}
        | dict(_by_step(dataset, own, found.get((dataset, "logits")), metrics, bootstrap))
        for (dataset, name), own in found.items()
    )
    return to_table(sql.tables(metrics)["estimate_metrics"], blocks)


def _by_step(
    dataset: Dataset, own: Estimated, logits: Estimated | None, metrics: Sequence[Metric], bootstrap: BootstrapConfig
) -> Block:
    rival = logits.values[:, np.searchsorted(logits.steps, own.steps)] if logits else np.full_like(own.values, np.nan)
    scored = is_scored(own.values)
    paired, n = scored & is_scored(rival), scored.sum(axis=0)
    changes = dataset.means(own.values - rival, paired, bootstrap)
    differences = figures(metrics, changes, paired.sum(axis=0), changes=differ(own.values, rival), prefix="difference_")
    return {
        "step": own.steps,
        "progress": own.progress,
        "n": n,
        "n_excluded": dataset.size - n,
        "valid_share": own.valid_share,
        **figures(metrics, dataset.means(own.values, scored, bootstrap), n),
        "difference_n": paired.sum(axis=0),
        **differences,
    }


def estimate_contrasts(
    base: duckdb.DuckDBPyConnection,
    variant: duckdb.DuckDBPyConnection,
    metrics: Sequence[Metric],
    bootstrap: BootstrapConfig,
) -> pa.Table:
    """The rows of `contrasts` for each estimator but the logits, at the progress that both variants have."""

    def blocks(datasets: Sequence[Dataset], cell: Cell) -> Iterator[Block]:
        ours, theirs = (load_estimates(con, datasets, cell, [each.name for each in metrics]) for con in (base, variant))
        for (dataset, name), own in ours.items():
            if name == "logits" or not (other := theirs.get((dataset, name))):
                continue
            progress, here, there = np.intersect1d(own.progress, other.progress, return_indices=True)
            if len(progress):
                first, second = own.values[:, here], other.values[:, there]
                common = is_scored(first) & is_scored(second)
                found = paired(dataset, metrics, (first, second), common, bootstrap, PAIR_COLUMNS)
                steps = {"step": other.steps[there, None], "progress": progress[:, None]}
                yield {"probability_mode": None, "estimator": name, **steps, **found}

    return contrast_rows(base, variant, "estimates", blocks)
