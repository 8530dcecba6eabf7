"""Folders on this machine that only this user can enter."""

import os
import tempfile
from pathlib import Path

from hlv_assets.errors import HlvError

LONGEST_SOCKET_FOLDER = 60
"""A socket's whole path may have 104 bytes, and vLLM gives its own sockets names of 36."""


def machine_folder() -> Path:
    """The folder that this user's projects on this machine have in common."""
    return _private(Path(tempfile.gettempdir()))


def socket_folder() -> Path:
    """A folder for Unix sockets: `machine_folder`, unless `TMPDIR` makes its path too long for them."""
    folder = machine_folder()
    return folder if len(os.fsencode(folder)) <= LONGEST_SOCKET_FOLDER else _private(Path("/tmp"))


def _private(parent: Path) -> Path:
    folder = parent / f"hlv-assets-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise HlvError(f"{folder}: belongs to another user. Remove it, or set TMPDIR to another, short path.")
    folder.chmod(0o700)
    return folder
