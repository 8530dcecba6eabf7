"""A job for each stage, and the two that only publish."""

import dagster as dg

from hlv_assets.assets.partitions import partitions_of, range_tags
from hlv_assets.assets.resources import ProjectResource
from hlv_assets.pipeline.graph import ASSETS, STAGES, assets_of
from hlv_assets.pipeline.publishing import publish_now
from hlv_assets.pipeline.tasks import Claim, Task


@dg.op
def publish_results(context: dg.OpExecutionContext, project: ProjectResource) -> None:
    with project.step(context.log) as opened:
        publish_now(opened)


@dg.job(executor_def=dg.in_process_executor)
def publish() -> None:
    """Bring `results.duckdb` in line with what has been computed."""
    publish_results()


@dg.job(executor_def=dg.in_process_executor)
def backfill() -> None:
    """Start a backfill of all that is missing or stale. The sensor `keep_current` then launches its runs."""
    publish_results()


def _selection(stage: str) -> dg.AssetSelection:
    assets = dg.AssetSelection.assets(*(asset.name for asset in assets_of(stage))).without_checks()
    # The checks span all partitions, so they run once, at the end.
    return assets | dg.AssetSelection.all_asset_checks() if stage == "summarize" else assets


stage_jobs = [dg.define_asset_job(stage, _selection(stage)) for stage in STAGES]


def asset_selection(task: Task) -> list[dg.AssetKey] | None:
    """None is the whole job, its checks included."""
    whole = len(task.assets) == len(assets_of(task.stage))
    return None if whole else [dg.AssetKey(name) for name in task.assets]


def run_request(task: Task, tags: dict[str, str]) -> dg.RunRequest:
    selection = asset_selection(task)
    return dg.RunRequest(
        job_name=task.stage,
        asset_selection=selection,
        asset_check_keys=[] if selection else None,
        tags=tags | range_tags(task.partitions),
    )


def claims_of(instance: dg.DagsterInstance, runs: list[dg.DagsterRun]) -> set[Claim]:
    """The work that some runs cover, whether the UI, the schedule or `hlv run` launched them."""
    claims = set()
    for run in runs:
        names = {key.to_user_string() for key in run.asset_selection or ()}
        for stage in {ASSETS[name].stage for name in names & ASSETS.keys()} or {run.job_name} & STAGES.keys():
            claims |= {(stage, partition) for partition in partitions_of(instance, run, stage)}
    return claims
