"""The settings as observable assets: one for each asset, and one for whether `hlv.yaml` can be read at all."""

from collections.abc import Iterator

import dagster as dg

from hlv_assets.assets.partitions import definition
from hlv_assets.assets.record import Record, own_events, settings_key
from hlv_assets.assets.resources import ProjectResource
from hlv_assets.errors import HlvError
from hlv_assets.planning.plan import Plan
from hlv_assets.work.assets import TableAsset
from hlv_assets.work.partitions import WHOLE

CONFIG_FILE = dg.AssetSpec(
    "hlv_yaml",
    description="The project's `hlv.yaml`, with the files that it names. Its check says what is wrong with them.",
    group_name="project",
    kinds={"yaml"},
)
IS_VALID = dg.AssetCheckKey(CONFIG_FILE.key, "valid")


def settings_asset(asset: TableAsset) -> dg.AssetsDefinition:
    spec = dg.AssetSpec(
        settings_key(asset.name),
        description=f"The settings behind `{asset.name}`. Each observation's `changed` names what made it stale.",
        group_name="settings",
        kinds={"yaml"},
    )

    @dg.multi_observable_source_asset(
        specs=[spec], name=f"settings_of_{asset.name}", partitions_def=definition(asset.stage)
    )
    def observe(context: dg.AssetExecutionContext, project: ProjectResource) -> Iterator[dg.ObserveResult]:
        asked = (
            [asset.stage.partition(key) for key in context.partition_keys] if asset.stage.is_partitioned else [WHOLE]
        )
        with project.step(context.log) as opened:
            plan = Plan(opened)
            wanted = [partition for partition in asked if partition in plan.partitions(asset.name)]
            Record(context.instance, plan, context.log_event).observe(asset.name, wanted, always=True)
        with own_events(context):
            yield dg.ObserveResult(asset_key=spec.key)

    return observe


@dg.asset_check(asset=CONFIG_FILE.key, name=IS_VALID.name)
def config_check(project: ProjectResource) -> dg.AssetCheckResult:
    """The settings, the datasets and the extensions can all be read."""
    try:
        project.plan()
    except HlvError as error:
        return dg.AssetCheckResult(passed=False, description=str(error))
    return dg.AssetCheckResult(passed=True)


def is_recorded(instance: dg.DagsterInstance, check: dg.AssetCheckKey, description: str | None) -> bool:
    """Whether a check's latest outcome has this description."""
    latest = instance.event_log_storage.get_latest_asset_check_execution_by_key([check]).get(check)
    return bool(latest and latest.evaluation and latest.evaluation.description == description)


def report_validity(instance: dg.DagsterInstance, problem: str | None) -> None:
    """Record an outcome of the check without a run, unless it is the one that Dagster already shows."""
    if not is_recorded(instance, IS_VALID, problem):
        evaluation = dg.AssetCheckEvaluation(IS_VALID.asset_key, IS_VALID.name, not problem, description=problem)
        instance.report_runless_asset_event(
            dg.AssetObservation(CONFIG_FILE.key, metadata={"state": problem or "valid"})
        )
        instance.report_runless_asset_event(evaluation)
