"""Finds the stored work that the current settings do not use. Imports are never among it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hlv_assets.errors import HlvError
from hlv_assets.planning.graph import ASSETS
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.staleness import what_changed
from hlv_assets.store.shard_set import ShardSet
from hlv_assets.work.assets import ModelAsset
from hlv_assets.work.model_work import Work


@dataclass(frozen=True)
class Obsolete:
    """Units of one set that the current settings do not use. `doubt` says why they may be wanted all the same."""

    shards: ShardSet
    keys: set[str]
    reason: str
    doubt: str | None = None


def obsolete(plan: Plan) -> list[Obsolete]:
    """Refuses to answer while it would have to guess which work is current."""
    if not any(variant.studies for variant in plan.variants.values()):
        raise HlvError(f"{plan.project.layout.config}: no study is switched on, so nothing is pruned. Is it cut off?")
    works = [work for each in plan.everything() for work in plan.work(*each)]
    by_settings = defaultdict(list)
    for work in works:
        if not work.model.is_resolved:
            raise HlvError(
                f"hlv.lock has no locked {'dtype' if work.model.revision else 'revision'} for '{work.model.alias}', so "
                "its results cannot be told from old ones. Restore hlv.lock, or run `hlv run` first."
            )
        by_settings[work.shards.fingerprint].append(work)
    found = []
    for shards in ShardSet.all(plan.project.layout.shards):
        users = by_settings[shards.fingerprint]
        unused = shards.shard_of.keys() - {key for work in users for key in work.units}
        # Until the traces are written, nobody knows which readings they need.
        if unused and not any(work.awaited.units for work in users):
            found.append(_explained(plan, shards, unused, users, works))
    return found


def _explained(
    plan: Plan, shards: ShardSet, keys: set[str], users: Sequence[Work[Any]], works: Sequence[Work[Any]]
) -> Obsolete:
    switched_on = (asset for asset in ASSETS.values() if any(plan.study(asset.name, name) for name in plan.variants))
    active = {kind.name for asset in switched_on if isinstance(asset, ModelAsset) for kind in asset.kinds}
    if shards.kind not in active:
        return Obsolete(shards, keys, "its study is switched off", "the study may be switched on again")
    alias = shards.alias
    successors = users or [work for work in works if (work.model.alias, work.shards.kind) == (alias, shards.kind)]
    if not successors:
        is_listed = alias in plan.aliases
        return Obsolete(shards, keys, "the model no longer has this role" if is_listed else "not in hlv.yaml")
    reason = "inputs that are no longer used" if users else what_changed(plan, shards, successors[0].shards)
    replaced = not any(work.left for work in successors)
    return Obsolete(shards, keys, reason, None if replaced else "what replaces it is not computed yet")
