"""The Dagster UI, in a real browser."""

import re

import pytest

from hlv_assets_tests.assets.dagster_ui import ask, hlv_ui, runs
from hlv_assets_tests.browser import browser_page
from hlv_assets_tests.projects import wait_until

pytestmark = pytest.mark.slow


def launch_dialog(page, url, asset):
    page.goto(f"{url}/assets/{asset}")
    page.get_by_role("button", name="Materialize").first.click()
    return page.get_by_role("dialog")


def succeeded(page, url, earlier, count):
    """The runs after the earlier ones, once `count` of them have ended."""

    def ended():
        page.wait_for_timeout(2000)  # The page's requests go out only while Playwright is called.
        new = runs(url)[len(earlier) :]
        return new if sum(run["status"] in ("SUCCESS", "FAILURE") for run in new) >= count else None

    new = wait_until(ended, "the runs end", 150)
    assert [run["status"] for run in new] == ["SUCCESS"] * count
    return new


def test_a_partition_and_a_backfill_launched_in_the_browser_succeed(lab):
    lab.set(models={"b": None})
    lab.hlv("run")
    with hlv_ui(lab) as url, browser_page() as page:
        page.set_default_timeout(120_000)
        page.route(lambda address: not address.startswith((url, "data:", "blob:")), lambda route: route.abort())
        from_hlv_run = runs(url)
        page.goto(f"{url}/runs")
        for run in from_hlv_run:
            page.get_by_text(run["id"][:8]).first.wait_for()
        assert [run["jobName"] for run in from_hlv_run] == ["load_inputs", "write_traces", "read_traces", "summarize"]

        lab.set(models={"b": lab.model("b")})
        keys = '{assetNodeOrError(assetKey: {path: ["traces"]}) {... on AssetNode {partitionKeys}}}'
        wait_until(
            lambda: "b" in ask(url, keys)["assetNodeOrError"]["partitionKeys"], "the sensor registers b", pause=2
        )
        dialog = launch_dialog(page, url, "traces")
        dialog.get_by_role("button", name="Missing", exact=True).click()
        dialog.get_by_role("button", name=re.compile("Launch 1 run")).click()
        (partition,) = succeeded(page, url, from_hlv_run, 1)
        assert partition["tags"]["dagster/partition"] == "b"
        page.goto(f"{url}/runs/{partition['id']}")
        page.get_by_text("Success", exact=True).first.wait_for()

        dialog = launch_dialog(page, url, "logits")
        for dimension in range(2):
            dialog.get_by_role("button", name="All", exact=True).nth(dimension).click()
        dialog.get_by_role("button", name=re.compile("Launch .*backfill")).click()
        backfill = succeeded(page, url, [*from_hlv_run, partition], 2)  # One run, and so one load, per model.
        page.goto(f"{url}/runs/b/{backfill[0]['tags']['dagster/backfill']}")
        page.get_by_text("100% completed").first.wait_for()

        page.goto(f"{url}/assets/metrics?view=events")
        page.get_by_text("Show Markdown").first.click()
        assert (
            page.get_by_role("img", name="metrics").evaluate("image => image.decode().then(() => image.naturalWidth)")
            > 100
        )
    assert lab.count("(SELECT DISTINCT model, cot_source FROM logits)") == 4
