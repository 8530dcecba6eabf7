"""Dagster's partitions, and their translation to and from the pipeline's."""

from collections.abc import Sequence
from itertools import product

import dagster as dg

from hlv_assets.pipeline.graph import STAGES, WHOLE, Axis, Partition, assets_of
from hlv_assets.pipeline.plan import Plan

READERS, SOURCES, MODELS = "hlv_readers", "hlv_sources", "hlv_calibration_models"

# A backfill makes a run for each key of the dimension with fewer keys, or else of the first by name.
# `model` sorts before `source`, so a square grid loads each model once.
DEFINITIONS: dict[Axis, dg.PartitionsDefinition | None] = {
    "none": None,
    "source": dg.DynamicPartitionsDefinition(name=SOURCES),
    "model": dg.DynamicPartitionsDefinition(name=MODELS),
    "cell": dg.MultiPartitionsDefinition(
        {"model": dg.DynamicPartitionsDefinition(name=READERS), "source": dg.DynamicPartitionsDefinition(name=SOURCES)}
    ),
}

RANGE_START, RANGE_END = "dagster/asset_partition_range_start", "dagster/asset_partition_range_end"


def register(instance: dg.DagsterInstance, plan: Plan) -> list[str]:
    """Make Dagster's partitions those that the settings call for, and return the sources in its order."""
    wanted = {
        READERS: [partition.owner for partition in plan.partitions("logits")],
        SOURCES: [partition.owner for partition in plan.partitions("traces")],
        MODELS: [partition.owner for partition in plan.partitions("responses")],
    }
    for name, keys in wanted.items():
        known = instance.get_dynamic_partitions(name)
        for key in (key for key in dict.fromkeys(keys) if key not in known):
            instance.add_dynamic_partitions(name, [key])
        for key in set(known).difference(keys):
            instance.delete_dynamic_partition(name, key)
    return list(instance.get_dynamic_partitions(SOURCES))


def dagster_key(partition: Partition) -> str | None:
    if partition.model and partition.source:
        return dg.MultiPartitionKey({"model": partition.model, "source": partition.source})
    return partition.key or None


def range_tags(partitions: Sequence[Partition]) -> dict[str, str]:
    return {} if partitions[0] == WHOLE else {RANGE_START: partitions[0].key, RANGE_END: partitions[-1].key}


def partitions_of(instance: dg.DagsterInstance, run: dg.DagsterRun, stage: str) -> list[Partition]:
    """The partitions of a stage that a run covers, whoever launched it."""
    single = run.tags.get("dagster/partition")
    start, end = run.tags.get(RANGE_START, single), run.tags.get(RANGE_END, single)
    if STAGES[stage] == "none" or not start or not end:
        return [WHOLE]
    first, last = (assets_of(stage)[0].partition(key) for key in (start, end))

    def span(name: str, low: str | None, high: str | None) -> Sequence[str | None]:
        keys = list(instance.get_dynamic_partitions(name)) if low != high else []
        return keys[keys.index(low) : keys.index(high) + 1] if low in keys and high in keys else [low]

    models = span(READERS if STAGES[stage] == "cell" else MODELS, first.model, last.model)
    return [Partition(*pair) for pair in product(models, span(SOURCES, first.source, last.source))]
