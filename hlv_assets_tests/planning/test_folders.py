"""Housekeeping in a checkpoint's folder."""

import hashlib
import shutil

import dagster as dg
import pytest

from hlv_assets.assets.automation import backfill_schedule
from hlv_assets.assets.resources import ProjectResource
from hlv_assets.errors import HlvError
from hlv_assets.hashing import fingerprint
from hlv_assets.planning.failures import record_failure
from hlv_assets.store.shard_set import ShardSet
from hlv_assets.work.models.identity import identify
from hlv_assets_tests.assets.record import Dagster


@pytest.fixture
def folder(built, loads):
    """The project's own copy of the checkpoint `b`."""
    copy = shutil.copytree(built.checkpoints["b"], built.folder / "b")
    built.set(models={"b": built.model("b", checkpoint="b")})
    assert not has_model_work(built)
    return copy


def has_model_work(lab):
    plan = lab.plan
    return any(plan.needs_model(*each) for each in plan.everything())


def test_status_drops_a_failure_once_its_work_is_no_longer_wanted(built, cli):
    record_failure(built.project, "traces", "b", "no weights")
    for limit, is_shown in ((4, True), (3, False)):
        built.set(datasets={"demo": {"limit": limit}})
        assert ("no weights" in cli("status", "--project", built.folder).out) == is_shown


@pytest.mark.parametrize("gone", ["model.safetensors", "."])
def test_results_outlive_the_weights_and_only_new_work_fails(built, folder, cli, gone):
    before, units = built.tables(), built.saved_units()
    (shutil.rmtree if gone == "." else type(folder).unlink)(folder / gone)
    built.build()
    assert "nothing to prune" in cli("prune", "--yes", "--all", "--project", built.folder).out
    assert (built.tables(), built.saved_units()) == (before, units)
    built.set(datasets={"demo": {"limit": 4}})
    with pytest.raises(HlvError, match=r"models\.b\.checkpoint: .*(no longer has model.safetensors|is not a folder)"):
        built.build("traces")
    assert built.sql("SELECT cot_source, count(*) FROM traces GROUP BY ALL ORDER BY ALL") == [("a", 4), ("b", 3)]
    shutil.copytree(built.checkpoints["b"], folder, dirs_exist_ok=True)
    built.build("traces")
    assert built.count("traces") == 8


def test_only_files_that_decide_the_output_count_and_status_names_them(built, folder, cli):
    for name in ("eval_results.json", "notes.txt", "plot.py", "model.Q4.gguf", "trainer_state.json", "slurm-1.out"):
        (folder / name).write_text("{}")
    assert not has_model_work(built)
    for name in ("generation_config.json", "chat_template.jinja", "tokenizer.json", "model.safetensors"):
        original = (folder / name).read_bytes()
        (folder / name).write_bytes(original + b" ")
        assert f"changed: revision ({name})" in cli("status", "--project", built.folder).out
        (folder / name).write_bytes(original)
        assert not has_model_work(built)


@pytest.mark.parametrize("added_since", [[], ["later.json"]])
def test_a_revision_of_format_1_that_covered_other_files_still_matches(lab, added_since):
    folder = shutil.copytree(lab.checkpoints["b"], lab.folder / "b")
    (folder / "eval_results.json").write_text("{}")
    released = fingerprint({path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in folder.iterdir()})
    ShardSet(lab.project.layout.shards, "traces", {"checkpoint": None, "revision": released}).label("b")
    for name in added_since:
        (folder / name).write_text("{}")
    lab.set(models={"b": lab.model("b", checkpoint="b")})
    assert identify(lab.project, "b").revision == released != identify(lab.project, "a").revision
    (folder / "eval_results.json").unlink()
    assert identify(lab.project, "b").revision == released


def test_no_tick_reads_a_large_checkpoint(finished, monkeypatch):
    shutil.copytree(finished.checkpoints["b"], finished.folder / "b")
    finished.set(models={"b": finished.model("b", checkpoint="b")}, schedule={})
    monkeypatch.setattr("hlv_assets.work.models.folders.QUICK_BYTES", 1000)
    with Dagster(finished) as dagster:
        resources = {"project": ProjectResource(folder=str(finished.folder))}
        with monkeypatch.context() as patch, dg.build_schedule_context(dagster.instance, resources=resources) as tick:
            patch.setattr("hlv_assets.work.models.folders.hashlib", None)
            assert dagster.tick() == ["take_checksums"]
            assert isinstance(backfill_schedule(finished.project.config.schedule)(tick), dg.RunRequest)
        assert dagster.run_job("take_checksums").success
        assert "take_checksums" not in dagster.tick()
