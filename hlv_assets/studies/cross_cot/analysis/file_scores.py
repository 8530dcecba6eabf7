"""Scores a file of logits with the SQL of `item_metrics`, in the format of the released CoT-HLV script."""

import logging
from collections.abc import Sequence

import pandas as pd
import pyarrow as pa

from hlv_assets.errors import HlvError, suggestion
from hlv_assets.store.sql import connect
from hlv_assets.studies.cross_cot.analysis.cells import PROBABILITY_MODES
from hlv_assets.studies.cross_cot.analysis.scores import item_metrics
from hlv_assets.studies.cross_cot.released import FIELDS, ReleasedRecord

log = logging.getLogger(__name__)

_METRICS = ["accuracy", "jsd", "spearman"]

# Each record is an item of its own, known by its place in the file, because each brings its own labels.
_VIEWS = """
    CREATE VIEW items AS SELECT '' AS dataset, place AS uid, label_dist FROM records;
    CREATE VIEW logits AS
    SELECT
        '' AS dataset, place AS uid, '' AS model, '' AS cot_source, 0 AS replicate, true AS raw_logits,
        generate_subscripts(steps, 1) - 1 AS step, unnest(steps) AS logits
    FROM records;
"""


def evaluate(records: Sequence[ReleasedRecord], probability_mode: str, protocol: str, aggregate: bool) -> pd.DataFrame:
    """A row per record and step, in the file's order, or else the means per dataset, cell and step."""
    if probability_mode not in PROBABILITY_MODES:
        raise HlvError(
            f"unknown probability mode '{probability_mode}'. {suggestion(probability_mode, PROBABILITY_MODES)}"
        )
    for record in records:
        for attribute in ("label_dist", "logits"):
            if getattr(record, attribute) is None:
                raise record.record.missing(*FIELDS[attribute])
    scores = _scores(records, probability_mode, protocol)
    _warn(records, scores, probability_mode)
    names = [
        "uid",
        "dataset",
        *(n for n in ("model", "cot_source", "replicate") if any(getattr(r, n) for r in records)),
    ]
    keys = pd.DataFrame({name: [getattr(record, name) for record in records] for name in names})
    rows = scores.join(keys, on="place")
    return _means(rows) if aggregate else rows[[*names, "step", *_METRICS]]


def _scores(records: Sequence[ReleasedRecord], probability_mode: str, protocol: str) -> pd.DataFrame:
    numbers = pa.list_(pa.float64())
    columns = {
        "place": pa.array(range(len(records)), pa.int64()),
        "label_dist": pa.array([record.label_dist for record in records], numbers),
        "steps": pa.array([record.logits for record in records], pa.list_(numbers)),
    }
    with connect() as con:
        con.register("records", pa.table(columns))
        con.execute(_VIEWS)
        con.register("item_metrics", item_metrics(con, protocol)["item_metrics"])
        query = f"SELECT uid AS place, step, {', '.join(_METRICS)} FROM item_metrics WHERE probability_mode = ?"
        return con.sql(f"{query} ORDER BY place, step", params=[probability_mode]).to_arrow_table().to_pandas()


def _warn(records: Sequence[ReleasedRecord], scores: pd.DataFrame, probability_mode: str) -> None:
    if len(unscored := scores["place"][scores["accuracy"].isna()]):
        cause = "unknown or not positive" if probability_mode == "proportional" else "unknown"
        first = records[unscored.iloc[0]].record.where
        log.warning("%d of %d readings have no score: a logit is %s. See %s.", len(unscored), len(scores), cause, first)
    if probability_mode == "linear" and any(len(record.label_dist or ()) == 2 for record in records):
        log.warning("With two options, `linear` probabilities are one-hot. `softmax` keeps the model's doubt.")
    if any(record.label_origin == "model" for record in records):
        log.warning("These scores are against model-labelled distributions.")


def _means(rows: pd.DataFrame) -> pd.DataFrame:
    """As in the table `metrics`, an item's replicates are averaged first, and it needs a score in each."""
    cell = [name for name in ("dataset", "model", "cot_source") if name in rows]
    last_steps = rows.drop_duplicates("place", keep="last").groupby(cell, dropna=False)["step"]
    if (last_steps.nunique() > 1).any():
        log.warning("The records have different numbers of steps, so the mean of a step mixes unlike prefixes.")
    items = rows.groupby([*cell, "step", "uid"], dropna=False)[_METRICS].mean(skipna=False).reset_index()
    return items.groupby([*cell, "step"], dropna=False)[_METRICS].mean().reset_index()
