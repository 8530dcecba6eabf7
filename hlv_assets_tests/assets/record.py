"""A project's real Dagster instance, asked what the UI asks it."""

from collections import Counter

import dagster as dg
from dagster._core.definitions.data_version import CachingStaleStatusResolver
from dagster._core.definitions.partitions.context import partition_loading_context
from dagster._core.loader import LoadingContextForTest

from hlv_assets.assets.automation import keep_current, wire
from hlv_assets.assets.instance import open_instance
from hlv_assets.assets.partitions import RANGE_END, RANGE_START, definition
from hlv_assets.assets.resources import ProjectResource
from hlv_assets.planning.graph import ASSETS


class Dagster:
    def __init__(self, lab):
        self.lab, self.cursor = lab, None
        self.instance = open_instance(lab.project)
        self.defs = wire(lab.project.layout)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.instance.dispose()

    def tick(self):
        """One tick of the sensor. Returns the jobs that it asks for."""
        resources = {"project": ProjectResource(folder=str(self.lab.folder))}
        with dg.build_sensor_context(self.instance, self.cursor, resources=resources) as context:
            result = keep_current(context)
        self.cursor, self.defs = result.cursor, wire(self.lab.project.layout)  # As `hlv ui` loads them again.
        return [request.job_name for request in result.run_requests]

    def materialize(self, *assets, first=None, last=None):
        """A run as the UI launches it, of a range of partitions."""
        tags = {RANGE_START: first, RANGE_END: last or first} if first else {}
        selection = dg.AssetSelection.assets(*assets).without_checks()
        return dg.materialize(
            self.defs.assets,
            instance=self.instance,
            resources=self.defs.resources,
            selection=selection,
            tags=tags,
            raise_on_error=False,
        )

    def run_job(self, name):
        return self.defs.resolve_job_def(name).execute_in_process(instance=self.instance, raise_on_error=False)

    def resolver(self):
        graph = self.defs.resolve_asset_graph()
        return CachingStaleStatusResolver(self.instance, graph, LoadingContextForTest(self.instance))

    def not_fresh(self):
        """The status of each partition that Dagster shows as stale or missing."""
        resolver = self.resolver()
        found = {str(e): resolver.get_status(dg.AssetKey(e.asset), e.partition.key or None) for e in self.everything()}
        return {name: status.value.lower() for name, status in found.items() if status.value != "FRESH"}

    def everything(self):
        return self.lab.plan.everything()

    def failed(self):
        """The partitions that are red."""
        found = set()
        for name, asset in ASSETS.items():
            if partitions := definition(asset.stage):
                with partition_loading_context(dynamic_partitions_store=self.instance):
                    keys = partitions.get_partition_keys()
                statuses = self.instance.get_status_by_partition(dg.AssetKey(name), keys, partitions) or {}
                found |= {f"{name} of {key}" for key, status in statuses.items() if status and status.value == "FAILED"}
        return found

    def materializations(self, asset):
        """Oldest first."""
        records = self.instance.fetch_materializations(dg.AssetKey(asset), limit=1000, ascending=True).records
        return [record.asset_materialization for record in records]

    def times_recorded(self):
        events = ((name, event.partition) for name in ASSETS for event in self.materializations(name))
        return Counter(f"{name} of {key}" if key else name for name, key in events)

    def changed(self, asset, partition=None):
        """The cause that the latest observation of a partition's settings gives."""
        chosen = dg.AssetRecordsFilter(dg.AssetKey(["settings", asset]), asset_partitions=partition and [partition])
        return self.instance.fetch_observations(chosen, limit=1).records[0].asset_observation.metadata["changed"].value

    def check(self, asset, name):
        key = dg.AssetCheckKey(dg.AssetKey(asset), name)
        return self.instance.event_log_storage.get_latest_asset_check_execution_by_key([key])[key].evaluation

    def runs(self):
        """Oldest first."""
        return list(reversed(self.instance.get_runs()))

    def log(self, run_id):
        return "\n".join(entry.message for entry in self.instance.all_logs(run_id))


def failure_of(result):
    (event,) = result.get_step_failure_events()
    return event.step_failure_data.user_failure_data.description
