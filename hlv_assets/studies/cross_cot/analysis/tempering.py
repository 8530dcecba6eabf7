"""The temperatures of the probability mode `tempered`: one per dataset, cell and step, fitted on other items."""

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hlv_assets.stats.resampling import Floats
from hlv_assets.stats.temperature import ABSENT, HIGHEST, LOWEST, fit_temperatures, pulls

FOLDS = 5

_FOLDS = f"""
    CREATE OR REPLACE TEMP TABLE folds AS
    SELECT
        dataset, model, cot_source, uid,
        dense_rank() OVER (ORDER BY dataset, model, cot_source) AS cell,
        dense_rank() OVER (PARTITION BY dataset, model, cot_source ORDER BY md5(concat($seed, ':', {{name}}))) AS item,
        item % {FOLDS} AS fold,
        bool_or(zero) OVER (PARTITION BY dataset, model, cot_source) AS has_zeros
    FROM (
        SELECT dataset, model, cot_source, uid, bool_or(has_zero(logits.logits)) AS zero
        FROM logits WHERE $wanted GROUP BY ALL
    )
    JOIN items USING (dataset, uid)
    WHERE label_dist IS NOT NULL
"""
# The order makes the last bit of every sum independent of the order of the rows.
_READINGS = """
    SELECT cell, step, item, replicate, fold, smoothed(logits.logits, has_zeros) AS logits, label_dist
    FROM logits JOIN folds USING (dataset, model, cot_source, uid) JOIN items USING (dataset, uid)
    WHERE is_scorable(logits.logits, len(label_dist))
    ORDER BY cell, step, item, replicate
"""


def make_folds(con: duckdb.DuckDBPyConnection, seed: int, *, name: str = "uid", wanted: bool = True) -> None:
    """Make the table `folds` from the views `items` and `logits`, empty unless `wanted`.

    Items with the same value in the column `name` are one.
    """
    con.execute(_FOLDS.format(name=name), {"seed": seed, "wanted": wanted})


def temper(con: duckdb.DuckDBPyConnection) -> None:
    """Make the tables `fitted` and `pulls` for the cells in `folds`."""
    rows = con.sql(_READINGS).to_arrow_table()
    cells, steps, items, folds = (rows[column].to_numpy() for column in ("cell", "step", "item", "fold"))
    logits, labels = padded(rows["logits"], -np.inf), padded(rows["label_dist"], 0)
    logits, labels = np.maximum(logits - logits.max(axis=0), ABSENT), labels / labels.sum(axis=0)
    starts = (np.diff(cells, prepend=-1) != 0) | (np.diff(steps, prepend=-1) != 0)
    groups, n_groups = starts.cumsum() - 1, int(starts.sum())
    overall = fit_temperatures(logits, labels, groups, start=np.full(n_groups, 10.0))
    of_folds = [
        fit_temperatures(logits.compress(kept, axis=1), labels.compress(kept, axis=1), groups[kept], start=overall)
        for kept in (folds != fold for fold in range(FOLDS))
    ]
    held_out = pa.array(np.column_stack(of_folds).ravel(), from_pandas=True)
    fitted = {
        "cell": cells[starts],
        "step": steps[starts],
        "n": np.bincount(groups[starts | (np.diff(items, prepend=-1) != 0)]),
        "temperature": overall,
        "at_limit": np.isin(overall, (LOWEST, HIGHEST)),
        "fold_temperatures": pa.ListArray.from_arrays(np.arange(n_groups + 1) * FOLDS, held_out),
    }
    con.register("fitted", pa.table(fitted))
    readings = rows.select(["cell", "step", "item", "replicate"])
    con.register("pulls", readings.append_column("pull", pa.array(pulls(logits, labels, groups, overall))))


def padded(lists: pa.ChunkedArray, padding: float) -> Floats:
    """Lists of any lengths as `[option, reading]`."""
    lengths = pc.list_value_length(lists).to_numpy()
    padded = np.full((len(lengths), lengths.max(initial=1)), float(padding))
    padded[np.arange(padded.shape[1]) < lengths[:, None]] = pc.list_flatten(lists).to_numpy()
    return np.ascontiguousarray(padded.T)
