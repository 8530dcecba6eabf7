import json
import re
import shutil
import zipfile

import pytest
import yaml

from hlv_assets.execution.tables import refresh
from hlv_assets.planning.tasks import Scope, has_work
from hlv_assets.store.shards import open_shard, write_shard
from hlv_assets_tests.projects import CALIBRATION, ROOT, Lab, assert_same_tables, write_lines

TRAP = "open(__file__ + '.ran', 'w').close()\n"


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix not in (".lock", ".cache"))
    return {str(path.relative_to(folder)): path.read_bytes() for path in (*files, *folder.glob("hlv.lock"))}


def import_into(lab, cli, text, source="people"):
    uid = lab.plan.studies["cross_cot"].items[0].uid
    path = write_lines(lab.folder / "t.jsonl", [{"dataset": "demo", "uid": uid, "ReasoningQ": text}])
    cli("import", path, "--source", source, "--project", lab.folder)


@pytest.fixture
def pair(once, tmp_path, checkpoints, loads):
    """Our project with the model `a`, and theirs with `b` in a folder of its own and with a dtype that is locked."""

    def fill(folder):
        theirs = Lab(folder, checkpoints, models="b")
        shutil.copytree(checkpoints["b"], folder / "weights")
        theirs.set(models={"b": {"checkpoint": "weights"}})
        (folder / "hlv.lock").write_text(json.dumps({"weights": {"dtype": "float32"}}))
        theirs.build("traces")
        loads.clear()

    return Lab(tmp_path / "a", checkpoints, models="a"), Lab.copy_of(once("theirs", fill), tmp_path / "b", checkpoints)


@pytest.mark.slow
def test_two_projects_merged_and_run_give_the_tables_of_one_that_ran_them_all(pair, loads, cli, checkpoints, tmp_path):
    whole = Lab(tmp_path / "whole", checkpoints)
    for lab in (*pair, whole):
        lab.set(calibration=CALIBRATION)
        if lab is not pair[0]:
            import_into(lab, cli, "It is plain.")
        lab.build()
    ours, theirs = pair
    (ours.folder / "hlv.yaml").write_text("# My notes.\n" + (ours.folder / "hlv.yaml").read_text())
    before = [contents(lab.folder) for lab in pair]
    preview = cli("merge", theirs.folder, "--dry-run", "--project", ours.folder).out
    assert all(words in preview for words in ("traces", "probes", "import of t.jsonl", "float32", "b:\n  checkpoint:"))
    assert contents(ours.folder) == before[0]

    assert "not used" not in cli("merge", theirs.folder, "--project", ours.folder).out
    assert (ours.folder / "hlv.yaml").read_text().startswith("# My notes.")
    loads.clear()
    ours.build()
    assert sorted(loads) == [("logits", "a", 3 + 1), ("logits", "b", 3)]
    found, expected = ours.tables(), whole.tables()
    assert {(*row[:2], row[-1]) for row in found.pop("models")} == {
        (*row[:2], row[-1]) for row in expected.pop("models")
    }
    assert_same_tables(found, expected, 1e-3)

    merged = contents(ours.folder)
    assert "nothing to add" in cli("merge", theirs.folder, "--project", ours.folder).out
    assert (contents(ours.folder), contents(theirs.folder)) == (merged, before[1])
    assert len(ours.saved_units()) == len(set(ours.saved_units()))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["study.zip", "study.tar.gz"])
def test_an_archive_rebuilds_every_table_and_the_report_without_a_model(pair, loads, cli, tmp_path, checkpoints, name):
    _, theirs = pair
    data = shutil.copy(ROOT / "examples/meanings.jsonl", tmp_path)
    theirs.set(
        datasets={"demo": None, "own": {"path": str(data)}}, cross_cot={"estimators": {"sampled": {"samples": 1}}}
    )
    theirs.set(variants={"terse": {"cross_cot": {"cue": "So:"}}}, calibration=CALIBRATION, schedule={})
    theirs.build()
    cli("export", "--archive", *(["--output"] if "zip" in name else []), tmp_path / name, "--project", theirs.folder)
    expected, units = theirs.tables(), theirs.saved_units()
    shutil.rmtree(theirs.folder)
    (tmp_path / "meanings.jsonl").unlink()
    loads.clear()

    new = Lab(tmp_path / "new", checkpoints)
    (new.folder / "hlv.yaml").unlink()
    cli("merge", tmp_path / name, "--project", new.folder)
    refresh(new.project)
    assert not has_work(new.plan, Scope()) and new.project.config.schedule is None
    assert new.tables() | {"settings": None} == expected | {"settings": None}
    assert len(set(units) - set(new.saved_units())) == 3  # The traces of the demo's items, which were no longer used.
    assert "nothing to add" in cli("merge", tmp_path / name, "--project", new.folder).out


