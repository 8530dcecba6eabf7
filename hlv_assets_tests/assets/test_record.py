"""What the UI shows is so: Dagster's record agrees with the planner, whichever command did the work."""

import re
import shutil
from itertools import product
from types import SimpleNamespace

import dagster as dg
import pytest
from dagster._core.storage.compute_log_manager import ComputeIOType

from hlv_assets.assets.ui import plot
from hlv_assets_tests.assets.record import Dagster, failure_of
from hlv_assets_tests.projects import CALIBRATION, write_lines

pytestmark = pytest.mark.slow

CELLS = ["a|a", "a|b", "b|a", "b|b"]
SCORED = ("logits", "metrics", "step_calibration")


def of(assets, keys):
    return {f"{asset} of {key}" for asset, key in product(assets, keys)}


def test_a_new_cue_shows_on_just_the_cells_with_its_cause_and_materializing_clears_it(dagster):
    assert dagster.not_fresh() == {}
    dagster.lab.set(cross_cot={"cue": "So the Answer is:"})
    dagster.tick()
    assert dagster.not_fresh() == dict.fromkeys([*of(SCORED, CELLS), "anova", "report"], "stale")
    (cause,) = dagster.resolver().get_stale_root_causes(dg.AssetKey("logits"), "b|a")
    assert (cause.asset_key.path, cause.partition_key) == (["settings", "logits"], "b|a")
    assert dagster.changed("logits", "b|a") == "cue (reader b)"
    assert dagster.changed("anova") == "cue (reader a), cue (reader b)"

    assert dagster.materialize(*SCORED, first="a|a", last="a|b").success
    assert dagster.not_fresh().keys() == {*of(SCORED, ["b|a", "b|b"]), "anova", "report"}
    assert dagster.materialize(*SCORED, first="b|a", last="b|b").success
    assert dagster.materialize("anova", "report").success
    assert dagster.not_fresh() == {}
    dagster.tick()
    assert dagster.times_recorded() == {
        str(e): 1 + (e.asset in (*SCORED, "anova", "report")) for e in dagster.everything()
    }


def test_each_edit_makes_stale_just_what_it_changes_and_undoing_it_clears_that(dagster, subtests):
    lab, analyses = dagster.lab, ("calibration", "drift", "lock_in", "stopping")
    cooler = {"b": lab.model("b", sampling={"temperature": 0.2})}
    edits = [
        ({"models": cooler}, {*of(["traces", "prefixes"], "b"), *of(SCORED, ["a|b", "b|b"]), "anova", "report"}),
        ({"models": {"b": lab.model("b", batch_size=1)}}, set()),
        ({"cross_cot": {"ece_bins": 4}}, {*of(["step_calibration"], CELLS), "report"}),
        ({"cross_cot": {"probability_mode": "linear"}}, {"report"}),
        ({"calibration": {"cabstop": CALIBRATION["cabstop"] | {"delta": 0.5}}}, {"stopping of a", "report"}),
        ({"calibration": {"seeds": [1, 2]}}, {*of(["responses", *analyses], "a"), "report"}),
        ({"bootstrap": {"seed": 1}}, {"items", *of(SCORED[1:], CELLS), *of(analyses, "a"), "anova", "report"}),
    ]
    original = dict(lab.settings)
    for edit, stale in edits:
        with subtests.test(str(edit)):
            lab.set(**edit)
            dagster.tick()
            assert dagster.not_fresh().keys() == stale
            lab.settings = dict(original)
    lab.set()
    dagster.tick()
    assert dagster.not_fresh() == {}
    assert set(dagster.times_recorded().values()) == {1}


def test_running_an_asset_again_makes_nothing_stale(dagster):
    for result in (
        dagster.materialize("items", "questions"),
        dagster.materialize("traces", first="a", last="b"),
        dagster.materialize("logits", first="a|b"),
        dagster.materialize("metrics", first="a|a", last="b|b"),
    ):
        assert result.success
    assert dagster.not_fresh() == {}
    versions = {event.partition: event.tags["dagster/data_version"] for event in dagster.materializations("metrics")}
    assert (len(dagster.materializations("metrics")), len(set(versions.values()))) == (8, 4)


def test_new_rows_that_no_model_reads_leave_the_models_work_fresh(dagster):
    dagster.lab.set(bootstrap={"seed": 1})
    assert dagster.materialize("items").success
    assert not any(name.startswith(("traces", "logits")) for name in dagster.not_fresh())


def test_a_missing_folder_fails_that_models_partitions_alone_even_in_a_run_with_others(dagster):
    lab = dagster.lab
    lab.set(models={"gone": {"checkpoint": "./gone"}}, cross_cot={"cue": "So the Answer is:"})
    dagster.tick()
    written = dagster.materialize("traces", "prefixes", first="a", last="gone")
    read = dagster.materialize(*SCORED, first="a|a", last="gone|gone")
    assert "models.gone.checkpoint" in failure_of(written)
    assert not read.success
    its_cells = ["a|gone", "b|gone", "gone|a", "gone|b", "gone|gone"]
    assert dagster.failed() == of(["traces", "prefixes"], ["gone"]) | of(SCORED, its_cells)
    assert dagster.materialize("anova", "report").success
    assert dagster.not_fresh() == dict.fromkeys(dagster.failed(), "missing")

    lab.set(models={"gone": None})
    dagster.tick()
    assert (dagster.failed(), dagster.not_fresh()) == (set(), {})


