"""`hlv run`, with real processes."""

import os
import re
import shutil
import signal
import subprocess
from contextlib import ExitStack
from functools import partial

import dagster as dg
import psutil
import pytest

from hlv_assets.assets.instance import open_instance
from hlv_assets.assets.liveness import IN_FLIGHT, reap, run_alive, ui_alive
from hlv_assets.execution.tables import publish_now
from hlv_assets.planning.failures import last_failure
from hlv_assets_tests.assets.record import Dagster
from hlv_assets_tests.projects import OWN_FORK_SERVERS, Lab, assert_same_tables, holding, wait_until


def assert_clean(lab, uninterrupted):
    assert_same_tables(lab.tables(), uninterrupted.tables())
    assert lab.saved_units() == uninterrupted.saved_units()
    with dg.DagsterInstance.from_config(str(lab.folder / "dagster_home")) as instance:
        assert instance.get_runs(dg.RunsFilter(statuses=IN_FLIGHT)) == []
        assert instance.event_log_storage.get_concurrency_run_ids() == set()


@pytest.mark.slow
def test_a_first_run_makes_its_database_while_the_first_model_loads(lab, monkeypatch):
    published = []

    def publish(project):
        publish_now(project)
        published.append((lab.count("items"), lab.count("logits")))

    monkeypatch.setattr("hlv_assets.assets.runner.publish_now", publish)
    lab.set(models={"b": None})
    lab.run()
    assert published == [(3, 0), (3, 9)]


def test_a_second_run_has_nothing_to_do(finished, cli):
    shards = finished.shards()
    with finished.start("run", PYTHONPROFILEIMPORTTIME="1") as run:
        assert run.wait() == 0
        assert "Nothing to do" in run.output()
        imported = re.findall(r"^import time:.*\| +(\w+)$", run.output(), re.MULTILINE)
    assert {"duckdb", "dagster", "torch"}.intersection(imported) == {"duckdb"}
    assert "Everything is up to date" in cli("status", "--project", finished.folder).out
    assert finished.shards() == shards
    assert (finished.folder / "report.html").exists()


@pytest.mark.slow
@pytest.mark.last
def test_sigkill_of_every_process_loses_no_saved_work(slow_lab, uninterrupted):
    """`execution/test_crashes.py` has a death at each place where something is written."""
    lab = slow_lab
    moments = {
        "some traces are saved": lambda run: lab.shards(),
        "a model is about to read": lambda run: "logits a: loading" in run.output(),
        "the report is being written": lambda run: any(lab.project.layout.running.glob("*.report.step.running")),
        "the database is being published": lambda run: (lab.folder / ".results.duckdb.next").exists(),
    }
    for what, has_come in moments.items():
        # Only the first kill needs to hit a model at work, and so to pay for importing torch.
        saved, own = lab.shards(), {"HLV_RUN_FORK_SERVER": ""} if lab.shards() else OWN_FORK_SERVERS
        with lab.start("run", HLV_SAVE_SECONDS="0.2", **own) as run:
            wait_until(partial(has_come, run), what, pause=0.005)
            assert run.poll() is None
        assert saved <= lab.shards()
        assert not lab.project.layout.database.exists() or lab.count("items") == 16
    lab.run()
    assert_clean(lab, uninterrupted)
    with Dagster(lab) as dagster:
        assert (dagster.not_fresh(), dagster.failed()) == ({}, set())


@pytest.mark.slow
def test_ctrl_c_saves_what_is_finished_and_says_how_to_resume(slow_lab):
    lab = slow_lab
    lab.set(calibration=None, cross_cot={"replicates": 100})
    with lab.start("run") as run:
        wait_until(lambda: re.search(r"traces a: [1-9]", run.output()), "a trace is finished")
        os.killpg(run.pid, signal.SIGINT)
        assert run.wait(timeout=60) == 130
        assert "run the same `hlv run` again to resume" in run.output()
        assert "Traceback" not in run.output()
    wait_until(lab.shards, "the model's process has saved its work")
    assert 0 < len(lab.saved_units()) < 1600
    with dg.DagsterInstance.from_config(str(lab.folder / "dagster_home")) as instance:
        assert instance.get_runs(limit=1)[0].status == dg.DagsterRunStatus.CANCELED
        assert instance.event_log_storage.get_concurrency_run_ids() == set()


