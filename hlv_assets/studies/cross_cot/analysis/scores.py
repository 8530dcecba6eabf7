"""Scores of readings against the human labels, and a cell's means."""

from collections.abc import Mapping, Sequence
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.stats.resampling import Floats
from hlv_assets.store.macros import define_macros
from hlv_assets.store.sql import Tables, literal
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.analysis.arrays import Block, figures, to_table
from hlv_assets.studies.cross_cot.analysis.cells import (
    PROBABILITY_MODES,
    differ,
    is_complete,
    is_scored,
    list_cells,
    load_scores,
)
from hlv_assets.studies.cross_cot.analysis.datasets import Dataset, load_datasets
from hlv_assets.studies.cross_cot.analysis.tempering import temper
from hlv_assets.studies.cross_cot.metrics import INFINITE_KL, METRICS, Metric
from hlv_assets.studies.cross_cot.one_letter import COMMONEST_LETTERS

_READING = "dataset, uid, model, cot_source, replicate, step, probability_mode"
_TOP_OPTIONS = """
    CREATE OR REPLACE TEMP TABLE top_options AS
    SELECT dataset, model, cot_source, step, uid, top_option, human_top_option, n_options
    FROM item_metrics JOIN (
        SELECT dataset, uid, list_position(label_dist, list_max(label_dist)) AS human_top_option,
            len(label_dist) AS n_options
        FROM item_positions
    ) USING (dataset, uid)
    WHERE probability_mode = 'softmax' AND top_option IS NOT NULL
"""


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


def item_metrics(
    con: duckdb.DuckDBPyConnection,
    protocol: str,
    metrics: tuple[Metric, ...] = METRICS,
    seed: int = 0,
    *,
    modes: Sequence[str] = PROBABILITY_MODES,
    name: str = "uid",
) -> Tables:
    """`item_metrics` and `temperatures`, from the views `items` and `logits`. `seed` and `name` make the folds."""
    define_scoring(con)
    temperatures = temper(con, seed, name=name, wanted="tempered" in modes)
    con.execute(sql.text("readings.sql"))
    keys = f"{_READING}, if(p IS NULL, NULL, top_option) AS top_option, p AS probabilities"
    rows = score(con, f"predicted_readings({literal(protocol)}, [{', '.join(map(literal, modes))}])", keys, metrics)
    is_infinite = pc.and_(rows["accuracy"].is_valid(), rows["kl"].is_null()).combine_chunks()
    reasons = pa.DictionaryArray.from_arrays(pc.if_else(is_infinite, 0, None), [INFINITE_KL])
    return {"item_metrics": rows.append_column("kl_reason", reasons), "temperatures": temperatures}


def cell_metrics(
    con: duckdb.DuckDBPyConnection,
    bootstrap: BootstrapConfig,
    metrics: tuple[Metric, ...] = METRICS,
    n_other_prompt: Mapping[str, int] | None = None,
) -> Tables:
    """`metrics`, from the views `items` and `item_metrics`. `n_other_prompt` is that column, by dataset."""
    datasets, names = load_datasets(con), [metric.name for metric in metrics]
    con.execute(_TOP_OPTIONS)
    letters = {row[:4]: row[4:] for row in con.sql(COMMONEST_LETTERS).fetchall()}
    blocks = (
        {**dataset.columns, **cell._asdict(), "probability_mode": mode, **_by_step(dataset, scores, metrics, bootstrap)}
        | {"n_other_prompt": (n_other_prompt or {}).get(dataset.name, 0)}
        | _letters([letters.get((dataset.name, *cell, step)) for step in range(scores.shape[1])])
        for cell in list_cells(con)
        for (dataset, mode), scores in load_scores(con, datasets, cell, names).items()
    )
    return {"metrics": to_table(sql.tables(metrics)["metrics"], blocks)}


def _letters(steps: Sequence[tuple[Any, ...] | None]) -> dict[str, Any]:
    letters, shares, flags = zip(*(step or (None, np.nan, False) for step in steps), strict=True)
    return {"commonest_letter": np.array(letters, dtype=object), "commonest_share": shares, "one_letter": flags}


def _by_step(dataset: Dataset, scores: Floats, metrics: Sequence[Metric], bootstrap: BootstrapConfig) -> Block:
    scored, complete = is_scored(scores), is_complete(scores)
    n = scored.sum(axis=0)
    means = dataset.means(scores, scored, bootstrap)
    paired = means if (scored == complete).all() else dataset.means(scores, complete, bootstrap)
    columns = figures(metrics, means, n)
    return {
        "step": np.arange(scores.shape[1]),
        "n": n,
        "n_excluded": dataset.size - n,
        **columns,
        "kl_reason": np.where((n > 0) & np.isnan(columns["kl"]), INFINITE_KL, np.array(None)),
        "delta_n": complete.sum(),
        "delta_n_excluded": dataset.size - complete.sum(),
        **figures(metrics, paired - paired[:, :1], complete.sum(), changes=differ(scores, scores[:, :1])),
    }
