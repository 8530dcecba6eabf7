"""Which inputs keep a partition from being built, and which settings its rows rest on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from hlv_assets.config.variants import BASE
from hlv_assets.hashing import fingerprint
from hlv_assets.planning.failures import last_failure
from hlv_assets.planning.graph import ASSETS, SPANNING, STUDY_OF, ancestors, reads_many_partitions
from hlv_assets.planning.plan import AssetPartition, Plan
from hlv_assets.store.shard_set import ShardSet
from hlv_assets.work.assets import ModelAsset
from hlv_assets.work.models.folders import changed_files
from hlv_assets.work.partitions import Partition
from hlv_assets.work.study_plan import Assumptions

_NAMED = 6


def unmet_inputs(plan: Plan, each: AssetPartition) -> list[AssetPartition]:
    """What has to be materialized before this partition can be.

    An asset that gathers many models' results does without those that have none yet, and without those that failed,
    as long as it is left with something. It never does without results that are merely stale.
    """
    definition = ASSETS[each.asset]
    unmet = [read for read in plan.upstream(definition.reads, each) if not plan.up_to_date(*read)]
    if not reads_many_partitions(each.asset):
        return unmet
    stale = [read for read in unmet if plan.was_built(*read) and not _can_do_without(plan, read)]
    deps = plan.upstream(definition.deps, each) if definition.reads else []
    return stale or ([] if any(plan.stored(*dep) for dep in deps) else deps)


def refusal(plan: Plan, refused: AssetPartition, unmet: Sequence[AssetPartition]) -> str:
    """The message for a partition that has unmet inputs."""
    states = []
    for name, variant in dict.fromkeys((each.asset, each.variant) for each in unmet):
        own = [each for each in unmet if (each.asset, each.variant) == (name, variant)]
        keys = [each.partition.key for each in own if each.partition.key]
        state = "stale" if any(plan.was_built(*each) for each in own) else "missing"
        table = f"`{name}`" if variant == refused.variant else f"`{name}` of the variant {variant}"
        states.append(f"{table} is {state}" + (f" for {_some(keys)}" if keys else ""))
    return (
        f"{refused} is left as it was, since {'; '.join(states)}. "
        "Materialize those first: `hlv run` and the job `backfill` do it in order."
    )


def settings_behind(plan: Plan, asset: str, partition: Partition) -> Assumptions:
    """All the settings that a partition's rows rest on. A variant adds those in which it differs from `base`."""
    by_variant: dict[str, Assumptions] = defaultdict(dict)
    for each in plan.wanted(asset, [partition]):
        for variant, settings in _settings_behind(plan, each, each.variant):
            by_variant[variant] |= settings
    base = by_variant.pop(BASE, {})
    return base | {
        f"variant {variant}": {name: value for name, value in settings.items() if base.get(name) != value}
        for variant, settings in by_variant.items()
    }


def _settings_behind(plan: Plan, each: AssetPartition, variant: str) -> Iterator[tuple[str, Assumptions]]:
    """The assumptions of a partition and of the rows that it reads, each with the variant that makes them."""
    definition = ASSETS[each.asset]
    for read in plan.upstream(definition.reads, each):
        if not reads_many_partitions(each.asset) or plan.was_built(*read):
            yield from _settings_behind(plan, read, read.variant if each.asset in SPANNING else variant)
    yield variant, plan.assumptions(*each)


def results_digest(plan: Plan) -> str:
    """Changes whenever the settings call for other partitions or rows, or any published row changes."""
    wanted = [(each, plan.assumptions(*each)) for each in plan.everything() if each.asset in STUDY_OF]
    versions = {name: [build.version for build in plan.builds(*STUDY_OF, variant=name)] for name in plan.variants}
    return fingerprint(wanted, versions)


def changed_settings(old: Assumptions, new: Assumptions) -> list[str]:
    """The names of the settings that differ. Within a group of settings, the name of the one that differs."""
    changed = []
    for name in {**new, **old}:
        before, after = old.get(name), new.get(name)
        if isinstance(before, dict) and isinstance(after, dict):
            changed += [f"{inner} ({name})" for inner in changed_settings(before, after)]
        elif before != after:
            changed.append(name)
    return changed


def what_changed(plan: Plan, old: ShardSet, new: ShardSet) -> str:
    """Why a model's work is no longer current. For a checkpoint in a folder, it names the files."""
    files = changed_files(plan.project.layout, old.settings["revision"], new.settings["revision"])
    names = sorted(changed_settings(dict(old.settings), dict(new.settings)))
    return "changed: " + ", ".join(f"{n} ({_some(files)})" if n == "revision" and files else n for n in names)


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED} more" if len(names) > _NAMED else "")


def _can_do_without(plan: Plan, read: AssetPartition) -> bool:
    """Whether a model behind a stale input failed at its last attempt, while other models' results are there."""
    origin = plan.variants[read.variant].origin(read.asset, read.partition)
    aliases = [name for name in {*origin, *read.partition} if name]
    model_assets = [name for name in (read.asset, *ancestors(read.asset)) if isinstance(ASSETS[name], ModelAsset)]
    failed = any(last_failure(plan.project, asset, alias) for asset in model_assets for alias in aliases)
    return failed and bool(plan.builds(read.asset, variant=read.variant))
