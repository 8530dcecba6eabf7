"""Keeps Dagster's record equal to the planner's view.

Dagster calls a partition stale when the data version of a direct dependency has changed since it was materialized.
So each asset depends on an observable twin, `settings/<asset>`, whose version is a digest of all the settings behind
a partition. And since Dagster would give all partitions of a run one data version, and record none of them if one
fails, the materializations are made here.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, cast

import dagster as dg

from hlv_assets.assets.internals import DIMENSION_TAG_PREFIX, EXTERNALLY_MANAGED_TAG, FAILED, versions
from hlv_assets.assets.metadata import describe
from hlv_assets.assets.partitions import dagster_key, definition, register
from hlv_assets.assets.shown import shown_deps
from hlv_assets.execution.tables import current_plan
from hlv_assets.hashing import fingerprint
from hlv_assets.planning.code_version import code_version
from hlv_assets.planning.graph import ASSETS
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.project import Project
from hlv_assets.planning.staleness import changed_settings, settings_behind
from hlv_assets.work.partitions import WHOLE, Partition

log = logging.getLogger(__name__)

STATE_TAG = "hlv/state"
"""On a materialization, a digest of the build and of all the versions that Dagster compares for it."""

Report = Callable[[Any], object]
"""Puts an event into the record: a step's `log_event`, or the instance's method for events outside a run."""

_EMPTY = "empty"
"""The data version of a partition that the settings do not call for."""

_MATERIALIZED, _OBSERVED = dg.DagsterEventType.ASSET_MATERIALIZATION, dg.DagsterEventType.ASSET_OBSERVATION


def settings_key(asset: str) -> dg.AssetKey:
    return dg.AssetKey(["settings", asset])


@contextmanager
def own_events(context: dg.AssetExecutionContext) -> Iterator[None]:
    """While a step yields its result in here, the steps after it are released, but Dagster records no event."""
    tags = cast(dict[str, str], context.run.tags)  # This process's copy, and not the stored run's.
    tags[EXTERNALLY_MANAGED_TAG] = "true"
    try:
        yield
    finally:
        del tags[EXTERNALLY_MANAGED_TAG]


def catch_up(instance: dg.DagsterInstance, project: Project) -> Plan:
    """Record the settings, and each build that is up to date but that Dagster shows as missing, stale or failed.

    Returns the plan of all variants that it went by.
    """
    with current_plan(project.choosing(None)) as plan:
        register(instance, plan)
        record = Record(instance, plan)
        record.forget_unwanted()
        for asset in filter(plan.partitions, ASSETS):
            record.observe(asset, plan.partitions(asset))
            unrecorded: dict[str, list[Partition]] = defaultdict(list)
            for partition in record.misrecorded(asset):
                unrecorded[partition.owner].append(partition)
            if unrecorded:
                log.info(f"Adding the stored `{asset}` to Dagster's history")
            for partitions in unrecorded.values():
                record.materialized(asset, partitions)
        project.layout.unrecorded.unlink(missing_ok=True)
    return plan


class Record:
    """Dagster's record of one project. Whoever records a build holds the tables' lock."""

    def __init__(self, instance: dg.DagsterInstance, plan: Plan, report: Report | None = None) -> None:
        self._instance, self._plan = instance, plan
        self._report = report or instance.report_runless_asset_event

    def observe(self, asset: str, partitions: Sequence[Partition], *, always: bool = False) -> dict[Partition, str]:
        """Record the settings behind each partition, if they have changed. Returns their versions."""
        key, found = settings_key(asset), {}
        recorded = self._versions(key, _OBSERVED)
        for partition in partitions:
            settings = settings_behind(self._plan, asset, partition)
            found[partition] = fingerprint(settings)
            if always or recorded.get(partition) != found[partition]:
                tags = _tags(partition, found[partition])
                cause = self._cause(key, partition, settings) if partition in recorded else {}
                metadata = cause | {"settings": dg.MetadataValue.json(settings)}
                self._report(dg.AssetObservation(key, partition=dagster_key(partition), metadata=metadata, tags=tags))
        return found

    def materialized(self, asset: str, partitions: Sequence[Partition]) -> None:
        """Record the builds of one model's partitions."""
        self.observe(asset, partitions)
        metadata, upstream = describe(self._plan, asset, partitions), self._upstream(asset)
        provenance = self._provenance(asset)
        for partition in partitions:
            tags = _tags(partition, self._data_version(asset, partition)) | provenance
            tags[STATE_TAG] = _state(self._build_versions(asset, partition), partition, upstream)
            self._report(dg.AssetMaterialization(asset, None, metadata[partition], dagster_key(partition), tags))

    def not_called_for(self, asset: str, asked: Sequence[Partition]) -> None:
        """Dagster's grid is a full product, and a backfill waits for each cell of it, even one that means nothing."""
        for partition in asked:
            if partition not in self._plan.partitions(asset):
                tags = _tags(partition, _EMPTY) | self._provenance(asset)
                note = {"note": "The settings do not call for this, so it has no rows."}
                self._report(dg.AssetMaterialization(asset, None, note, dagster_key(partition), tags))

    def forget_unwanted(self) -> None:
        """Take back what the settings have made untrue: rows that are gone, and "no rows" where some are now due.

        Dagster can wipe only a whole asset, so the caller records its other partitions again.
        """
        known = set(self._instance.get_asset_keys())
        for asset in ASSETS:
            key, wanted = dg.AssetKey(asset), self._plan.partitions(asset)
            recorded = self._versions(key, _MATERIALIZED) if wanted and key in known else {}
            if wanted and _EMPTY not in map(recorded.get, wanted):
                self.not_called_for(asset, [each for each, version in recorded.items() if version != _EMPTY])
            elif gone := known.intersection([key] if wanted else [key, settings_key(asset)]):
                self._instance.wipe_assets(list(gone))

    def changed_since_built(self, asset: str) -> str:
        """The settings whose edit made an asset's first such partition stale, if one did."""
        for partition in self._plan.partitions(asset):
            built = self._latest(dg.AssetKey(asset), _MATERIALIZED, partition)
            seen = self._latest(settings_key(asset), _OBSERVED, partition)
            if built and seen and seen.asset_observation and seen.storage_id > built.storage_id:
                changed = seen.asset_observation.metadata.get("changed")
                return str(changed.value) if changed else ""
        return ""

    def misrecorded(self, asset: str) -> list[Partition]:
        """The partitions that need no work in any variant, but that Dagster does not show so."""
        plan, key, found = self._plan, dg.AssetKey(asset), []
        builds = {partition: self._build_versions(asset, partition) for partition in plan.partitions(asset)}
        if not any(map(all, builds.values())):
            return []
        upstream, failed = self._upstream(asset), self._failed(asset)
        for partition, built in builds.items():
            if not all(built):
                continue
            latest = self._latest(key, _MATERIALIZED, partition)
            state = (latest.event_log_entry.tags or {}).get(STATE_TAG) if latest else None
            differs = partition in failed or state != _state(built, partition, upstream)
            if differs and not any(plan.is_pending(*each) for each in plan.wanted(asset, [partition])):
                found.append(partition)
        return found

    def _build_versions(self, asset: str, partition: Partition) -> list[str | None]:
        builds = (self._plan.stored(*each) for each in self._plan.wanted(asset, [partition]))
        return [build.version if build else None for build in builds]

    def _data_version(self, asset: str, partition: Partition) -> str:
        if not (content := ASSETS[asset].content):
            return fingerprint(self._build_versions(asset, partition))
        contents = (content(self._plan.context(asset, each.variant)) for each in self._plan.wanted(asset, [partition]))
        return fingerprint(*dict.fromkeys(map(fingerprint, contents)))

    def _upstream(self, asset: str) -> dict[str, dict[Partition, str]]:
        """The recorded versions of each dependency's partitions."""
        deps = {name: self._versions(dg.AssetKey(name), _MATERIALIZED) for name in shown_deps(self._plan, asset)}
        return deps | {"settings": self._versions(settings_key(asset), _OBSERVED)}

    def _provenance(self, asset: str) -> dict[str, str]:
        """The tags by which Dagster later tells whether the code or a dependency has changed."""
        tags = {versions.CODE_VERSION_TAG: code_version(asset)}
        deps = [(dg.AssetKey(name), _MATERIALIZED) for name in shown_deps(self._plan, asset)]
        for key, kind in (*deps, (settings_key(asset), _OBSERVED)):
            latest = self._latest(key, kind, WHOLE)
            pointer = str(latest.storage_id) if latest else versions.NULL_EVENT_POINTER
            tags[versions.get_input_event_pointer_tag(key)] = pointer
            tags[versions.get_input_data_version_tag(key)] = _version(latest)
        return tags

    def _cause(self, key: dg.AssetKey, partition: Partition, settings: dict[str, Any]) -> dict[str, Any]:
        latest = self._latest(key, _OBSERVED, partition)
        before = latest and latest.asset_observation and latest.asset_observation.metadata.get("settings")
        changed = changed_settings(cast(dict[str, Any], before.value), settings) if before else []
        return {"changed": ", ".join(changed)} if changed else {}

    def _latest(self, key: dg.AssetKey, kind: dg.DagsterEventType, partition: Partition) -> dg.EventLogRecord | None:
        """The latest event of a partition, or with `WHOLE` of any."""
        fetch = self._instance.fetch_observations if kind == _OBSERVED else self._instance.fetch_materializations
        chosen = dg.AssetRecordsFilter(key, asset_partitions=[partition.key] if partition.key else None)
        return next(iter(fetch(chosen, limit=1).records), None)

    def _versions(self, key: dg.AssetKey, kind: dg.DagsterEventType) -> dict[Partition, str]:
        stage = ASSETS[key.path[-1]].stage
        if not stage.is_partitioned:
            latest = self._latest(key, kind, WHOLE)
            return {WHOLE: _version(latest)} if latest else {}
        tags = self._instance.event_log_storage.get_latest_tags_by_partition(key, kind, [versions.DATA_VERSION_TAG])
        return {stage.partition(name): found[versions.DATA_VERSION_TAG] for name, found in tags.items()}

    def _failed(self, asset: str) -> set[Partition]:
        """The partitions whose latest attempt was a run that failed before it materialized them."""
        key, stage = dg.AssetKey(asset), ASSETS[asset].stage
        if partitions := definition(stage):
            keys = [partition.key for partition in self._plan.partitions(asset)]
            statuses = self._instance.get_status_by_partition(key, keys, partitions) or {}
            return {stage.partition(name) for name, status in statuses.items() if status == FAILED}
        planned = self._instance.get_latest_planned_materialization_info(key)
        latest = self._latest(key, _MATERIALIZED, WHOLE)
        if not planned or (latest and latest.storage_id > planned.storage_id):
            return set()
        run = self._instance.get_run_by_id(planned.run_id)
        return {WHOLE} if run and run.status == dg.DagsterRunStatus.FAILURE else set()


def _state(builds: Sequence[str | None], partition: Partition, upstream: Mapping[str, Mapping[Partition, str]]) -> str:
    own = {name: {p.key: v for p, v in found.items() if p.overlaps(partition)} for name, found in upstream.items()}
    return fingerprint(builds, own)


def _tags(partition: Partition, version: str) -> dict[str, str]:
    dimensions = partition._asdict() if partition.model and partition.source else {}
    tags = {f"{DIMENSION_TAG_PREFIX}{name}": key for name, key in dimensions.items()}
    return tags | {versions.DATA_VERSION_TAG: version, versions.DATA_VERSION_IS_USER_PROVIDED_TAG: "true"}


def _version(record: dg.EventLogRecord | None) -> str:
    version = record and versions.extract_data_version_from_entry(record.event_log_entry)
    return (version or versions.DEFAULT_DATA_VERSION).value
