"""Each private interface of a library that we lean on is still there, and still used as we assume."""

import inspect
from contextlib import nullcontext
from pathlib import Path

import dagster as dg
import pytest
import submitit
import torch
from dagster._core.execution.plan import active
from dagster._daemon import backfill

from hlv_assets.assets import internals
from hlv_assets.assets.record import own_events
from hlv_assets.engine.local.kernels import cpu_products, using
from hlv_assets.execution.slurm_commands import _Executor
from hlv_assets_tests.projects import ROOT


def test_dagsters_private_modules_are_imported_in_one_place():
    sources = {path.name: path.read_text() for path in (ROOT / "hlv_assets").rglob("*.py")}
    assert [name for name, text in sources.items() if "from dagster._" in text] == ["internals.py"]


def test_dagster_still_reads_the_pauses_that_we_replace():
    assert ".interval_to_next_pending_claim_check()" in inspect.getsource(active)
    assert "    from dagster._daemon.controller import DEFAULT_DAEMON_INTERVAL_SECONDS" in inspect.getsource(backfill)


def test_dagster_takes_its_sqlite_engines_from_us(tmp_path):
    internals.speed_up_sqlite()
    with dg.DagsterInstance.from_config(str(tmp_path)) as instance:
        for query in (instance.get_runs, instance.get_asset_keys):
            query()
            hits = internals._cached_engine.cache_info().hits
            query()
            assert internals._cached_engine.cache_info().hits > hits


@pytest.mark.parametrize("is_ours", [True, False])
def test_dagster_records_no_event_of_its_own_when_told_so(is_ours):
    @dg.asset
    def one(context):
        with own_events(context) if is_ours else nullcontext():
            yield dg.MaterializeResult()

    assert len(dg.materialize([one]).get_asset_materialization_events()) == (0 if is_ours else 1)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")
def test_torch_still_multiplies_with_onednn():
    linear, rows = torch.nn.Linear(8, 4), torch.randn(3, 8)
    with torch.no_grad():
        expected = linear(rows)
        with using(cpu_products(linear)), torch.profiler.profile() as profile:
            torch.testing.assert_close(linear(rows), expected)
    assert "mkldnn::_linear_pointwise" in {event.name for event in profile.events()}


def test_submitit_still_asks_us_for_the_command():
    assert "self._make_submission_command(" in inspect.getsource(submitit.SlurmExecutor._submit_command)
    executor = object.__new__(_Executor)
    executor._flags = ["--time=5"]
    assert executor._make_submission_command(Path("job.sh"))[-3:] == ["sbatch", "--time=5", "job.sh"]
