"""Sends a model's work to Slurm, in one job after another until it is done."""

from __future__ import annotations

import json
import logging
import shutil
import tempfile
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from time import monotonic, sleep
from typing import TYPE_CHECKING

from hlv_assets.errors import HlvError
from hlv_assets.execution.dispatch import do_model_work
from hlv_assets.execution.fork_server import SAVING_SECONDS, finished_before_exit
from hlv_assets.execution.leases import acquire
from hlv_assets.execution.processes import StoppedError
from hlv_assets.execution.slurm_node import DRIVER_LOCK, MESSAGES, Assignment
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.project import Project
from hlv_assets.store.locks import locked
from hlv_assets.work.partitions import Partition

if TYPE_CHECKING:
    from hlv_assets.execution.slurm_commands import SlurmJob

log = logging.getLogger(__name__)

FRUITLESS_JOBS = 3
"""After so many jobs in a row that saved nothing new, no other is submitted."""

LAG_SECONDS = 60
"""How long a network file system may hide what a node has written, and how long a job may take to be cleaned up."""

_LOOK_SECONDS = 0.25
_ENDED = {"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "GONE", "NODE_FAIL", "OUT_OF_MEMORY"}
_ENDED |= {"PREEMPTED", "TIMEOUT"}


def do_model_work_in_jobs(
    project: Project, asset: str, partitions: Sequence[Partition], cancelled: threading.Event
) -> None:
    """Have Slurm jobs compute what is missing. Work for a server elsewhere needs no devices, and so no job."""
    models = [work.model.config for work in Plan(project).all_work(asset, partitions) if work.has_model]
    if not (gpus := [model.gpus * model.replicas for model in models if model.uses_devices]):
        do_model_work(project, asset, partitions, cancelled)
        return
    assignment = Assignment(project, asset, partitions, max(gpus), log.getEffectiveLevel())
    places = {str(n): project.layout.locks / f"slurm-{n}.lock" for n in range(project.config.executor.max_jobs)}
    with ExitStack() as held:
        acquire(places, 1, held, cancelled, f"{assignment.label}: waiting for one of executor.max_jobs to end")
        hung_up = threading.Event()
        with finished_before_exit(hung_up.set):
            _submit_until_done(assignment, lambda: cancelled.is_set() or hung_up.is_set())
    _wait_for(lambda: cancelled.is_set() or not _is_missing(assignment), LAG_SECONDS)


def _submit_until_done(assignment: Assignment, should_stop: Callable[[], bool]) -> None:
    furthest, fruitless = saved_work(assignment), 0
    while ending := _run_job(assignment, should_stop):
        saved = saved_work(assignment)
        furthest, fruitless = max(furthest, saved), 0 if saved > furthest else fruitless + 1
        if fruitless == FRUITLESS_JOBS:
            raise HlvError(
                f"{assignment.label}: {FRUITLESS_JOBS} Slurm jobs in a row saved no new work. Check executor.setup, "
                f"and that executor.time_minutes and executor.memory_gb suffice to load the model. {ending}"
            )
        log.info(f"{assignment.label}: {ending.splitlines()[0]} The work goes on in another job.")


def _run_job(assignment: Assignment, should_stop: Callable[[], bool]) -> str | None:
    """Run one job. If it leaves work for another, say how it ended. Its files stay only if it failed."""
    from hlv_assets.execution.slurm_commands import SlurmJob  # Importing submitit configures logging.

    (jobs := assignment.project.layout.store / "slurm").mkdir(parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=f"{assignment.asset}-", dir=jobs))
    with locked(folder / DRIVER_LOCK):
        job = SlurmJob(assignment, folder)
        log.info(f"{assignment.label}: submitted Slurm job {job.id}")
        state = _follow(job, _Messages(folder / MESSAGES), assignment.label, should_stop)
    if state == "CANCELLED":
        raise StoppedError(
            f"{assignment.label}: Slurm job {job.id} was cancelled. Its work is saved, and the next run resumes it."
        )
    if not job.has_result():
        return f"Slurm job {job.id} ended early, as {state}.\n{_last_output(job.output)}"
    if (error := job.result()) and not isinstance(error, StoppedError):
        raise error
    shutil.rmtree(folder, ignore_errors=True)
    return f"Slurm job {job.id} was told to stop, as at its time limit." if error else None


