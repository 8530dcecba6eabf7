"""A change recomputes just what depends on it."""

import json
import shutil
from contextlib import nullcontext

import pytest

from hlv_assets.errors import HlvError
from hlv_assets.planning.code_version import code_version
from hlv_assets.planning.graph import ASSETS
from hlv_assets.planning.status import status
from hlv_assets.planning.tasks import Scope
from hlv_assets_tests.projects import CALIBRATION, Lab, write_lines

TRACES, LOGITS = [("traces", alias, 3) for alias in "ab"], [("logits", alias, 9) for alias in "ab"]


def rerun(lab, loads, assets=Lab.WORK, **sections):
    loads.clear()
    lab.set(**sections)
    lab.build(*assets)
    return sorted(loads, key=lambda load: (list(ASSETS).index(load[0]), load[1]))


def pending(lab):
    plan = lab.plan
    return {asset for asset in ASSETS for partition in plan.partitions(asset) if plan.is_pending(asset, partition)}


def test_one_load_serves_every_source_and_a_second_run_does_no_model_work(lab, loads):
    assert rerun(lab, loads, lab.ASSETS) == TRACES + LOGITS
    assert lab.count("logits") == 2 * 2 * 3 * 3
    assert lab.count("item_metrics") == 4 * lab.count("logits")
    assert lab.count("(SELECT DISTINCT model, uid, logits FROM logits WHERE step = 0)") == 2 * 3
    assert pending(lab) == {"report"}
    assert rerun(lab, loads) == []


def test_a_new_model_costs_its_traces_and_2n_plus_1_cells_in_n_plus_2_loads(built, loads):
    lab = built
    before = lab.sql("FROM logits ORDER BY ALL")
    work = rerun(lab, loads, [*lab.WORK, "metrics", "anova"], models={"c": lab.model("c")})
    assert work == [("traces", "c", 3), ("logits", "a", 3), ("logits", "b", 3), ("logits", "c", 3 + 3 * 3)]
    assert lab.sql("FROM logits WHERE 'c' NOT IN (model, cot_source) ORDER BY ALL") == before
    assert lab.sql("SELECT max(n_cells) FROM anova") == [(9,)]


def test_a_larger_limit_computes_only_the_new_items_and_the_old_rows_stay_meanwhile(built, loads):
    lab = built
    lab.set(datasets={"demo": {"limit": 4}})
    lab.build("items")
    assert (lab.count("items"), lab.count("logits"), lab.count("anova") > 0) == (4, 36, True)
    assert rerun(lab, loads) == [("traces", "a", 1), ("traces", "b", 1), ("logits", "a", 3), ("logits", "b", 3)]
    assert rerun(lab, loads, datasets={"demo": {"limit": 2}}) == []
    assert lab.count("logits") == 24


def test_results_of_earlier_settings_never_mix_in_and_come_back_for_free(built, loads):
    lab = built
    before = lab.tables()
    lab.set(cross_cot={"cue": "So the Answer is:"})
    assert [line.why for line in status(lab.plan, Scope()) if line.asset == "logits"] == ["changed: cue"] * 2
    lab.build("items")
    assert (lab.count("traces"), lab.count("logits"), lab.count("metrics"), lab.count("anova")) == (6, 0, 0, 0)
    assert rerun(lab, loads) == LOGITS
    assert rerun(lab, loads, lab.ASSETS, cross_cot={"cue": "The Answer is:"}) == []
    assert lab.tables() == before


def test_batching_devices_and_statistics_recompute_no_model_work(built):
    lab = built
    lab.set(models={"a": lab.model("a", batch_size=1, batch_tokens=64, device_map="cpu", gpus=0, replicas=2)})
    assert pending(lab) == {"report"}
    lab.set(bootstrap={"seed": 5}, cross_cot={"ece_bins": 4})
    assert pending(lab) == {"items", "metrics", "step_calibration", "anova", "report"}


def test_a_changed_sampling_setting_redoes_that_source_alone(built, loads):
    lab = built
    work = rerun(lab, loads, models={"a": lab.model("a", sampling={"temperature": 0.2})})
    assert work == [("traces", "a", 3), ("logits", "a", 3), ("logits", "b", 3)]
    assert json.loads(lab.sql("SELECT sampling FROM traces WHERE cot_source = 'a'")[0][0])["temperature"] == 0.2


def test_a_changed_checkpoint_behind_an_alias_is_recomputed(built, loads):
    lab = built
    folder = shutil.copytree(lab.checkpoints["a"], lab.folder / "weights")
    rerun(lab, loads, models={"a": lab.model("a", checkpoint="weights")})
    (folder / "README.md").write_text("Notes change nothing.")
    assert rerun(lab, loads) == []
    shutil.copy(lab.checkpoints["c"] / "model.safetensors", folder)
    assert rerun(lab, loads) == [("traces", "a", 3), ("logits", "a", 9), ("logits", "b", 3)]


def test_a_changed_text_redoes_its_item_and_changed_labels_need_no_model(lab, loads):
    rows = [{"id": n, "prompt": f"Question {n}?\nA. yes\nB. no", "label_dist": [0.5, 0.5]} for n in range(3)]
    write_lines(lab.folder / "own.jsonl", rows)
    lab.set(datasets={"demo": None, "own": {"path": "own.jsonl"}}, cross_cot={"readers": ["a"], "sources": ["b"]})
    rerun(lab, loads, scored := [*lab.WORK, "metrics"])
    before = lab.sql("SELECT sum(tvd) FROM metrics")
    rows[0]["label_dist"] = [1, 0]
    write_lines(lab.folder / "own.jsonl", rows)
    assert rerun(lab, loads, scored) == []
    assert lab.sql("SELECT sum(tvd) FROM metrics") != before
    rows[1]["prompt"] = "Another?\nA. yes\nB. no"
    write_lines(lab.folder / "own.jsonl", rows)
    assert [units for *_, units in rerun(lab, loads)] == [1, 2]


