"""A full disk, which each library reports in words of its own."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hlv_assets.errors import HlvError

_SIGNS = ("No space left", "quota exceeded", "disk is full")
_NEARLY_NOTHING = 1 << 18


@contextmanager
def explain_full_disk(folder: Path) -> Iterator[None]:
    """Turn whatever a full disk makes go wrong into one message."""
    try:
        yield
    except Exception as error:
        if any(sign in str(error) for sign in _SIGNS) or shutil.disk_usage(folder).free < _NEARLY_NOTHING:
            raise HlvError(
                f"{folder}: the disk is full. Nothing stored is lost: free some space, and run `hlv run` again."
            ) from None
        raise
