"""Leases on this machine's devices. Dagster's pool counts steps, but does not say which GPU is whose."""

import logging
import os
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import quote

from hlv_assets.engine.devices import visible_gpus
from hlv_assets.errors import HlvError
from hlv_assets.planning.project import Project
from hlv_assets.store.locks import try_lock

log = logging.getLogger(__name__)


class CancelledError(Exception):
    """The run was stopped while this waited or worked."""


def machine_folder() -> Path:
    """A private folder that this user's projects on this machine have in common."""
    folder = Path(tempfile.gettempdir()) / f"hlv-assets-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise HlvError(f"{folder}: belongs to another user. Remove it, or set TMPDIR to another folder.")
    return folder


def slots(project: Project) -> int:
    """How many models can work at once: one per GPU, or one on the CPU, and all that are behind servers."""
    return max(len(visible_gpus()), 1) + sum(model.server is not None for model in project.config.models.values())


@contextmanager
def lease(project: Project, alias: str, cancelled: threading.Event) -> Iterator[list[str]]:
    """Wait for the GPUs that a model asks for, and hold them. Without any, one model at a time gets the CPU."""
    model, gpus = project.config.models[alias], visible_gpus()
    with ExitStack() as held:
        if model.server:
            yield []
        elif gpus and model.gpus:
            # Outside the project, so that two projects on one machine take turns as well.
            folder = machine_folder()
            # One claimant collects at a time: two could each hold half of what they need.
            with ExitStack() as turn:
                acquire({"turn": folder / "turn.lock"}, 1, turn, cancelled)
                paths = {gpu: folder / f"{quote(gpu, safe='')}.lock" for gpu in gpus}
                leased = acquire(paths, model.gpus, held, cancelled, f"{alias}: waiting for a free GPU")
            yield leased
        else:
            acquire({"cpu": project.layout.locks / f"cpu-{socket.gethostname()}.lock"}, 1, held, cancelled)
            yield []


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
