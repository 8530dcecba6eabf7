"""The rows of `rollouts` for one source, from its stored samples."""

from collections import defaultdict
from collections.abc import Iterator

from hlv_assets.store.rows import Row
from hlv_assets.studies.cross_cot.options.replies import Reply, chosen_option_of
from hlv_assets.studies.cross_cot.plan import CrossCotPlan
from hlv_assets.studies.cross_cot.rollouts.work import ROLLOUT_SCHEMA, RollingOut, Sample
from hlv_assets.work.partitions import Partition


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
