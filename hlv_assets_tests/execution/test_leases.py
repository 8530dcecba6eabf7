import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from hlv_assets.engine import devices
from hlv_assets.errors import HlvError
from hlv_assets.execution.leases import CancelledError, lease, slots
from hlv_assets.work.models.identity import copies
from hlv_assets_tests.projects import wait_until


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
    lab.set(models={"a": lab.model("a", replicas=2, device_map="cpu"), "b": None})
    lab.build("traces", "logits")
    assert sorted(loads) == [("logits", "a", 2), ("logits", "a", 4), ("traces", "a", 1), ("traces", "a", 2)]
    assert len(lab.saved_units()) == len(set(lab.saved_units())) == 9


@pytest.fixture
def see(monkeypatch, tmp_path):
    """Sets `CUDA_VISIBLE_DEVICES`, and the GPUs that a stand-in `nvidia-smi` lists, as a job's cgroup would."""
    (tmp_path / "nvidia-smi").write_text('#!/bin/sh\nprintf "%s\\n" $LISTED_GPUS\n')
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)

    def set_devices(visible, listed):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        monkeypatch.setenv("LISTED_GPUS", listed)
        devices._nvidia_smi.cache_clear()

    yield set_devices
    devices._nvidia_smi.cache_clear()


def leased_at_once(lab, alias="a"):
    (impatient := threading.Event()).set()
    try:
        with lease(lab.project, alias, impatient) as gpus:
            return gpus
    except CancelledError:
        return None


@pytest.mark.parametrize(
    ("visible", "listed", "expected"),
    [
        ("0", "GPU-bbbb", ["0"]),
        ("0", "GPU-aaaa", None),
        ("1", "GPU-bbbb GPU-aaaa", None),
        ("GPU-aa", "GPU-aaaa", None),
        ("GPU-aaaa,GPU-bbbb", "GPU-aaaa GPU-bbbb", ["GPU-bbbb"]),
        ("MIG-cccc", "GPU-aaaa", ["MIG-cccc"]),
    ],
)
def test_a_gpu_is_known_by_its_uuid_whatever_a_job_calls_it(lab, see, visible, listed, expected):
    see("0", "GPU-aaaa")
    with lease(lab.project, "b", threading.Event()):
        see(visible, listed)
        assert leased_at_once(lab) == expected


def test_a_claimant_that_waits_holds_up_only_those_that_see_its_gpus(lab, see, caplog):
    caplog.set_level("INFO", "hlv_assets")
    lab.set(models={"b": lab.model("b", gpus=2)})
    see("0,1", "GPU-aaaa GPU-bbbb")
    cancelled = threading.Event()
    with ThreadPoolExecutor() as pool, ExitStack() as held:
        held.callback(cancelled.set)
        held.enter_context(lease(lab.project, "a", cancelled))
        pool.submit(held.enter_context, lease(lab.project, "b", cancelled))
        wait_until(lambda: "waiting for a free GPU" in caplog.text, "b waits", pause=0.01)
        see("0", "GPU-cccc")
        assert leased_at_once(lab) == ["0"]
        see("0,1", "GPU-bbbb GPU-cccc")
        assert leased_at_once(lab) is None


def test_each_slurm_job_on_a_node_has_a_cpu_of_its_own(lab, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("SLURM_JOB_ID", "1")
    with lease(lab.project, "b", threading.Event()):
        assert leased_at_once(lab) is None
        monkeypatch.setenv("SLURM_JOB_ID", "2")
        assert leased_at_once(lab) == []
