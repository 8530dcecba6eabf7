import gc
import logging
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from hlv_assets.engine.devices import share_the_cpu

share_the_cpu()
if os.environ.get("PYTEST_XDIST_WORKER"):  # Each test worker has a core, and no more.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
# A shell starts a background job with Ctrl-C ignored, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Tests kill processes and never the machine, so none can tell whether a file has reached the disk.
os.fsync = lambda descriptor: None

SHARED = Path(__file__).resolve().parents[2] / "shared"
LAB_NAME = "it's a [lab]"


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """Start both workers on slow tests, and end on those marked last. xdist gives each worker a half of the list."""
    if os.environ.get("PYTEST_XDIST_WORKER_COUNT") != "2":
        return
    last = [item for item in items if item.get_closest_marker("last")]
    slow = [item for item in items if item.get_closest_marker("slow") and item not in last]
    fast = [item for item in items if not item.get_closest_marker("slow") and item not in last]
    first_files = sorted({item.path for item in slow})[::2]
    first = [item for item in slow if item.path in first_files]
    second = [item for item in slow if item.path not in first_files]
    middle = max(len(items) // 2 - len(first), 0)
    items[:] = [*first, *fast[:middle], *second, *fast[middle:], *last]


def pytest_collection_finish(session):
    """By now torch and Dagster are imported, and the garbage collector would walk through them again and again."""
    gc.freeze()
    gc.set_threshold(50_000)
    # DuckDB's small queries are faster on one core. Slow tests start whole runs, which can use both.
    worker = os.environ.get("PYTEST_XDIST_WORKER")
    if worker and sys.platform == "linux" and not any(item.get_closest_marker("slow") for item in session.items):
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, [cores[int(worker.removeprefix("gw")) % len(cores)]])


@pytest.fixture(scope="session")
def shared():
    """Other people's data and the values recorded from the papers' code, which the repository does not ship."""
    if not (SHARED / "expected").is_dir():
        pytest.skip(f"the outside data is not at {SHARED}")
    return SHARED


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """Fills a folder once for the whole test run, whichever of its workers asks first."""
    from filelock import FileLock

    base = tmp_path_factory.getbasetemp()
    common = base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base

    def make(name, fill):
        folder, done = common / name, common / f"{name}.done"
        with FileLock(common / f"{name}.lock"):
            if not done.exists():
                shutil.rmtree(folder, ignore_errors=True)
                fill(folder)
                done.touch()
        return folder

    return make


@pytest.fixture(scope="session")
def fork_servers():
    """Keeps both open, so that no run of a test imports torch or Dagster again."""
    from hlv_assets.execution.dispatch import MODEL_SERVER
    from hlv_assets.execution.run_server import RUN_SERVER

    with MODEL_SERVER.open(), RUN_SERVER.open():
        yield


@pytest.fixture(scope="session")
def checkpoints(once, fork_servers):
    from hlv_assets_tests.projects import save_checkpoint

    return {
        alias: once(alias, lambda folder, seed=seed: save_checkpoint(folder, seed)) for seed, alias in enumerate("abc")
    }


@pytest.fixture
def lab(tmp_path, checkpoints):
    """A Cross-CoT project of two tiny models and three items, in a folder whose name needs quoting."""
    from hlv_assets_tests.projects import Lab

    return Lab(tmp_path / LAB_NAME, checkpoints)


@pytest.fixture
def built(once, tmp_path, checkpoints):
    """A copy of `lab` with all but the report built, without Dagster."""
    from hlv_assets_tests.projects import Lab

    return Lab.copy_of(once("built", lambda folder: Lab(folder, checkpoints).build()), tmp_path / LAB_NAME, checkpoints)


@pytest.fixture
def finished(once, tmp_path, checkpoints):
    """A copy of `lab` with both studies, of which `a` alone takes the second, after `hlv run`."""
    from hlv_assets_tests.projects import CALIBRATION, Lab

    def fill(folder):
        Lab(folder, checkpoints, calibration=CALIBRATION | {"models": ["a"]}).run()

    return Lab.copy_of(once("finished", fill), tmp_path / LAB_NAME, checkpoints)


@pytest.fixture
def loads(monkeypatch):
    """Does model work in this process, and lists (asset, model, units)."""
    from hlv_assets.execution import dispatch, leases, model_process

    jobs = []

    def work_here(job, alias, cancelled):
        with leases.lease(job.project, alias, cancelled, job.model):
            failure = model_process.work(job)
        jobs.append((job.asset, alias, sum(map(len, job.keys.values()))))
        return failure

    monkeypatch.setattr(dispatch, "_run_child", work_here)
    return jobs


@pytest.fixture
def cli(capsys):
    """Runs `hlv` in this process, and returns what it printed."""
    from hlv_assets.cli import main

    def run(*args, status=0):
        capsys.readouterr()
        code = main([str(arg) for arg in args])
        printed = capsys.readouterr()
        assert code == status, printed.err
        assert "Traceback" not in printed.err or "debug" in args, printed.err
        return printed

    yield run
    logging.getLogger("hlv_assets").handlers.clear()
    logging.getLogger("hlv_assets").setLevel(logging.NOTSET)


@pytest.fixture
def serve():
    """Starts loopback stand-ins for servers, from a mapping of paths to functions."""
    from hlv_assets_tests.engine.server.stand_ins import StandIn

    servers = []

    def start(routes):
        servers.append(StandIn(routes))
        return servers[-1]

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
