"""The Dagster UI, in a real browser."""

import re
import signal
from contextlib import contextmanager, suppress

import psutil
import pytest

from hlv_assets.store.locks import is_free
from hlv_assets_tests.assets.dagster_ui import (
    LOCATION,
    ask,
    hlv_ui,
    launch,
    link_to,
    request,
    runs,
    served_assets,
    signed_in,
)
from hlv_assets_tests.assets.record import Dagster
from hlv_assets_tests.browser import browser_page
from hlv_assets_tests.projects import free_port, wait_until

pytestmark = pytest.mark.slow


@contextmanager
def ui_page(lab):
    with hlv_ui(lab) as url, browser_page(1500, 1000) as page:
        page.set_default_timeout(120_000)
        page.context.route(lambda address: not address.startswith((url, "data:", "blob:")), lambda route: route.abort())
        page.goto(link_to(url))
        yield url, page


def until(page, condition, what):
    """The page's requests go out only while Playwright is called."""
    return wait_until(lambda: page.wait_for_timeout(1500) or condition(), what, pause=0)


def materialize_all(page, url, dimensions=0):
    """Launch a backfill from the page, with all partitions in each of the dialog's `dimensions`, and await its end.

    The dialog shows its buttons before it has the partitions, and resets the selection when they come. So every
    click is repeated until it has had its effect.
    """
    from playwright.sync_api import TimeoutError as NotClickableError

    dialog = page.get_by_role("dialog")

    def backfills():
        query = "{partitionBackfillsOrError {... on PartitionBackfills {results {id status}}}}"
        return ask(url, query)["partitionBackfillsOrError"]["results"]

    def click_launch():
        with suppress(NotClickableError):
            if not dialog.count():
                page.get_by_role("button", name="Materialize all").click(timeout=10_000)
            for dimension in range(dimensions):
                dialog.get_by_role("button", name="All", exact=True).nth(dimension).click(timeout=10_000)
            dialog.get_by_role("button", name=re.compile("Launch .*backfill")).click(timeout=3_000)
        page.wait_for_timeout(500)
        return launches

    launches = []
    page.on(
        "request", lambda sent: "mutation LaunchPartitionBackfill" in (sent.post_data or "") and launches.append(sent)
    )
    wait_until(click_launch, "the dialog launches a backfill", seconds=120, pause=0)
    until(page, backfills, "the backfill is stored")
    page.goto("about:blank")  # The UI's polling and spinners would take a core from the runs.
    return wait_until(lambda: next((b for b in backfills() if b["status"] != "REQUESTED"), None), "it ends", pause=2)


def ended(url, job):
    return any(run["jobName"] == job and run["status"] in ("SUCCESS", "FAILURE") for run in runs(url))


def is_unsynced(page, url, asset, partition):
    page.goto(f"{url}/assets/{asset}?view=partitions&partition={partition}")
    page.get_by_text("Materialized", exact=True).last.wait_for()
    page.wait_for_load_state("networkidle")
    return page.get_by_text("Unsynced").count() > 0


@pytest.mark.last
def test_a_new_cue_shows_as_stale_and_materializing_clears_it(finished):
    lab = finished
    with ui_page(lab) as (url, page):
        assert not is_unsynced(page, url, "logits", "b|a")
        lab.set(cross_cot={"cue": "So the Answer is:"})
        page.goto(f"{url}/assets/anova?view=lineage")
        page.get_by_text("Unsynced").first.wait_for()
        until(page, lambda: is_unsynced(page, url, "logits", "b|a"), "the cell shows as stale")
        assert not is_unsynced(page, url, "traces", "a")
        page.goto(f"{url}/assets/settings/logits?view=events")
        page.get_by_text("cue (reader b)").first.wait_for()

        page.goto(f"{url}/assets/hlv_yaml?view=checks&checkDetail=up_to_date")
        page.get_by_role("row", name=re.compile(r"logits b base .* changed:\scue")).wait_for()

        page.goto(f"{url}/assets/logits?view=lineage&lineageScope=downstream&lineageDepth=3")
        backfill = materialize_all(page, url, dimensions=2)
        assert backfill["status"] == "COMPLETED_SUCCESS"
        own = [run for run in runs(url) if run["tags"].get("dagster/backfill") == backfill["id"]]
        # One load per model. The steps that need none may take one run or two, as the daemon's ticks fall.
        reading = (run for run in own if {"path": ["logits"]} in run["assetSelection"])
        assert sorted(run["tags"]["model"] for run in reading) == ["a", "b"]
        assert not is_unsynced(page, url, "logits", "b|a")

        page.goto(f"{url}/assets/metrics?view=events")
        plot = page.get_by_role("img", name="metrics")
        assert plot.evaluate("image => image.decode().then(() => image.naturalWidth)") > 100
        page.goto(f"{url}/assets/report?view=events")
        with page.expect_popup() as opened:
            page.get_by_role("link", name="/report.html", exact=True).click()
        opened.value.get_by_role("heading", name="Findings").wait_for()
    with Dagster(lab) as dagster:
        assert dagster.not_fresh() == {}


