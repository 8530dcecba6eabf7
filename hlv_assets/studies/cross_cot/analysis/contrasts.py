"""A variant's cells against the same cells of `base`, on the items and at the progress that both have."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.stats.anova import Cell
from hlv_assets.stats.resampling import Floats
from hlv_assets.studies.cross_cot.analysis.arrays import Block, progress_of, to_table
from hlv_assets.studies.cross_cot.analysis.cells import Scores, is_complete, load_scores, paired
from hlv_assets.studies.cross_cot.analysis.datasets import Dataset, load_datasets
from hlv_assets.studies.cross_cot.metrics import Metric
from hlv_assets.work.study import CONTRAST_TABLES

CHANGES = ("accuracy", "jsd")
"""The metrics whose changes from step 0 are compared too, since the report's findings rest on those."""

MOST_NOISE_GAP = 0.001
"""Such a gap moves a JS distance by about 0.0005 at most, which the report takes for no difference."""

_LABELS = """
    SELECT dataset, uid, list_sum(label_counts) AS n, list_sort([round(q, 9) FOR q IN label_dist])::VARCHAR AS shares
    FROM items WHERE label_dist IS NOT NULL
"""
PAIR_COLUMNS = ("base_value", "variant_value", "difference")
_OTHERS = ("variant", "study", "budget_mode", "budget", "budget_tokens", "signal")


def cell_contrasts(
    base: DuckDBPyConnection, variant: DuckDBPyConnection, metrics: Sequence[Metric], bootstrap: BootstrapConfig
) -> pa.Table:
    """The rows of `contrasts` for the scores of the logits, from two connections with the study's tables."""
    names = [metric.name for metric in metrics]

    def blocks(datasets: Sequence[Dataset], cell: Cell) -> Iterator[Block]:
        ours, theirs = (load_scores(con, datasets, cell, names) for con in (base, variant))
        for dataset, mode in ours:
            if (dataset, mode) in theirs:
                found = _of_readings(dataset, ours[dataset, mode], theirs[dataset, mode], metrics, bootstrap)
                yield from ({"probability_mode": mode, "estimator": None, **block} for block in found)

    return contrast_rows(base, variant, "metrics", blocks)


def contrast_rows(
    base: DuckDBPyConnection,
    variant: DuckDBPyConnection,
    table: str,
    blocks: Callable[[Sequence[Dataset], Cell], Iterator[Block]],
) -> pa.Table:
    """The `blocks` of each cell that a table of `base` has. An undefined difference has no row."""
    datasets, unlike = load_datasets(base), unlike_labels(base, variant)
    variant.register("items_of_base", base.sql("FROM item_positions").to_arrow_table())
    variant.execute("CREATE OR REPLACE TEMP TABLE item_positions AS FROM items_of_base")
    cells = [
        Cell(*cell) for cell in base.execute(f"SELECT DISTINCT model, cot_source FROM {table} ORDER BY ALL").fetchall()
    ]
    found = ({**cell._asdict(), **block} for cell in cells for block in blocks(datasets, cell))
    schema = CONTRAST_TABLES["contrasts"]
    schema = replace(schema, columns=tuple(column for column in schema.columns if column.name not in _OTHERS))
    rows = to_table(schema, (block for block in found if block["dataset"] not in unlike))
    return rows.filter(pc.is_valid(rows["difference"]))


def unlike_labels(base: DuckDBPyConnection, variant: DuckDBPyConnection) -> dict[str, str]:
    """The datasets whose scores cannot be held against each other, with the reason for each.

    Fewer labels are noisier, which alone worsens every score. That noise goes with 1 / sqrt(number of labels).
    """
    ours, theirs = (con.execute(_LABELS).df() for con in (base, variant))
    found = {}
    for dataset, items in ours.merge(theirs, on=["dataset", "uid"]).groupby("dataset"):
        if (items["shares_x"] == items["shares_y"]).all():
            continue
        n_base, n_variant = (items[name].astype(float) for name in ("n_x", "n_y"))
        if n_base.isna().any() or n_variant.isna().any():
            found[str(dataset)] = "its labels differ, and shares do not tell how many there are. Give label_counts"
        elif abs((n_variant**-0.5 - n_base**-0.5).mean()) > MOST_NOISE_GAP:
            found[str(dataset)] = (
                f"it has {n_variant.mean():.3g} labels per item and base has {n_base.mean():.3g}, which alone moves "
                "every score. Give both as many labels"
            )
    return found


def _of_readings(
    dataset: Dataset, base: Scores, variant: Scores, metrics: Sequence[Metric], bootstrap: BootstrapConfig
) -> Iterator[Block]:
    ours, theirs = (progress_of(np.arange(each.n_steps)) for each in (base, variant))
    progress, *steps = np.intersect1d(ours, theirs, return_indices=True)
    keys = {"step": steps[1][:, None], "progress": progress[:, None]}
    common = is_complete(base.values) & is_complete(variant.values)
    first, second = (each.values[:, at] for each, at in zip((base, variant), steps, strict=True))
    noises = [_at(each.fitting_noise(dataset, bootstrap), at) for each, at in zip((base, variant), steps, strict=True)]
    noise = noises[1] - noises[0] + np.zeros((1, *first.shape[1:]))
    yield keys | dict(paired(dataset, metrics, (first, second), common, bootstrap, PAIR_COLUMNS, noise))

    places = [place for place, metric in enumerate(metrics) if metric.name in CHANGES]
    changes = [replace(metrics[place], name=f"delta_{metrics[place].name}") for place in places]
    first, second, noise = ((each - each[:, :1])[..., places] for each in (first, second, noise))
    yield keys | dict(paired(dataset, changes, (first, second), common, bootstrap, PAIR_COLUMNS, noise))


def _at(noise: Floats, steps: NDArray[np.intp]) -> Floats:
    return noise[:, steps] if noise.ndim else noise
