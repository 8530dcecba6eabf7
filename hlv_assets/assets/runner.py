"""The one launch loop, behind `hlv run` and the job `backfill`: it starts Dagster runs as they become ready."""

import gc
import logging
import os
import uuid
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cache, partial
from multiprocessing.connection import wait
from time import monotonic

import dagster as dg

from hlv_assets.assets.extension_assets import EXTENSIONS_JOB, extension_assets, extensions_job
from hlv_assets.assets.jobs import CHECKS_JOB, INPUTS_TAG, claims_of, latest_run
from hlv_assets.assets.launch import execute
from hlv_assets.assets.liveness import IN_FLIGHT, PROCESS_TAG, process_tag, reap
from hlv_assets.assets.partitions import register
from hlv_assets.assets.record import catch_up
from hlv_assets.errors import HlvError
from hlv_assets.execution.dispatch import MODEL_SERVER
from hlv_assets.execution.fork_server import SAVING_SECONDS
from hlv_assets.execution.leases import slots
from hlv_assets.execution.processes import Child
from hlv_assets.execution.run_server import RUN_SERVER
from hlv_assets.execution.tables import publish_despite_failure, publish_now
from hlv_assets.hashing import fingerprint
from hlv_assets.planning.graph import ASSETS, REPORT, STAGES, assets_of
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.project import Project
from hlv_assets.planning.staleness import refusal, results_digest, unmet_inputs
from hlv_assets.planning.tasks import Claim, Scope, Task, ready_tasks
from hlv_assets.store.locks import locked
from hlv_assets.work.partitions import SUMMARY, WHOLE, Partition

log = logging.getLogger(__name__)

TABLE_RUNS = 2
"""Runs without a model that go on at once. They take turns on the tables, so more would only wait."""

_LOOK_SECONDS = 2
"""How often it looks for runs of others that have ended, and for steps that were killed."""


def run_all(
    project: Project, scope: Scope, unusable: Collection[str], instance: dg.DagsterInstance, tags: Mapping[str, str]
) -> int:
    """Materialize what is missing or stale, but for `unusable` models. Returns the number of runs that it took.

    If anything failed, the error comes when all the rest is done.
    """
    extension_assets(project.extensions())
    started = project.layout.running / f"{uuid.uuid4()}.loop"
    started.parent.mkdir(parents=True, exist_ok=True)
    started.touch()
    with RUN_SERVER.open() as address, MODEL_SERVER.open():
        runner = _Runner(project, scope, set(unusable), instance, tags, address)
        try:
            runner.run()
        except HlvError:
            publish_despite_failure(project)
            raise
        finally:
            runner.stop()
    started.unlink(missing_ok=True)
    if not reap(instance, project):
        for of_a_killed_loop in project.layout.running.glob("*.loop"):
            of_a_killed_loop.unlink(missing_ok=True)
    if unusable or runner.failed:
        raise HlvError(
            f"Not done: {'; '.join([*unusable, *runner.failed])}. All other work is saved. "
            "Mend the cause above, and the next run does what is left."
        )
    return runner.launched


