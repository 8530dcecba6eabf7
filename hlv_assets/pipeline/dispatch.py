"""Runs a model's missing work in child processes, each on the devices that it has leased."""

import json
import logging
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from hlv_assets.errors import HlvError
from hlv_assets.pipeline.graph import Partition
from hlv_assets.pipeline.identity import pin
from hlv_assets.pipeline.leases import CancelledError, acquire, copies, lease
from hlv_assets.pipeline.model_work import Job, deal
from hlv_assets.pipeline.plan import Plan
from hlv_assets.pipeline.project import Project

log = logging.getLogger(__name__)


def do_model_work(project: Project, asset: str, partitions: Sequence[Partition], cancelled: threading.Event) -> None:
    """Compute what is missing in partitions that all belong to one model. It is loaded only if anything is."""
    alias = partitions[0].owner
    pin(project, alias)
    project.layout.create()
    plan = Plan(project)
    shelves = {w.shelf.fingerprint: w.shelf for partition in partitions for w in plan.work(asset, partition)}
    with ExitStack() as held:
        for name, shelf in sorted(shelves.items()):
            acquire(
                {name: shelf.lock}, 1, held, cancelled, f"{asset} {alias}: waiting for another run of the same work"
            )
            shelf.label(alias)
        shares = deal(Plan(project), asset, partitions, copies(alias, project.config.models[alias]))
        labels = [f"{asset} {alias}" + (f" (replica {n + 1})" if len(shares) > 1 else "") for n in range(len(shares))]
        jobs = [Job(project, asset, partitions, keys, label) for keys, label in zip(shares, labels, strict=True)]
        with ThreadPoolExecutor(max(len(jobs), 1)) as pool:
            list(pool.map(lambda job: _run_child(job, alias, cancelled), jobs))


def _run_child(job: Job, alias: str, cancelled: threading.Event) -> None:
    with lease(job.project, alias, cancelled) as gpus, tempfile.TemporaryFile() as stderr:
        if gpus:
            log.info(f"{job.label}: leased GPU {', '.join(gpus)}")
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", "hlv_assets.pipeline.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env=os.environ | {"CUDA_VISIBLE_DEVICES": ",".join(gpus)},
            start_new_session=True,  # Ctrl-C reaches it as a closed pipe, so that it saves before it exits.
        )
        assert child.stdin and child.stdout
        with suppress(BrokenPipeError):
            pickle.dump(job, child.stdin)
            child.stdin.flush()
        threading.Thread(target=_hang_up_if_cancelled, args=(child, cancelled), daemon=True).start()
        reason = None
        for level, message in map(json.loads, child.stdout):
            if level == logging.CRITICAL:
                reason = message
            else:
                log.log(level, message)
        if child.wait() == 0:
            return
        if cancelled.is_set():
            raise CancelledError
        stderr.seek(0)
        raise HlvError(reason or _crash(job, child.returncode, stderr.read().decode(errors="replace")))


def _hang_up_if_cancelled(child: subprocess.Popen[bytes], cancelled: threading.Event) -> None:
    while child.poll() is None and not cancelled.wait(0.2):
        pass
    with suppress(BrokenPipeError):
        assert child.stdin
        child.stdin.close()


def _crash(job: Job, status: int, stderr: str) -> str:
    if status < 0:
        return f"{job.label}: the model's process was killed by signal {-status}, as happens when memory runs out."
    log.debug(stderr)
    last_line = "".join(stderr.strip().splitlines()[-1:])
    return f"{job.label}: the model's process failed: {last_line} (--log-level debug shows its traceback)"