def _follow(job: SlurmJob, messages: _Messages, label: str, should_stop: Callable[[], bool]) -> str:
    """Pass a job's messages on until it has ended, and return its state then."""
    status = _Status(job, label)
    while status.current() not in _ENDED:
        messages.pass_on()
        if should_stop():
            job.cancel()
            _wait_for(lambda: status.current(at_once=True) in _ENDED, SAVING_SECONDS / 2)
            return "CANCELLED"
        if job.has_result():
            if isinstance(job.result(), StoppedError):  # Only its last state tells whether a person cancelled it.
                _wait_for(lambda: should_stop() or status.current(at_once=True) in _ENDED, LAG_SECONDS)
            break
        sleep(_LOOK_SECONDS)
    if status.state == "COMPLETED":
        _wait_for(lambda: should_stop() or job.has_result(), LAG_SECONDS)
    messages.pass_on()
    return "CANCELLED" if should_stop() else status.state


class _Status:
    """A job's state. Slurm is asked less often as the job gets older, down to twice a minute."""

    def __init__(self, job: SlurmJob, label: str) -> None:
        self._job, self._label, self._said = job, label, set[str]()
        self._submitted = self._asked = self._changed = monotonic()
        self.state = "PENDING"

    def current(self, *, at_once: bool = False) -> str:
        now = monotonic()
        if not at_once and now - self._asked < min(max((now - self._submitted) / 10, 1), 30):
            return self.state
        self._asked = now
        if (answer := self._job.state()) is None:
            self._say_once(f"squeue gives no answer about job {self._job.id}; still waiting")
            return self.state
        state, reason = answer
        if state == "PENDING" and reason != "None":
            self._say_once(f"job {self._job.id} waits in Slurm's queue ({reason})")
        if state != self.state:
            self.state, self._changed = state, now
        elif state == "COMPLETING" and now - self._changed > LAG_SECONDS:  # On a dead node it stays so for hours.
            self.state = "GONE"
        return self.state

    def _say_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            log.info(f"{self._label}: {message}")


class _Messages:
    """The log that a job appends to."""

    def __init__(self, path: Path) -> None:
        self._path, self._position = path, 0
        path.touch()

    def pass_on(self) -> None:
        with self._path.open("rb") as file:  # Over NFS, only opening a file shows what another machine has added.
            file.seek(self._position)
            for line in file:
                if not line.endswith(b"\n") or b"\0" in line:  # Not all of it has arrived.
                    break
                self._position += len(line)
                log.log(*json.loads(line))


def saved_work(assignment: Assignment) -> tuple[int, int]:
    """The units that are stored, and the tokens in the drafts of the others. Progress makes this pair greater."""
    works = Plan(assignment.project).all_work(assignment.asset, assignment.partitions)
    lengths: dict[str, int] = {}
    for path in {path for work in works for path in work.shards.drafts.glob("*.json")}:
        try:
            drafts = json.loads(path.read_bytes())
        except (FileNotFoundError, ValueError):
            continue
        # Each job writes a file of its own, which repeats the drafts that it started from.
        lengths |= {key: max(len(draft["tokens"]), lengths.get(key, 0)) for key, draft in drafts.items()}
    return sum(len(work.units) - len(work.missing) for work in works), sum(lengths.values())


def _is_missing(assignment: Assignment) -> bool:
    return any(work.missing for work in Plan(assignment.project).all_work(assignment.asset, assignment.partitions))


def _wait_for(condition: Callable[[], bool], seconds: float) -> None:
    """Wait until something holds, but no longer than some seconds. Each look comes later than the last."""
    deadline, pause = monotonic() + seconds, _LOOK_SECONDS
    while not condition() and monotonic() < deadline:
        sleep(pause)
        pause = min(pause * 1.5, 3)


def _last_output(path: Path) -> str:
    if not path.exists():
        return f"It wrote nothing to {path}. Every node must mount the project at the same path."
    lines = path.read_text(errors="replace").splitlines()[-10:]
    return "\n".join([f"The end of {path}:", *lines])
