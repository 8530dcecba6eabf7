import logging
from pathlib import Path

import pytest

from hlv_assets.engine.devices import share_the_cpu

share_the_cpu()

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """Other people's data and the values recorded from the papers' code, which the repository does not ship."""
    if not (SHARED / "expected").is_dir():
        pytest.skip(f"the outside data is not at {SHARED}")
    return SHARED


@pytest.fixture(scope="session")
def checkpoints(tmp_path_factory):
    from hlv_assets_tests.projects import save_checkpoint

    return {alias: save_checkpoint(tmp_path_factory.mktemp(alias), seed) for seed, alias in enumerate("abc")}


@pytest.fixture
def lab(tmp_path, checkpoints):
    """A Cross-CoT project of two tiny models and three items, in a folder whose name needs quoting."""
    from hlv_assets_tests.projects import Lab

    return Lab(tmp_path / "it's a [lab]", checkpoints)


@pytest.fixture
def loads(monkeypatch):
    """Does model work in this process, which saves importing torch for each load, and lists (asset, model, units)."""
    from hlv_assets.pipeline import dispatch, leases, worker

    jobs = []

    def work_here(job, alias, cancelled):
        with leases.lease(job.project, alias, cancelled):
            worker.work(job, [])
        jobs.append((job.asset, alias, sum(map(len, job.keys.values()))))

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
