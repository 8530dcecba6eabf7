"""What a Slurm job does on its node. The driver is the process that submitted it, and the two share a folder."""

import json
import logging
import signal
import socket
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hlv_assets.engine.devices import visible_gpus
from hlv_assets.errors import HlvError
from hlv_assets.execution.dispatch import do_model_work
from hlv_assets.execution.processes import StoppedError
from hlv_assets.planning.project import Project
from hlv_assets.store.disk import explain_full_disk
from hlv_assets.store.locks import check_locks, is_free
from hlv_assets.work.partitions import Partition

log = logging.getLogger(__name__)

WARNING_SIGNAL = signal.SIGUSR2
"""Slurm sends it shortly before the time limit."""

DRIVER_LOCK, MESSAGES = "driver.lock", "messages.jsonl"


@dataclass(frozen=True)
class Assignment:
    """One model's missing work on an asset. Each job plans anew, so the same assignment serves for the next job."""

    project: Project
    asset: str
    partitions: Sequence[Partition]
    gpus: int
    log_level: int

    @property
    def label(self) -> str:
        return f"{self.asset} {self.partitions[0].owner}"


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps([record.levelno, record.getMessage()])


def run_on_node(assignment: Assignment, folder: Path) -> HlvError | None:
    """Do the work, and return the error that the driver should raise. A `StoppedError` asks for another job."""
    stop = threading.Event()
    for number in (WARNING_SIGNAL, signal.SIGTERM):
        # In a thread, since the main one may be interrupted while it holds the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    handler, logger = logging.FileHandler(folder / MESSAGES), logging.getLogger("hlv_assets")
    handler.setFormatter(_JsonLines())
    logger.addHandler(handler)
    logger.setLevel(assignment.log_level)
    try:
        check_node(assignment, folder)
        log.info(f"{assignment.label}: the job has started on {socket.gethostname()}")
        threading.Thread(target=_stop_without_driver, args=(folder, stop), daemon=True).start()
        with explain_full_disk(assignment.project.layout.root):
            do_model_work(assignment.project, assignment.asset, assignment.partitions, stop)
    except Exception as error:
        if stop.wait(0.5):  # SIGTERM goes to every process, and may have ended another one first.
            return StoppedError()
        if isinstance(error, HlvError):
            return error
        raise
    return None


def check_node(assignment: Assignment, folder: Path) -> None:
    """Refuse a node on which work could be done twice, or on the CPU by mistake."""
    node, store = socket.gethostname(), assignment.project.layout.store
    check_locks(store)
    if is_free(folder / DRIVER_LOCK):
        raise HlvError(
            f"{store}: {node} does not see a file lock of the machine that submitted the job. Move the project to "
            "storage whose locks hold across machines, such as NFSv4, or Lustre mounted with `flock`."
        )
    if (shown := len(visible_gpus())) < assignment.gpus:
        raise HlvError(
            f"{assignment.label}: needs {assignment.gpus} GPU(s), but its job on {node} has {shown}. "
            "Check executor.partition and executor.options."
        )


def _stop_without_driver(folder: Path, stop: threading.Event) -> None:
    while not stop.wait(1):
        if is_free(folder / DRIVER_LOCK):
            stop.set()
