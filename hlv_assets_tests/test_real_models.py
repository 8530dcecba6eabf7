"""Whole studies on real models."""

import numpy as np
import psutil
import pytest

from benchmarks import llama_cpp
from hlv_assets_tests.projects import SMOL_135M, SMOL_360M, Lab

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("fork_servers")]

CHECKPOINTS = {"small": SMOL_135M, "large": SMOL_360M}
WORDS = {"max_new_tokens": 12, "num_chunks": 2, "method": "token", "cue": None}


@pytest.mark.last
def test_cross_cot_on_chaosnli(shared, tmp_path):
    files = {"snli": "snli", "mnli": "mnli_m", "anli": "alphanli"}
    datasets = {
        name: {"path": str(shared / f"data/chaosnli/chaosNLI_{x}.jsonl"), "limit": 2} for name, x in files.items()
    }
    lab = Lab(tmp_path, CHECKPOINTS, models=CHECKPOINTS, datasets=datasets | {"demo": None}, cross_cot=WORDS)
    assert "slower path" not in lab.hlv("run").stderr
    assert lab.count("logits WHERE status = 'ok' AND option_mass > 0.5") == 6 * 2 * 2 * 3
    shares = "FROM anova WHERE metric = 'jsd' AND probability_mode = 'softmax'"
    assert lab.sql(f"SELECT DISTINCT contribution_pct {shares} AND step = 0 AND factor = 'model'") == [(100,)]
    assert lab.sql(f"SELECT round(sum(contribution_pct), 6) {shares} AND step = 2 GROUP BY dataset") == [(100,)] * 3
    assert lab.count("models WHERE length(revision) = 40 AND dtype = 'float32'") == 4


@pytest.mark.skipif(not llama_cpp.available(), reason=str(llama_cpp.missing()))
def test_both_studies_through_a_launched_llama_server_match_the_local_backend(tmp_path):
    calibration = {
        "models": ["served"],
        "questions": {"per_category": 1, "categories": ["anchor", "scaling"]},
        "budgets": {"none": 0, "light": 16},
        "budget_modes": ["forced", "prompted"],
        "seeds": [1],
        "cabstop": {"check_interval": 16, "self_consistency_k": 2},
    }
    launch = {"command": [llama_cpp._binary()], "weights": str(llama_cpp._model_file(SMOL_135M)), "args": "--threads 1"}
    server = {"kind": "llama.cpp", "launch": launch, "concurrency": 2}
    lab = Lab(tmp_path, CHECKPOINTS, models=["small"], calibration=calibration)
    served = {"checkpoint": SMOL_135M, "context_length": 1024, "server": server}
    lab.set(models={"served": served}, cross_cot=WORDS | {"sources": ["served"]})
    assert "the server is ready" in lab.hlv("run").stderr
    query = "SELECT [exp(x - logsumexp) FOR x IN logits] FROM logits WHERE model = '{}' ORDER BY uid, step"
    local, remote = (np.array(lab.sql(query.format(model))) for model in ("small", "served"))
    assert local.shape == (9, 1, 3)
    np.testing.assert_allclose(remote, local, atol=0.01)
    assert lab.count("responses") == 8
    assert lab.count("responses WHERE valid") > 0
    assert not [
        each
        for each in psutil.process_iter(["cwd", "name"])
        if each.info == {"cwd": str(tmp_path), "name": "llama-server"}
    ]
