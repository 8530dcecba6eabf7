"""Scores a file of logits with the SQL of `item_metrics`, in the format of the released CoT-HLV script."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import compress, islice, starmap
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
from duckdb import DuckDBPyConnection, DuckDBPyRelation

from hlv_assets.errors import HlvError
from hlv_assets.store.sql import connect
from hlv_assets.studies.cross_cot.analysis.one_letter import COMMONEST_LETTERS, one_letter_notice
from hlv_assets.studies.cross_cot.analysis.scores import item_metrics
from hlv_assets.studies.cross_cot.imports.released import ReleasedRecord
from hlv_assets.studies.cross_cot.metrics import INFINITE_KL, METRICS

log = logging.getLogger(__name__)

_RELEASED_COLUMNS = ["accuracy", "jsd", "spearman"]
_ALL_COLUMNS = [*_RELEASED_COLUMNS, *(metric.name for metric in METRICS if metric.name not in _RELEASED_COLUMNS)]
BATCH_RECORDS = 5000

_RECORDS = pa.schema(
    dict.fromkeys(("line", "uid", "dataset", "model", "cot_source", "label_origin"), pa.string())
    | {"place": pa.int64(), "replicate": pa.int32()}
    | {"label_dist": pa.list_(pa.float64()), "steps": pa.list_(pa.list_(pa.float64()))}
)

# Each record is an item of its own, known by its place in the file, because each brings its own labels.
_VIEWS = """
    CREATE OR REPLACE VIEW items AS
    SELECT
        coalesce(dataset, '') AS dataset, place AS uid, records.uid AS name, label_dist,
        if({ordinal}, generate_series(1, len(label_dist)), NULL) AS scale_order
    FROM records;
    CREATE OR REPLACE VIEW logits AS
    SELECT
        coalesce(dataset, '') AS dataset, place AS uid, coalesce(model, '') AS model,
        coalesce(cot_source, '') AS cot_source, place AS replicate, true AS raw_logits, NULL AS progress,
        generate_subscripts(steps, 1) - 1 AS step, unnest(steps) AS logits
    FROM records;
"""
_SCORES = f"""
    CREATE TABLE scores (
        place BIGINT, uid VARCHAR, dataset VARCHAR, model VARCHAR, cot_source VARCHAR, replicate INTEGER, step INTEGER,
        {", ".join(f"{name} DOUBLE" for name in _ALL_COLUMNS)},
        unscored_line VARCHAR, n_steps INTEGER, n_options INTEGER, label_origin VARCHAR,
        top_option INTEGER, human_top_option INTEGER
    );
    CREATE VIEW top_options AS
    SELECT * REPLACE (
        coalesce(dataset, '') AS dataset, coalesce(model, '') AS model, coalesce(cot_source, '') AS cot_source
    )
    FROM scores WHERE top_option IS NOT NULL;
"""
_ADD_SCORES = f"""
    INSERT INTO scores
    SELECT
        place, r.uid, r.dataset, r.model, r.cot_source, r.replicate, step, {", ".join(_ALL_COLUMNS)},
        if(accuracy IS NULL, line, NULL), len(steps), len(label_dist), label_origin, top_option, top_option(label_dist)
    FROM item_metrics m JOIN records r ON m.uid = r.place
"""
_FINDINGS = """
    SELECT
        count(unscored_line), count(*), arg_min(unscored_line, place),
        bool_or(n_options = 2), bool_or(label_origin = 'model'), count(accuracy) - count(kl)
    FROM scores
"""
_UNLIKE_STEPS = """
    SELECT arg_min(uid, n_steps), min(n_steps), arg_max(uid, n_steps), max(n_steps) FROM scores WHERE n_steps > 1
    GROUP BY dataset, model, cot_source HAVING min(n_steps) < max(n_steps) ORDER BY ALL LIMIT 1
