"""Model work in the jobs of a real Slurm."""

import os
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from hlv_assets.errors import HlvError
from hlv_assets.execution.dispatch import MODEL_SERVER
from hlv_assets.execution.materialize import materialize
from hlv_assets.execution.processes import Child, StoppedError
from hlv_assets.execution.slurm import do_model_work_in_jobs
from hlv_assets.store.locks import locked
from hlv_assets_tests.execution.slurm_cluster import single_node, slurm
from hlv_assets_tests.projects import Lab, assert_same_tables, wait_until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", autouse=True)
def cluster(tmp_path_factory):
    with single_node(tmp_path_factory.mktemp("slurm")):
        yield


@pytest.fixture
def lab(lab, caplog):
    caplog.set_level("INFO", "hlv_assets")
    lab.set(models={"a": lab.model("a", gpus=0), "b": None}, executor={"kind": "slurm"})
    return lab


@contextmanager
def driver(lab, alias="a"):
    """A model's traces, in a thread. Gives its future, and the event that cancels it."""
    cancelled, partitions = threading.Event(), [p for p in lab.plan.partitions("traces") if p.owner == alias]
    with ThreadPoolExecutor() as pool:
        try:
            yield pool.submit(do_model_work_in_jobs, lab.project, "traces", partitions, cancelled), cancelled
        finally:
            cancelled.set()


def logged(caplog, text):
    wait_until(lambda: text in caplog.text, f"the log says '{text}'", seconds=120, pause=0.05)


def jobs(caplog):
    return re.findall(r"submitted Slurm job (\d+)", caplog.text)


def state(job):
    return slurm("squeue", "--noheader", "--states=all", "--format=%T", f"--jobs={job}")


def others_at_work(lab):
    """While this lock is held, a job waits before it loads the model."""
    return locked(lab.plan.work("traces", lab.plan.partitions("traces")[0])[0].shards.lock)


def test_a_job_at_its_time_limit_saves_and_another_goes_on_from_there(tmp_path, checkpoints, caplog, monkeypatch):
    caplog.set_level("INFO", "hlv_assets")
    lab, whole = (Lab(tmp_path / name, checkpoints, models="") for name in ("""it's 100%j "a" #[lab] $x""", "whole"))
    for each in (lab, whole):
        each.set(models={"a": lab.model("a", gpus=0)}, cross_cot={"max_new_tokens": 600})
    whole.build("items", "traces")
    lab.set(executor={"kind": "slurm", "setup": ["export HLV_SAVE_SECONDS=0.05", 'env > "$XDG_CACHE_HOME/env"']})
    inherited = {"CUDA_VISIBLE_DEVICES": "7", "SLURM_ARRAY_JOB_ID": "99", "SBATCH_EXPORT": "NONE"}
    with monkeypatch.context() as patch:
        for name, value in (inherited | {"XDG_CACHE_HOME": str(tmp_path)}).items():
            patch.setenv(name, value)
        with driver(lab) as (work, _):
            wait_until(
                lambda: work.done() or list(lab.folder.glob("store/shards/*/*/unfinished/*.json")),
                "a draft",
                pause=0.02,
            )
            slurm("scancel", "--batch", "--signal=USR2", jobs(caplog)[0])  # As Slurm does before the limit.
            work.result()
    lab.build("items", "traces")
    assert len(jobs(caplog)) == 2
    assert "The work goes on in another job" in caplog.text
    assert "Resuming unfinished work" in caplog.text
    assert len(lab.saved_units()) == 3
    assert_same_tables({"traces": lab.tables()["traces"]}, {"traces": whole.tables()["traces"]})
    assert not re.search("^(CUDA_VISIBLE_DEVICES=7|SLURM_ARRAY|HLV_.*_FORK)", (tmp_path / "env").read_text(), re.M)
    assert not list(lab.folder.glob("store/slurm/*"))


def test_a_queued_job_asks_for_what_the_settings_say_and_is_cancelled_with_its_step(lab, caplog):
    settings = {"partition": "closed", "time_minutes": 90, "gpu_type": "stand-in", "cpus": 3, "memory_gb": 2}
    lab.set(models={"a": lab.model("a", replicas=2), "b": lab.model("b")})
    lab.set(executor=settings | {"max_jobs": 1, "account": "lab", "options": {"comment": """it's "$x" #1"""}})
    with driver(lab) as (work, cancelled):
        logged(caplog, "waits in Slurm's queue (PartitionDown)")
        with driver(lab, "b"):
            logged(caplog, "traces b: waiting for one of executor.max_jobs")
        (job,) = jobs(caplog)
        shown = slurm("scontrol", "show", "job", job)
        cancelled.set()
        assert isinstance(work.exception(), StoppedError)
    asked = {"TimeLimit=01:30:00", "TresPerNode=gres:gpu:stand-in:2", "CPUs/Task=3", "MinMemoryNode=2G", "Account=lab"}
    assert {*asked, "Requeue=0"} <= set(shown.replace("gres/gpu:", "gres:gpu:").split())
    assert """Comment=it's "$x" #1""" in shown
    assert state(job) == "CANCELLED"


def test_a_job_that_a_person_cancels_is_not_submitted_again(lab, caplog):
    with others_at_work(lab), driver(lab) as (work, _):
        logged(caplog, "waiting for another run of the same work")
        slurm("scancel", *jobs(caplog))
        with pytest.raises(StoppedError, match="was cancelled"):
            work.result()
    assert len(jobs(caplog)) == 1


@pytest.mark.parametrize(
    ("end", "partition", "last"), [("hang_up", "closed", "CANCELLED"), ("kill", "main", "COMPLETED")]
)
def test_no_job_outlives_its_driver(lab, caplog, end, partition, last):
    lab.set(executor={"partition": partition})
    with others_at_work(lab), MODEL_SERVER.borrow() as address:
        run = Child(address, materialize, lab.project, "traces", lab.plan.partitions("traces"))
        wait_until(lambda: run.has_ended() or re.search("PartitionDown|another run", caplog.text), "the job waits")
        getattr(run, end)()
        wait_until(lambda: state(*jobs(caplog)) == last, f"the job is {last}", seconds=60)
        run.kill()


def test_jobs_that_are_killed_and_get_nowhere_end_in_an_error_with_their_output(lab, caplog):
    lab.set(executor={"setup": ["echo no such module", "kill -9 $$"]})
    with pytest.raises(HlvError, match=r"(?s)3 Slurm jobs in a row saved no new work.*as FAILED.*no such module"):
        lab.build("traces")
    assert len(jobs(caplog)) == 3


def test_an_error_on_the_node_comes_back_as_it_is_and_gets_no_second_job(lab, caplog):
    lab.set(models={"a": {"checkpoint": "./gone", "gpus": 0}})
    with pytest.raises(HlvError, match=r"^models\.a\.checkpoint: .*gone is not a folder"):
        lab.build("traces")
    assert len(jobs(caplog)) == 1


def test_a_job_that_slurm_refuses_or_cannot_be_sent_says_why(lab, monkeypatch):
    lab.set(executor={"partition": "typo"})
    with pytest.raises(HlvError, match=r"Slurm refused the job .*[Ii]nvalid partition.* --partition=typo"):
        lab.build("traces")
    monkeypatch.setenv("PATH", os.devnull)
    with pytest.raises(HlvError, match=r"executor\.kind: `slurm` needs sbatch"):
        lab.build("traces")
