"""A page in a real Chromium, for the tests of the report and of the Dagster UI."""

import os
import shutil
from contextlib import contextmanager

import pytest

NAMES = ("chromium", "chromium-browser", "google-chrome")
# Chromium would otherwise call its maker's services on its own.
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-pings"]


@contextmanager
def browser_page(width=1280, height=900):
    """A Playwright page. Skips the test where Playwright or Chromium is absent."""
    playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    names = [os.environ["CHROMIUM"]] if os.environ.get("CHROMIUM") else NAMES
    executable = next(filter(None, map(shutil.which, names)), None)
    if not executable:
        pytest.skip(f"no browser at {' or '.join(names)}: put Chromium on PATH, or set CHROMIUM to its path")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=executable, args=FLAGS)
        try:
            yield browser.new_page(viewport={"width": width, "height": height})
        finally:
            browser.close()
