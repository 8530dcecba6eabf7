import threading
from contextlib import ExitStack

import pytest

from hlv_assets.errors import HlvError
from hlv_assets.execution.leases import CancelledError, lease, slots
from hlv_assets.planning.identity import copies


@pytest.fixture(autouse=True)
def four_gpus(monkeypatch, tmp_path):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1,2,3")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))


def test_each_model_leases_as_many_gpus_as_it_asks_for_and_no_two_share_one(lab):
    lab.set(models={"a": lab.model("a", gpus=3)})
    impatient = threading.Event()
    impatient.set()
    with ExitStack() as held:
        first, second = (held.enter_context(lease(lab.project, alias, impatient)) for alias in "ab")
        assert (first, second) == (["0", "1", "2"], ["3"])
        with pytest.raises(CancelledError):
            held.enter_context(lease(lab.project, "b", impatient))
    with lease(lab.project, "a", impatient) as again:
        assert again == first
    assert slots(lab.project) == 4


def test_replicas_are_as_many_as_fit_and_a_model_that_does_not_fit_is_refused(lab):
    lab.set(models={"a": lab.model("a", gpus=2, replicas=8), "b": lab.model("b", gpus=5)})
    assert copies("a", lab.project.config.models["a"]) == 2
    with pytest.raises(HlvError, match=r"models\.b\.gpus: asks for 5 GPUs"):
        copies("b", lab.project.config.models["b"])


def test_replicas_share_the_items_and_compute_none_twice(lab, loads):
    lab.set(models={"a": lab.model("a", replicas=2), "b": None})
    lab.build("traces", "logits")
    assert sorted(loads) == [("logits", "a", 2), ("logits", "a", 4), ("traces", "a", 1), ("traces", "a", 2)]
    assert len(lab.saved_units()) == len(set(lab.saved_units())) == 9
