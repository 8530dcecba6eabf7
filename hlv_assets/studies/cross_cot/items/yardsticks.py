"""What a score can be held against: guesses that know nothing of an item, and the noise in its own labels."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import duckdb
import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.hashing import seed_for
from hlv_assets.stats.entropy import dirichlet_posterior
from hlv_assets.stats.resampling import Floats
from hlv_assets.store.sql import Tables, literal
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.analysis.arrays import Block, figures, item_means, to_table
from hlv_assets.studies.cross_cot.analysis.cells import is_scored
from hlv_assets.studies.cross_cot.analysis.datasets import Dataset, load_datasets
from hlv_assets.studies.cross_cot.analysis.oracle import pooled_counts
from hlv_assets.studies.cross_cot.analysis.scores import define_scoring, score
from hlv_assets.studies.cross_cot.metrics import METRICS, Metric

DRAWS = 20
"""Random draws of an item's labels that its scores are averaged over."""

MANY_LABELS = 100
"""With this many, an item's shares can stand for its true distribution. With five, that would halve the noise floor."""

Draw: TypeAlias = Callable[[np.random.Generator, list[int], Floats], tuple[ArrayLike, ArrayLike]]
"""From an item's label counts and Dirichlet posterior, `[DRAWS, option]` guesses and labels to hold them against."""

_GUESSES = {
    # It takes each option in turn. Always taking the first would measure how often that one is right.
    "uniform": """
        SELECT *, choice AS repeat, list_transform(label_dist, lambda _: 1::DOUBLE) AS masses
        FROM (SELECT *, generate_subscripts(label_dist, 1) AS choice FROM item_positions)
    """,
    # Items are pooled with those that have as many options.
    "mean": """
        WITH shares AS (
            SELECT
                dataset, len(label_dist) AS size, generate_subscripts(label_dist, 1) AS option,
                unnest(label_dist) / list_sum(label_dist) AS share
            FROM item_positions
        ),
        means AS (SELECT dataset, size, option, round(favg(share), 12) AS share FROM shares GROUP BY ALL),
        pools AS (SELECT dataset, size, list(share ORDER BY option) AS masses FROM means GROUP BY ALL)
        SELECT position, label_dist, scale_order, NULL::INTEGER AS choice, 0 AS repeat, masses
        FROM item_positions JOIN pools ON (item_positions.dataset, len(label_dist)) = (pools.dataset, size)
    """,
}
_DRAWN = "SELECT drawn.*, scale_order, NULL::INTEGER AS choice FROM drawn JOIN item_positions USING (position)"


def yardsticks(
    con: duckdb.DuckDBPyConnection, protocol: str, bootstrap: BootstrapConfig, metrics: tuple[Metric, ...] = METRICS
) -> Tables:
    """`yardsticks`, from the view `items`. `human` and `noise_floor` need items with two counted labels."""
    define_scoring(con)
    datasets, blocks = load_datasets(con), list[Block]()

    def add(name: str, guesses: str) -> None:
        con.execute(f"CREATE OR REPLACE TEMP VIEW guesses AS {guesses}")
        blocks.extend({"yardstick": name, **row} for row in _score_guesses(con, datasets, protocol, metrics, bootstrap))

    if datasets:
        for name, guesses in _GUESSES.items():
            add(name, guesses)
        counted = counted_items(con)
        con.register("drawn", _draw_labels(counted, _truth_and_labels, "fresh labels", bootstrap.seed))
        add("noise_floor", _DRAWN)
        con.register("drawn", _draw_labels(counted, _halves, "split halves", bootstrap.seed))
        add("human", _DRAWN)
    return {"yardsticks": to_table(sql.tables(metrics)["yardsticks"], blocks)}


def _truth_and_labels(
    generator: np.random.Generator, counts: list[int], posterior: Floats
) -> tuple[ArrayLike, ArrayLike]:
    """A guess that knows the true distribution, and as many labels from it as the item has."""
    if sum(counts) < MANY_LABELS:
        return generator.gamma(posterior, size=(DRAWS, len(counts))), [counts] * DRAWS
    return [counts] * DRAWS, generator.multinomial(sum(counts), np.divide(counts, sum(counts)), size=DRAWS)


def _halves(generator: np.random.Generator, counts: list[int], _: Floats) -> tuple[ArrayLike, ArrayLike]:
    half = generator.multivariate_hypergeometric(counts, sum(counts) // 2, size=DRAWS)
    return half, counts - half


class Counted(NamedTuple):
    position: int
    dataset: str
    uid: str
    counts: list[int]
    posterior: Floats


def counted_items(con: duckdb.DuckDBPyConnection) -> list[Counted]:
    """The items that have two counted labels."""
    query = "SELECT position, dataset, uid, label_counts FROM item_positions WHERE list_sum(label_counts) >= 2"
    rows = con.execute(f"{query} ORDER BY dataset, uid").fetchall()
    posteriors: dict[int, Floats] = {}
    for positions, pool in pooled_counts((dataset, position, counts) for position, dataset, _, counts in rows):
        posteriors.update(zip(positions, dirichlet_posterior(pool), strict=True))
    return [Counted(position, dataset, uid, counts, posteriors[position]) for position, dataset, uid, counts in rows]


def _draw_labels(counted: Sequence[Counted], draw: Draw, *seed: object) -> pa.Table:
    """Each item has its own seed."""
    guesses, labels = [np.empty(0)], [np.empty(0)]
    for _, dataset, uid, counts, posterior in counted:
        guess, held_against = draw(np.random.default_rng(seed_for(*seed, dataset, uid)), counts, posterior)
        guesses.append(np.ravel(guess))
        labels.append(np.ravel(held_against))
    lengths = np.repeat(np.array([len(item.counts) for item in counted], dtype=int), DRAWS)
    offsets = np.concatenate([[0], lengths.cumsum()])
    return pa.table(
        {
            "position": np.repeat(np.array([item.position for item in counted], dtype=int), DRAWS),
            "repeat": np.tile(np.arange(DRAWS), len(counted)),
            "masses": pa.ListArray.from_arrays(offsets, np.concatenate(guesses)),
            "label_dist": pa.ListArray.from_arrays(offsets, np.concatenate(labels)),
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
            yield {**dataset.columns, "n": n, "n_excluded": dataset.size - n, **figures(metrics, means, n)}