def test_five_replicates_are_five_samples(lab, loads):
    rerun(lab, loads, [*lab.WORK, "metrics"], models={"b": None}, cross_cot={"replicates": 5})
    assert lab.sql("SELECT DISTINCT count(DISTINCT reasoning) FROM traces GROUP BY cot_source, uid") == [(5,)]
    assert lab.sql("SELECT DISTINCT n FROM metrics WHERE probability_mode = 'softmax'") == [(3,)]


def test_a_prefix_past_the_context_is_flagged_and_counted_and_the_run_goes_on(built, loads):
    lab = built
    ((limit,),) = lab.sql("SELECT max(n_tokens) - 1 FROM logits WHERE model = 'a'")
    lab.set(models={"short": lab.model("a", context_length=limit)}, cross_cot={"sources": ["a", "b"]})
    lab.build("logits", "metrics", "anova")
    assert lab.sql("SELECT DISTINCT model, logits, option_mass FROM logits WHERE status = 'too_long'") == [
        ("short", [None] * 3, None)
    ]
    assert lab.sql("SELECT DISTINCT n, n_excluded FROM anova WHERE probability_mode = 'softmax'") == [(2, 1)]


def test_a_moved_project_has_nothing_to_do(built, loads, tmp_path):
    lab = built
    shutil.copytree(lab.checkpoints["a"], lab.folder / "weights")
    rerun(lab, loads, lab.ASSETS, models={"a": lab.model("a", checkpoint="weights")})
    moved = shutil.copytree(lab.folder, tmp_path / "moved", copy_function=shutil.copy)
    shutil.rmtree(lab.folder)
    lab.folder = moved
    assert pending(lab) == {"report"}


def test_controls_are_read_but_stay_out_of_the_anova(built, loads):
    lab = built
    rerun(lab, loads, [*lab.WORK, "metrics", "anova"], cross_cot={"controls": ["mismatched", "redacted"]})
    assert lab.sql("SELECT DISTINCT n_cells FROM anova WHERE probability_mode = 'softmax'") == [(4,)]
    assert lab.count("(SELECT DISTINCT model, cot_source FROM control_effects)") == 8
    pairs = "traces c JOIN traces t ON c.cot_source = t.cot_source || ':mismatched' AND c.donor_uid = t.uid"
    assert lab.count(f"{pairs} WHERE c.reasoning = t.reasoning AND c.uid <> t.uid") == 6
    lab.set(datasets={"demo": {"limit": 4}})
    loads.clear()
    lab.build("traces", "logits")
    assert [units for asset, _, units in loads if asset == "logits"] == [7, 7]


@pytest.mark.parametrize(
    ("change", "units"),
    [
        ({"seeds": [1, 2]}, 2),
        ({"questions": CALIBRATION["questions"] | {"per_category": 3}}, 4),
        ({"budget_modes": ["forced", "prompted"]}, 4),
        ({"temperature": 0.1}, 2),
        ({"cabstop": CALIBRATION["cabstop"] | {"delta": 0.5}}, 0),
        ({"ece_bins": 5, "budgets": {"none": 0, "half": 4, "all": 8}}, 0),
    ],
)
def test_calibration_computes_only_what_is_new(once, tmp_path, checkpoints, loads, change, units):
    def fill(folder):
        first = Lab(folder, checkpoints, models="a", cross_cot=None, calibration=CALIBRATION)
        assert rerun(first, loads) == [("responses", "a", 2)]

    lab = Lab.copy_of(once("answered", fill), tmp_path, checkpoints)
    assert rerun(lab, loads, [*lab.WORK, "stopping"], calibration=change) == (
        [("responses", "a", units)] if units else []
    )
    study = lab.project.config.calibration
    questions, modes = lab.count("questions"), len(study.budget_modes)
    assert lab.count("responses") == questions * len(study.seeds) * len(study.budgets) * modes
    assert lab.sql("SELECT DISTINCT delta FROM stopping_decisions") == [(study.cabstop.delta,)]


def test_new_code_of_an_asset_rebuilds_it_and_what_reads_it_without_a_model(built, loads, monkeypatch):
    def files():
        return {path.parts[-3]: path.name for path in built.folder.glob("store/tables/results/*/a%7Cb/*.parquet")}

    before, tables = files(), built.tables()
    monkeypatch.setattr("hlv_assets.planning.plan.code_version", lambda a: "new" if a == "logits" else code_version(a))
    assert rerun(built, loads, built.ASSETS) == []
    assert {asset for asset, _ in files().items() - before.items()} == {"logits", "metrics", "step_calibration"}
    assert (pending(built), built.tables()) == ({"report"}, tables)


def test_a_failed_model_holds_up_no_summary_unless_nothing_else_is_left(built):
    lab = built
    for alias, outcome in (("b", nullcontext()), ("a", pytest.raises(HlvError, match="`traces` is stale for a, b"))):
        lab.set(models={alias: {"checkpoint": "./gone"}})
        with pytest.raises(HlvError, match="is stale"):
            lab.build("anova")
        with pytest.raises(HlvError, match=f"models.{alias}.checkpoint"):
            lab.build("traces")
        with outcome:
            lab.build("anova")
            assert lab.sql("SELECT max(n_cells) FROM anova") == [(1,)]


def test_a_summary_of_nothing_is_refused(lab):
    with pytest.raises(HlvError, match=r"`metrics` is missing for a\|a"):
        lab.build("anova")
