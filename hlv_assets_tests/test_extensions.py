"""A lab's own metric, stopping rule and asset, from a file of its own."""

import shutil
import sys

import dagster as dg
import duckdb
import numpy as np
import pytest
from scipy.special import softmax

from hlv_assets import HlvError, open_results
from hlv_assets.assets.resources import ResultsResource
from hlv_assets.execution.tables import refresh
from hlv_assets_tests.assets.record import Dagster
from hlv_assets_tests.projects import ROOT
from hlv_assets_tests.report.contents import Contents

IMPORTS = "from hlv_assets import metric, stopping_rule\n"


def extend(lab, code, name="own.py"):
    (lab.folder / "own.py").write_text(IMPORTS + code)
    lab.settings["extensions"] = [name]
    lab.set()


@pytest.mark.slow
def test_the_example_adds_a_metric_a_rule_and_an_asset_without_any_model_work(finished, cli):
    lab, shards = finished, finished.shards()
    shutil.copy(ROOT / "examples/my_lab.py", lab.folder)
    lab.settings["extensions"] = ["my_lab.py"]
    lab.set()
    cli("run", "--project", lab.folder)
    assert lab.shards() == shards

    scored = """
        SELECT logits.logits, label_dist, hellinger
        FROM item_metrics JOIN logits USING (uid, model, cot_source, step) JOIN items USING (uid)
        WHERE probability_mode = 'softmax'
    """
    logits, labels, scores = map(np.array, zip(*lab.sql(scored), strict=True))
    np.testing.assert_allclose(scores, np.sqrt(1 - np.sqrt(softmax(logits, axis=1) * labels).sum(axis=1)), atol=1e-9)
    mode = "probability_mode = 'softmax'"
    assert lab.count(f"metrics WHERE {mode} AND hellinger_lo < hellinger AND hellinger < hellinger_hi") == 12
    assert lab.count(f"metrics WHERE {mode} AND step > 0 AND delta_hellinger_lo < delta_hellinger_hi") == 8
    shares = f"SELECT round(sum(contribution_pct)) FROM anova WHERE {mode} AND metric = 'hellinger' GROUP BY step"
    assert lab.sql(shares) == [(100,)] * 3
    assert lab.count("yardsticks WHERE hellinger > 0") == lab.count("yardsticks") > 0
    assert lab.sql("SELECT parameter FROM stopping WHERE rule = 'consensus' ORDER BY ALL") == [(0.6,), (0.8,), (1.0,)]
    assert lab.count("stopping_comparison WHERE baseline = 'consensus' AND configured") == 1
    report = Contents((lab.folder / "report.html").read_text())
    for topic in ("steps", "grid"):
        assert "Hellinger distance ↓" in [group["title"] for group in report.topic(topic)["charts"][0]["groups"]]
    assert "sample consensus" in [name for name, *_ in report.topic("stopping")["charts"][0]["looks"]]

    assert len((lab.folder / "hardest_items.csv").read_text().splitlines()) == 1 + 3
    assert "Nothing to do" in cli("run", "--project", lab.folder).err
    with Dagster(lab) as dagster:
        assert dagster.not_fresh() == {}
        assert len(dagster.materializations("hardest_items")) == 1
        assert dagster.resolver().get_status(dg.AssetKey("hardest_items")).value == "FRESH"
        assert {dagster.times_recorded()[name] for name in ("traces of a", "logits of a|a", "drift of a")} == {1}
    with pytest.raises(duckdb.InvalidInputException, match="read-only"):
        ResultsResource(folder=str(lab.folder)).sql("DELETE FROM metrics")


def test_an_edit_to_a_metric_rescores_and_removing_it_restores_the_tables(built):
    lab, before = built, built.tables()
    for value in (1, 2):  # The file keeps its size, and nearly its time.
        extend(lab, f"@metric\ndef order(p, q): return {value}\n", name="own" if value == 1 else "own.py")
        lab.build("items", "metrics")
        assert lab.sql('SELECT DISTINCT "order" FROM metrics WHERE n > 0') == [(value,)]
    del lab.settings["extensions"]
    lab.set()
    lab.build("items", "metrics")
    assert lab.tables() == before


