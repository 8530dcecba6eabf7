"""A study or an experiment is one folder, and one entry in a list. Each test runs an edited copy of the code."""

import re
import shutil
import zipfile
from pathlib import Path

import dagster as dg
import pytest

from hlv_assets_tests.projects import CALIBRATION, OWN_FORK_SERVERS, ROOT, Lab

pytestmark = [pytest.mark.slow, pytest.mark.last]


@pytest.fixture
def code(tmp_path):
    for name in ("hlv_assets", "sql"):
        shutil.copytree(ROOT / name, tmp_path / "code" / name)
    return tmp_path / "code"


def within(code):
    return {"cwd": code, "PYTHONPATH": str(code), **OWN_FORK_SERVERS}


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_new_experiment_needs_no_other_change(code, checkpoints, tmp_path):
    shutil.copytree(Path(__file__).with_name("toy_experiment"), code / "hlv_assets/studies/cross_cot/titles")
    edit(code / "hlv_assets/studies/cross_cot/study.py", '"rollouts",', '"rollouts", "titles",')
    variants = {"cue": {"cross_cot": {"cue": "So:"}}, "long": {"cross_cot": {"title_tokens": 6}}}
    lab = Lab(tmp_path / "lab", checkpoints, models="a", variants=variants)

    def printed(*args):
        return " ".join(lab.hlv(*args, **within(code)).stdout.split())

    def stored():
        return [unit for unit in lab.saved_units() if (lab.folder / "store/shards/titles" / unit[0]).exists()]

    assert re.search(r"titling: [\d,]+ tokens/s", printed("doctor", "--items", 1))
    printed("run")
    counts = lab.sql("SELECT variant, count(*) FROM variants.titles GROUP BY ALL ORDER BY ALL")
    assert (counts, len(stored())) == ([("base", 3), ("cue", 3), ("long", 3)], 6)
    with dg.DagsterInstance.from_config(str(lab.folder / "dagster_home")) as instance:
        shown = instance.get_latest_materialization_event(dg.AssetKey("titles")).asset_materialization
        assert (shown.partition, "| uid | title |" in shown.metadata["preview"].value) == ("a|a", True)

    lab.set(datasets={"demo": {"limit": 4}}, cross_cot={"title_tokens": 5}, variants={"cue": None})
    assert re.search(r"base titles a 0 3 about 15 about \S+ s changed: title_tokens", printed("status"))
    printed("run")
    assert len(stored()) == len(set(stored())) == 3 + 4 + 4  # The variant `long` needed only the new item's.
    assert "a titles 3" in printed("prune", "--yes")
    assert len(stored()) == 8
    printed("export", "--archive", tmp_path / "lab.zip")
    with zipfile.ZipFile(tmp_path / "lab.zip") as archive:
        assert sum("/titles/" in name and name.endswith("settings.json") for name in archive.namelist()) == 2


def test_experiments_can_be_deleted(code, checkpoints, tmp_path):
    unwanted = {"cross_cot": ["estimates", "sentences", "rollouts", "hints"], "calibration": ["signals", "judge"]}
    for study, names in unwanted.items():
        for name in names:
            shutil.rmtree(code / "hlv_assets/studies" / study / name)
            edit(code / "hlv_assets/studies" / study / "study.py", f'"{name}",', "")
    variants = {"cue": {"cross_cot": {"cue": "So:"}}}
    lab = Lab(tmp_path / "lab", checkpoints, models="a", calibration=CALIBRATION, variants=variants)
    lab.hlv("run", **within(code))
    assert all(lab.count(table) for table in ("metrics", "responses", "contrasts"))
    assert ("rollouts",) not in lab.sql("SHOW TABLES") and (lab.folder / "report.html").exists()
    lab.set(cross_cot={"rollouts": {}})
    assert "rollouts: unknown setting" in lab.hlv("status", check=False, **within(code)).stderr


def test_a_third_study_needs_no_other_change(code, checkpoints, tmp_path):
    shutil.copytree(Path(__file__).with_name("toy_study"), code / "hlv_assets/studies/toy")
    edit(code / "hlv_assets/studies/__init__.py", '"calibration")', '"calibration", "toy")')

    lab = Lab(tmp_path / "lab", checkpoints, cross_cot=None, toy={"words": ["dog", "cat"]})
    log = lab.hlv("run", "--study", "toy", **within(code)).stderr
    assert "The check talks.brief failed in 4 case(s). One says 4 tokens. A model talks too much." in log
    assert lab.sql("FROM talks ORDER BY ALL") == [(model, word, 4) for model in "ab" for word in ("cat", "dog")]
    assert lab.sql("SELECT DISTINCT role FROM models") == [("talker",)]
    assert lab.sql("SELECT section FROM settings ORDER BY ALL") == [("bootstrap",), ("toy",)]
    assert "They wrote 16 tokens." in (lab.folder / "report.html").read_text()

    lab.set(toy={"tokens": 5})
    status = " ".join(lab.hlv("status", **within(code)).stdout.split())
    assert "talks a 0 2 up to 10" in status
    assert "changed: tokens" in status
