"""Leases on this machine's devices. Dagster's pool counts steps, but does not say which GPU is whose."""

import logging
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import quote

from hlv_assets.config.models import ModelConfig
from hlv_assets.engine.devices import gpu_uuid, visible_gpus
from hlv_assets.execution.private import machine_folder
from hlv_assets.planning.project import Project
from hlv_assets.store.locks import try_lock

log = logging.getLogger(__name__)


class CancelledError(Exception):
    """The run was stopped while this waited or worked."""


def slots(project: Project) -> int:
    """How many models can work at once: one per GPU, CPU or Slurm job, and all that are behind remote servers."""
    executor, models = project.config.executor, project.config.models.values()
    on_devices = executor.max_jobs if executor.kind == "slurm" else max(len(visible_gpus()), 1)
    return on_devices + sum(not model.uses_devices for model in models)


@contextmanager
def lease(
    project: Project, alias: str, cancelled: threading.Event, model: ModelConfig | None = None
) -> Iterator[list[str]]:
    """Wait for the GPUs that a model asks for, and hold them. Without any, one model at a time gets the CPU.

    `model` are its settings in the role at hand, where they differ from those of the alias.
    """
    model = model or project.config.models[alias]
    with ExitStack() as held:
        if not model.uses_devices:
            yield []
        elif model.gpus and visible_gpus():
            yield _acquire_gpus(model.gpus, held, cancelled, f"{alias}: waiting for a free GPU")
        else:
            acquire({"cpu": _cpu_lock(project)}, 1, held, cancelled)
            yield []


def _acquire_gpus(count: int, held: ExitStack, cancelled: threading.Event, waiting: str) -> list[str]:
    folder = machine_folder()  # Outside the project, so that two projects on one machine take turns as well.
    paths = {gpu: folder / f"{quote(gpu_uuid(gpu), safe='')}.lock" for gpu in visible_gpus()}
    with ExitStack() as turn:
        # Claimants that see the same GPU collect one at a time: two could each hold half of what they need.
        for path in sorted(set(paths.values())):
            acquire({"turn": path.with_suffix(".turn")}, 1, turn, cancelled)
        return acquire(paths, count, held, cancelled, waiting)


def _cpu_lock(project: Project) -> Path:
    if job := os.environ.get("SLURM_JOB_ID"):  # Each job on a node has cores of its own.
        return machine_folder() / f"cpu-of-job-{job}.lock"
    return project.layout.locks / f"cpu-{socket.gethostname()}.lock"


def acquire(
    paths: dict[str, Path], count: int, held: ExitStack, cancelled: threading.Event, waiting: str | None = None
) -> list[str]:
    """Take any `count` of some locks, for as long as `held` is open, and return their names."""
    taken: list[str] = []
    while True:
        for name, path in paths.items():
            if name not in taken and (lock := try_lock(path)):
                held.callback(lock.release)
                taken.append(name)
                if len(taken) == count:
                    return taken
        if waiting:
            log.info(waiting)
            waiting = None
        if cancelled.wait(0.1):
            raise CancelledError