def test_a_partition_that_failed_under_other_settings_is_not_red_once_they_are_undone(dagster):
    lab = dagster.lab
    lab.set(models={"b": {"checkpoint": "./gone"}})
    assert not dagster.materialize("traces", "prefixes", first="b").success
    assert dagster.failed() == of(["traces", "prefixes"], "b")
    lab.set(models={"b": lab.model("b")})
    dagster.tick()
    assert (dagster.failed(), dagster.not_fresh()) == (set(), {})


def test_stale_inputs_are_refused_by_name_and_the_report_stays(dagster, cli):
    lab, report = dagster.lab, dagster.lab.folder / "report.html"
    before = report.read_bytes(), lab.tables()
    lab.set(cross_cot={"cue": "So the Answer is:"})
    assert "`metrics` is stale for a|a, a|b, b|a, b|b" in failure_of(dagster.materialize("anova", "report"))
    assert "`logits` is stale for a|a" in failure_of(dagster.materialize("report"))
    assert "`logits` is stale for b|a" in failure_of(dagster.materialize("metrics", first="b|a"))
    assert (report.read_bytes(), lab.tables()) == before
    assert "`logits` is stale" in cli("report", "--project", lab.folder, status=1).err
    assert "`metrics` is stale for b|a, b|b" in cli("run", "--models", "a", "--project", lab.folder).err
    assert "up to date" not in cli("run", "--models", "a", "--project", lab.folder).err
    assert report.read_bytes() == before[0]
    assert dagster.times_recorded()["anova"] == dagster.times_recorded()["report"] == 1


def test_a_model_with_no_rows_fails_the_checks_in_words_that_say_so(dagster):
    complete = [(asset, "complete") for asset in ("traces", "logits", "responses")]
    assert all(dagster.check(*key).passed and dagster.check(*key).description.startswith("Every") for key in complete)
    assert dagster.tick() == []
    dagster.lab.set(models={"c": dagster.lab.model("c")}, calibration={"models": None})
    assert dagster.tick() == ["check_results"]
    assert dagster.run_job("check_results").success
    for key in complete:
        evaluation = dagster.check(*key)
        assert not evaluation.passed
        assert " lacks " in evaluation.description
        assert "| c |" in evaluation.metadata["first faults"].value


def test_builds_of_an_import_are_recorded_once_by_the_next_run(lab, cli, tmp_path):
    row = {"dataset": "own", "HJD": [0.2, 0.8], "ReasoningQ": "So.", "logits": [[0, 1], [0, 2]]}
    path = write_lines(tmp_path / "t.jsonl", [row | {"uid": uid} for uid in "xy"])
    lab.set(models=None, datasets=None)
    cli("import", path, "--source", "s", "--model", "m", "--project", lab.folder)
    for _ in range(2):
        cli("run", "--project", lab.folder)
    with Dagster(lab) as dagster:
        assert dagster.not_fresh() == {}
        assert dagster.times_recorded() == {str(each): 1 for each in dagster.everything()}
        assert {"items", "logits of m|s", "metrics of m|s"} <= dagster.times_recorded().keys()


def test_a_lost_record_is_made_again_without_any_work_and_says_so(finished, caplog):
    caplog.set_level("INFO", "hlv_assets")
    shutil.rmtree(finished.folder / "dagster_home")
    with Dagster(finished) as dagster:
        dagster.tick()
        assert (dagster.not_fresh(), dagster.runs()) == ({}, [])
    assert "Adding the stored `logits` to Dagster's history" in caplog.text


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"cross_cot": {"num_chunk": 3}}, r"hlv\.yaml:\d+: cross_cot\.num_chunk: .*Did you mean 'num_chunks'"),
        ({"datasets": {"own": {"path": "none.csv"}}}, r"none\.csv"),
    ],
)
def test_a_typo_fails_the_tick_and_a_check_until_it_is_mended(dagster, edit, message):
    original = dict(dagster.lab.settings)
    dagster.lab.set(**edit)
    with pytest.raises(dg.Failure, match=message):
        dagster.tick()
    evaluation = dagster.check("hlv_yaml", "valid")
    assert not evaluation.passed
    assert re.search(message, evaluation.description)
    dagster.lab.settings = original
    dagster.lab.set()
    dagster.tick()
    assert dagster.check("hlv_yaml", "valid").passed


