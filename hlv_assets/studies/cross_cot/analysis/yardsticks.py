"""What a score can be held against: a uniform guess, and one half of the annotators predicting the other."""

from collections.abc import Iterator
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.hashing import seed_for
from hlv_assets.store.sql import Tables, literal
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.analysis.arrays import Block, figures, item_means, to_table
from hlv_assets.studies.cross_cot.analysis.cells import is_scored
from hlv_assets.studies.cross_cot.analysis.datasets import Dataset, load_datasets
from hlv_assets.studies.cross_cot.analysis.scores import define_scoring, score
from hlv_assets.studies.cross_cot.metrics import METRICS, Metric

SPLITS = 20
"""Random splits of an item's labels that its scores are averaged over."""

# A uniform guess takes each option in turn. Always taking the first would measure how often that one is right.
_UNIFORM = """
    SELECT position, choice AS repeat, choice, list_transform(label_dist, lambda _: 1::DOUBLE) AS masses, label_dist
    FROM (SELECT *, generate_subscripts(label_dist, 1) AS choice FROM item_positions)
"""
_HUMAN = "SELECT position, repeat, NULL::INTEGER AS choice, masses, label_dist FROM split_halves"


def yardsticks(
    con: duckdb.DuckDBPyConnection, protocol: str, bootstrap: BootstrapConfig, metrics: tuple[Metric, ...] = METRICS
) -> Tables:
    """`yardsticks`, from the view `items`. A dataset without label counts has no `human` row."""
    define_scoring(con)
    blocks = []
    if datasets := load_datasets(con):
        con.register("split_halves", _split_halves(con, bootstrap.seed))
        for name, guesses in (("uniform", _UNIFORM), ("human", _HUMAN)):
            con.execute(f"CREATE OR REPLACE TEMP VIEW guesses AS {guesses}")
            scored = _score_guesses(con, datasets, protocol, metrics, bootstrap)
            blocks += [{"yardstick": name, **block} for block in scored]
    return {"yardsticks": to_table(sql.tables(metrics)["yardsticks"], blocks)}


def _split_halves(con: duckdb.DuckDBPyConnection, seed: int) -> pa.Table:
    """Each item has its own seed, so its halves do not depend on which other items there are."""
    counted = con.execute(
        "SELECT position, dataset, uid, label_counts FROM item_positions WHERE list_sum(label_counts) >= 2"
    ).fetchall()
    first: list[Any] = [np.empty(0)]
    second: list[Any] = [np.empty(0)]
    for _, dataset, uid, counts in counted:
        generator = np.random.default_rng(seed_for("split halves", seed, dataset, uid))
        half = generator.multivariate_hypergeometric(counts, sum(counts) // 2, size=SPLITS)
        first.append(half.ravel())
        second.append((counts - half).ravel())
    lengths = np.repeat(np.array([len(row[3]) for row in counted], dtype=int), SPLITS)
    offsets = np.concatenate([[0], lengths.cumsum()])
    return pa.table(
        {
            "position": np.repeat(np.array([row[0] for row in counted], dtype=int), SPLITS),
            "repeat": np.tile(np.arange(SPLITS), len(counted)),
            "masses": pa.ListArray.from_arrays(offsets, np.concatenate(first)),
            "label_dist": pa.ListArray.from_arrays(offsets, np.concatenate(second)),
        }
    )


def _score_guesses(
    con: duckdb.DuckDBPyConnection,
    datasets: list[Dataset],
    protocol: str,
    metrics: tuple[Metric, ...],
    bootstrap: BootstrapConfig,
) -> Iterator[Block]:
    con.execute(sql.text("guesses.sql"))
    table = score(con, f"predicted_guesses({literal(protocol)})", "position, repeat", metrics)
    rows, names = {name: table[name].to_numpy() for name in table.column_names}, [metric.name for metric in metrics]
    shape = (datasets[-1].rows.stop,)
    scores = item_means([rows[metric] for metric in names], (rows["position"],), rows["repeat"], shape)
    for dataset in datasets:
        scored = is_scored(scores[dataset.rows])
        if n := scored.sum():
            means = dataset.means(scores[dataset.rows], scored, bootstrap)
            yield {**dataset.columns, "n": n, "n_excluded": dataset.size - n, **figures(names, means)}
