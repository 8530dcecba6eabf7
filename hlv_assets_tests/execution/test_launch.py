"""Servers that the product starts, with a stand-in for the program."""

import json
import os
import signal
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
import yaml
from pydantic import ValidationError

from hlv_assets.config.models import ModelConfig
from hlv_assets.engine.model import open_model
from hlv_assets.engine.server.kinds import DIALECTS
from hlv_assets.errors import HlvError
from hlv_assets.execution import dispatch, servers
from hlv_assets.execution.private import socket_folder
from hlv_assets.execution.server_process import ServerProcess
from hlv_assets.execution.servers import serving
from hlv_assets.work.models.identity import Identity, copies, identify
from hlv_assets.work.partitions import Partition
from hlv_assets_tests.projects import ROOT, wait_until
from hlv_assets_tests.stranger import as_stranger, can_be_stranger, status_for_stranger

COMMAND = [sys.executable, "-S", "-m", "hlv_assets_tests.execution.fake_vllm"]


def launching(lab, fault="", **launch):
    """Make `a` the only model, which writes through the stand-in and reads locally."""
    launch = {"command": COMMAND, "env": {"PYTHONPATH": str(ROOT), "FAULT": fault}} | launch
    server = {"kind": "vllm", "launch": launch, "read_locally": True, "retries": 0}
    lab.set(models={"a": lab.model("a", server=server), "b": None})


def started(lab):
    return json.loads((lab.folder / "started.json").read_text())


def running(pids):
    alive = []
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(pid)
            # One that has closed its files is past doing or holding anything.
            alive += [pid] if process.status() != psutil.STATUS_ZOMBIE and process.cmdline() else []
    return alive


def fingerprinted(**launch):
    config = ModelConfig(
        checkpoint="lab/small", server={"kind": "llama.cpp", "launch": {"weights": "q8.gguf"} | launch}
    )
    return Identity("a", config, None, "commit", None).settings()


def test_a_model_writes_through_a_launched_server_and_reads_as_it_would_without(lab, loads):
    local = lab.plan.work("logits", Partition("a", "a"))[0].shards.fingerprint
    launching(lab, args="--max-num-seqs 4 --note 'a; b'")
    lab.build("items", "traces", "prefixes", "logits")
    start = started(lab)
    assert start["arguments"][-6:-1] == ["--max-num-seqs", "4", "--note", "a; b", "--uds"]
    assert not running(start["pids"])
    assert lab.sql("SELECT DISTINCT n_tokens FROM traces") == [(3,)]
    assert lab.sql("SELECT role, backend, dtype, fingerprint = '" + local + "' FROM models ORDER BY role") == [
        ("reader", "local", "float32", True),
        ("source", "vllm", None, False),
    ]


@pytest.mark.parametrize(
    ("fault", "launch", "message"),
    [
        ("dies at the start", {}, r"exited before it was ready\. Its log.*\n  CUDA out of memory\n  \[exit status 3\]"),
        ("dies at work", {}, r"died at work\. Its log.*\n  CUDA out of memory"),
        ("is never ready", {"timeout": 0.3}, r"not ready within its `timeout` of 0\.3 s"),
        ("", {"command": "env/bin/vllm"}, r"command: there is no program '.*\]/env/bin/vllm'"),
    ],
)
def test_a_server_that_fails_says_why_and_leaves_no_process(lab, loads, fault, launch, message):
    launching(lab, fault, **launch)
    with pytest.raises(HlvError, match=rf"models\.a\.server\.launch.*{message}"):
        lab.build("items", "traces")
    if fault.startswith("dies"):
        assert not running(started(lab)["pids"])
        assert "out of memory" in (lab.folder / "store/servers/a.log").read_text()


def test_after_a_kill_the_server_is_gone_before_the_lease_ends(lab, monkeypatch):
    launching(lab, "hangs at work")
    lease, left = dispatch.lease, []

    @contextmanager
    def watched(*arguments):
        with lease(*arguments) as gpus:
            try:
                yield gpus
            finally:
                left.append(running(started(lab)["pids"]))

    monkeypatch.setattr(dispatch, "lease", watched)
    with ThreadPoolExecutor() as pool:
        building = pool.submit(lab.build, "items", "traces")
        wait_until(lambda: (lab.folder / "asked").exists() or building.done(), "the server is at work", pause=0.05)
        pids = started(lab)["pids"]
        assert running(pids) == pids
        psutil.Process(pids[0]).parent().parent().kill()
        with pytest.raises(HlvError, match="was killed"):
            building.result()
    assert left == [[]]


def test_a_server_whose_guard_was_killed_is_still_stopped(tmp_path):
    command = [*COMMAND, "m", "--served-model-name", "m", "--uds", str(socket_folder() / f"test-{os.getpid()}")]
    process = ServerProcess(command, os.environ | {"PYTHONPATH": str(ROOT)}, tmp_path)
    note = tmp_path / "started.json"
    pids = json.loads(wait_until(lambda: note.exists() and note.read_text(), "it has started", pause=0.02))["pids"]
    os.kill(os.getpgid(pids[0]), signal.SIGKILL)
    process.stop()
    assert not running(pids)
    assert not process.log.exists()
    Path(command[-1]).unlink(missing_ok=True)