def test_a_models_exception_and_its_output_are_in_the_runs_log(lab, cli):
    folder = shutil.copytree(lab.checkpoints["a"], lab.folder / "weights")
    (folder / "own.py").write_text(
        "from transformers import LlamaForCausalLM\n"
        "class Faulty(LlamaForCausalLM):\n"
        "    def forward(self, *args, **kwargs):\n"
        "        print('about to divide')\n"
        "        return 1 / 0\n"
    )
    config = folder / "config.json"
    config.write_text(config.read_text().replace("{", '{"auto_map": {"AutoModelForCausalLM": "own.Faulty"},', 1))
    lab.set(models={"a": lab.model("a", checkpoint="weights", trust_remote_code=True), "b": None})
    assert (
        "traces a: the model's process failed: ZeroDivisionError" in cli("run", "--project", lab.folder, status=1).err
    )
    with Dagster(lab) as dagster:
        (run,) = (run for run in dagster.runs() if run.job_name == "write_traces")
        assert re.search(r'(?s)Traceback.*own\.py", line 5, in forward', dagster.log(run.run_id))
        (entry,) = dagster.instance.all_logs(run.run_id, of_type=dg.DagsterEventType.LOGS_CAPTURED)
        logs = dagster.instance.compute_log_manager
        key = logs.build_log_key_for_run(run.run_id, entry.dagster_event.logs_captured_data.file_key)
        stdout, stderr = (logs.get_log_data_for_type(key, kind, 0, None)[0] for kind in ComputeIOType)
    assert b"about to divide" in stdout
    assert b"ZeroDivisionError" in stderr


def test_previews_start_with_the_scores_and_the_report_has_a_link(dagster, finished):
    def header(asset):
        metadata = dagster.materializations(asset)[0].metadata
        assert next(iter(metadata)) == "preview"
        return metadata["preview"].value.splitlines()[0].replace("\\", "").strip("| ").split(" | ")

    assert header("metrics")[:6] == ["row", "accuracy", "jsd", "js_divergence", "tvd", "spearman"]
    assert header("calibration")[:2] == header("step_calibration")[:2] == ["row", "ece"]
    assert header("anova")[:2] == ["row", "contribution_pct"]
    assert header("stopping")[:4] == ["row", "accuracy", "mean_tokens", "ece"]
    for asset in ("metrics", "anova", "step_calibration", "stopping"):
        (name,) = re.findall(r"\(/plots/(\w+)\.png\)", dagster.materializations(asset)[0].metadata["plot"].value)
        assert plot(finished.project.layout, SimpleNamespace(path_params={"name": name})).body.startswith(b"\x89PNG")
    assert dagster.materializations("report")[0].metadata["open"].value == "/report.html"


def test_observing_from_the_ui_records_the_same_versions(dagster):
    result = dagster.materialize(["settings", "logits"], first="a|a", last="b|b")
    assert result.success
    assert len(dagster.instance.all_logs(result.run_id, of_type=dg.DagsterEventType.ASSET_OBSERVATION)) == 4
    assert dagster.not_fresh() == {}


def test_one_check_lists_what_is_stale_and_why(dagster):
    dagster.tick()
    assert dagster.check("hlv_yaml", "up_to_date").passed
    dagster.lab.set(
        cross_cot={"cue": "So the Answer is:"}, calibration={"cabstop": CALIBRATION["cabstop"] | {"delta": 0.5}}
    )
    dagster.tick()
    check = dagster.check("hlv_yaml", "up_to_date")
    table = check.description.replace("\\", "").replace("\N{NO-BREAK SPACE}", " ")
    assert not check.passed
    assert "| logits | b | base | 6 of 6 | changed: cue |" in table
    assert re.search(r"\| stopping \|.* changed: .*delta", table)
    assert "traces" not in table


def test_a_variant_does_not_repeat_a_warning_about_results_that_it_shares(finished, cli):
    finished.set(variants={"bins": {"cross_cot": {"ece_bins": 4}}})
    assert cli("run", "--project", finished.folder).err.count("The check traces.finished failed") == 1


def test_a_part_that_is_switched_off_leaves_no_rows_behind_and_a_new_cell_is_missing(dagster):
    lab = dagster.lab
    lab.set(
        cross_cot={"rollouts": {"sources": ["a"], "samples": 2, "cuts": 2}},
        variants={"terse": {"cross_cot": {"cue": "Answer:"}}},
    )
    lab.run()
    dagster.tick()
    assert dagster.materialize("rollouts", first="a", last="b").success
    assert "preview of the variant terse" in dagster.materializations("metrics")[-1].metadata
    assert dagster.materializations("contrasts")

    lab.set(cross_cot={"rollouts": {"sources": ["b"], "samples": 2, "cuts": 2}}, variants=None)
    dagster.tick()
    assert dagster.not_fresh()["rollouts of b"] == "missing"
    assert "no rows" in dagster.materializations("rollout_cuts")[-1].metadata["note"].value
    assert "preview of the variant terse" not in dagster.materializations("metrics")[-1].metadata
    assert dagster.instance.get_latest_materialization_event(dg.AssetKey("contrasts")) is None

    lab.set(cross_cot={"rollouts": None})
    dagster.tick()
    assert not any("rollout" in key.path[-1] for key in dagster.instance.get_asset_keys())