def test_commands_that_only_read_never_run_an_extension(built, cli, tmp_path):
    extend(built, "raise SystemExit('it ran')")
    assert "36" in cli("sql", "SELECT count(*) FROM logits", "--project", built.folder).out
    cli("export", "--table", "metrics", "--output", tmp_path / "out.csv", "--project", built.folder)
    with open_results(built.folder) as results:
        assert len(results.table("logits")) == 36


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("x = 1\ny = 1 / 0\n", r"own\.py:3: ZeroDivisionError"),
        ("def f(:\n", r"own\.py:2: SyntaxError"),
        ("@metric\ndef jsd(p, q): return 0\n", r"own\.py: a metric or a column is already named 'jsd'"),
        ("@metric\ndef step(p, q): return 0\n", r"already named 'step'"),
        ("m = metric(lambda p, q: 0)\n", r"own\.py:2: '<lambda>' cannot name a metric"),
        ("@metric(better='up')\ndef m(p, q): return 0\n", r"own\.py:2: a metric's `better` is"),
        ("@stopping_rule(parameters=[])\ndef r(seen, x): return True\n", r"own\.py:2: .*one or more numbers"),
        ("@stopping_rule(parameters=[1], uses=['sample'])\ndef r(s, x): return 1\n", r"Did you mean 'samples'"),
        ("@stopping_rule(parameters=[1])\ndef oracle(seen, x): return True\n", r"already named 'oracle'"),
        ("import dagster\n@dagster.asset\ndef anova(): pass\n", r"own\.py: an asset is already named 'anova'"),
        ("import dagster\n@dagster.asset(deps=['metrcs'])\ndef mine(): pass\n", r"Did you mean 'metrics'"),
    ],
)
def test_a_faulty_extension_gets_one_message_and_changes_nothing(finished, cli, code, message):
    before = (finished.folder / "results.duckdb").read_bytes()
    extend(finished, code)
    with pytest.raises(HlvError, match=message):
        finished.run()
    assert (finished.folder / "results.duckdb").read_bytes() == before


@pytest.mark.parametrize(("name", "message"), [("nowhere.py", "there is no file"), ("no.where", "cannot import")])
def test_a_missing_extension_is_named(lab, cli, name, message):
    extend(lab, "", name)
    assert f"hlv.yaml: extensions: {message}" in cli("run", "--project", lab.folder, status=1).err


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (
            "@metric\ndef surprise(p, q):\n    return float('inf')\n",
            r"own\.py: the metric `surprise` gave inf for the prediction \[",
        ),
        ("@metric\ndef fourth(p, q):\n    return p[3]\n", r"own\.py:4: IndexError"),
        ("@stopping_rule(parameters=[1])\ndef r(seen, x):\n    return seen[-1].sure\n", r"own\.py:4: AttributeError"),
    ],
)
def test_a_metric_or_a_rule_that_fails_is_named_with_its_line(finished, code, message):
    extend(finished, code)
    with pytest.raises(HlvError, match=message):
        refresh(finished.project)


@pytest.mark.parametrize(
    ("helper", "imports", "value"),
    [
        ("helper.py", "from helper import VALUE", "VALUE"),
        ("helper.py", "import middle", "middle.helper.VALUE"),
        ("tools/inner.py", "from tools import inner", "inner.VALUE"),
        ("helper.py", "import importlib", "importlib.import_module('helper').VALUE"),
        ("lib/far.py", "import sys; sys.path.append(__file__.replace('own.py', 'lib')); import far", "far.VALUE"),
    ],
)
def test_an_edit_to_a_module_that_an_extension_imports_rebuilds_its_tables(built, monkeypatch, helper, imports, value):
    built.set(cross_cot={"readers": ["a"], "sources": ["a"]})
    monkeypatch.setattr(sys, "path", [*sys.path])
    (built.folder / helper).parent.mkdir(exist_ok=True)
    (built.folder / "middle.py").write_text("import helper")
    extend(built, f"{imports}\n@metric(label='Own', better='lower')\ndef own(predicted, human):\n    return {value}\n")
    for number in (1, 2):
        (built.folder / helper).write_text(f"VALUE = {number}")
        refresh(built.project, ["metrics"])
        assert built.sql("SELECT DISTINCT own FROM metrics WHERE n > 0") == [(number,)]
    digest = built.project.extensions().digest
    (built.folder / "notes.py").write_text("UNUSED = 1")
    assert built.project.extensions().digest == digest
