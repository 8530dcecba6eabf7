"""The table `comparisons`: each two models, and each two sources, against each other after the whole trace."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import duckdb
import numpy as np
import pyarrow as pa

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.stats.anova import Cell
from hlv_assets.stats.evidence import better_of
from hlv_assets.stats.resampling import Floats
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.analysis.arrays import Block, to_table
from hlv_assets.studies.cross_cot.analysis.cells import PROBABILITY_MODES, is_scored, load_scores, paired
from hlv_assets.studies.cross_cot.analysis.datasets import Dataset, load_datasets
from hlv_assets.studies.cross_cot.metrics import Metric

_CELLS = """
    SELECT model, cot_source, min(last_step)
    FROM (SELECT dataset, model, cot_source, max(step) AS last_step FROM metrics GROUP BY ALL)
    WHERE cot_source NOT IN (SELECT cot_source FROM sources WHERE kind = 'control')
    GROUP BY ALL ORDER BY ALL
"""


class _Final(NamedTuple):
    """A cell's `[item, mode, metric]` scores at its last step, and what fitting temperatures adds to their draws."""

    scores: Floats
    noise: Floats
    has_trace: bool


def comparisons(
    con: duckdb.DuckDBPyConnection,
    bootstrap: BootstrapConfig,
    metrics: tuple[Metric, ...],
    modes: Sequence[str] = PROBABILITY_MODES,
) -> pa.Table:
    """From `items`, `sources`, `metrics`, `item_metrics` and `temperatures`. An undefined difference has no row."""
    blocks = (
        block | {"probability_mode": np.array(modes)[:, None], "better": None}
        for dataset, cells in _finals(con, metrics, bootstrap, modes).items()
        for block in _pairs(dataset, cells, metrics, bootstrap)
    )
    rows = to_table(sql.tables()["comparisons"], blocks).to_pandas().dropna(subset="difference")
    sides, rows["better"] = {metric.name: metric.better for metric in metrics}, None
    for _, of_mode in rows.groupby("probability_mode"):
        rows.loc[of_mode.index, "better"] = better_of(of_mode, sides)
    return pa.Table.from_pandas(rows.astype({"better": "str"}), preserve_index=False)


def _finals(
    con: duckdb.DuckDBPyConnection, metrics: Sequence[Metric], bootstrap: BootstrapConfig, modes: Sequence[str]
) -> dict[Dataset, dict[Cell, _Final]]:
    datasets, names = load_datasets(con), [metric.name for metric in metrics]
    found: dict[Dataset, dict[Cell, _Final]] = defaultdict(dict)
    for model, source, step in con.execute(_CELLS).fetchall():
        loaded = load_scores(con, datasets, cell := Cell(model, source), names, from_step=step)
        for dataset in dict.fromkeys(dataset for dataset, _ in loaded):
            by_mode = [loaded[dataset, mode] for mode in modes]
            scores = np.stack([each.values[:, -1] for each in by_mode], axis=1)
            noise = np.zeros((1 + bootstrap.resamples, *scores.shape[1:]))
            for place, each in enumerate(by_mode):
                noise[:, place : place + 1] = each.last().fitting_noise(dataset, bootstrap)
            if is_scored(scores).any():
                found[dataset][cell] = _Final(scores, noise, by_mode[0].n_steps > 1)
    return found


def _pairs(
    dataset: Dataset, cells: Mapping[Cell, _Final], metrics: Sequence[Metric], bootstrap: BootstrapConfig
) -> Iterator[dict[str, object]]:
    """Two models are compared on the sources that both have read, and two sources on their common readers.

    Models that share no source, such as a reader and a predictor, each keep all of their own. Sources that share no
    reader are not compared, since the difference could be the readers'.
    """
    models, sources = defaultdict[str, dict[str, _Final]](dict), defaultdict[str, dict[str, _Final]](dict)
    for (model, source), final in cells.items():
        models[model][source] = final
        if final.has_trace:
            sources[source][model] = final
    for factor, named in (("model", models), ("cot_source", sources)):
        for a, b in combinations(sorted(named), 2):
            if (shared := sorted(named[a].keys() & named[b].keys())) or factor == "model":
                ours, theirs = ([named[name][other] for other in shared or named[name]] for name in (a, b))
                figures = _difference(dataset, ours, theirs, metrics, bootstrap)
                yield {"factor": factor, "name_a": a, "name_b": b, **figures}


def _difference(
    dataset: Dataset, a: list[_Final], b: list[_Final], metrics: Sequence[Metric], bootstrap: BootstrapConfig
) -> Block:
    """Each side's score of an item is its mean over that side's cells, all of which must have one."""
    scores_a, scores_b = (np.mean([each.scores for each in side], axis=0) for side in (a, b))
    noise_a, noise_b = (np.mean([each.noise for each in side], axis=0) for side in (a, b))
    common, names = is_scored(scores_a) & is_scored(scores_b), ("score_b", "score_a", "difference")
    return paired(dataset, metrics, (scores_b, scores_a), common, bootstrap, names, noise_a - noise_b)
