"""The schedule and the sensor."""

import dagster as dg
import pytest

from hlv_assets.assets.automation import backfill_schedule
from hlv_assets.assets.resources import ProjectResource
from hlv_assets.pipeline.failures import record_failure
from hlv_assets_tests.assets.dagster_ui import hlv_ui, runs
from hlv_assets_tests.projects import CALIBRATION, wait_until


@pytest.mark.slow
def test_a_model_added_while_the_daemon_runs_is_backfilled_and_old_rows_stay(lab, loads):
    lab.set(models={"b": None}, calibration=CALIBRATION, schedule={"cron": "* * * * *"})
    lab.build()
    tables = ("traces", "logits", "metrics", "responses", "calibration")
    before, old_shards = {name: lab.sql(f"FROM {name}") for name in tables}, lab.shards()
    with hlv_ui(lab) as url:
        lab.set(models={"b": lab.model("b")})
        report = lab.folder / "report.html"
        wait_until(lambda: lab.sql("SELECT max(n_cells) FROM anova") == [(4,)], "the ANOVA has b", 600, pause=2)
        wait_until(lambda: report.exists() and runs(url)[-1]["status"] == "SUCCESS", "the report is written", pause=2)
        launched = [run for run in runs(url) if run["jobName"] in ("write_traces", "read_traces", "answer_questions")]
    assert [run["status"] for run in launched] == ["SUCCESS"] * 4
    assert lab.sql("SELECT DISTINCT model FROM calibration ORDER BY ALL") == [("a",), ("b",)]
    assert old_shards < lab.shards()
    for name, rows in before.items():
        assert set(map(repr, rows)) < set(map(repr, lab.sql(f"FROM {name}")))


def test_the_schedule_gives_a_failing_model_up_until_its_settings_change(lab, loads):
    lab.set(models={"b": None}, schedule={"max_attempts": 2})
    lab.build()
    lab.set(models={"b": {"checkpoint": "./gone"}}, cross_cot={"readers": ["a"]})
    lab.build("items", "anova", "report")

    def tick():
        resources = {"project": ProjectResource(folder=str(lab.folder))}
        with dg.instance_for_test() as instance, dg.build_schedule_context(instance, resources=resources) as context:
            return backfill_schedule(lab.project.config.schedule)(context)

    for _ in range(2):
        assert isinstance(tick(), dg.RunRequest)
        record_failure(lab.project, "traces", "b", "no such folder")
    assert "traces of b keeps failing: no such folder" in tick().skip_message
    lab.set(models={"b": lab.model("b")})
    assert isinstance(tick(), dg.RunRequest)
