"""The asset `order_effects`: the letters that a reader favours, and the answers that change with the order."""

from collections.abc import Iterator
from string import ascii_uppercase

import duckdb
import numpy as np
from duckdb import DuckDBPyConnection

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.stats.anova import Cell
from hlv_assets.stats.resampling import Floats, unseen_share
from hlv_assets.store.sql import Tables
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.analysis.arrays import Block, fetch, figure, item_means, rounded, to_table
from hlv_assets.studies.cross_cot.analysis.cells import is_scored
from hlv_assets.studies.cross_cot.analysis.datasets import Dataset, load_datasets
from hlv_assets.studies.cross_cot.orders.report import report
from hlv_assets.studies.cross_cot.plan import READ, CrossCotPlan
from hlv_assets.work.assets import table_asset
from hlv_assets.work.partitions import Partition
from hlv_assets.work.study import Part

_TERMS = ("probability", "expected", "changed")


def order_tables(con: duckdb.DuckDBPyConnection, cell: Cell, bootstrap: BootstrapConfig) -> Tables:
    """`order_effects` and `letter_probabilities`, from the views `items` and `order_logits`, which holds one cell."""
    datasets, rows = load_datasets(con), fetch(con, sql.text("letters.sql"))
    effects, letters = list[Block](), list[Block]()
    if len(rows["step"]):
        index = (rows["position"], rows["step"], rows["place"] - 1)
        shape = (datasets[-1].rows.stop, rows["step"].max() + 1, rows["place"].max())
        terms = item_means([rows[name] for name in _TERMS], index, rows["replicate"], shape)
        for dataset in datasets:
            if is_scored(terms[dataset.rows]).any():
                names = {**dataset.columns, **cell._asdict(), "step": np.arange(shape[1])}
                effects.append(names | dict(_changes(dataset, terms[dataset.rows, :, 0, 2:], bootstrap)))
                letters += (names | dict(each) for each in _letters(dataset, terms[dataset.rows, :, :, :2], bootstrap))
    found = {"order_effects": effects, "letter_probabilities": letters}
    return {name: to_table(sql.tables()[name], blocks) for name, blocks in found.items()}


def _changes(dataset: Dataset, changed: Floats, bootstrap: BootstrapConfig) -> Block:
    """From `changed[item, step, 1]`."""
    n = is_scored(changed).sum(axis=0)
    draws = dataset.means(changed, is_scored(changed), bootstrap)[..., 0]
    return {"n": n, "n_excluded": dataset.size - n, **figure("share_changed", draws, unseen_share(n))}


def _letters(dataset: Dataset, terms: Floats, bootstrap: BootstrapConfig) -> Iterator[Block]:
    """From `terms[item, step, letter, 2]`: a letter's probability, and what its options get on average."""
    for place in np.flatnonzero(is_scored(terms).any(axis=(0, 1))):
        scored = is_scored(terms[:, :, place])
        probability, expected = np.moveaxis(dataset.means(terms[:, :, place], scored, bootstrap), -1, 0)
        yield {
            "letter": ascii_uppercase[place],
            "n": scored.sum(axis=0),
            **figure("probability", probability),
            "expected": rounded(expected[0]),
            **figure("bias", probability - expected),
        }


@table_asset(
    READ,
    deps=("logits",),
    also_fills=("letter_probabilities",),
    settings=("bootstrap",),
    only_if=CrossCotPlan.has_orders,
    preview="SELECT dataset || ', step ' || step AS row, * FROM order_effects ORDER BY step, dataset",
)
def order_effects(plan: CrossCotPlan, cell: Partition, con: DuckDBPyConnection) -> Tables:
    """With `cross_cot.option_orders`: which letters a reader favours, and how often the order changes its answer."""
    return order_tables(con, Cell(cell.owner, cell.source or ""), plan.bootstrap)


PART = Part([order_effects], report=report)