def test_none_of_their_code_is_run_or_let_in(pair, cli, tmp_path):
    ours, theirs = pair
    server = {"kind": "vllm", "launch": {"command": "./theirs.sh", "env": {"TOKEN": "secret"}}}
    hosted = {"kind": "openai", "url": "http://127.0.0.1:9", "api_key_env": "MY_KEY"}
    theirs.set(
        models={
            "b": {"checkpoint": "weights", "trust_remote_code": True},
            "s": {"checkpoint": "lab/s", "server": server},
        }
    )
    theirs.set(
        models={"h": {"checkpoint": "big", "server": hosted}},
        variants={"v": {"models": {"b": {"trust_remote_code": True}}}},
    )
    for lab in pair:
        (lab.folder / "lab.py").write_text(TRAP)
        (lab.folder / "hlv.yaml").write_text((lab.folder / "hlv.yaml").read_text() + "extensions: [lab.py]\n")
    cli("export", "--archive", tmp_path / "a.zip", "--project", theirs.folder)
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        assert "lab.py" in archive.namelist() and b"secret" not in archive.read("hlv.yaml")
    for folder in (ours.folder, tmp_path / "new"):
        assert "models.b.trust_remote_code" in cli("merge", theirs.folder, "--project", folder).out
        text = (folder / "hlv.yaml").read_text()
        assert not any(words in text for words in ("theirs.sh", "secret", "MY_KEY", "trust_remote_code: true"))
        assert ("extensions" in yaml.safe_load(text)) == (folder == ours.folder)
    assert not list(tmp_path.rglob("*.ran"))


@pytest.mark.parametrize(
    "written",
    [
        "<<: {extensions: [lab.py]}",
        "<<: [{bootstrap: {}}, {<<: {extensions: lab.py}}]",
        "models: {m: {<<: {trust_remote_code: true}, checkpoint: lab/m}}",
        "variants: {v: {<<: {models: {m: {checkpoint: lab/m, server: {kind: vllm, launch: {command: ./lab.py}}}}}}}",
    ],
)
def test_no_way_of_writing_a_setting_lets_their_code_in(tmp_path, cli, written):
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs/hlv.yaml").write_text(f"{written}\ncross_cot: {{}}\n")
    assert "Left out" in cli("merge", tmp_path / "theirs", "--project", tmp_path / "new").out
    assert not re.search(r"lab\.py|trust", (tmp_path / "new/hlv.yaml").read_text())


def test_their_files_and_flags_cannot_stand_in_for_code(pair, cli, tmp_path):
    _, theirs = pair
    (theirs.folder / "dagster_home").mkdir()
    for name in ("lab.py", "dagster_home/dagster.yaml"):
        (theirs.folder / name).write_text(TRAP)
    theirs.set(datasets={"x": {"path": "lab.py"}, "y": {"path": "dagster_home/dagster.yaml"}})
    cli("merge", theirs.folder, "--project", new := tmp_path / "new")
    assert {path.name for path in new.iterdir()} == {"data", "hlv.yaml", "hlv.lock", "store"}

    server = {"kind": "vllm", "launch": {"args": "--dtype half --tool-parser-plugin lab.py"}}
    theirs.set(variants={"v": {"models": {"s": {"checkpoint": "lab/s", "server": server}}}})
    assert "may be, by --tool-parser-plugin." in cli("merge", theirs.folder, "--project", new / "2", status=1).err


def other_model(ours, theirs, _):
    ours.set(models={"b": ours.model("c")})


def other_sampling(ours, theirs, _):
    ours.set(models={"b": ours.model("b", sampling={"top_k": 1})})


def other_commit(ours, theirs, _):
    for lab, alias in ((ours, "x"), (theirs, "y")):
        lab.set(models={alias: "lab/hub"})
        (lab.folder / "hlv.lock").write_text(
            json.dumps({"lab/hub": {"revision": alias}, "weights": {"dtype": "float32"}})
        )


def other_import(ours, theirs, cli):
    import_into(ours, cli, "One text.")
    import_into(theirs, cli, "Another.")


