"""The assets `rollouts` and `rollout_cuts`."""

from collections import defaultdict
from collections.abc import Iterator

from duckdb import DuckDBPyConnection

from hlv_assets.store.rows import Row, as_stream
from hlv_assets.store.sql import Tables
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.options.replies import Reply, chosen_option_of
from hlv_assets.studies.cross_cot.plan import WRITE, CrossCotPlan
from hlv_assets.studies.cross_cot.rollouts.config import RolloutSettings
from hlv_assets.studies.cross_cot.rollouts.cuts import rollout_tables
from hlv_assets.studies.cross_cot.rollouts.report import report
from hlv_assets.studies.cross_cot.rollouts.work import ROLLOUT_SCHEMA, RollingOut, Sample
from hlv_assets.work.assets import model_asset, table_asset
from hlv_assets.work.partitions import Partition, Stage
from hlv_assets.work.study import Part

ROLL_OUT = Stage("roll_out_traces", "Has a source finish its traces again from some cuts.", sources=WRITE.sources)


def rollout_rows(plan: CrossCotPlan, source: str) -> Iterator[Row]:
    """Shard by shard, since all of them together may not fit into memory."""
    (work,), keys_in = plan.of(RollingOut).works(Partition(source=source)), defaultdict(list)
    for key in work.units:
        if key in work.shards.shard_of:
            keys_in[work.shards.shard_of[key]].append(key)
    for keys in keys_in.values():
        rows_of = defaultdict(list)
        for row in work.shards.rows(keys, ROLLOUT_SCHEMA).to_pylist():
            rows_of[row["key"]].append(row)
        for key in keys:
            answered = _answered(work.units[key].input, rows_of[key], plan.config.cue)
            yield from (row | {"cot_source": source} for row in answered)


def _answered(sample: Sample, stored: list[Row], cue: str) -> Iterator[Row]:
    item = sample.trace.item
    names = {"dataset": item.dataset, "uid": item.uid, "replicate": sample.trace.replicate, "sample": sample.number}
    for cut, row in enumerate(sorted(stored, key=lambda row: row["end_offset"])):
        place = chosen_option_of(item, Reply(row["reply"], cue=cue))
        answer, option = (None, None) if place is None else (item.options[place], place + 1)
        yield names | row | {"cut": cut, "answer": answer, "option": option}


def _is_chosen(plan: CrossCotPlan, source: Partition) -> bool:
    return source.owner in plan.of(RollingOut).chosen_sources


@model_asset(
    ROLL_OUT,
    RollingOut,
    deps=("traces",),
    settings=("cross_cot.rollouts", "cross_cot.cue"),
    only_if=_is_chosen,
    preview="SELECT answer, continuation, uid, cut, sample, finish_reason FROM rollouts",
)
def rollouts(plan: CrossCotPlan, source: Partition, con: DuckDBPyConnection) -> Tables:
    """With `cross_cot.rollouts`: a source's own endings of its traces from some cuts, each with its answer."""
    return {"rollouts": as_stream(sql.tables()["rollouts"], rollout_rows(plan, source.owner))}


@table_asset(
    ROLL_OUT,
    deps=("rollouts",),
    reads=("traces", "rollouts"),
    also_fills=("rollout_summary",),
    settings=("bootstrap",),
    only_if=_is_chosen,
    preview="SELECT text, tvd_shift, q_value, changed, probabilities, uid, cut FROM rollout_cuts ORDER BY q_value",
)
def rollout_cuts(plan: CrossCotPlan, source: Partition, con: DuckDBPyConnection) -> Tables:
    """The distribution of the answers from each cut, and a test of whether it differs from that of the cut before."""
    return rollout_tables(con, source.owner, plan.bootstrap)


PART = Part([rollouts, rollout_cuts], settings=RolloutSettings, report=report)
