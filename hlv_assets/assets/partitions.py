"""Dagster's partitions, and their translation to and from the planner's."""

from collections.abc import Collection, Sequence
from functools import cache
from itertools import product

import dagster as dg

from hlv_assets.planning.graph import ASSETS
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.tasks import KeyOrder
from hlv_assets.work.partitions import WHOLE, Partition, Stage

RANGE_START, RANGE_END = "dagster/asset_partition_range_start", "dagster/asset_partition_range_end"

MODEL_TAG = "model"
"""The run tag that names whose work a run holds."""

VARIANTS_TAG = "hlv/variants"
"""A run with this tag does the work of the variants that it lists, with commas between them, and of no other."""


@cache
def definition(stage: Stage) -> dg.PartitionsDefinition | None:
    """A backfill makes a run for each key of the dimension with fewer keys, or else of the first by name.

    `model` sorts before `source`, so a square grid loads each model once.
    """
    lists = {"model": stage.models, "source": stage.sources}
    dimensions = {dimension: dg.DynamicPartitionsDefinition(name=name) for dimension, name in lists.items() if name}
    return dg.MultiPartitionsDefinition(dimensions) if len(dimensions) > 1 else next(iter(dimensions.values()), None)


def register(instance: dg.DagsterInstance, plan: Plan) -> KeyOrder:
    """Make Dagster's partitions those that the settings call for, and return each list in Dagster's order."""
    wanted: dict[str, dict[str, None]] = {}
    for name, asset in ASSETS.items():
        for place, list_name in enumerate((asset.stage.models, asset.stage.sources)):
            if list_name:
                keys = (partition[place] or "" for partition in plan.partitions(name))
                wanted.setdefault(list_name, {}).update(dict.fromkeys(keys))
    return {list_name: _keep_to(instance, list_name, listed) for list_name, listed in wanted.items()}


def _keep_to(instance: dg.DagsterInstance, list_name: str, listed: Collection[str]) -> Sequence[str]:
    known = instance.get_dynamic_partitions(list_name)
    if set(known) == set(listed):
        return known
    for key in listed:
        if key not in known:
            instance.add_dynamic_partitions(list_name, [key])
    for key in set(known).difference(listed):
        instance.delete_dynamic_partition(list_name, key)
    return instance.get_dynamic_partitions(list_name)


def dagster_key(partition: Partition) -> str | None:
    if partition.model and partition.source:
        return dg.MultiPartitionKey({"model": partition.model, "source": partition.source})
    return partition.key or None


def range_tags(partitions: Sequence[Partition]) -> dict[str, str]:
    return {} if partitions[0] == WHOLE else {RANGE_START: partitions[0].key, RANGE_END: partitions[-1].key}


def model_tag(partitions: Sequence[Partition]) -> dict[str, str]:
    owners = [owner for owner in dict.fromkeys(partition.owner for partition in partitions) if owner]
    return {MODEL_TAG: ", ".join(owners)} if owners else {}


def chosen_variants(run: dg.DagsterRun) -> list[str] | None:
    listed = run.tags.get(VARIANTS_TAG)
    return [name.strip() for name in listed.split(",")] if listed else None


def partitions_of(instance: dg.DagsterInstance, run: dg.DagsterRun, stage: Stage) -> list[Partition]:
    """The partitions of a stage that a run covers, whoever launched it."""
    single = run.tags.get("dagster/partition")
    start, end = run.tags.get(RANGE_START, single), run.tags.get(RANGE_END, single)
    if not stage.is_partitioned or not start or not end:
        return [WHOLE]
    first, last = stage.partition(start), stage.partition(end)

    def span(name: str | None, low: str | None, high: str | None) -> Sequence[str | None]:
        keys = list(instance.get_dynamic_partitions(name)) if name and low != high else []
        return keys[keys.index(low) : keys.index(high) + 1] if low in keys and high in keys else [low]

    models, sources = span(stage.models, first.model, last.model), span(stage.sources, first.source, last.source)
    return [Partition(*pair) for pair in product(models, sources)]
