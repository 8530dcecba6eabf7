"""The job `backfill`, the schedule that launches it, and the sensor that keeps the UI in step with the project.

Dagster's own conditions ignore gaps that exist at their first tick, and know nothing of stale items,
so all three ask the planner.
"""

import time

import dagster as dg

from hlv_assets.assets.catalogue import catalogue, settings_of
from hlv_assets.assets.instance import size_pool
from hlv_assets.assets.internals import failed_backfill
from hlv_assets.assets.jobs import (
    BACKFILL_JOB,
    CHECKS_JOB,
    INPUTS_TAG,
    claims_of,
    latest_run,
    publish,
    take_checksums,
)
from hlv_assets.assets.liveness import reap
from hlv_assets.assets.partitions import chosen_variants, register
from hlv_assets.assets.record import Record, catch_up
from hlv_assets.assets.resources import ProjectResource
from hlv_assets.assets.runner import run_all
from hlv_assets.assets.settings import report_validity
from hlv_assets.assets.shown import EVERY_ASSET, current_graph
from hlv_assets.assets.stale import report_staleness
from hlv_assets.config.operations import ScheduleConfig
from hlv_assets.errors import HlvError
from hlv_assets.hashing import fingerprint
from hlv_assets.planning.graph import ASSETS, assets_of
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.preflight import check_scope, unusable_models
from hlv_assets.planning.staleness import results_digest
from hlv_assets.planning.status import failures
from hlv_assets.planning.tasks import Scope, ready_tasks
from hlv_assets.store.edits import published_digests
from hlv_assets.store.layout import Layout
from hlv_assets.store.locks import is_free
from hlv_assets.store.publish import is_held
from hlv_assets.work.models.folders import ChecksumsPendingError
from hlv_assets.work.partitions import SUMMARY

BACKFILL_TAG = "hlv/backfill"
"""On each run that a backfill launches, the short id of the backfill's own run."""

AFTER_TAG = "hlv/after"
"""On a run of `backfill` that loads no model, the id of the failed backfill of Dagster's whose tables it builds."""

SENSOR_SECONDS = 5


@dg.op
def materialize_missing(context: dg.OpExecutionContext, project: ProjectResource) -> None:
    """The launch loop of `hlv run`. Only a scheduled backfill leaves out the models that keep failing."""
    with project.step(context.log) as opened:
        plan, scope = Plan(opened.choosing(chosen_variants(context.run))), Scope()
        check_scope(plan, scope)
        given_up = _given_up(plan) if "dagster/schedule_name" in context.run.tags else {}
        for reason in given_up.values():
            context.log.warning(reason)
        if given_up:
            scope = Scope(models=[alias for alias in plan.aliases if alias not in given_up])
        if AFTER_TAG in context.run.tags:
            unfinished = plan.unfinished()
            context.log.warning(f"The tables are built without what is left for {', '.join(unfinished) or 'no model'}.")
            scope = Scope(models=[alias for alias in plan.aliases if alias not in unfinished])
        tags = {BACKFILL_TAG: context.run.run_id[:8]}
        run_all(plan.project, scope, unusable_models(plan, scope), context.instance, tags)


@dg.job(name=BACKFILL_JOB, executor_def=dg.in_process_executor)
def backfill() -> None:
    """Materializes all that is missing or stale, with a run for each model's work. Its log shows their progress."""
    materialize_missing()


def backfill_schedule(config: ScheduleConfig | None) -> dg.ScheduleDefinition:
    """The schedule spends GPU hours, so it starts switched on only if the settings mention it."""

    @dg.schedule(
        job=backfill,
        cron_schedule=(config or ScheduleConfig.model_validate({})).cron,
        execution_timezone="UTC",
        default_status=dg.DefaultScheduleStatus.RUNNING if config else dg.DefaultScheduleStatus.STOPPED,
        description="Launches the job `backfill` if anything is missing or stale.",
    )
    def backfill_missing(
        context: dg.ScheduleEvaluationContext, project: ProjectResource
    ) -> dg.RunRequest | dg.SkipReason:
        instance = context.instance
        in_flight = reap(instance, project.open())
        if any(run.job_name == BACKFILL_JOB for run in in_flight):
            return dg.SkipReason("A backfill is still under way.")
        try:
            plan = project.plan()
        except ChecksumsPendingError:
            return dg.RunRequest()
        claims, given_up = claims_of(instance, in_flight), _given_up(plan)
        if ready_tasks(plan, Scope(), register(instance, plan), claims, lambda _, p: p.owner in given_up):
            return dg.RunRequest()
        return dg.SkipReason(" ".join(["Nothing is ready to start.", *given_up.values()]))

    return backfill_missing