"""
"""The released code gives an empty trace its step 0 alone, which is like any other."""
_NO_SCORE = {
    "proportional": "a logit is unknown or not positive",
    "tempered": "a logit is unknown, or there is no other item to fit the temperature on",
}


@contextmanager
def evaluated(
    records: Iterable[ReleasedRecord],
    probability_mode: str,
    protocol: str,
    aggregate: bool,
    *,
    all_metrics: bool = False,
    ordinal: bool = False,
) -> Iterator[DuckDBPyRelation]:
    """A row per record and step, or else the means per dataset, cell and step. Memory does not grow with the file."""
    metrics = _ALL_COLUMNS if all_metrics or ordinal else _RELEASED_COLUMNS
    with TemporaryDirectory(prefix="hlv-") as spill, connect(Path(spill), "400MB") as con:
        con.execute(_SCORES)
        for batch in _batches(starmap(_without_texts, enumerate(records)), by_cell=probability_mode == "tempered"):
            con.register("records", batch)
            con.execute(_VIEWS.format(ordinal=ordinal))
            scored = item_metrics(con, protocol, modes=[probability_mode], name="name")
            con.register("item_metrics", scored["item_metrics"])
            con.execute(_ADD_SCORES)
        con.execute("SET threads = 1")  # So that sums have one order, and the same file gives the same digits.
        if aggregate and (unlike := con.execute(_UNLIKE_STEPS).fetchone()):
            first, fewer, second, longer = unlike
            raise HlvError(
                f"The record '{first}' has {fewer} steps, and '{second}' has {longer}, so the mean of a step would mix "
                "unlike prefixes. Leave out --aggregate, or give those that differ another `cot_source`."
            )
        _warn(con, probability_mode, "kl" in metrics)
        (given,) = con.execute("SELECT count(model), count(cot_source), max(replicate) FROM scores").fetchall()
        names = list(compress(("model", "cot_source", "replicate"), given))
        columns = ", ".join(["uid", "dataset", *names, "step", *metrics])
        yield con.sql(_means(names, metrics) if aggregate else f"SELECT {columns} FROM scores ORDER BY place, step")


def _batches(rows: Iterator[dict[str, object]], *, by_cell: bool) -> Iterator[pa.Table]:
    """A temperature is fitted on a whole cell, whose records may lie anywhere in the file."""
    batches = (pa.Table.from_pylist(some, _RECORDS) for some in iter(lambda: list(islice(rows, BATCH_RECORDS)), []))
    if not by_cell:
        yield from batches
        return
    whole = pa.concat_tables([_RECORDS.empty_table(), *batches])
    for places in whole.group_by(["dataset", "model", "cot_source"]).aggregate([("place", "list")])["place_list"]:
        yield whole.take(places.values)


def _without_texts(place: int, record: ReleasedRecord) -> dict[str, object]:
    own = {"place": place, "line": record.record.where, "steps": record.logits}
    return own | {name: getattr(record, name) for name in _RECORDS.names if name not in own}


def _warn(con: DuckDBPyConnection, probability_mode: str, shows_kl: bool) -> None:
    ((unscored, total, first, two_options, model_labelled, infinite),) = con.execute(_FINDINGS).fetchall()
    if unscored:
        cause = _NO_SCORE.get(probability_mode, "a logit is unknown")
        log.warning("%d of %d readings have no score: %s. See %s.", unscored, total, cause, first)
    if shows_kl and infinite:
        log.warning("`kl` is empty for %d of %d readings, and for their means. %s.", infinite, total, INFINITE_KL)
    if notice := one_letter_notice(con, f"({COMMONEST_LETTERS})"):
        log.warning(notice)
    if probability_mode == "linear" and two_options:
        log.warning("With two options, `linear` probabilities are one-hot. `softmax` keeps the model's doubt.")
    if model_labelled:
        log.warning("These scores are against model-labelled distributions.")


def _means(names: Sequence[str], metrics: Sequence[str]) -> str:
    """As in the table `metrics`, an item's replicates are averaged first, and it needs a score in each.

    A metric that is undefined for one scored item has no mean.
    """
    cell = ", ".join(["dataset", *(name for name in names if name != "replicate"), "step"])
    of_item = ", ".join(f"if(count({name}) = count(*), favg({name}), NULL) AS {name}" for name in metrics)
    of_cell = ", ".join(f"if(count({name}) = count(accuracy), favg({name}), NULL) AS {name}" for name in metrics)
    items = f"SELECT {cell}, {of_item} FROM scores GROUP BY {cell}, uid"
    return f"SELECT {cell}, {of_cell} FROM ({items}) GROUP BY {cell} ORDER BY {cell}"
