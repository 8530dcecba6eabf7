"""Time the report's views in a real browser, in the file and under `hlv explore`, on a grid of the paper's size."""

import argparse
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median

import psutil
from playwright.sync_api import Page, sync_playwright

from benchmarks.scale import HLV, MODELS, make_project
from hlv_assets.execution.tables import refresh

WORDS, RUNS = 700, 5
_PAINTED = "() => new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
_SHOWN = "() => document.getElementById('view').dataset.shows === location.hash"
_SCORES = "view=scores&dataset=three-way-1"
# A run's number picks other data, so that the page has not loaded it before.
_MODES = ("linear", "softmax", "tempered", "proportional")


def _go(page: Page, address: str) -> None:
    page.evaluate("(address) => { location.hash = address }", address)
    page.wait_for_function(_SHOWN)


def _search(page: Page, words: str) -> None:
    page.get_by_label("Search").fill(words)
    page.wait_for_function(_SHOWN)


def _open_item(page: Page, run: int) -> None:
    page.locator(".listing a").nth(run).dispatch_event("click")
    page.locator(".trace").wait_for()


def actions(page: Page, run: int) -> Iterator[tuple[str, Callable[[], object]]]:
    mode = f"probability_mode={_MODES[run % len(_MODES)]}"
    yield "Scores by step, 49 curves", partial(_go, page, f"{_SCORES}&{mode}")
    yield "Another metric", partial(_go, page, f"{_SCORES}&{mode}&metric=accuracy")
    yield "Before and after tempering, 147 curves", partial(_go, page, f"{_SCORES}&topic=tempering")
    yield "Compare two datasets' curves", partial(_go, page, f"view=compare&{mode}&a.dataset=two-way")
    yield "The list of items", partial(_go, page, "view=items")
    yield "Search, in the traces too", partial(_search, page, f"way {run + 1}")
    yield "Sort, for one reader", partial(_go, page, f"view=items&sort=flips.down&model={MODELS[run]}")
    yield "Open an item", partial(_open_item, page, run)


def time_views(page: Page, url: str) -> dict[str, list[float]]:
    """Each run loads the page anew, so that it has nothing cached."""
    seconds: dict[str, list[float]] = {}
    for run in range(RUNS):
        page.goto("about:blank")
        load = ("Open the page", lambda: (page.goto(url), page.wait_for_function(_SHOWN)))
        for name, act in (load, *actions(page, run)):
            start = time.monotonic()
            act()
            page.evaluate(_PAINTED)
            seconds.setdefault(name, []).append(time.monotonic() - start)
    return seconds


@contextmanager
def served(root: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    start, command = time.monotonic(), [*HLV, "explore", "--project", str(root), "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            if not (server.stdout and (line := server.stdout.readline())):
                raise SystemExit(f"{command} failed")
            print(f"`hlv explore` starts in {time.monotonic() - start:.1f} s.")
            yield line.decode().split()[-1]
            print(f"It ends with {psutil.Process(server.pid).memory_info().rss / 1e9:.2f} GB of memory.")
        finally:
            server.terminate()


def measure(root: Path) -> None:
    if not (root / "hlv.yaml").exists():
        refresh(make_project(root, 1, WORDS))
    (root / "report.html").unlink(missing_ok=True)
    start = time.monotonic()
    subprocess.run([*HLV, "report", "--project", str(root)], check=True, stdout=subprocess.DEVNULL)
    size = (root / "report.html").stat().st_size
    print(f"`hlv report` writes {size / 1e6:.1f} MB in {time.monotonic() - start:.1f} s.")
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        in_file = time_views(page, (root / "report.html").as_uri())
        with served(root) as url:
            explored = time_views(page, url)
    print("| Action | In the file: median s | Slowest | `hlv explore`: median s | Slowest |\n|---|---|---|---|---|")
    for name in in_file:
        figures = (f"{summary(side[name]):.2f}" for side in (in_file, explored) for summary in (median, max))
        print(f"| {name} | {' | '.join(figures)} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.explore", description=__doc__)
    parser.add_argument("--keep", type=Path, metavar="DIR", help="build the project here, or use the one that is here")
    with tempfile.TemporaryDirectory() as folder:
        root = (parser.parse_args().keep or Path(folder)).resolve()
        root.mkdir(exist_ok=True)
        measure(root)


if __name__ == "__main__":
    main()
