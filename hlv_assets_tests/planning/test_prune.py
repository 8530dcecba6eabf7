import io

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
    lab.build()
    assert (loads, lab.tables()) == ([], before)
