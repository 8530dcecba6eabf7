"""What is decided about Slurm's jobs, without a Slurm."""

import errno
import fcntl
import json
import threading

import pytest

from hlv_assets.config.operations import ExecutorConfig
from hlv_assets.errors import HlvError
from hlv_assets.execution import slurm
from hlv_assets.execution.leases import slots
from hlv_assets.execution.slurm_commands import sbatch_options
from hlv_assets.execution.slurm_node import DRIVER_LOCK, Assignment, check_node
from hlv_assets.planning.preflight import unusable_models
from hlv_assets.planning.tasks import Scope
from hlv_assets.store.locks import locked
from hlv_assets_tests.projects import free_port

REMOTE = {"server": {"kind": "vllm", "url": "http://127.0.0.1:1", "api_key_env": "NO_SUCH_KEY"}}


def traces_of_a(lab, gpus=0):
    return Assignment(lab.project, "traces", lab.plan.partitions("traces")[:1], gpus, 0)


@pytest.mark.parametrize(
    ("settings", "gpus", "gres"),
    [({}, 0, None), ({}, 4, "gpu:4"), ({"options": {"gpus": "2"}}, 2, None), ({"options": {"gres": "x:1"}}, 1, "x:1")],
)
def test_gpus_are_asked_for_once_and_only_where_needed(settings, gpus, gres):
    assert sbatch_options(ExecutorConfig(**settings), gpus, "name")["gres"] == gres


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"options": {"output": "x"}}, r"executor\.options.*'output' cannot be set"),
        ({"options": {"--qos": "x"}}, r"executor\.options.*'--qos' is not the long name"),
        ({"partition": "a b"}, r"executor\.partition"),
        ({"time_minutes": "4h"}, r"executor\.time_minutes"),
    ],
)
def test_a_bad_setting_is_named(lab, settings, message):
    lab.set(executor={"kind": "slurm", **settings})
    with pytest.raises(HlvError, match=message):
        _ = lab.project


@pytest.mark.parametrize(("drafts", "n_jobs"), [([1, 2, 3, 4, 5], None), ([5, 5, 5, 6, 6, 6, 6, 7], 7)])
def test_jobs_go_on_while_their_drafts_grow(lab, monkeypatch, drafts, n_jobs):
    assignment, submitted = traces_of_a(lab), []
    (folder := lab.plan.work("traces", assignment.partitions[0])[0].shards.drafts).mkdir(parents=True)

    def run_job(*_):
        if len(submitted) == len(drafts):
            return None
        submitted.append({"request": {"tokens": [0] * drafts[len(submitted)]}})
        (folder / f"{len(submitted)}.json").write_text(json.dumps(submitted[-1]))
        return "It was stopped."

    monkeypatch.setattr(slurm, "_run_job", run_job)
    if n_jobs:
        with pytest.raises(HlvError, match="3 Slurm jobs in a row"):
            slurm._submit_until_done(assignment, lambda: False)
    else:
        slurm._submit_until_done(assignment, lambda: False)
    assert len(submitted) == (n_jobs or len(drafts))


def test_stored_units_count_as_progress(built):
    assert slurm.saved_work(traces_of_a(built)) == (3, 0)


def test_only_the_key_of_a_remote_server_is_checked_before_the_jobs(lab):
    models = {"a": lab.model("a", dtype="auto", **REMOTE), "b": lab.model("b", dtype="auto", gpus=64)}
    lab.set(models=models, executor={"kind": "slurm", "max_jobs": 5})
    assert (unusable_models(lab.plan, Scope()), slots(lab.project)) == (["a"], 6)
    assert not (lab.folder / "hlv.lock").exists()  # The node chooses the dtype.


@pytest.mark.parametrize(("settings", "jobs"), [(REMOTE, []), ({"gpus": 2, "replicas": 3}, [6]), ({"gpus": 0}, [0])])
def test_a_job_asks_for_the_models_gpus_and_a_remote_server_gets_none(lab, monkeypatch, settings, jobs):
    lab.set(models={"a": lab.model("a", dtype="auto", **settings)}, executor={"kind": "slurm"})
    here, submitted = [], []
    monkeypatch.setattr(slurm, "do_model_work", lambda _, asset, *more: here.append(asset))
    monkeypatch.setattr(slurm, "_run_job", lambda assignment, _: submitted.append(assignment.gpus))
    monkeypatch.setattr(slurm, "LAG_SECONDS", 0)
    slurm.do_model_work_in_jobs(lab.project, "traces", traces_of_a(lab).partitions, threading.Event())
    assert (submitted, here) == (jobs, [] if jobs else ["traces"])


def test_a_node_must_see_the_drivers_lock_and_the_gpus(lab, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    with pytest.raises(HlvError, match="does not see a file lock of the machine that submitted"):
        check_node(traces_of_a(lab), tmp_path)
    with locked(tmp_path / DRIVER_LOCK):
        check_node(traces_of_a(lab, gpus=1), tmp_path)
        with pytest.raises(HlvError, match=r"needs 2 GPU\(s\), but its job on .* has 1"):
            check_node(traces_of_a(lab, gpus=2), tmp_path)


def unsupported(*_):
    raise OSError(errno.ENOSYS, "Function not implemented")


@pytest.mark.parametrize(
    ("call", "behaviour", "fault"),
    [
        ("flock", unsupported, "not implemented"),
        ("lockf", unsupported, "not implemented"),
        ("flock", lambda *_: None, "twice"),
    ],
)
@pytest.mark.parametrize("command", ["run", "ui"])
def test_a_file_system_that_does_not_lock_is_refused(lab, cli, monkeypatch, command, call, behaviour, fault):
    monkeypatch.setattr(fcntl, call, behaviour)
    port = ["--port", free_port()] if command == "ui" else []
    message = cli(command, *port, "--project", lab.folder, status=1).err
    assert "does not lock files" in message
    assert fault in message
    assert [path.name for path in lab.folder.iterdir()] == ["hlv.yaml"]
