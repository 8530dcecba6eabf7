"""The schedule starts a backfill, and the sensor carries it on from stage to stage.

Dagster's own conditions ignore gaps that exist at their first tick, and know nothing of stale items,
so both ask the planner.
"""

import json
import time

import dagster as dg

from hlv_assets.assets.instance import size_pool
from hlv_assets.assets.jobs import backfill, claims_of, publish, run_request, stage_jobs
from hlv_assets.assets.liveness import reap
from hlv_assets.assets.partitions import register
from hlv_assets.assets.resources import ProjectResource
from hlv_assets.config.operations import ScheduleConfig
from hlv_assets.errors import HlvError
from hlv_assets.hashing import fingerprint
from hlv_assets.pipeline.failures import Failure
from hlv_assets.pipeline.graph import Partition, assets_of
from hlv_assets.pipeline.plan import Plan
from hlv_assets.pipeline.project import Project
from hlv_assets.pipeline.status import failures
from hlv_assets.pipeline.tasks import Claim, Scope, Task, ready_tasks
from hlv_assets.store.publish import is_held

BACKFILL_TAG = "hlv/backfill"


def backfill_schedule(config: ScheduleConfig | None) -> dg.ScheduleDefinition:
    """It spends GPU hours, so it starts switched on only if the settings mention it."""

    @dg.schedule(
        job=backfill,
        cron_schedule=(config or ScheduleConfig.model_validate({})).cron,
        execution_timezone="UTC",
        default_status=dg.DefaultScheduleStatus.RUNNING if config else dg.DefaultScheduleStatus.STOPPED,
        description="Backfills what is missing or stale in both studies, then refreshes the ANOVA and the report.",
    )
    def backfill_missing(
        context: dg.ScheduleEvaluationContext, project: ProjectResource
    ) -> dg.RunRequest | dg.SkipReason:
        opened = project.open()
        if _ready(context.instance, opened, reap(context.instance, opened), tried=set()):
            return dg.RunRequest()
        given_up = [
            f"{asset} of {owner} keeps failing: {last.reason}" for asset, owner, last in _given_up(Plan(opened))
        ]
        return dg.SkipReason(" ".join(["Nothing is ready to start.", *given_up]))

    return backfill_missing


@dg.sensor(jobs=[*stage_jobs, publish], minimum_interval_seconds=5, default_status=dg.DefaultSensorStatus.RUNNING)
def keep_current(context: dg.SensorEvaluationContext, project: ProjectResource) -> dg.SensorResult:
    """Registers new models as partitions, launches a backfill's next runs, frees dead runs' slots, and publishes."""
    try:
        return _tick(context.instance, project.open(), json.loads(context.cursor or "{}"))
    except HlvError as error:
        return dg.SensorResult(skip_reason=str(error))


def _tick(instance: dg.DagsterInstance, project: Project, cursor: dict[str, str]) -> dg.SensorResult:
    layout, in_flight = project.layout, reap(instance, project)
    settings = fingerprint(project.config.model_dump(mode="json"), sorted(map(str, layout.imports.glob("*.parquet"))))
    if cursor.get("settings") != settings:
        register(instance, Plan(project))
        size_pool(instance, project)
        cursor["settings"] = settings
    requests = []
    latest = instance.get_runs(dg.RunsFilter(job_name=backfill.name), limit=1)
    if latest and cursor.get("ended") != latest[0].run_id:
        # Each partition gets one try per backfill, or another if the settings change meanwhile.
        tags = {BACKFILL_TAG: f"{latest[0].run_id[:8]}-{settings[:8]}"}
        own = list(instance.get_runs(dg.RunsFilter(tags=tags)))
        seen = fingerprint(tags, len(own), [run.run_id for run in in_flight])
        if cursor.get("seen") != seen:
            requests = [
                run_request(task, tags) for task in _ready(instance, project, in_flight, claims_of(instance, own))
            ]
            cursor |= {"seen": seen} | ({} if requests or in_flight else {"ended": latest[0].run_id})
    if not requests and not in_flight and layout.unpublished.exists() and not is_held(layout.database):
        # At most one try in five minutes, since a publication can fail or be put off again.
        requests = [dg.RunRequest(run_key=f"publish-{int(time.time() // 300)}", job_name=publish.name)]
    return dg.SensorResult(requests, cursor=json.dumps(cursor))


def _ready(
    instance: dg.DagsterInstance, project: Project, in_flight: list[dg.DagsterRun], tried: set[Claim]
) -> list[Task]:
    plan = Plan(project)
    given_up = {(asset, owner) for asset, owner, _ in _given_up(plan)}

    def passed_over(stage: str, partition: Partition) -> bool:
        return (stage, partition) in tried or any((a.name, partition.owner) in given_up for a in assets_of(stage))

    return ready_tasks(plan, Scope(), register(instance, plan), claims_of(instance, in_flight), passed_over)


def _given_up(plan: Plan) -> list[tuple[str, str, Failure]]:
    """The models that have used up their attempts. Assets without partitions are cheap, and always tried again."""
    limit = (plan.project.config.schedule or ScheduleConfig.model_validate({})).max_attempts
    return [(asset, owner, failure) for asset, owner, failure in failures(plan) if owner and failure.attempts >= limit]
