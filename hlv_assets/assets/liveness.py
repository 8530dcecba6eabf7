"""Finds runs whose process was killed. Dagster would show them as running, and keep their pool slots, for ever."""

import logging
import os
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import dagster as dg
import psutil

from hlv_assets.assets.partitions import partitions_of
from hlv_assets.execution.fork_server import SAVING_SECONDS
from hlv_assets.planning.failures import record_failure
from hlv_assets.planning.graph import ASSETS
from hlv_assets.planning.project import Project
from hlv_assets.store.layout import Layout
from hlv_assets.store.locks import is_free, locked, try_lock

log = logging.getLogger(__name__)

PROCESS_TAG = "hlv/process"
IN_FLIGHT = [status for status in dg.DagsterRunStatus if status.name not in ("SUCCESS", "FAILURE", "CANCELED")]


def process_tag(pid: int) -> dict[str, str]:
    return {PROCESS_TAG: f"{socket.gethostname()}:{pid}"}


@contextmanager
def run_alive(layout: Layout) -> Iterator[dict[str, str]]:
    """Hold a lock by which other machines can tell that this process lives. Yields the tag for its run."""
    tag = process_tag(os.getpid())
    with locked(path := _process_lock(layout, tag[PROCESS_TAG])):
        try:
            yield tag
        finally:
            path.unlink(missing_ok=True)


@contextmanager
def ui_alive(layout: Layout) -> Iterator[None]:
    """Say on which machine the UI's runs are, and hold a lock by which others can tell that it is up."""
    lock = try_lock(_process_lock(layout, f"{socket.gethostname()}:ui"))  # A second UI here leaves it to the first.
    try:
        layout.ui_host.write_text(socket.gethostname())
        yield
    finally:
        if lock:
            lock.release()


@contextmanager
def step_alive(layout: Layout, run_id: str, step: str, holder: str = "step") -> Iterator[None]:
    """Leave a file that any machine can check: if it is there but its lock is free, the step was killed."""
    sign = layout.running / f"{run_id}.{step}.{holder}.running"
    with locked(sign.with_suffix(".lock")):
        sign.touch()
        try:
            yield
        finally:
            _remove(sign)


def reap(instance: dg.DagsterInstance, project: Project) -> list[dg.DagsterRun]:
    """Fail the dead runs and free the slots of all ended ones. Returns the runs that are still in flight."""
    killed_steps = _killed_steps(project.layout)
    alive = []
    for record in instance.get_run_records(dg.RunsFilter(statuses=IN_FLIGHT)):
        run = record.dagster_run
        known = _process_id(instance, record, project.layout)
        process = _living_process(*known) if known else None
        if (known and not process) or _died_elsewhere(run, project.layout):
            _fail(instance, run.run_id, "The run's process was killed. Its finished work is saved.")
        elif step := killed_steps.get(run.run_id):
            reason = f"The process of the step `{step}` was killed. Its finished work is saved."
            _fail(instance, run.run_id, reason)
            partitions = partitions_of(instance, run, ASSETS[step].stage) if step in ASSETS else []
            for owner in {partition.owner for partition in partitions}:
                record_failure(project, step, owner, reason)
            if process:  # It would wait for a lost Celery task for ever.
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        else:
            alive.append(run)
    storage = instance.event_log_storage
    for run_id in storage.get_concurrency_run_ids():
        holder = instance.get_run_by_id(run_id)
        if holder is None or holder.is_finished:
            storage.free_concurrency_slots_for_run(run_id)
    return alive


@contextmanager
def runs_end_with_block(instance: dg.DagsterInstance, layout: Layout) -> Iterator[None]:
    """Afterwards, cancel the runs that this process has launched. Dagster's code server would see them through."""
    try:
        yield
    finally:
        family, stopping = {each.pid: each for each in psutil.Process().children(recursive=True)}, {}
        for record in instance.get_run_records(dg.RunsFilter(statuses=IN_FLIGHT)):
            run, (pid, _) = record.dagster_run, _process_id(instance, record, layout) or (0, 0)
            if pid in family and PROCESS_TAG not in run.tags:  # A launch loop stops its own runs.
                stopping[run.run_id] = family[pid]
                instance.run_launcher.terminate(run.run_id)
        for slow in psutil.wait_procs(stopping.values(), timeout=SAVING_SECONDS + 5)[1]:
            with suppress(psutil.NoSuchProcess):
                slow.kill()
        for run_id in stopping:
            if (left := instance.get_run_by_id(run_id)) and not left.is_finished:
                instance.report_run_canceled(left, "The UI that launched it was stopped.")
            instance.event_log_storage.free_concurrency_slots_for_run(run_id)


def _fail(instance: dg.DagsterInstance, run_id: str, reason: str) -> None:
    # It may have ended by itself since it was listed.
    if (run := instance.get_run_by_id(run_id)) and not run.is_finished:
        log.warning(f"Run {run_id[:8]} is marked as failed. {reason}")
        instance.report_run_failed(run, reason)


def _killed_steps(layout: Layout) -> dict[str, str]:
    killed = {}
    for sign in list(layout.running.glob("*.running")):
        if lock := try_lock(sign.with_suffix(".lock")):
            if sign.exists():
                run_id, step, _holder = sign.stem.split(".")
                killed[run_id] = step
            _remove(sign)
            lock.release()
    return killed


def _remove(sign: Path) -> None:
    sign.unlink(missing_ok=True)
    sign.with_suffix(".lock").unlink(missing_ok=True)


def _process_id(instance: dg.DagsterInstance, record: dg.RunRecord, layout: Layout) -> tuple[int, float] | None:
    """The id of a run's process and a time at which it was alive, if it runs on this machine."""
    run = record.dagster_run
    host, _, pid = run.tags.get(PROCESS_TAG, "").rpartition(":")
    if pid:
        return (int(pid), record.create_timestamp.timestamp()) if host == socket.gethostname() else None
    # A run from the UI or the schedule runs where the UI does, and starts by logging its process id.
    if not layout.ui_host.exists() or layout.ui_host.read_text() == socket.gethostname():
        for event in instance.get_records_for_run(
            run.run_id, of_type=dg.DagsterEventType.ENGINE_EVENT, limit=5
        ).records:
            entry = event.event_log_entry
            if match := re.match(r"Started process for run \(pid: (\d+)\)", entry.message):
                return int(match[1]), entry.timestamp
    return None


def _died_elsewhere(run: dg.DagsterRun, layout: Layout) -> bool:
    """Whether a run is another machine's, and neither its process, nor that machine's UI, nor a step holds a lock."""
    ui_host = layout.ui_host.read_text() if layout.ui_host.exists() else socket.gethostname()
    holder = run.tags.get(PROCESS_TAG, f"{ui_host}:ui")
    if holder.rpartition(":")[0] == socket.gethostname() or run.status.name in ("QUEUED", "NOT_STARTED"):
        return False
    locks = (_process_lock(layout, holder), *layout.running.glob(f"{run.run_id}.*.lock"))
    return all(not path.exists() or is_free(path) for path in locks)


def _process_lock(layout: Layout, holder: str) -> Path:
    return layout.locks / "processes" / f"{quote(holder, safe='')}.lock"


def _living_process(pid: int, alive_at: float) -> psutil.Process | None:
    """None if the process is gone, or if a later one has its id."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        if process.status() != psutil.STATUS_ZOMBIE and process.create_time() < alive_at + 60:
            return process
    return None
