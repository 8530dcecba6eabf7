"""Folders on this machine that only this user can enter."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from hlv_assets.errors import HlvError
from hlv_assets.hashing import fingerprint

LONGEST_TMPDIR = 40
"""A socket's whole path may have 104 bytes. Our folder's name takes some 20, and vLLM's sockets' names 36."""


def machine_folder() -> Path:
    """The folder that this user's projects on this machine have in common."""
    return _private(Path(tempfile.gettempdir()))


def socket_folder() -> Path:
    """A folder for Unix sockets."""
    return _private(short_tmpdir())


def short_tmpdir() -> Path:
    """The system's folder for temporary files, unless `TMPDIR` makes its path too long for a socket below it."""
    folder = tempfile.gettempdir()
    return Path(folder if len(os.fsencode(folder)) <= LONGEST_TMPDIR else "/tmp")


def _private(parent: Path) -> Path:
    folder = parent / f"hlv-assets-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise HlvError(f"{folder}: belongs to another user. Remove it, or set TMPDIR to another, short path.")
    folder.chmod(0o700)
    return folder


def plainly_named(folder: Path, special: str, links: Path) -> Path:
    """A folder's path for a program that reads `special` characters as a pattern: if it has any, a link in `links`."""
    if set(special).isdisjoint(str(folder)):
        return folder
    links.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        (links / fingerprint(str(folder))).symlink_to(folder)
    return links / fingerprint(str(folder))