class _Runner:
    def __init__(
        self,
        project: Project,
        scope: Scope,
        unusable: set[str],
        instance: dg.DagsterInstance,
        tags: Mapping[str, str],
        address: str,
    ) -> None:
        self.project, self.scope, self.unusable = project, scope, unusable
        self.instance, self.tags, self.address = instance, tags, address
        self.running: dict[Child, Task] = {}
        self.tried: set[Claim] = set()
        self.launched = 0
        self.failed: list[str] = []

    def run(self) -> None:
        catch_up(self.instance, self.project)
        self._materialize()
        with locked(self.project.layout.locks / "finish.lock", "Waiting for another run's checks and extensions."):
            self._finish(catch_up(self.instance, self.project))

    def stop(self) -> None:
        """End the runs that are still going, once each model's process has saved its work."""
        for child in self.running:
            child.hang_up()
        deadline, ours = monotonic() + SAVING_SECONDS, self._own_tags()
        for child in self.running:
            child.kill(after=deadline - monotonic())
        for run in self.instance.get_runs(dg.RunsFilter(statuses=IN_FLIGHT)):
            if run.tags.get(PROCESS_TAG) in ours:
                self.instance.report_run_canceled(run, "The command or the backfill that launched it was stopped.")
        reap(self.instance, self.project)

    def _materialize(self) -> None:
        while True:
            others = self._other_runs()
            try:
                awaited = self._launch_ready(others)
            except HlvError as error:  # A typo in hlv.yaml must not end the models' work: it may be mended in time.
                if not self.running:
                    raise
                log.error(str(error))
            if any(map(self._needs_model, self.running)) and not self.project.layout.database.exists():
                with suppress(HlvError):  # Making its tables takes a second, which a model needs to load anyway.
                    publish_now(self.project)
            gc.collect()  # A plan is a ring of references, and a large one would stay for as long as the runs take.
            if not self.running:
                if not awaited:
                    return
                log.info(f"Waiting for runs that are already under way: {', '.join(run_id[:8] for run_id in others)}")
            while not self._collect_ended() and self._other_runs().keys() == others.keys():
                pass

    def _finish(self, whole: Plan) -> None:
        """Say what had to be left stale, then run the checks and the extensions' assets, unless nothing has changed."""
        plan = whole if self.project.chosen is None else Plan(self.project)
        for each in self.scope.within(plan):
            if ASSETS[each.asset].stage == SUMMARY and (unmet := unmet_inputs(plan, each)):
                log.warning(refusal(plan, each, unmet))
        extensions = self.project.extensions()
        digests = {CHECKS_JOB: results_digest(whole)}
        if extensions_job(extensions) and plan.up_to_date(REPORT.name, WHOLE) and publish_now(self.project):
            digests[EXTENSIONS_JOB] = fingerprint(digests[CHECKS_JOB], extensions.digest)
        for job, digest in digests.items():
            last = latest_run(self.instance, job)
            if not last or not last.is_success or last.tags.get(INPUTS_TAG) != digest:
                self._launch(Task(job, (), (WHOLE,)), {INPUTS_TAG: digest})
        publish_now(self.project)
        while self.running:
            self._collect_ended()
            self._other_runs()

    def _own_tags(self) -> set[str]:
        return {process_tag(child.pid)[PROCESS_TAG] for child in self.running}

    def _other_runs(self) -> dict[str, dg.DagsterRun]:
        """Others' runs that hold some of the work. Queued ones would wait for ever if no daemon is up."""
        ours, runs = self._own_tags(), reap(self.instance, self.project)
        started = (r for r in runs if r.tags.get(PROCESS_TAG) not in ours and r.status == dg.DagsterRunStatus.STARTED)
        return {run.run_id: run for run in started if claims_of(self.instance, [run])}

    def _launch_ready(self, others: Mapping[str, dg.DagsterRun]) -> set[Claim]:
        """Returns the work in scope that other runs have under way."""
        project = self.project.reopened()
        if project.config != self.project.config:
            self.project, self.tried = project, set()
        plan, claimed = Plan(project), claims_of(self.instance, list(others.values()))
        awaited = {(s, p) for s, p in claimed if any(self.scope.covers(plan, a.name, p) for a in assets_of(STAGES[s]))}
        busy = awaited.union(*(task.claims for task in self.running.values()))
        limits = {True: 1000 if project.config.executor.kind == "celery" else slots(project), False: TABLE_RUNS}
        progress = cache(partial(_progress, plan, self.scope))
        for task in ready_tasks(plan, self.scope, register(self.instance, plan), busy, self._passed_over):
            needs_model = bool(task.model_assets)
            if sum(self._needs_model(child) == needs_model for child in self.running) < limits[needs_model]:
                self._launch(task, {}, progress())
        return awaited

    def _needs_model(self, child: Child) -> bool:
        """A run says when each of its models' steps is done, so that the next model need not wait for its tables."""
        return not set(child.news).issuperset(self.running[child].model_assets)

    def _passed_over(self, stage: str, partition: Partition) -> bool:
        return (stage, partition) in self.tried or partition.owner in self.unusable

    def _launch(self, task: Task, tags: Mapping[str, str], progress: str = "") -> None:
        log.info(f"{progress}Materializing {task}" if task.assets else f"Running {task}")
        # Dagster keeps a run's output in its log, and would echo it here.
        with open(os.devnull, "w") as nowhere:  # noqa: PTH123
            output = nowhere.fileno(), nowhere.fileno()
            self.running[Child(self.address, execute, self.project, task, {**self.tags, **tags}, output=output)] = task
        self.tried |= task.claims
        self.launched += 1

    def _collect_ended(self) -> bool:
        """Pass the runs' messages on for a moment, or until one of them ends or has news. True if one did."""
        deadline, ended, known = monotonic() + _LOOK_SECONDS, list[Child](), self._news()
        while not ended and self._news() == known and (left := deadline - monotonic()) > 0:
            wait([child.connection for child in self.running], left)
            ended = [child for child in self.running if child.has_ended()]
        for child in ended:
            task = self.running.pop(child)
            try:
                succeeded = child.result(f"The run of {task}")
            except HlvError as error:
                log.debug("\n".join(getattr(error, "__notes__", ())))
                log.error(str(error))
                succeeded = False
            if not succeeded:
                self.failed.append(str(task))
        return bool(ended) or self._news() != known

    def _news(self) -> int:
        return sum(len(child.news) for child in self.running)


def _progress(plan: Plan, scope: Scope) -> str:
    """How many partitions are up to date, of all that the scope covers."""
    covered = scope.within(plan)
    done = sum(bool(plan.stored(*each)) and not plan.is_pending(*each) for each in covered)
    return f"[{done}/{len(covered)}] "
