"""An edit to one part's code rebuilds its tables and those downstream, and no others."""

import shutil
import subprocess
import sys

import pytest

from hlv_assets.planning.code_version import code_of, code_version
from hlv_assets.planning.graph import ASSETS, STUDY_OF
from hlv_assets_tests.projects import ROOT

CROSS_COT = {name for name, study in STUDY_OF.items() if study.name == "cross_cot"}
CALIBRATION = STUDY_OF.keys() - CROSS_COT
BOTH = {"contrasts", "report"}


@pytest.mark.parametrize(
    ("file", "affected"),
    [
        ("report/templates/report.css", {"report"}),
        ("studies/cross_cot/report/templates/items.js", {"report"}),
        ("studies/cross_cot/rollouts/report.py", {"report"}),
        ("studies/cross_cot/rollouts/cuts.py", {"rollouts", "rollout_cuts", *BOTH}),
        ("studies/cross_cot/estimates/estimates.sql", {"estimates", "estimate_metrics", *BOTH}),
        ("studies/cross_cot/items/download.py", {"items", *BOTH}),
        ("studies/cross_cot/traces/assets.py", CROSS_COT - {"items"} | BOTH),
        ("studies/cross_cot/analysis/macros.sql", CROSS_COT | BOTH),
        ("studies/calibration/judge/work.py", CALIBRATION - {"questions"} | BOTH),
        ("studies/calibration/stopping/rules.py", {"stopping", *BOTH}),
        ("stats/ece.py", set(ASSETS)),
        ("engine/chat.py", set()),
    ],
)
def test_the_assets_that_rest_on_a_file(file, affected):
    assert (path := ROOT / "hlv_assets" / file).exists()
    assert {name for name in ASSETS if path in code_of(name)} == affected


def test_a_copy_of_the_code_has_the_same_versions_but_for_the_assets_that_were_edited(tmp_path):
    for name in ("hlv_assets", "sql"):
        shutil.copytree(ROOT / name, tmp_path / name)
    with (tmp_path / "hlv_assets/studies/cross_cot/orders/letters.sql").open("a") as file:
        file.write("\n")
    code = "from hlv_assets.planning.code_version import ASSETS, code_version; print(*map(code_version, ASSETS))"
    printed = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    versions = zip(ASSETS, printed.stdout.split(), strict=True)
    assert {name for name, version in versions if version != code_version(name)} == {"order_effects", *BOTH}
