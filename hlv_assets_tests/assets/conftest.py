import time

import pytest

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


@pytest.fixture(scope="session")
def uninterrupted(tmp_path_factory, checkpoints):
    """The project of `slow_lab` after a plain `hlv run`, with the seconds that it took."""
    lab, start = both_studies(tmp_path_factory.mktemp("uninterrupted"), checkpoints), time.monotonic()
    lab.hlv("run")
    lab.seconds = time.monotonic() - start
    return lab
