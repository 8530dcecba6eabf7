import io
import json
import re

from hlv_assets_tests.projects import write_lines


def test_prune_asks_and_deletes_only_what_the_settings_no_longer_use(built, loads, cli, tmp_path, monkeypatch):
    lab = built
    row = {"dataset": "demo", "uid": "demo-01", "ReasoningQ": "Imported."}
    cli("import", write_lines(tmp_path / "t.jsonl", [row]), "--source", "s", "--project", lab.folder)
    lab.set(cross_cot={"sources": ["a", "b"]})
    lab.set(datasets={"demo": {"limit": 2}}, cross_cot={"cue": "So the Answer is:"})
    lab.build()
    before, units = lab.tables(), lab.saved_units()
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    cli("prune", "--project", lab.folder, status=1)
    assert lab.saved_units() == units

    assert "Deleted 20 results" in cli("prune", "--yes", "--project", lab.folder).out
    assert len(lab.saved_units()) == len(units) - 20
    assert len(list(lab.folder.glob("store/imports/*"))) == 1
    loads.clear()
    lab.build(*lab.WORK)
    assert (loads, lab.tables()) == ([], before)


def test_prune_lists_what_goes_and_the_trash_gives_it_back(built, loads, cli):
    project, before, units = ("--project", built.folder), built.tables(), built.saved_units()
    built.set(models={"b": None})
    listed = cli("prune", "--yes", *project).out
    assert re.search(r"^model +kind +results +size +model time +reason", listed, re.MULTILINE)
    assert re.search(r"^b +traces +3 +[\d.]+ kB +\d+ s +not in hlv.yaml", listed, re.MULTILINE)
    assert re.search(r"^a +logits +3 .*inputs that are no longer used", listed, re.MULTILINE)
    assert len(built.saved_units()) == 9
    assert re.search(r"b +traces +3", cli("trash", *project).out)
    assert "has no 'yesterday'" in cli("trash", "--restore", "yesterday", *project, status=1).err

    built.set(models={"b": built.model("b")})
    cli("trash", "--restore", *project)
    built.build()
    assert (loads, built.saved_units(), built.tables()) == ([], units, before)
    assert "is empty" in cli("trash", *project).out


def test_a_unit_that_was_computed_again_is_not_restored_and_emptying_asks(built, loads, cli, monkeypatch):
    project, units = ("--project", built.folder), built.saved_units()
    built.set(datasets={"demo": {"limit": 2}})
    cli("prune", "--yes", *project)
    built.set(datasets={"demo": {"limit": 3}})
    built.build("traces")
    assert "2 results had been computed again" in cli("trash", "--restore", *project).out
    assert built.saved_units() == units
    monkeypatch.setattr("sys.stdin", io.StringIO(""))
    cli("trash", "--empty", *project, status=1)
    assert list(built.folder.glob("store/trash/*"))
    cli("trash", "--empty", "--yes", *project)
    assert not list(built.folder.glob("store/trash/*"))


def test_prune_never_deletes_on_a_guess(finished, cli):
    lab, units = finished, finished.saved_units()

    def prune(status=0):
        printed = cli("prune", "--yes", "--project", lab.folder, status=status)
        assert lab.saved_units() == units
        return printed.out + printed.err

    lab.set(models={"a": lab.model("a", dtype="auto")})
    assert "hlv.lock has no locked dtype for 'a'" in prune(status=1)
    (lab.folder / "hlv.lock").write_text(json.dumps({str(lab.checkpoints["a"]): {"dtype": "float32"}}))
    assert "kept" not in prune()
    lab.set(models={"a": {"checkpoint": f"{lab.checkpoints['b']}/../a/"}})
    assert "kept" not in prune()

    lab.set(models={"a": lab.model("a", dtype="bfloat16")})
    assert "what replaces it is not computed yet" in prune()
    lab.set(models={"a": lab.model("a")}, calibration=None)
    assert "its study is switched off" in prune()
    lab.set(cross_cot=None)
    assert "hlv.yaml" in prune(status=1)
