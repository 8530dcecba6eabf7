"""Several machines, played by real workers on a real Redis and Postgres."""

import os
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import dagster as dg
import pytest

from hlv_assets.store.layout import Layout
from hlv_assets_tests.projects import OWN_FORK_SERVERS, assert_same_tables, background, free_port, kill_tree, wait_until

pytestmark = pytest.mark.slow


@pytest.fixture
def services(tmp_path, monkeypatch):
    pytest.importorskip("dagster_celery", reason="the extra `celery` is not installed")
    initdb = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not initdb or not shutil.which("redis-server"):
        pytest.skip("needs redis-server and Postgres's initdb")
    redis_port, postgres_port, pg_ctl = free_port(), free_port(), Path(initdb).resolve().with_name("pg_ctl")
    redis = ["redis-server", "--bind", "127.0.0.1", "--port", str(redis_port), "--save", ""]
    with tempfile.TemporaryDirectory() as data, background(redis, tmp_path, cwd=tmp_path):
        user = "nobody" if os.geteuid() == 0 else None  # Postgres refuses to run as root.
        if user:
            shutil.chown(data, user)
        quietly = {"check": True, "user": user, "cwd": data, "stdout": subprocess.DEVNULL}
        subprocess.run([initdb, "-D", data, "-U", "hlv", "-A", "trust", "-E", "UTF8", "--no-sync"], **quietly)
        options = f"-h 127.0.0.1 -p {postgres_port} -k {data} -F"
        subprocess.run([pg_ctl, "start", "-w", "-D", data, "-l", f"{data}/log", "-o", options], **quietly)
        monkeypatch.setenv("HLV_REDIS_URL", f"redis://127.0.0.1:{redis_port}/0")
        monkeypatch.setenv("HLV_POSTGRES_URL", f"postgresql://hlv@127.0.0.1:{postgres_port}/postgres")
        try:
            yield
        finally:
            subprocess.run([pg_ctl, "stop", "-m", "immediate", "-D", data], **quietly)


def workers_by_step(lab):
    used = {}
    with dg.DagsterInstance.from_config(str(lab.folder / "dagster_home")) as instance:
        assert instance.event_log_storage.get_concurrency_run_ids() == set()
        for run in instance.get_runs():
            for entry in instance.all_logs(run.run_id, of_type=dg.DagsterEventType.ENGINE_EVENT):
                if worker := entry.dagster_event.engine_event_data.metadata.get("Celery worker"):
                    used.setdefault(entry.step_key, set()).add(worker.value.partition("-")[0])
    return used


def test_gpu_steps_run_on_gpu_workers_and_a_killed_one_costs_only_its_unsaved_shard(services, slow_lab, uninterrupted):
    lab = slow_lab
    lab.set(executor={"kind": "celery"})
    with ExitStack() as processes:
        processes.enter_context(lab.start("worker", "--queue", "cpu"))
        doomed = processes.enter_context(
            lab.start("worker", "--queue", "gpu", HLV_SAVE_SECONDS="0.2", **OWN_FORK_SERVERS)
        )
        run = processes.enter_context(lab.start("run", "--study", "cross_cot"))
        wait_until(lambda: lab.shards() or run.poll() is not None, "a shard is saved", pause=0.05)
        kill_tree(doomed)
        saved = lab.shards()
        assert 0 < len(lab.saved_units()) < 16
        processes.enter_context(lab.start("worker", "--queue", "gpu"))
        assert run.wait(timeout=300) == 1
        assert "was killed" in lab.hlv("status").stdout
        lab.hlv("run")
    assert saved < lab.shards()
    assert lab.saved_units() == uninterrupted.saved_units()
    assert_same_tables(lab.tables(), uninterrupted.tables())
    used = workers_by_step(lab)
    assert {step for step, queues in used.items() if "gpu" in queues} == {"traces", "logits", "responses"}
    assert used["traces"] == used["logits"] == used["responses"] == {"gpu"}
    assert used["metrics"] == used["report"] == {"cpu"}


def test_a_worker_killed_before_its_step_starts_fails_the_run(services, slow_lab):
    lab = slow_lab
    lab.set(executor={"kind": "celery"})
    running = Layout(lab.folder).running
    with lab.start("worker", "--queue", "cpu") as doomed, lab.start("run", "--study", "cross_cot") as run:
        wait_until(lambda: any(running.glob("*.task.running")), "the worker has taken a task", pause=0.002)
        kill_tree(doomed)
        assert not any(running.glob("*.step.running"))
        wait_until(lambda: "The process of the step `items` was killed" in run.output(), "the run is failed")
