"""Scores a file of logits with the SQL of `item_metrics`, in the format of the released CoT-HLV script."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import compress, islice, starmap
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pyarrow as pa
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from hlv_assets.errors import HlvError, suggestion
from hlv_assets.store.sql import connect
from hlv_assets.studies.cross_cot.analysis.cells import PROBABILITY_MODES
from hlv_assets.studies.cross_cot.analysis.scores import item_metrics
from hlv_assets.studies.cross_cot.released import FIELDS, ReleasedRecord

log = logging.getLogger(__name__)

_METRICS = ["accuracy", "jsd", "spearman"]
BATCH_RECORDS = 5000

_RECORDS = pa.schema(
    dict.fromkeys(("line", "uid", "dataset", "model", "cot_source", "label_origin"), pa.string())
    | {"place": pa.int64(), "replicate": pa.int32()}
    | {"label_dist": pa.list_(pa.float64()), "steps": pa.list_(pa.list_(pa.float64()))}
)

# Each record is an item of its own, known by its place in the file, because each brings its own labels.
_VIEWS = """
    CREATE OR REPLACE VIEW items AS SELECT '' AS dataset, place AS uid, label_dist FROM records;
    CREATE OR REPLACE VIEW logits AS
    SELECT
        '' AS dataset, place AS uid, '' AS model, '' AS cot_source, 0 AS replicate, true AS raw_logits,
        generate_subscripts(steps, 1) - 1 AS step, unnest(steps) AS logits
    FROM records;
"""
_SCORES = """
    CREATE TABLE scores (
        place BIGINT, uid VARCHAR, dataset VARCHAR, model VARCHAR, cot_source VARCHAR, replicate INTEGER, step INTEGER,
        accuracy DOUBLE, jsd DOUBLE, spearman DOUBLE,
        unscored_line VARCHAR, n_steps INTEGER, n_options INTEGER, label_origin VARCHAR
    )
"""
_ADD_SCORES = """
    INSERT INTO scores
    SELECT
        place, r.uid, r.dataset, r.model, r.cot_source, r.replicate, step, accuracy, jsd, spearman,
        if(accuracy IS NULL, line, NULL), len(steps), len(label_dist), label_origin
    FROM item_metrics m JOIN records r ON m.uid = r.place WHERE probability_mode = ?
"""
_FINDINGS = """
    SELECT
        count(unscored_line), count(*), arg_min(unscored_line, place),
        bool_or(n_options = 2), bool_or(label_origin = 'model')
    FROM scores
"""
_UNLIKE_STEPS = "SELECT 1 FROM scores GROUP BY dataset, model, cot_source HAVING min(n_steps) < max(n_steps)"


def evaluate(records: Iterable[ReleasedRecord], probability_mode: str, protocol: str, aggregate: bool) -> pd.DataFrame:
    """A row per record and step, in the file's order, or else the means per dataset, cell and step."""
    with evaluated(records, probability_mode, protocol, aggregate) as rows:
        return rows.to_arrow_table().to_pandas()


@contextmanager
def evaluated(
    records: Iterable[ReleasedRecord], probability_mode: str, protocol: str, aggregate: bool
) -> Iterator[DuckDBPyRelation]:
    """The same rows as a relation. Records are scored a batch at a time, and scores spill to disk."""
    if probability_mode not in PROBABILITY_MODES:
        raise HlvError(
            f"unknown probability mode '{probability_mode}'. {suggestion(probability_mode, PROBABILITY_MODES)}"
        )
    with TemporaryDirectory(prefix="hlv-") as spill, connect(Path(spill), "400MB") as con:
        con.execute(_SCORES)
        light = starmap(_without_texts, enumerate(records))
        while batch := list(islice(light, BATCH_RECORDS)):
            con.register("records", pa.Table.from_pylist(batch, _RECORDS))
            con.execute(_VIEWS)
            con.register("item_metrics", item_metrics(con, protocol)["item_metrics"])
            con.execute(_ADD_SCORES, [probability_mode])
        con.execute("SET threads = 1")  # So that sums have one order, and the same file gives the same digits.
        _warn(con, probability_mode, aggregate)
        (given,) = con.sql("SELECT count(model), count(cot_source), max(replicate) FROM scores").fetchall()
        names = list(compress(("model", "cot_source", "replicate"), given))
        columns = ", ".join(["uid", "dataset", *names, "step", *_METRICS])
        yield con.sql(_means(names) if aggregate else f"SELECT {columns} FROM scores ORDER BY place, step")


def _without_texts(place: int, record: ReleasedRecord) -> dict[str, object]:
    for attribute in ("label_dist", "logits"):
        if getattr(record, attribute) is None:
            raise record.record.missing(*FIELDS[attribute])
    own = {"place": place, "line": record.record.where, "steps": record.logits}
    return own | {name: getattr(record, name) for name in _RECORDS.names if name not in own}


def _warn(con: DuckDBPyConnection, probability_mode: str, aggregate: bool) -> None:
    ((unscored, total, first, two_options, model_labelled),) = con.sql(_FINDINGS).fetchall()
    if unscored:
        cause = "unknown or not positive" if probability_mode == "proportional" else "unknown"
        log.warning("%d of %d readings have no score: a logit is %s. See %s.", unscored, total, cause, first)
    if probability_mode == "linear" and two_options:
        log.warning("With two options, `linear` probabilities are one-hot. `softmax` keeps the model's doubt.")
    if model_labelled:
        log.warning("These scores are against model-labelled distributions.")
    if aggregate and con.sql(_UNLIKE_STEPS).fetchall():
        log.warning("The records have different numbers of steps, so the mean of a step mixes unlike prefixes.")


def _means(names: Sequence[str]) -> str:
    """As in the table `metrics`, an item's replicates are averaged first, and it needs a score in each."""
    cell = ", ".join(["dataset", *(name for name in names if name != "replicate"), "step"])
    of_item = ", ".join(f"if(count({name}) = count(*), favg({name}), NULL) AS {name}" for name in _METRICS)
    of_cell = ", ".join(f"favg({name}) AS {name}" for name in _METRICS)
    items = f"SELECT {cell}, {of_item} FROM scores GROUP BY {cell}, uid"
    return f"SELECT {cell}, {of_cell} FROM ({items}) GROUP BY {cell} ORDER BY {cell}"
