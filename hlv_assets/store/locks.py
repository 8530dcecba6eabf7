"""File locks, which the system frees when their holder dies, however it dies."""

import fcntl
import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from hlv_assets.errors import HlvError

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


def check_locks(folder: Path) -> None:
    """Refuse a file system whose locks fail or keep nobody out. filelock would go on there with weaker ones."""
    with (
        tempfile.NamedTemporaryFile(dir=folder if folder.is_dir() else folder.parent, prefix=".lock-") as holder,
        Path(holder.name).open("r+b") as rival,
    ):
        try:
            fcntl.lockf(holder, fcntl.LOCK_EX | fcntl.LOCK_NB)  # The kind that DuckDB and SQLite take.
            fcntl.lockf(holder, fcntl.LOCK_UN)
            fcntl.flock(holder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            fcntl.flock(rival, fcntl.LOCK_EX | fcntl.LOCK_NB)
            fault = "it grants one lock twice"
        except BlockingIOError:
            return
        except OSError as error:
            fault = str(error.strerror)
    raise HlvError(
        f"{folder}: this file system does not lock files ({fault}), so two runs could damage each other's work. "
        "Move the project to one that does, such as a local disk, NFSv4, or Lustre mounted with `flock`."
    )
