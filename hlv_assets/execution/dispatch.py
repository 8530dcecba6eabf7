"""Runs a model's missing work in child processes, each on the devices that it has leased."""

import logging
import shutil
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from hlv_assets.errors import HlvError
from hlv_assets.execution.fork_server import before_hang_up
from hlv_assets.execution.leases import CancelledError, acquire, lease
from hlv_assets.execution.model_process import Job, work
from hlv_assets.execution.processes import SAVING_SECONDS, Child, ForkServer
from hlv_assets.execution.server_process import outlast_servers
from hlv_assets.planning.graph import ASSETS
from hlv_assets.planning.identity import copies, pin
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.project import Project
from hlv_assets.studies.base import ModelAsset, Partition

log = logging.getLogger(__name__)

MODEL_SERVER = ForkServer((work.__module__, "hlv_assets.engine.preload"), "HLV_MODEL_FORK_SERVER")
"""For models on the CPU or behind a server. It spares each of them the seconds that torch and transformers take."""

_GPU_SERVER = ForkServer()
"""CUDA reads its devices once and does not survive a fork, so a model on GPUs imports everything itself."""


class UnitsFailedError(HlvError):
    """Some units have no result. All the others are stored."""


def do_model_work(project: Project, asset: str, partitions: Sequence[Partition], cancelled: threading.Event) -> None:
    """Compute what is missing in partitions that all belong to one model. It is loaded only if anything is."""
    alias = partitions[0].owner
    pin(project, alias)
    project.layout.create()
    plan = Plan(project)
    works = [each for partition in partitions for each in plan.work(asset, partition)]
    if not works:
        return
    model, shard_sets = works[0].model, {each.shards.fingerprint: each.shards for each in works}
    with ExitStack() as held:
        for name, shards in sorted(shard_sets.items()):
            waiting = f"{asset} {alias}: waiting for another run of the same work"
            acquire({name: shards.lock}, 1, held, cancelled, waiting)
            shards.label(alias)
        shares = split_work(Plan(project), asset, partitions, copies(alias, model.config))
        if shares:
            model.check_files()
        labels = [f"{asset} {alias}" + (f" (replica {n + 1})" if len(shares) > 1 else "") for n in range(len(shares))]
        jobs = [
            Job(project, asset, partitions, keys, label, model.config)
            for keys, label in zip(shares, labels, strict=True)
        ]
        with ThreadPoolExecutor(max(len(jobs), 1)) as pool:
            failures = list(filter(None, pool.map(lambda job: _run_child(job, alias, cancelled), jobs)))
        if failures:
            raise UnitsFailedError("\n".join(failures))
        for shards in shard_sets.values():
            shutil.rmtree(shards.drafts, ignore_errors=True)


def split_work(plan: Plan, asset: str, partitions: Sequence[Partition], replicas: int) -> list[dict[str, list[str]]]:
    """A model's missing keys in even shares for its replicas, none empty, by the fingerprint of their settings."""
    definition, groups = ASSETS[asset], dict[tuple[str, str], dict[str, None]]()
    assert isinstance(definition, ModelAsset)
    for partition in partitions:
        for needed in plan.work(asset, partition):
            for key in needed.missing:
                group = definition.work.group(plan.study(asset), partition, key)
                groups.setdefault((needed.shards.fingerprint, group), {})[key] = None
    shares: list[dict[str, list[str]]] = [{} for _ in range(min(replicas, len(groups)))]
    for number, ((settings, _), keys) in enumerate(groups.items()):
        shares[number % replicas].setdefault(settings, []).extend(keys)
    return shares


def _run_child(job: Job, alias: str, cancelled: threading.Event) -> str | None:
    with (
        lease(job.project, alias, cancelled, job.model) as gpus,
        (_GPU_SERVER if gpus else MODEL_SERVER).borrow() as address,
    ):
        if gpus:
            log.info(f"{job.label}: leased GPU {', '.join(gpus)}")
        child = Child(address, work, job, environment={"CUDA_VISIBLE_DEVICES": ",".join(gpus)})
        ended = threading.Event()

        def let_it_save() -> None:
            """A scheduler ends a whole job once its first process has gone, so each process outlasts its children."""
            child.hang_up()
            ended.wait(SAVING_SECONDS)

        before_hang_up.append(let_it_save)
        while not child.has_ended(0.2):
            if cancelled.is_set():
                child.hang_up()
        outlast_servers(child.pid)
        ended.set()
        before_hang_up.remove(let_it_save)
        if cancelled.is_set():
            raise CancelledError
        return child.result(f"{job.label}: the model's process")
