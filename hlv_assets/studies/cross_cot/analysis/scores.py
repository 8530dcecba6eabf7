"""Scores of readings against the human labels, and a cell's means."""

from collections.abc import Mapping, Sequence
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.store.macros import define_macros
from hlv_assets.store.sql import Tables, literal
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.analysis.arrays import Block, figures, to_table
from hlv_assets.studies.cross_cot.analysis.cells import (
    PROBABILITY_MODES,
    Scores,
    differ,
    is_complete,
    is_scored,
    list_cells,
    load_scores,
)
from hlv_assets.studies.cross_cot.analysis.datasets import Dataset, load_datasets
from hlv_assets.studies.cross_cot.analysis.one_letter import COMMONEST_LETTERS
from hlv_assets.studies.cross_cot.analysis.tempering import make_folds, temper
from hlv_assets.studies.cross_cot.metrics import INFINITE_KL, METRICS, Metric

_READING = "dataset, uid, model, cot_source, replicate, step, progress, probability_mode"
_SLOPE_ITEMS, _NUDGE = 100, 0.1
_TEMPERATURES = """
    SELECT dataset, model, cot_source, fitted.* EXCLUDE (cell), slopes,
        step / greatest(max(step) OVER (PARTITION BY cell), 1) AS progress
    FROM fitted
    JOIN (SELECT DISTINCT dataset, model, cot_source, cell FROM folds) USING (cell)
    LEFT JOIN (SELECT cell, step, MAP {{{slopes}}} AS slopes FROM nudged GROUP BY cell, step) USING (cell, step)
    ORDER BY dataset, model, cot_source, step
"""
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
    make_folds(con, seed, name=name, wanted="tempered" in modes)
    temper(con)
    con.execute(sql.text("readings.sql"))
    keys = f"{_READING}, if(p IS NULL, NULL, top_option) AS top_option, p AS probabilities"
    keys += ", if(probability_mode = 'tempered', pull, NULL) AS temperature_pull"
    rows = score(con, f"predicted_readings({literal(protocol)}, [{', '.join(map(literal, modes))}])", keys, metrics)
    rows = rows.combine_chunks()
    is_infinite = pc.and_(rows["accuracy"].is_valid(), rows["kl"].is_null()).combine_chunks()
    reasons = pa.DictionaryArray.from_arrays(pc.if_else(is_infinite, 0, None), [INFINITE_KL])
    return {"item_metrics": rows.append_column("kl_reason", reasons), "temperatures": _fits(con, protocol, metrics)}


def _fits(con: duckdb.DuckDBPyConnection, protocol: str, metrics: Sequence[Metric]) -> pa.Table:
    """`temperatures`. A slope is taken between two nearby temperatures, on some of the items."""
    nudged = f"nudged_readings({literal(protocol)}, {_SLOPE_ITEMS}, [exp({_NUDGE}), exp(-{_NUDGE})])"
    con.register("nudged", score(con, nudged, "cell, step, factor", metrics))
    slopes = (f'{literal(m.name)}: round(favg("{m.name}" * sign(factor - 1)) / {_NUDGE}, 9)' for m in metrics)
    return con.sql(_TEMPERATURES.format(slopes=", ".join(slopes))).to_arrow_table()


def cell_metrics(
    con: duckdb.DuckDBPyConnection,
    bootstrap: BootstrapConfig,
    metrics: tuple[Metric, ...] = METRICS,
    n_other_prompt: Mapping[str, int] | None = None,
) -> Tables:
    """`metrics`, from the views `items`, `item_metrics` and `temperatures`.

    `n_other_prompt` is that column, by dataset.
    """
    datasets, names = load_datasets(con), [metric.name for metric in metrics]
    con.execute(_TOP_OPTIONS)
    letters = {row[:4]: row[4:] for row in con.execute(COMMONEST_LETTERS).fetchall()}
    blocks = (
        {**dataset.columns, **cell._asdict(), "probability_mode": mode}
        | dict(_by_step(dataset, scores, metrics, bootstrap))
        | {"n_other_prompt": (n_other_prompt or {}).get(dataset.name, 0)}
        | _letters([letters.get((dataset.name, *cell, step)) for step in range(scores.n_steps)])
        for cell in list_cells(con)
        for (dataset, mode), scores in load_scores(con, datasets, cell, names).items()
    )
    return {"metrics": to_table(sql.tables(metrics)["metrics"], blocks)}


def _letters(steps: Sequence[tuple[Any, ...] | None]) -> dict[str, Any]:
    letters, shares, flags = zip(*(step or (None, np.nan, False) for step in steps), strict=True)
    return {"commonest_letter": np.array(letters, dtype=object), "commonest_share": shares, "one_letter": flags}


def _by_step(dataset: Dataset, found: Scores, metrics: Sequence[Metric], bootstrap: BootstrapConfig) -> Block:
    scores, noise = found.values, found.fitting_noise(dataset, bootstrap)
    scored, complete = is_scored(scores), is_complete(scores)
    n = scored.sum(axis=0)
    means = dataset.means(scores, scored, bootstrap) + noise
    paired = means if (scored == complete).all() else dataset.means(scores, complete, bootstrap) + noise
    columns = figures(metrics, means, n)
    return {
        "step": np.arange(scores.shape[1]),
        "n": n,
        "n_excluded": dataset.size - n,
        **columns,
        "kl_reason": np.where((n > 0) & np.isnan(columns["kl"]), INFINITE_KL, np.array(None)),
        "delta_n": complete.sum(),
        "delta_n_excluded": dataset.size - complete.sum(),
        **figures(
            metrics, paired - paired[:, :1], complete.sum(), changes=differ(scores, scores[:, :1]), prefix="delta_"
        ),
    }