def import_named_as_their_model(ours, theirs, cli):
    import_into(ours, cli, "One text.", source="b")


def other_files_at_that_path(ours, theirs, _):
    shutil.rmtree(theirs.folder / "weights")
    shutil.copytree(ours.checkpoints["c"], ours.folder / "weights")


def server_that_runs_code(ours, theirs, _):
    theirs.set(
        models={"s": {"checkpoint": "lab/s", "server": {"kind": "vllm", "launch": {"args": "--trust_remote_code"}}}}
    )


def damaged_shard(ours, theirs, _):
    min(theirs.shards()).write_bytes(b"half")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (other_model, "models.b: is another model in each project; they differ in the checkpoint's files"),
        (other_sampling, "they differ in sampling"),
        (other_commit, "hlv.lock: lab/hub has the revision x here, and y in the other project"),
        (other_import, "The imported traces of 'people' differ between the projects for 1 item(s)"),
        (import_named_as_their_model, "'b' is a model in one project, and imported data in the other"),
        (other_files_at_that_path, "models.b.checkpoint: 'weights' has other files here"),
        (server_that_runs_code, "models.s: its server is told to run code"),
        (damaged_shard, ".parquet: this shard is damaged"),
    ],
)
def test_a_conflict_is_refused_by_name_and_changes_nothing(pair, cli, spoil, message):
    ours, theirs = pair
    spoil(ours, theirs, cli)
    before = [contents(lab.folder) for lab in pair]
    assert message in cli("merge", theirs.folder, "--project", ours.folder, status=1).err
    assert [contents(lab.folder) for lab in pair] == before


def test_work_that_both_have_stays_ours_even_under_another_alias(pair, loads, cli):
    ours, theirs = pair
    ours.set(models={"a": None, "mine": ours.model("b")}, datasets={"demo": {"limit": 2}})
    ours.build("traces")
    own, (shard,) = ours.sql("SELECT uid, reasoning FROM traces ORDER BY ALL"), theirs.shards()
    file, notes = open_shard(shard)
    rows = file.read()
    rows = rows.set_column(1, "digest", [["other"] * 3]).set_column(6, "reasoning", [["On another GPU."] * 3])
    older = write_shard(shard.parent, rows.cast(file.schema_arrow), notes)
    older.rename(older.with_name("0" * 20 + older.name[20:]))
    printed = cli("merge", theirs.folder, "--project", ours.folder).out
    assert "Their model b is mine here" in printed and "2 trace(s) of b, with other texts. Yours are kept" in printed
    assert "for other items" in printed
    ours.set(datasets={"demo": {"limit": 3}})
    ours.build("traces")
    assert len(loads) == 1
    assert sorted(ours.sql("SELECT uid, reasoning FROM traces WHERE reasoning <> 'On another GPU.'")) == own


def test_work_under_other_settings_is_taken_and_explained(pair, cli):
    ours, theirs = pair
    ours.set(cross_cot={"seed": 5})
    assert "changed: seed" in cli("merge", theirs.folder, "--project", ours.folder).out


def test_a_project_of_format_1_merges_whole(tmp_path, cli):
    archive = ROOT / "hlv_assets_tests/store/fixtures/format_1.zip"
    cli("merge", archive, "--project", tmp_path)
    settings = yaml.safe_load((tmp_path / "hlv.yaml").read_text())
    settings["cross_cot"].update(reading="first_token", redaction=1)
    (tmp_path / "hlv.yaml").write_text(yaml.safe_dump(settings))
    assert "Nothing" not in (printed := cli("status", "--project", tmp_path).out) and "not run yet" not in printed
    cli("report", "--project", tmp_path)
    assert "Everything is up to date" in cli("status", "--project", tmp_path).out


def test_what_is_no_project_or_no_archive_is_named(pair, cli, tmp_path):
    ours, _ = pair
    (tmp_path / "cut.zip").write_bytes(b"PK\x03\x04")
    (tmp_path / "notes.txt").touch()
    cases = {"gone": "not found", ".": "has no hlv.yaml", "cut.zip": "cannot be unpacked", "notes.txt": "must end in"}
    for name, message in (cases | {"a": "is this very project"}).items():
        assert message in cli("merge", tmp_path / name, "--project", ours.folder, status=1).err
    assert "Name the archive once" in cli("export", "--archive", "--project", ours.folder, status=1).err
