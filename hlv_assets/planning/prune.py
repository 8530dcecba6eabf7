"""Deletes the results of earlier settings. Imports are never touched."""

import shutil
from collections import defaultdict
from dataclasses import dataclass

from hlv_assets.errors import HlvError
from hlv_assets.planning.graph import ASSETS
from hlv_assets.planning.plan import Plan
from hlv_assets.store.locks import try_lock
from hlv_assets.store.shard_set import ShardSet


@dataclass(frozen=True)
class Obsolete:
    """Shards with units that the current settings do not use, and the keys that they do."""

    shards: ShardSet
    keep: set[str]
    count: int


def obsolete(plan: Plan) -> list[Obsolete]:
    needed: dict[str, set[str]] = defaultdict(set)
    for asset in ASSETS:
        for work in (work for partition in plan.partitions(asset) for work in plan.work(asset, partition)):
            if work.model.revision is None and not work.model.config.hosted:
                raise HlvError(
                    f"'{work.model.alias}' has no locked revision, so its results cannot be told from old ones. "
                    "Run `hlv run` first, or take the model out of hlv.yaml."
                )
            needed[work.shards.fingerprint].update(work.keys)
    found = ((shards, needed[shards.fingerprint]) for shards in ShardSet.all(plan.project.layout.shards))
    return [Obsolete(shards, keep, count) for shards, keep in found if (count := len(shards.shard_of.keys() - keep))]


def delete(entry: Obsolete) -> None:
    """Delete the units that were counted. Any that have arrived since are kept."""
    old = entry.shards
    if not (lock := try_lock(old.lock)):
        raise HlvError(f"{old.folder}: a run is adding to these results. Prune when it has ended.")
    try:
        now = ShardSet(old.folder.parents[1], old.kind, old.settings)
        if keep := (entry.keep | (now.shard_of.keys() - old.shard_of.keys())) & now.shard_of.keys():
            now.keep_only(keep)
        else:
            shutil.rmtree(now.folder)
    finally:
        lock.release()
