"""A job for each stage, one for the checks, one that only publishes, and one that only takes checksums."""

from collections.abc import Iterator, Sequence

import dagster as dg

from hlv_assets.assets.internals import AssetJob
from hlv_assets.assets.partitions import partitions_of
from hlv_assets.assets.resources import ProjectResource
from hlv_assets.assets.shown import Graph
from hlv_assets.config.variants import BASE
from hlv_assets.execution.tables import publish_now
from hlv_assets.planning.graph import ASSETS, STAGES, assets_of
from hlv_assets.planning.tasks import Claim
from hlv_assets.work.models.identity import identify
from hlv_assets.work.partitions import SUMMARY

CHECKS_JOB = "check_results"
BACKFILL_JOB = "backfill"

INPUTS_TAG = "hlv/inputs"
"""On a run of the checks or the extensions, a digest of what it looked at. It is not repeated while that holds."""


@dg.op
def publish_results(context: dg.OpExecutionContext, project: ProjectResource) -> None:
    with project.step(context.log) as opened:
        publish_now(opened)


@dg.job(executor_def=dg.in_process_executor)
def publish() -> None:
    """Brings `results.duckdb` in line with what has been computed."""
    publish_results()


@dg.op
def read_checkpoints(context: dg.OpExecutionContext, project: ProjectResource) -> None:
    with project.step(context.log) as opened:
        for variant in map(opened.variant, (BASE, *opened.config.variants)):
            for alias in variant.config.models:
                identify(variant, alias)


@dg.job(executor_def=dg.in_process_executor)
def take_checksums() -> None:
    """Reads the checkpoints in folders that are new or have changed, to tell which stored work is theirs."""
    read_checkpoints()


def stage_jobs(graph: Graph, checks: Sequence[dg.AssetChecksDefinition]) -> Iterator[AssetJob]:
    """The last stage ends with the checks."""
    for stage in STAGES.values():
        if names := [asset.name for asset in assets_of(stage) if asset.name in graph]:
            assets = dg.AssetSelection.assets(*names).without_checks()
            selection = assets | dg.AssetSelection.checks(*checks) if stage == SUMMARY else assets
            yield dg.define_asset_job(stage.name, selection, description=stage.description)


def checks_job(checks: Sequence[dg.AssetChecksDefinition]) -> AssetJob:
    return dg.define_asset_job(
        CHECKS_JOB,
        dg.AssetSelection.checks(*checks),
        description="Runs the checks on all tables: for missing and duplicate rows, and results that call for care.",
        executor_def=dg.in_process_executor,
    )


def latest_run(instance: dg.DagsterInstance, job: str) -> dg.DagsterRun | None:
    return next(iter(instance.get_runs(dg.RunsFilter(job_name=job), limit=1)), None)


def claims_of(instance: dg.DagsterInstance, runs: list[dg.DagsterRun]) -> set[Claim]:
    """The work that some runs cover, whether the UI, the schedule or `hlv run` launched them."""
    claims = set()
    for run in runs:
        names = {key.to_user_string() for key in run.asset_selection or ()}
        stages = {ASSETS[name].stage.name for name in names & ASSETS.keys()} or {run.job_name} & STAGES.keys()
        claims |= {(name, partition) for name in stages for partition in partitions_of(instance, run, STAGES[name])}
    return claims
