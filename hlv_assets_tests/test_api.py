import subprocess
import sys

import duckdb
import numpy as np
import pandas as pd
import pytest

import hlv_assets
from hlv_assets import HlvError, load_model, open_results, read_prefixes
from hlv_assets.engine.model import open_model
from hlv_assets.engine.spec import ModelSpec
from hlv_assets_tests.projects import CROSS_COT


def test_the_export_list():
    released = {"Decision", "HlvError", "Results", "cabstop", "load_model", "open_results", "read_prefixes"}
    released |= {"Item", "control", "rewrite"}
    names = sorted({*released, "Check", "ResultsResource", "metric", "run", "score", "stop_reasoning", "stopping_rule"})
    assert hlv_assets.__all__ == names
    assert all(callable(getattr(hlv_assets, name)) for name in names)


def test_reading_a_stored_trace_again_gives_its_prefixes_and_logits(built):
    lab = built
    with open_results(lab.folder) as results:
        item = results.table("items").iloc[0]
        texts = results.prefixes("demo", item.uid, "a")
        query = "SELECT logits, option_mass FROM logits WHERE (uid, model, cot_source) = (?, 'b', 'a') ORDER BY step"
        stored = results.sql(query, [item.uid])
        with pytest.raises(HlvError, match="Did you mean 'logits'"):
            results.table("logit")
    settings = {name: CROSS_COT[name] for name in ("num_chunks", "method", "cue")}
    again = read_prefixes(load_model(lab.checkpoints["b"], dtype="float32"), item.prompt, texts[-1], **settings)
    assert list(again.prefix) == texts
    np.testing.assert_allclose(np.stack(again.logits), np.stack(stored.logits), atol=1e-4)
    np.testing.assert_allclose(again.option_mass, stored.option_mass, rtol=1e-3)


def test_read_prefixes_warns_of_settings_that_it_ignores_and_has_no_mass_past_the_context(checkpoints):
    model = open_model(ModelSpec(str(checkpoints["a"]), dtype="float32", context_length=150))
    with pytest.warns(UserWarning, match="ignores probability_mode, replicates"):
        rows = read_prefixes(model, "Well?", "so " * 200, num_chunks=1, probability_mode="softmax", replicates=2)
    assert list(rows.status) == ["ok", "too_long"]
    assert list(rows.option_mass.isna()) == [False, True]


def test_a_query_takes_dataframes_for_its_own_duration(built):
    with open_results(built.folder) as results:
        mine = pd.DataFrame({"uid": results.table("items").uid[:2], "weight": [1, 10]})
        query = "SELECT sum(weight) AS total FROM logits JOIN mine USING (uid) WHERE model = ?"
        assert results.sql(query, ["a"], mine=mine).total[0] == 6 * 11
        assert "mine" not in results.tables
        with pytest.raises(duckdb.CatalogException):
            results.sql("FROM mine")
        with pytest.raises(HlvError, match="`step` is no DataFrame"):
            results.sql("SELECT $step", step=1)


@pytest.mark.slow
def test_run_works_from_a_plain_script_and_returns_the_results(built):
    script = built.folder / "script.py"
    script.write_text(f"import hlv_assets\nprint(len(hlv_assets.run({str(built.folder)!r}).table('logits')))\n")
    printed = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    assert (printed.stdout, "Materializing report" in printed.stderr) == ("36\n", True)
    assert (built.folder / "report.html").exists()
    with pytest.raises(HlvError, match="Did you mean 'cross_cot'"):
        hlv_assets.run(built.folder, study="crosscot")
