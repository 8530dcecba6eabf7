"""An asset's code version follows its own code."""

import subprocess
import sys

import pytest

from hlv_assets.planning import code_version as module
from hlv_assets.planning.graph import ASSETS, STUDY_OF

CROSS_COT = {name for name, study in STUDY_OF.items() if study.name == "cross_cot"}
INTERVALS = {"calibration", "drift", "lock_in", "stopping", "step_calibration"}


def versions():
    return {name: module.code_version.__wrapped__(name) for name in ASSETS}


@pytest.mark.parametrize(
    ("file", "affected"),
    [
        ("report/templates/report.css", {"report"}),
        ("cross_cot/report/templates/items.js", {"report"}),
        ("cross_cot/report/terms.py", {"report"}),
        ("calibration/report/findings.py", {"report"}),
        ("cross_cot/analysis/grid.py", {"anova"}),
        ("cross_cot/prefixes.py", {"prefixes", "report"}),
        ("cross_cot/sql/sentence_effects.sql", {"sentence_effects"}),
        ("cross_cot/sql/logits_from_readings.sql", {"logits"}),
        ("cross_cot/sql/confidences.sql", {"step_calibration"}),
        ("cross_cot/sql/macros.sql", {*CROSS_COT, "contrasts", "report"}),
        (
            "calibration/answers/numbers.py",
            {"responses", *INTERVALS - {"step_calibration"}, "questions", "contrasts", "report"},
        ),
        ("calibration/sql/lock_in.sql", {"lock_in"}),
        ("calibration/report/selective.py", {"report"}),
        ("stats/ece.py", {*INTERVALS, "questions", "responses", "contrasts", "report"}),
        ("engine/chat.py", set()),
    ],
)
def test_an_edit_changes_the_versions_of_the_assets_that_use_the_file(file, affected, monkeypatch):
    before, read = versions(), module._read
    monkeypatch.setattr(module, "_read", lambda path: read(path) + ("\n" if path.match(file) else ""))
    assert {name for name, version in versions().items() if version != before[name]} == affected


def test_another_process_finds_the_same_versions():
    code = f"from {module.__name__} import ASSETS, code_version; print(*map(code_version, ASSETS))"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert printed.split() == list(versions().values())