@pytest.mark.parametrize(
    ("kind", "gpus", "expected"),
    [
        (
            "vllm",
            4,
            "lab/small --served-model-name lab/small --revision abc --tokenizer-revision abc --max-model-len 100 "
            "--tensor-parallel-size 4 --pipeline-parallel-size 1",
        ),
        (
            "sglang",
            3,
            "--model-path lab/small --served-model-name lab/small --revision abc --context-length 100 --tp-size 1 "
            "--pp-size 3",
        ),
        ("llama.cpp", 1, "--model q8.gguf --alias lab/small --parallel 8 --ctx-size 800"),
    ],
)
def test_a_server_gets_the_locked_revision_the_context_and_all_leased_gpus(kind, gpus, expected):
    launch = {"weights": "q8.gguf"} if kind == "llama.cpp" else None
    config = ModelConfig(checkpoint="lab/small", context_length=100, server={"kind": kind, "launch": launch})
    spec = config.spec(revision="abc")
    assert " ".join(DIALECTS[kind].flags(spec, spec.server, Path("q8.gguf"), gpus)) == expected
    with pytest.raises(HlvError, match="only for a model of a project"):
        open_model(spec)


def test_replicas_of_a_launched_server_share_the_gpus(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1,2,3")
    servers = ({"kind": "vllm", "launch": {}}, {"kind": "vllm", "url": "http://127.0.0.1"})
    assert [copies("a", ModelConfig(checkpoint="m", gpus=2, replicas=3, server=each)) for each in servers] == [2, 1]


def test_only_what_decides_results_is_in_the_fingerprint():
    harmless = {"command": "/opt/llama", "weights": "/moved/q8.gguf", "args": "-t 4 --mlock -ngl -1", "timeout": 5}
    assert fingerprinted(**harmless) == fingerprinted() != fingerprinted(weights="q4.gguf")
    assert fingerprinted(args="--threads=2 -ctk q8_0 -t 4") == fingerprinted(args=["-ctk", "q8_0"]) != fingerprinted()


@pytest.mark.parametrize(
    ("server", "message"),
    [
        ({}, "needs either `url`"),
        ({"launch": {}, "url": "http://127.0.0.1"}, "needs either `url`"),
        ({"launch": {"args": "--host=somewhere"}}, "cannot hold --host"),
        ({"launch": {"args": ["--port", 80]}}, "cannot hold --port"),
        ({"launch": {"args": "--max_model_len 9"}}, "context_length"),
        ({"launch": {"command": " "}}, "names no program"),
        ({"launch": {"command": "'vllm"}}, "No closing quotation"),
        ({"launch": {}, "api_key_env": "KEY"}, "Remove `api_key_env`"),
        ({"launch": {}, "kind": "llama.cpp"}, "needs a GGUF file"),
        ({"launch": {}, "kind": "openai"}, "`launch` is not for a hosted API"),
        ({"launch": {}, "extra_body": {"a": 1}}, "only for a hosted API"),
        ({"url": "http://127.0.0.1", "kind": "openai", "read_locally": True}, "`read_locally` is not for"),
        ({"url": "http://127.0.0.1", "kind": "openai", "extra_body": {"model": "x"}}, "cannot set 'model'"),
    ],
)
def test_settings_that_cannot_work_are_refused(server, message):
    with pytest.raises(ValidationError, match=message):
        ModelConfig(checkpoint="m", server={"kind": "vllm"} | server)


def test_another_user_cannot_reach_a_launched_vllm(lab):
    launching(lab)
    with serving(identify(lab.project, "a"), lab.project):
        start = started(lab)
        assert not psutil.Process(start["pids"][0]).net_connections("inet")
        path = Path(start["arguments"][-1])
        assert stat.S_IMODE(path.parent.stat().st_mode) == 0o700
        path.chmod(0o777)  # As a lax umask would leave it.
        assert status_for_stranger("http://localhost/health", "--unix-socket", path) == (
            0 if can_be_stranger() else 200
        )
    assert not path.parent.exists()


@pytest.mark.parametrize("args", [[], ["--config", "own.yaml"]])
def test_a_launched_sglang_gets_a_key_that_no_process_list_shows(lab, monkeypatch, args):
    (lab.folder / "own.yaml").write_text("dtype: half")
    launch = {"command": [sys.executable, "-c", "import time; time.sleep(600)"], "args": args}
    lab.set(models={"a": {"checkpoint": str(lab.checkpoints["a"]), "server": {"kind": "sglang", "launch": launch}}})
    monkeypatch.setattr(servers, "_await_ready", lambda *_: None)
    monkeypatch.setattr(servers, "open_model", lambda spec: spec.server.api_key)
    with serving(identify(lab.project, "a"), lab.project) as key:
        (command,) = (each.cmdline() for each in psutil.Process().children() if "--config" in each.cmdline())
        assert len(key) > 30 and key not in str(command) and command.count("--config") == 1
        config = Path(command[command.index("--config") + 1])
        assert yaml.safe_load(config.read_text()) == {"api-key": key} | ({"dtype": "half"} if args else {})
        assert (key in as_stranger("cat", config).stdout) == (not can_be_stranger())
