import json
import re
import subprocess
import sys

import duckdb
import pytest

from hlv_assets import open_results
from hlv_assets.cli.parser import build_parser
from hlv_assets.studies.calibration.cdur_config import with_cdur_config
from hlv_assets_tests.projects import CALIBRATION, SMOL_135M, Lab, holding


def test_init_writes_a_project_and_overwrites_none(cli, tmp_path):
    cli("init", tmp_path / "new", "--preset", "paper")
    assert "openai/gpt-oss-20b" in (tmp_path / "new/hlv.yaml").read_text()
    assert "already exists" in cli("init", tmp_path / "new", status=1).err
    assert "another project" in cli("demo", tmp_path / "new", status=1).err


@pytest.mark.parametrize(
    ("change", "flags", "message"),
    [
        ({"cross_cot": {"num_chunk": 3}}, [], "Did you mean 'num_chunks'"),
        ({"datasets": {"own": {"path": "none.csv"}}}, [], "none.csv"),
        ({"cross_cot": {"sources": ["aa"]}}, [], "cross_cot.sources: no model or import is named 'aa'"),
        ({}, ["--models", "z"], "has no model 'z'"),
        ({}, ["--study", "calibration"], "no `calibration` section"),
    ],
)
def test_a_bad_setting_gets_one_message_and_starts_nothing(lab, cli, change, flags, message):
    lab.set(**change)
    (line,) = cli("run", *flags, "--project", lab.folder, status=1).err.splitlines()
    assert message in line
    assert not (lab.folder / "dagster_home").exists()


def test_a_dry_run_shows_the_work_and_its_cost_and_does_none(lab, loads, cli):
    def line(asset):
        lines = cli("run", "--dry-run", "--project", lab.folder).out.splitlines()
        return next(" ".join(line.split()) for line in lines if line.startswith(asset))

    assert line("traces") == "traces a 0 3 up to 72 not measured yet not run yet"
    assert not lab.shards()
    lab.build(*lab.WORK)
    lab.set(datasets={"demo": {"limit": 5}})
    assert line("logits").startswith("logits a 6 4 about ")
    assert " s new or changed inputs" in line("logits")


def test_the_demo_overwrites_no_file(cli, tmp_path):
    (tmp_path / "demo_reviews.csv").write_text("mine")
    assert "demo_reviews.csv: belongs to another project" in cli("demo", tmp_path, status=1).err
    assert (tmp_path / "demo_reviews.csv").read_text() == "mine"
    assert not (tmp_path / "hlv.yaml").exists()


def test_the_help_has_each_command_under_a_purpose():
    parser = build_parser()
    assert "Check before you spend:\n  status " in parser.format_help()
    assert len(set(re.findall(r"^  ([a-z]+) +[A-Z]", parser.format_help(), re.MULTILINE))) == 24


def test_sql_without_a_query_lists_the_tables_that_have_rows(lab, cli):
    lab.set(variants={"more": {"calibration": {}}})
    lab.build("items", "questions")
    with duckdb.connect(lab.folder / "results.duckdb") as con:
        con.execute(
            """CREATE TABLE "my ""notes" AS SELECT 1; CREATE TABLE unused (x INT); CREATE VIEW mine AS FROM unused"""
        )
    rows = {row.pop("table"): row for row in json.loads(cli("sql", "--project", lab.folder, "--format", "json").out)}
    assert set(rows) == {"items", "yardsticks", "settings", "variants.questions", 'my "notes', "mine"}
    assert rows["yardsticks"]["one_row_is"] == "One yardstick for a dataset's metrics."
    assert (rows["items"]["rows"], rows["mine"]["rows"]) == (3, None)
    with open_results(lab.folder) as results:
        assert results.tables == {name: row["one_row_is"] for name, row in rows.items()}


def test_sql_is_read_only_and_keeps_text_as_text(lab, cli, tmp_path):
    lab.build("items")
    before, project = (lab.folder / "results.duckdb").read_bytes(), ("--project", lab.folder)
    query = "SELECT count(*) AS n, '[red]=1' || chr(27) AS text, 0.5 AS half FROM items"
    assert json.loads(cli("sql", query, "--format", "json", *project).out) == [
        {"n": 3, "text": "[red]=1\x1b", "half": 0.5}
    ]
    assert "[red]=1\\x1b" in cli("sql", query, *project).out
    (tmp_path / "q.sql").write_text("SELECT '=1' AS f;", encoding="utf-16")
    printed = cli("sql", tmp_path / "q.sql", "--format", "csv", *project)
    assert (printed.out, "model-labelled" in printed.err) == ("f\n'=1\n", True)
    for statement in ("DROP TABLE items", f"COPY items TO '{tmp_path}/out.csv'", "SELEC 1"):
        cli("sql", statement, *project, status=1)
    assert (lab.folder / "results.duckdb").read_bytes() == before
    assert not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import hlv_assets.cli, hlv_assets.cli.sql", "torch dagster pandas pydantic"),
        ("import hlv_assets.definitions", "torch transformers vl_convert scipy"),
        ("import hlv_assets.engine.model, hlv_assets.engine.local", "dagster duckdb"),
    ],
)
def test_light_paths_import_nothing_heavy(code, unwanted):
    check = f"{code}; import sys; print([name for name in {unwanted.split()} if name in sys.modules])"
    assert subprocess.run([sys.executable, "-c", check], capture_output=True, text=True).stdout == "[]\n"