@pytest.mark.slow
def test_sigterm_to_every_process_saves_finished_and_unfinished_traces(slow_lab):
    lab = slow_lab
    lab.set(calibration=None, cross_cot={"replicates": 100}, models={"a": lab.model("a", batch_size=8)})
    with lab.start("run", HLV_SAVE_SECONDS="3600", **OWN_FORK_SERVERS) as run:
        wait_until(lambda: re.search(r"traces a: [1-9]", run.output()), "a trace is finished")
        assert not lab.shards()
        for process in (top := psutil.Process(run.pid), *top.children(recursive=True)):
            process.terminate()
        assert run.wait(timeout=60) == 143
        # By now, since a scheduler kills what is left of a job once its first process has ended.
        assert 0 < len(lab.saved_units()) < 1600
        assert list(lab.folder.glob("store/shards/traces/*/unfinished/*.json"))
        assert "run the same `hlv run` again to resume" in run.output()
        assert "Traceback" not in run.output()
    assert not last_failure(lab.project, "traces", "a")


@pytest.mark.parametrize("started_by", ["hlv run", "the UI"])
def test_a_run_on_another_host_is_reaped_once_its_process_has_gone(lab, monkeypatch, started_by):
    layout = lab.project.layout
    with open_instance(lab.project) as instance, ExitStack() as alive:
        with monkeypatch.context() as patch:
            patch.setattr("socket.gethostname", lambda: "node-17")
            tags = alive.enter_context((run_alive if started_by == "hlv run" else ui_alive)(layout))
        run = instance.add_run(dg.DagsterRun("write_traces", status=dg.DagsterRunStatus.STARTED, tags=tags))
        assert [each.run_id for each in reap(instance, lab.project)] == [run.run_id]
        alive.close()
        assert reap(instance, lab.project) == []
        assert instance.get_run_by_id(run.run_id).is_failure


@pytest.mark.slow
@pytest.mark.last
def test_two_runs_at_once_beside_a_notebook_do_no_work_twice(lab):
    lab.set(models={alias: lab.model(alias, device_map="cpu") for alias in "ab"}, cross_cot={"readers": ["a"]})
    (lab.folder / "mine.py").write_text(
        "import time, pathlib, dagster\n@dagster.asset(deps=['anova'])\ndef mine():\n"
        "    with pathlib.Path(__file__).with_suffix('.count').open('a') as file:\n        file.write('x')\n"
        "    time.sleep(5)\n"
    )
    (lab.folder / "hlv.yaml").write_text((lab.folder / "hlv.yaml").read_text() + "extensions: [mine.py]\n")
    lab.build("items")
    gpus = {"CUDA_VISIBLE_DEVICES": "6,7"}  # Only their names are used: the models run on the CPU.
    with (
        holding(lab.folder / "results.duckdb", read_only=True),
        lab.start("run", **gpus) as first,
        lab.start("run", **gpus) as second,
    ):
        assert (first.wait(), second.wait()) == (0, 0)
    output = first.output() + second.output()
    assert sorted(re.findall(r"(\w+ \w): loading", output)) == ["logits a", "traces a", "traces b"]
    assert (lab.folder / "mine.count").read_text() == "x"
    assert set(re.findall(r"leased GPU (\d)", output)) == {"6", "7"}
    assert len(lab.saved_units()) == len(set(lab.saved_units()))
    assert lab.count("logits") == lab.count("(SELECT DISTINCT uid, model, cot_source, step FROM logits)") == 18


def test_a_failing_model_is_shown_with_its_reason_and_holds_up_no_other(lab, cli):
    broken = shutil.copytree(lab.checkpoints["b"], lab.folder / "broken")
    (broken / "model.safetensors").write_bytes(b"not weights")
    lab.set(models={"b": lab.model("b", checkpoint="broken"), "c": {"checkpoint": "./gone"}})
    lab.set(cross_cot={"readers": ["a"]})
    printed = cli("run", "--project", lab.folder, status=1).err
    assert printed.index("models.c.checkpoint") < printed.index("loading")
    assert lab.sql("SELECT DISTINCT model, cot_source FROM metrics") == [("a", "a")]
    assert "traces of b failed 1 time(s) in a row: Cannot load the model" in cli("status", "--project", lab.folder).out


@pytest.mark.slow
def test_a_full_disk_stops_the_run_with_a_message_and_loses_nothing(checkpoints, tmp_path, cli):
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", tmp_path], capture_output=True).returncode:
        pytest.skip("a small file system cannot be mounted without root")
    try:
        lab = Lab(tmp_path, checkpoints, models="a")
        lab.run()
        lab.set(bootstrap={"seed": 1})
        shards, before = lab.shards(), lab.count("logits")
        for room in (1_500_000, 0):
            (tmp_path / "filler").unlink(missing_ok=True)
            (tmp_path / "filler").write_bytes(bytes(shutil.disk_usage(tmp_path).free - room))
            assert "the disk is full" in cli("run", "--project", lab.folder, status=1).err
            assert lab.count("logits") == before
        (tmp_path / "filler").unlink()
        lab.run()
        assert (lab.shards(), lab.count("metrics") > 0) == (shards, True)
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)
