import pytest

from hlv_assets_tests.assets.record import Dagster
from hlv_assets_tests.projects import CALIBRATION, Lab


def both_studies(folder, checkpoints):
    """One model whose traces take long enough, one at a time, for a test to interrupt them."""
    lab = Lab(folder, checkpoints, models="", calibration=CALIBRATION)
    lab.set(
        models={"a": lab.model("a", batch_size=1)},
        datasets={"demo": {"limit": 16}},
        cross_cot={"max_new_tokens": 150},
    )
    return lab


@pytest.fixture
def slow_lab(tmp_path, checkpoints):
    return both_studies(tmp_path / "lab", checkpoints)


@pytest.fixture
def uninterrupted(once, tmp_path, checkpoints):
    """The project of `slow_lab` after a plain `hlv run`."""
    folder = once("uninterrupted", lambda folder: both_studies(folder, checkpoints).run())
    return Lab.copy_of(folder, tmp_path / "uninterrupted", checkpoints)


@pytest.fixture
def dagster(finished):
    """Dagster's record of the project `finished`."""
    with Dagster(finished) as seen:
        yield seen
