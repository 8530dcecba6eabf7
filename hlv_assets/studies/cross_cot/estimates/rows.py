"""The rows of the table `estimates` for one cell: from its readings, and from its model's stored replies."""

from collections.abc import Iterator

import duckdb
import pyarrow as pa

from hlv_assets.store.rows import Row
from hlv_assets.store.sql import literal
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.analysis.scores import define_scoring, score
from hlv_assets.studies.cross_cot.estimates.config import estimators_of
from hlv_assets.studies.cross_cot.estimates.work import Replying
from hlv_assets.studies.cross_cot.options.replies import Reply
from hlv_assets.studies.cross_cot.plan import CrossCotPlan
from hlv_assets.work.partitions import Partition

_STEPS = pa.schema({"estimator": pa.string(), "chosen": pa.list_(pa.int32())})
_ASKED = pa.schema(
    {
        **dict.fromkeys(("dataset", "uid", "estimator", "trace_in"), pa.string()),
        **dict.fromkeys(("step", "n_valid", "n_total"), pa.int32()),
        "progress": pa.float64(),
        "probabilities": pa.list_(pa.float64()),
        "replies": pa.list_(pa.string()),
    }
)
_GUESSES = """
    CREATE OR REPLACE TEMP TABLE guesses AS
    SELECT
        found.*, $model AS model, $cot_source AS cot_source, n_valid / n_total AS valid_share,
        probabilities AS masses, label_dist, scale_order, NULL::INTEGER AS choice
    FROM (({from_readings}) UNION ALL BY NAME FROM asked) AS found JOIN items USING (dataset, uid)
    ORDER BY estimator, dataset, uid, step
"""


def estimates_of(plan: CrossCotPlan, cell: Partition, con: duckdb.DuckDBPyConnection) -> pa.Table:
    """The estimates with their scores, from the views `items`, `logits` and `order_logits`."""
    define_scoring(con)
    steps: dict[str, list[int] | None] = {"logits": None, "over_orders": None}
    steps |= {name: each.chosen(plan.config.num_chunks) for name, each in estimators_of(plan.config).listed.items()}
    con.register("steps", pa.table([list(steps), list(steps.values())], schema=_STEPS))
    con.register("asked", pa.Table.from_pylist(list(_from_replies(plan, cell)), _ASKED))
    con.execute(_GUESSES.format(from_readings=sql.text("estimates.sql")), cell.where)
    con.execute(sql.text("guesses.sql"))
    keys = ", ".join([*_ASKED.names, "model", "cot_source", "valid_share"])
    return score(con, f"predicted_guesses({literal(plan.config.protocol)})", keys, plan.metrics)


def _from_replies(plan: CrossCotPlan, cell: Partition) -> Iterator[Row]:
    if not (works := plan.of(Replying).works(cell)):
        return
    stored = {row["key"]: row for row in works[0].rows().to_pylist()}
    for key, query, *_ in works[0].kind.plan(works[0]):  # Items with equal prompts share a key.
        if not (row := stored.get(key)):
            continue
        item = query.trace.item
        finished = zip(row["replies"], row["finish_reasons"], strict=True)
        replies = [Reply(text, finish == "length", query.asking.cue) for text, finish in finished]
        yield {
            "dataset": item.dataset,
            "uid": item.uid,
            "estimator": query.estimator,
            "trace_in": query.trace_in,
            "step": query.step,
            "progress": query.step / plan.config.num_chunks,
            "n_total": len(replies),
            "replies": row["replies"],
            **estimators_of(plan.config).asked[query.estimator].estimate(replies, item)._asdict(),
        }
