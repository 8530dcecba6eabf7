import errno

import duckdb
import pytest

from hlv_assets.errors import HlvError
from hlv_assets.store.disk import explain_full_disk


@pytest.mark.parametrize(
    ("error", "is_full"),
    [
        (OSError(errno.EDQUOT, "In any language"), True),
        (duckdb.IOException('Could not write file "results.duckdb": Disk quota exceeded'), True),
        (HlvError("The API answered HTTP 429: quota exceeded for this key"), False),
        (HlvError("The server answered HTTP 500: No space left on device"), False),
        (OSError(errno.EACCES, "quota exceeded"), False),
    ],
)
def test_only_a_write_that_failed_here_is_a_full_disk(tmp_path, error, is_full):
    with pytest.raises((HlvError, OSError)) as raised, explain_full_disk(tmp_path):
        raise error
    assert ("the disk is full" in str(raised.value), raised.value is error) == (is_full, not is_full)
