"""A full disk, which each library reports in a way of its own."""

import errno
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile

import duckdb

from hlv_assets.errors import HlvError

_FULL = (errno.ENOSPC, errno.EDQUOT)
_NEARLY_NOTHING = 1 << 18


@contextmanager
def explain_full_disk(folder: Path) -> Iterator[None]:
    """Turn whatever a full disk makes go wrong into one message."""
    try:
        yield
    except Exception as error:
        if _is_failed_write(error) or not _has_room(folder):
            raise HlvError(
                f"{folder}: the disk is full. Nothing stored is lost: free some space, and run `hlv run` again."
            ) from None
        raise


def _is_failed_write(error: BaseException | None) -> bool:
    """Whether this machine refused a write for lack of room. A message alone may quote a server, or a user's text."""
    if isinstance(error, OSError) and error.errno in _FULL:
        return True
    if isinstance(error, duckdb.OperationalError | duckdb.FatalException):  # These carry no number.
        return any(os.strerror(number) in str(error) for number in _FULL)
    if isinstance(error, sqlite3.Error):
        return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
    return error is not None and _is_failed_write(error.__cause__)


def _has_room(folder: Path) -> bool:
    """A trial write, since the free space that a disk reports ignores a user's quota."""
    try:
        with TemporaryFile(dir=folder, buffering=0) as file:
            written = file.write(os.urandom(_NEARLY_NOTHING))
            os.fsync(file.fileno())
    except OSError as error:
        return error.errno not in _FULL
    return written == _NEARLY_NOTHING
