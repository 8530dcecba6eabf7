"""Scores of readings against the human labels, and a cell's means."""

from collections.abc import Mapping, Sequence

import duckdb
import numpy as np
import pyarrow as pa

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.stats.resampling import Floats
from hlv_assets.store.macros import define_macros
from hlv_assets.store.sql import Tables, literal
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.analysis.arrays import Block, figures, to_table
from hlv_assets.studies.cross_cot.analysis.cells import is_complete, is_scored, list_cells, load_scores
from hlv_assets.studies.cross_cot.analysis.datasets import Dataset, load_datasets
from hlv_assets.studies.cross_cot.metrics import METRICS, Metric

_READING = "dataset, uid, model, cot_source, replicate, step, probability_mode"


def define_scoring(con: duckdb.DuckDBPyConnection) -> None:
    """Define the macros that predictions are made and scored with."""
    define_macros(con, sql.MACROS)
    con.execute(sql.text("predictions.sql"))


def score(con: duckdb.DuckDBPyConnection, predictions: str, keys: str, metrics: Sequence[Metric]) -> pa.Table:
    """The columns `keys` of a query's predictions, and a column for each metric. NULL where there is no prediction."""
    in_sql = ", ".join(f"{metric.sql} AS {metric.name}" for metric in metrics if metric.sql)
    in_python = [metric for metric in metrics if metric.function]
    rows = con.sql(f"SELECT {keys}, {in_sql} {', p, q' if in_python else ''} FROM {predictions}").to_arrow_table()
    if not in_python:
        return rows
    pairs = list(zip(rows["p"].to_pylist(), rows["q"].to_pylist(), strict=True))
    rows = rows.drop_columns(["p", "q"])
    for metric in in_python:
        scores = [None if p is None else metric(np.array(p), np.array(q)) for p, q in pairs]
        rows = rows.append_column(metric.name, pa.array(scores, pa.float64()))
    return rows


def item_metrics(con: duckdb.DuckDBPyConnection, protocol: str, metrics: tuple[Metric, ...] = METRICS) -> Tables:
    """`item_metrics`, from the views `items` and `logits`."""
    define_scoring(con)
    con.execute(sql.text("readings.sql"))
    keys = f"{_READING}, if(p IS NULL, NULL, top_option) AS top_option"
    return {"item_metrics": score(con, f"predicted_readings({literal(protocol)})", keys, metrics)}


def cell_metrics(
    con: duckdb.DuckDBPyConnection,
    bootstrap: BootstrapConfig,
    metrics: tuple[Metric, ...] = METRICS,
    n_other_prompt: Mapping[str, int] | None = None,
) -> Tables:
    """`metrics`, from the views `items` and `item_metrics`. `n_other_prompt` is that column, by dataset."""
    datasets, names = load_datasets(con), [metric.name for metric in metrics]
    blocks = (
        {**dataset.columns, **cell._asdict(), "probability_mode": mode, **_by_step(dataset, scores, names, bootstrap)}
        | {"n_other_prompt": (n_other_prompt or {}).get(dataset.name, 0)}
        for cell in list_cells(con)
        for (dataset, mode), scores in load_scores(con, datasets, cell, names).items()
    )
    return {"metrics": to_table(sql.tables(metrics)["metrics"], blocks)}


def _by_step(dataset: Dataset, scores: Floats, names: Sequence[str], bootstrap: BootstrapConfig) -> Block:
    scored, complete = is_scored(scores), is_complete(scores)
    means = dataset.means(scores, scored, bootstrap)
    paired = means if (scored == complete).all() else dataset.means(scores, complete, bootstrap)
    return {
        "step": np.arange(scores.shape[1]),
        "n": scored.sum(axis=0),
        "n_excluded": dataset.size - scored.sum(axis=0),
        **figures(names, means),
        "delta_n": complete.sum(),
        "delta_n_excluded": dataset.size - complete.sum(),
        **figures((f"delta_{name}" for name in names), paired - paired[:, :1]),
    }
