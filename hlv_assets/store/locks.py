"""File locks, which the system frees when their holder dies, however it dies."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

log = logging.getLogger(__name__)


@contextmanager
def locked(path: Path, waiting: str | None = None) -> Iterator[None]:
    """Hold a lock, and log `waiting` if someone else has it first."""
    lock = try_lock(path)
    if lock is None:
        if waiting:
            log.info(waiting)
        lock = FileLock(path)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def try_lock(path: Path) -> FileLock | None:
    """The lock, acquired, or None if someone else has it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(path)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    return lock


def is_free(path: Path) -> bool:
    """Whether nobody holds a lock at this moment."""
    if lock := try_lock(path):
        lock.release()
    return lock is not None
