"""A variant's cells against the same cells of `base`, on the items and at the progress that both have."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from duckdb import DuckDBPyConnection
from numpy.typing import NDArray

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.stats.anova import Cell
from hlv_assets.stats.resampling import Floats
from hlv_assets.studies.contrasts import CONTRAST_TABLES
from hlv_assets.studies.cross_cot.analysis.arrays import Block, progress_of, to_table
from hlv_assets.studies.cross_cot.analysis.cells import Scores, is_complete, is_scored, load_scores
from hlv_assets.studies.cross_cot.analysis.datasets import Dataset, load_datasets
from hlv_assets.studies.cross_cot.analysis.paired import paired
from hlv_assets.studies.cross_cot.estimators.scores import Estimated, load_estimates
from hlv_assets.studies.cross_cot.metrics import Metric

CHANGES = ("accuracy", "jsd")
"""The metrics whose changes from step 0 are compared too, since the report's findings rest on those."""

MOST_NOISE_GAP = 0.001
"""It moves a JS distance by about 0.0005 at most, which the report takes for no difference."""

_LABELS = """
    SELECT dataset, uid, list_sum(label_counts) AS n, list_sort([round(q, 9) FOR q IN label_dist])::VARCHAR AS shares
    FROM items
"""
_NAMES = ("base_value", "variant_value", "difference")
_OTHERS = ("variant", "study", "budget_mode", "budget", "budget_tokens", "signal")
_CELLS = "SELECT model, cot_source FROM metrics UNION SELECT model, cot_source FROM estimates ORDER BY ALL"


def cell_contrasts(
    base: DuckDBPyConnection, variant: DuckDBPyConnection, metrics: Sequence[Metric], bootstrap: BootstrapConfig
) -> pa.Table:
    """This study's rows of `contrasts`, from two connections with its tables. An undefined difference has no row."""
    datasets, names = load_datasets(base), [metric.name for metric in metrics]
    unlike = unlike_labels(base, variant)
    variant.register("items_of_base", base.sql("FROM item_positions").to_arrow_table())
    variant.execute("CREATE OR REPLACE TEMP TABLE item_positions AS FROM items_of_base")

    def blocks(cell: Cell) -> Iterator[Block]:
        ours, theirs = (load_scores(con, datasets, cell, names) for con in (base, variant))
        for dataset, mode in (key for key in ours if key in theirs and key[0].name not in unlike):
            keys = {**cell._asdict(), "probability_mode": mode, "estimator": None}
            found = _of_readings(dataset, ours[dataset, mode], theirs[dataset, mode], metrics, bootstrap)
            yield from (keys | dict(block) for block in found)
        own, other = (load_estimates(con, datasets, cell, names) for con in (base, variant))
        for dataset, name in (key for key in own if key in other and key[1] != "logits" and key[0].name not in unlike):
            keys = {**cell._asdict(), "probability_mode": None, "estimator": name}
            found = _of_estimates(dataset, own[dataset, name], other[dataset, name], metrics, bootstrap)
            yield from (keys | dict(block) for block in found)

    table = CONTRAST_TABLES["contrasts"]
    table = replace(table, columns=tuple(column for column in table.columns if column.name not in _OTHERS))
    rows = to_table(table, (block for cell in base.sql(_CELLS).fetchall() for block in blocks(Cell(*cell))))
    return rows.filter(pc.is_valid(rows["difference"]))


def unlike_labels(base: DuckDBPyConnection, variant: DuckDBPyConnection) -> dict[str, str]:
    """The datasets whose scores cannot be held against each other, with the reason for each.

    Fewer labels are noisier, which alone worsens every score. That noise goes with 1 / sqrt(number of labels).
    """
    ours, theirs = (con.sql(_LABELS).df() for con in (base, variant))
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
    yield keys | dict(paired(dataset, metrics, (first, second), common, bootstrap, _NAMES, noise))

    places = [place for place, metric in enumerate(metrics) if metric.name in CHANGES]
    changes = [replace(metrics[place], name=f"delta_{metrics[place].name}") for place in places]
    first, second, noise = ((each - each[:, :1])[..., places] for each in (first, second, noise))
    yield keys | dict(paired(dataset, changes, (first, second), common, bootstrap, _NAMES, noise))


def _of_estimates(
    dataset: Dataset, base: Estimated, variant: Estimated, metrics: Sequence[Metric], bootstrap: BootstrapConfig
) -> Iterator[Block]:
    progress, ours, theirs = np.intersect1d(base.progress, variant.progress, return_indices=True)
    if len(progress):
        first, second = base.values[:, ours], variant.values[:, theirs]
        found = paired(dataset, metrics, (first, second), is_scored(first) & is_scored(second), bootstrap, _NAMES)
        yield {"step": variant.steps[theirs, None], "progress": progress[:, None], **found}


def _at(noise: Floats, steps: NDArray[np.intp]) -> Floats:
    return noise[:, steps] if noise.ndim else noise
