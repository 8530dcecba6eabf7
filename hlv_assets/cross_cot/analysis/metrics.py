"""Scores of readings against the human labels, and a cell's means."""

import duckdb
import numpy as np

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.cross_cot.analysis.arrays import Block, figures, to_table
from hlv_assets.cross_cot.analysis.cells import METRICS, is_complete, is_scored, list_cells, load_scores
from hlv_assets.cross_cot.analysis.datasets import Dataset, load_datasets
from hlv_assets.resampling import Floats
from hlv_assets.store.sql import Tables, literal, sql_text


def item_metrics(con: duckdb.DuckDBPyConnection, protocol: str) -> Tables:
    """`item_metrics`, from the views `items` and `logits`. The rows are computed as they are read."""
    con.execute(sql_text("cross_cot/macros") + sql_text("cross_cot/item_metrics"))
    return {"item_metrics": con.sql(f"FROM score_readings({literal(protocol)})")}


def cell_metrics(con: duckdb.DuckDBPyConnection, bootstrap: BootstrapConfig) -> Tables:
    """`metrics`, from the views `items` and `item_metrics`."""
    datasets = load_datasets(con)
    blocks = (
        {**dataset.columns, **cell._asdict(), "probability_mode": mode, **_by_step(dataset, scores, bootstrap)}
        for cell in list_cells(con)
        for (dataset, mode), scores in load_scores(con, datasets, cell).items()
    )
    return {"metrics": to_table("metrics", blocks)}


def _by_step(dataset: Dataset, scores: Floats, bootstrap: BootstrapConfig) -> Block:
    scored, complete = is_scored(scores), is_complete(scores)
    means = dataset.means(scores, scored, bootstrap)
    paired = means if (scored == complete).all() else dataset.means(scores, complete, bootstrap)
    return {
        "step": np.arange(scores.shape[1]),
        "n": scored.sum(axis=0),
        "n_excluded": dataset.size - scored.sum(axis=0),
        **figures(METRICS, means),
        "delta_n": complete.sum(),
        "delta_n_excluded": dataset.size - complete.sum(),
        **figures((f"delta_{metric}" for metric in METRICS), paired - paired[:, :1]),
    }
