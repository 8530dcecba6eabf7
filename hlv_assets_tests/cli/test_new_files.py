"""What `hlv status` says of a file: one of its items while it is new, and the setting that keeps stored work."""

import re

import yaml

from hlv_assets_tests.projects import CALIBRATION, Lab

ROWS = "id,passage,question,A,B,answer\n1,Inés left the ferry at noon.,Who left?,Inés,Ben,A\n"


def own_file(tmp_path, checkpoints, dataset, questions):
    (tmp_path / "f.csv").write_text(ROWS, encoding="utf-8")
    calibration = CALIBRATION | {"questions": {"path": "f.csv"} | questions}
    lab = Lab(tmp_path, checkpoints, models="a", calibration=calibration)
    lab.set(datasets={"demo": None, "d": {"path": "f.csv"} | dataset})
    return lab


def test_an_item_is_shown_as_a_model_will_see_it_until_one_has(tmp_path, checkpoints, cli):
    lab = own_file(tmp_path, checkpoints, {}, {})
    shown = cli("status", "--project", tmp_path).out
    assert "at noon.\n\nWho left?\nA. Inés\nB. Ben\n\nLabels: A 1, B 0" in shown
    assert "at noon.\nWho left?\nA. Inés\nB. Ben\nAnswer with the letter.\n\nKey: A" in shown
    lab.build(*lab.WORK)
    assert "Who left?" not in cli("status", "--project", tmp_path).out


def test_a_project_whose_file_is_now_refused_opens_and_the_named_settings_keep_its_work(tmp_path, checkpoints, cli):
    """These settings give the prompts that were the default, before it had the passage."""
    former = [{"prompt": "{question}\n{options}"}, {"question": "question"}]
    lab = own_file(tmp_path, checkpoints, *former)
    lab.build(*lab.WORK)

    lab = own_file(tmp_path, checkpoints, {}, {})
    remedies = re.findall(r"stored work stale\. `(.*?)`", cli("status", "--project", tmp_path).out)
    assert list(map(yaml.safe_load, remedies)) == former

    (tmp_path / "f.csv").write_text(ROWS, encoding="cp1252")
    assert "`encoding`" in cli("status", "--project", tmp_path, status=1).err
    cli("prune", "--yes", "--project", tmp_path, status=1)
    assert "Inés" in cli("sql", "SELECT prompt FROM items", "--project", tmp_path).out

    lab = own_file(tmp_path, checkpoints, *(each | {"encoding": "cp1252"} for each in former))
    (tmp_path / "f.csv").write_text(ROWS, encoding="cp1252")
    assert not any(work.left for each in lab.plan.everything() for work in lab.plan.work(*each))
