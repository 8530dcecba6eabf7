from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """Other people's data and the values recorded from the papers' code, which the repository does not ship."""
    if not (SHARED / "expected").is_dir():
        pytest.skip(f"the outside data is not at {SHARED}")
    return SHARED