@pytest.mark.slow
def test_inspect_shows_the_spaced_option_tokens_and_the_exact_prompt(cli):
    found = json.loads(cli("inspect", SMOL_135M, "--format", "json").out)
    assert (found["markers"], found["option_tokens"]["A"]) == (None, {"id": 330, "text": " A"})
    assert found["prompt"].endswith(f"assistant\n{found['prefix']}\n\nMy answer is option")


def test_calibrate_with_other_flags_shares_the_work_and_leaves_the_results(tmp_path, checkpoints, loads, cli):
    lab = Lab(tmp_path, checkpoints, models="a", cross_cot=None, calibration=CALIBRATION)
    lab.build()
    before = lab.tables()
    printed = cli("calibrate", "--seeds", 1, 2, "--delta", 0.3, "--budgets", "none", "8", "--project", tmp_path).out
    assert loads == [("responses", "a", 2)] * 2
    assert "Drift verdict" in printed
    assert "CABStop's decisions" in printed
    assert lab.tables() == before
    query = "SELECT count(DISTINCT seed) AS n, max(delta) AS d FROM stopping_decisions"
    assert cli("sql", query, "--database", tmp_path / "calibrate.duckdb", "--format", "csv").out == "n,d\n2,0.3\n"


def test_calibrate_outside_a_project_takes_a_checkpoint(tmp_path, checkpoints, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    flags = ("--budgets", "0", "short=4", "--seeds", "1", "--per-category", "1", "--no-cabstop")
    printed = cli("calibrate", "--models", checkpoints["a"], *flags).out
    assert " of 21" in printed
    assert "CABStop" not in printed
    assert (tmp_path / "hlv-calibration/results.duckdb").exists()


def test_status_says_what_the_sample_can_detect_before_any_work(lab, cli):
    assert "demo, 3 items: the report claims nothing" in cli("status", "--project", lab.folder).out


def test_sql_warns_of_one_letter_beside_scores_alone(built, cli):
    def warns(query, flagged):
        change = f"UPDATE metrics SET one_letter = {flagged} AND model = 'a', commonest_letter = 'A'"
        with holding(built.folder / "results.duckdb", read_only=False, sql=change):
            pass
        return "a gives A on demo" in cli("sql", query, "--project", built.folder).err

    assert [warns("FROM anova", True), warns("FROM items", True), warns("FROM anova", False)] == [True, False, False]


CDUR_CONFIG = """\
models: [{name: Big, id: big, size: 8B}]
elicitation:
  temperature: 0.2
  seeds: [4, 5]
  confidence_follow_up: "How sure are you, from 0 to 1?"
cabstop: {delta: 0.25, max_budget: 6, check_interval: 3, self_consistency_k: 1}
metrics: {ece_bins: 4, overconfidence_threshold: 0.8}
output: {results_dir: results}
"""


def test_calibrate_reads_cdurs_settings_and_flags_overrule_them(tmp_path, checkpoints, loads, cli):
    Lab(tmp_path, checkpoints, models="a", cross_cot=None, calibration=CALIBRATION)
    command = ("calibrate", "--config", tmp_path / "cdur.yaml", "--project", tmp_path)
    (tmp_path / "cdur.yaml").write_text(CDUR_CONFIG)
    assert "models, output: not used" in cli(*command, "--delta", 0.5).err
    with open_results(tmp_path / "calibrate.duckdb") as results:
        study = json.loads(results.sql("SELECT value FROM settings WHERE section = 'calibration'")["value"][0])
    assert [study[name] for name in ("temperature", "seeds", "ece_bins", "overconfidence_threshold")] == [
        0.2,
        [4, 5],
        4,
        0.8,
    ]
    assert [study["cabstop"][name] for name in ("delta", "max_budget", "check_interval", "self_consistency_k")] == [
        0.5,
        6,
        3,
        1,
    ]
    assert (study["prompts"]["confidence_request"], study["prompts"]["confidence_scale"]) == (
        "How sure are you, from 0 to 1?",
        "probability",
    )
    for old, new, message in [
        ("ece_bins: 4", "ece_bins: 0", "cdur.yaml:7: metrics.ece_bins: Input should be greater"),
        ("seeds: [4, 5]", "seeds: [4, 4]", "cdur.yaml:4: elicitation.seeds: 4 is listed twice"),
        ("temperature", "temprature", "cdur.yaml:3: elicitation.temprature: unknown setting"),
        (CDUR_CONFIG, "", "has no settings"),
    ]:
        (tmp_path / "cdur.yaml").write_text(CDUR_CONFIG.replace(old, new))
        assert message in cli(*command, status=1).err


@pytest.mark.parametrize(
    ("asked", "scale", "warns"),
    [
        ("From 0 to 100?", "percent", False),
        ("Between 0.0 and 1.0?", "probability", False),
        ("0 to 10?", "probability", True),
    ],
)
def test_cdurs_follow_up_sets_the_scale(tmp_path, caplog, asked, scale, warns):
    (tmp_path / "cdur.yaml").write_text(f"elicitation:\n  confidence_follow_up: {asked}")
    assert with_cdur_config({}, tmp_path / "cdur.yaml")["prompts"]["confidence_scale"] == scale
    assert ("names neither" in caplog.text) == warns