@dg.sensor(
    jobs=[backfill, publish, take_checksums],
    minimum_interval_seconds=SENSOR_SECONDS,
    default_status=dg.DefaultSensorStatus.RUNNING,
    description="Shows what an edit has made stale, records builds from outside Dagster, frees dead runs' slots, "
    "and publishes what had to wait. It loads no model.",
)
def keep_current(context: dg.SensorEvaluationContext, project: ProjectResource) -> dg.SensorResult:
    try:
        plan = project.plan()
        report_validity(context.instance, None)
        in_flight = reap(context.instance, plan.project)
        # This reads the settings again, and the user may have saved a typo meanwhile.
        cursor = _update_record(context.instance, plan, in_flight, context.cursor)
    except ChecksumsPendingError as pending:
        if any(run.job_name == take_checksums.name for run in reap(context.instance, project.open())):
            return dg.SensorResult(skip_reason=str(pending))
        return dg.SensorResult([dg.RunRequest(f"checksums-{int(time.time() // 60)}", job_name=take_checksums.name)])
    except HlvError as error:
        report_validity(context.instance, str(error))
        raise dg.Failure(str(error)) from None
    return dg.SensorResult([] if in_flight else _requests(context.instance, plan), cursor=cursor)


def _update_record(
    instance: dg.DagsterInstance, plan: Plan, in_flight: list[dg.DagsterRun], cursor: str | None
) -> str | None:
    """Observing is cheap. Comparing every build is not, so that waits for a change. Returns the new cursor."""
    layout, record = plan.project.layout, Record(instance, plan)
    register(instance, plan)
    size_pool(instance, plan.project)
    observed = [list(record.observe(asset, plan.partitions(asset)).values()) for asset in ASSETS]
    state = fingerprint(observed, instance.get_run_ids(limit=1), [run.run_id for run in in_flight])
    if (state == cursor and not layout.unrecorded.exists()) or not is_free(layout.tables_lock):
        return cursor
    report_staleness(instance, catch_up(instance, plan.project))
    return state


def _requests(instance: dg.DagsterInstance, plan: Plan) -> list[dg.RunRequest]:
    layout = plan.project.layout
    # Dagster's own backfill skips all that is downstream of a failed partition, and so the other models' summaries.
    backfill_id, assets = failed_backfill(instance) or ("", set())
    summarizes = assets.intersection(asset.name for asset in assets_of(SUMMARY))
    if summarizes and not instance.get_run_ids(dg.RunsFilter(tags={AFTER_TAG: backfill_id}), limit=1):
        return [dg.RunRequest(job_name=BACKFILL_JOB, tags={AFTER_TAG: backfill_id})]
    if not layout.database.exists():
        return []
    if (layout.unpublished.exists() or published_digests(layout) is None) and not is_held(layout.database):
        cause = layout.unpublished if layout.unpublished.exists() else layout.database
        # At most one try in five minutes, since a publication can fail or be put off again.
        attempt = f"publish-{cause.stat().st_mtime_ns}-{int(time.time() // 300)}"
        return [dg.RunRequest(run_key=attempt, job_name=publish.name)]
    digest, checked = results_digest(plan), latest_run(instance, CHECKS_JOB)
    if checked and checked.tags.get(INPUTS_TAG) == digest:
        return []
    return [dg.RunRequest(job_name=CHECKS_JOB, tags={INPUTS_TAG: digest})]


def _given_up(plan: Plan) -> dict[str, str]:
    """Why, for each model that has used up its attempts. Assets without partitions are always tried again."""
    limit = (plan.project.config.schedule or ScheduleConfig.model_validate({})).max_attempts
    spent = ((asset, owner, failure) for asset, owner, failure in failures(plan) if owner and failure.attempts >= limit)
    return {owner: f"{asset} of {owner} keeps failing: {failure.reason}" for asset, owner, failure in spent}


def wire(layout: Layout) -> dg.Definitions:
    config, extensions = settings_of(layout)
    defs = catalogue(layout, config, extensions, current_graph(layout) or EVERY_ASSET)
    checks = next(job for job in defs.jobs or () if job.name == CHECKS_JOB)
    sensor = keep_current.with_updated_jobs([*keep_current.jobs, checks])
    automation = dg.Definitions(jobs=[backfill], schedules=[backfill_schedule(config.schedule)], sensors=[sensor])
    return dg.Definitions.merge(defs, automation)
