"""Two reports in a real browser: that of a small real run, and that of a synthetic 7 x 7 grid."""

from contextlib import closing

import pytest

from hlv_assets.store.database import open_database
from hlv_assets_tests.browser import browser_page
from hlv_assets_tests.projects import TABLES
from hlv_assets_tests.report import stores
from hlv_assets_tests.report.browser.projects import real_run, seven_by_seven
from hlv_assets_tests.report.browser.tab import Tab


@pytest.fixture(scope="package")
def chromium():
    with browser_page() as page:
        yield page.context.browser


@pytest.fixture(scope="package")
def real(once, checkpoints):
    folder = once("real report", lambda folder: real_run(folder, checkpoints))
    with open_database(folder / "results.duckdb") as con:
        yield folder, con


@pytest.fixture(scope="package")
def synthetic(once):
    folder, con = once("7 x 7 report", seven_by_seven), stores.empty_store()
    for name in TABLES:
        con.read_parquet(str(folder / f"{name}.parquet")).insert_into(name)
    return folder, con


@pytest.fixture
def open_tab(chromium):
    """Opens a page. The test fails if it logs anything, opens a dialog, or requests anything from elsewhere."""
    tabs = []
    with closing(chromium.new_context(viewport={"width": 1280, "height": 900})) as context:
        yield lambda url, con=None: tabs.append(Tab(context.new_page(), url, con)) or tabs[-1]
    assert [problem for tab in tabs for problem in tab.problems] == []


@pytest.fixture(params=["real", "synthetic"])
def tab(request, open_tab):
    folder, con = request.getfixturevalue(request.param)
    return open_tab((folder / "report.html").as_uri(), con)
