"""`hlv run`: launches Dagster runs as they become ready, until nothing is left."""

import logging
import multiprocessing
import os
from collections.abc import Collection
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess

import dagster as dg

from hlv_assets.assets.instance import open_instance
from hlv_assets.assets.jobs import claims_of
from hlv_assets.assets.launch import execute
from hlv_assets.assets.liveness import PROCESS_TAG, process_tag, reap
from hlv_assets.assets.partitions import register
from hlv_assets.pipeline.graph import Partition, assets_of
from hlv_assets.pipeline.leases import slots
from hlv_assets.pipeline.plan import Plan
from hlv_assets.pipeline.project import Project
from hlv_assets.pipeline.tasks import Claim, Scope, Task, ready_tasks

log = logging.getLogger(__name__)

TABLE_RUNS = 2
"""Runs without a model that go on at once. They take turns on the tables, so more would only wait."""


def run_all(project: Project, scope: Scope, unusable: Collection[str]) -> tuple[int, list[str]]:
    """Materialize what is missing or stale, but for `unusable` models. Returns the number of runs, and what failed."""
    mark = project.layout.marks / "runs"
    with open_instance(project) as instance:
        mark.parent.mkdir(exist_ok=True)
        mark.touch()
        runner = _Runner(project, scope, instance, set(unusable))
        try:
            runner.run()
        finally:
            runner.stop()
        if not reap(instance, project):
            mark.unlink(missing_ok=True)
    return runner.launched, runner.failed


class _Runner:
    def __init__(self, project: Project, scope: Scope, instance: dg.DagsterInstance, unusable: set[str]) -> None:
        self.project, self.scope, self.instance, self.unusable = project, scope, instance, unusable
        self.running: dict[BaseProcess, Task] = {}
        self.tried: set[Claim] = set()
        self.launched = 0
        self.failed: list[str] = []

    def run(self) -> None:
        while True:
            others = self._other_runs()
            awaited = self._launch_ready(others)
            if not self.running:
                if not awaited:
                    return
                log.info(f"Waiting for runs that are already under way: {', '.join(run.run_id[:8] for run in others)}")
            while not self._collect_ended() and {r.run_id for r in self._other_runs()} == {r.run_id for r in others}:
                pass

    def stop(self) -> None:
        """End the runs that are still going. Each model's process then saves what it has finished."""
        ours = self._own_tags()
        going = [run for run in reap(self.instance, self.project) if run.tags.get(PROCESS_TAG) in ours] if ours else []
        for process in self.running:
            process.kill()
            process.join()
        for run in going:
            self.instance.report_run_canceled(run, "`hlv run` was interrupted.")
        reap(self.instance, self.project)

    def _own_tags(self) -> set[str]:
        return {process_tag(process.pid or 0)[PROCESS_TAG] for process in self.running}

    def _other_runs(self) -> list[dg.DagsterRun]:
        """Queued runs do not count: they would wait for ever if no daemon is up."""
        ours, runs = self._own_tags(), reap(self.instance, self.project)
        return [r for r in runs if r.tags.get(PROCESS_TAG) not in ours and r.status == dg.DagsterRunStatus.STARTED]

    def _launch_ready(self, others: list[dg.DagsterRun]) -> set[Claim]:
        """Returns the work in scope that other runs have under way."""
        project = self.project.reopened()
        if project.config != self.project.config:
            self.project, self.tried = project, set()
        plan = Plan(project)
        claimed = claims_of(self.instance, others)
        awaited = {(s, p) for s, p in claimed if any(self.scope.covers(plan, a.name, p) for a in assets_of(s))}
        busy = awaited.union(*(task.claims for task in self.running.values()))
        limits = {True: slots(project) if project.config.executor.kind == "multiprocess" else 1000, False: TABLE_RUNS}
        for task in ready_tasks(plan, self.scope, register(self.instance, plan), busy, self._passed_over):
            if sum(other.needs_model == task.needs_model for other in self.running.values()) < limits[task.needs_model]:
                self._launch(task)
        return awaited

    def _passed_over(self, stage: str, partition: Partition) -> bool:
        return (stage, partition) in self.tried or partition.owner in self.unusable

    def _launch(self, task: Task) -> None:
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload([execute.__module__])
        process = context.Process(target=execute, args=(self.project, task, dict(os.environ), log.getEffectiveLevel()))
        log.info(f"Materializing {task}")
        process.start()
        self.running[process] = task
        self.tried |= task.claims
        self.launched += 1

    def _collect_ended(self) -> bool:
        """Wait a moment for a run to end."""
        wait([process.sentinel for process in self.running], timeout=2)
        ended = [process for process in self.running if process.exitcode is not None]
        for process in ended:
            task = self.running.pop(process)
            if process.exitcode:
                self.failed.append(str(task))
        return bool(ended)