@pytest.mark.last
def test_materialize_all_with_a_missing_folder_fails_only_that_model(finished):
    lab = finished
    lab.set(models={"gone": {"checkpoint": "./gone"}}, calibration={"models": ["a", "gone"]}, bootstrap={"seed": 1})
    with ui_page(lab) as (url, page):
        page.goto(f"{url}/asset-groups/")
        assert materialize_all(page, url)["status"] == "COMPLETED_FAILED"
        wait_until(lambda: ended(url, "backfill"), "the other models' tables are built", pause=2)
        assert lab.sql("SELECT max(n_cells) FROM anova") == [(4,)]
        assert "Work is left for gone" in request("GET", url, "report.html").text
        page.goto(f"{url}/assets/anova?view=events")
        page.get_by_role("row", name="lacks results of gone").wait_for()
        page.goto(f"{url}/assets/logits?view=partitions")
        page.get_by_text("Failed (2)").wait_for()
        page.get_by_text("Materialized (4)").wait_for()
        with Dagster(lab) as dagster:
            assert {"traces of gone", "responses of gone"} <= dagster.failed()
            assert [name for name in dagster.failed() if "gone" not in name] == []
            assert [name for name in dagster.not_fresh() if "gone" not in name] == []

            lab.set(models={"gone": None}, calibration={"models": ["a"]})
            until(page, lambda: not dagster.failed(), "the sensor removes the model")
            page.reload()
            page.get_by_text("Failed (0)").wait_for()


@pytest.mark.last
def test_the_graph_follows_the_settings(finished):
    with hlv_ui(finished) as url:
        assert "rollouts" not in served_assets(url)
        finished.set(cross_cot={"rollouts": {}}, calibration=None)
        wait_until(lambda: "rollouts" in served_assets(url), "the UI shows the new part", pause=1)
        assert "responses" not in served_assets(url)


@pytest.mark.parametrize("stop", ["cancel", signal.SIGINT, signal.SIGTERM])
def test_stopping_a_backfill_of_dagsters_leaves_nothing_running(slow_lab, stop):
    lab = slow_lab
    lab.set(calibration=None, cross_cot={"replicates": 100})
    lab.build("items")
    asked = '{assetSelection: [{path: ["traces"]}, {path: ["prefixes"]}], partitionNames: ["a"]}'
    with lab.start("ui", "--port", free_port(), HLV_SAVE_SECONDS="0.5") as ui, Dagster(lab) as dagster:
        served_assets(url := signed_in(ui))
        wanted = "{... on LaunchBackfillSuccess {backfillId}}"
        query = f"mutation {{launchPartitionBackfill(backfillParams: {asked}) {wanted}}}"
        backfill = ask(url, query)["launchPartitionBackfill"]["backfillId"]
        wait_until(lab.shards, "some traces are saved")
        lab.set(cross_cot={"rollouts": {}})  # The run outlives the definitions that it started from.
        wait_until(lambda: "rollouts" in served_assets(url), "the UI shows the new part", pause=1)
        if stop == "cancel":
            ask(url, f'mutation {{cancelPartitionBackfill(backfillId: "{backfill}") {{__typename}}}}')
            wait_until(lambda: all(run.is_finished for run in dagster.runs()), "its run ends", pause=1)
            wait_until(lambda: not dagster.instance.event_log_storage.get_concurrency_run_ids(), "its slot is free")
        else:
            family = psutil.Process(ui.pid).children(recursive=True)
            ui.send_signal(stop)
            ui.wait(90)
            assert psutil.wait_procs(family, timeout=30)[1] == []
        assert {run.status.name for run in dagster.runs() if run.tags.get("dagster/backfill")} == {"CANCELED"}
        assert dagster.instance.event_log_storage.get_concurrency_run_ids() == set()
        wait_until(lambda: is_free(next(lab.folder.glob("store/shards/traces/*.lock"))), "the model stops", seconds=30)
        assert "Traceback" not in ui.output()
    assert 0 < len(lab.saved_units()) < 1600


@pytest.mark.last
def test_the_terminal_gets_no_debug_lines_and_a_typo_once_and_ctrl_c_ends_it_all(finished):
    lab, port = finished, free_port()
    (lab.folder / "report.html").unlink()
    with lab.start("ui", "--port", port) as ui:
        url = signed_in(ui)
        assert request("GET", url, "report.html").status_code == 404
        launch(url, "summarize")
        wait_until(lambda: request("GET", url, "report.html").is_success, "there is a report", pause=1)
        wait_until(lambda: all(run["status"] == "SUCCESS" for run in runs(url)), "the run ends", pause=1)

        lab.set(cross_cot={"num_chunk": 3})
        sensor = f'sensorOrError(sensorSelector: {{{LOCATION}, sensorName: "keep_current"}})'
        ticks = "{" + sensor + "{... on Sensor {sensorState {ticks(statuses: [FAILURE]) {id}}}}}"
        wait_until(lambda: len(ask(url, ticks)["sensorOrError"]["sensorState"]["ticks"]) > 1, "two ticks fail", pause=1)
        family = psutil.Process(ui.pid).children(recursive=True)
        ui.send_signal(signal.SIGINT)
        assert ui.wait(60) == 0
        assert psutil.wait_procs(family, timeout=30)[1] == []
    assert ui.output().count("Did you mean 'num_chunks'") == 1
    assert not re.search("DEBUG|Traceback", ui.output())
