"""Runs a model's missing work in child processes, each on the devices that it has leased."""

import logging
import shutil
import threading
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple, TypeVar

from hlv_assets.config.models import ModelConfig
from hlv_assets.errors import HlvError
from hlv_assets.execution.fork_server import SAVING_SECONDS, finished_before_exit
from hlv_assets.execution.leases import CancelledError, acquire, lease
from hlv_assets.execution.model_process import Job, work, work_without_model
from hlv_assets.execution.processes import Child, ForkServer
from hlv_assets.execution.server_process import outlast_servers
from hlv_assets.planning.graph import ASSETS
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.project import Project
from hlv_assets.work.assets import ModelAsset
from hlv_assets.work.models.identity import Identity, copies, pin
from hlv_assets.work.partitions import Partition

log = logging.getLogger(__name__)

A = TypeVar("A")
R = TypeVar("R")

MODEL_SERVER = ForkServer((work.__module__, "hlv_assets.engine.preload"), "HLV_MODEL_FORK_SERVER")
"""For models on the CPU or behind a server. It spares each of them the seconds that torch and transformers take."""

_GPU_SERVER = ForkServer()
"""CUDA reads its devices once and does not survive a fork, so a model on GPUs imports everything itself."""


class UnitsFailedError(HlvError):
    """Some units have no result. All the others are stored."""


class Missing(NamedTuple):
    """A missing unit of work. `settings` is its set's fingerprint. Units of one `group` go to the same replica."""

    variant: str
    settings: str
    key: str
    group: str


def do_model_work(project: Project, asset: str, partitions: Sequence[Partition], cancelled: threading.Event) -> None:
    """Compute what is missing in partitions that all belong to one model. A model is loaded only if anything is."""
    definition = ASSETS[asset]
    assert isinstance(definition, ModelAsset)
    plan, failures = Plan(project), list[str]()
    for kind in definition.kinds:
        if any(own.missing for own in plan.all_work(asset, partitions) if isinstance(own.kind, kind)):
            failures += _do_kind(plan, asset, kind.name, partitions, cancelled)
            plan = Plan(project)
    if failures:
        raise UnitsFailedError("\n".join(failures))


def _do_kind(
    plan: Plan, asset: str, kind: str, partitions: Sequence[Partition], cancelled: threading.Event
) -> list[str]:
    """One kind of an asset's work. Says which units failed."""
    project = plan.project
    needed = ((each.variant, own) for each in plan.wanted(asset, partitions) for own in plan.work(*each))
    to_do = ((name, own) for name, own in needed if own.shards.kind == kind and own.missing)
    models = dict.fromkeys((name, own.model.alias) for name, own in to_do if own.has_model)
    for wanted in plan.wanted(asset, partitions):
        for own in plan.work(*wanted):
            if own.refusal and own.missing and own.shards.kind == kind:
                raise HlvError(f"{wanted}: {own.refusal}")
    for variant, alias in models:
        pin(plan.variants[variant].project, alias)
    project.layout.create()
    works = Plan(project).all_work(asset, partitions)
    by_settings = {each.shards.fingerprint: each for each in works if each.shards.kind == kind and each.missing}
    with ExitStack() as held:
        for name, each in sorted(by_settings.items()):
            waiting = f"{asset} {each.model.alias}: waiting for another run of the same work"
            acquire({name: each.shards.lock}, 1, held, cancelled, waiting)
            each.shards.label(each.model.alias)
        plan, failures = Plan(project), list[str]()
        if any(each.kind.can_skip_the_model for each in by_settings.values()):
            locked = [each for each in plan.all_work(asset, partitions) if each.shards.fingerprint in by_settings]
            failures += work_without_model(f"{asset} {partitions[0].owner}", locked)
            plan = Plan(project)
        for model, units in _missing_by_load(plan, asset, partitions, by_settings):
            model.check_files()
            shares, label = split_work(units, copies(model.alias, model.config)), f"{asset} {model.alias}"
            labels = [label + f" (replica {n + 1})" * (len(shares) > 1) for n in range(len(shares))]
            jobs = [Job(project, asset, partitions, *own, model.config) for own in zip(shares, labels, strict=True)]
            with ThreadPoolExecutor(len(jobs)) as pool:
                failures += filter(None, pool.map(partial(_run_child, alias=model.alias, cancelled=cancelled), jobs))
        if not failures:
            for each in by_settings.values():
                shutil.rmtree(each.shards.drafts, ignore_errors=True)
    return failures


def split_work(units: Sequence[Missing], replicas: int) -> list[dict[tuple[str, str], list[str]]]:
    """Even shares for a model's replicas, none empty, as `Job.keys`."""
    groups = {group: number for number, group in enumerate(dict.fromkeys(unit.group for unit in units))}
    shares: list[dict[tuple[str, str], list[str]]] = [{} for _ in range(min(replicas, len(groups)))]
    for unit in units:
        shares[groups[unit.group] % replicas].setdefault((unit.variant, unit.settings), []).append(unit.key)
    return shares


def _missing_by_load(
    plan: Plan, asset: str, partitions: Sequence[Partition], locked: Collection[str]
) -> list[tuple[Identity, list[Missing]]]:
    """The missing units of the `locked` sets, for each way in which the model has to be loaded.

    A unit that several variants need is left to the first.
    """
    loads: dict[str, tuple[Identity, list[Missing]]] = {}
    taken: set[tuple[str, str]] = set()
    for each in plan.wanted(asset, partitions):
        for needed in plan.work(*each):
            settings, load = needed.shards.fingerprint, needed.model.load
            for key in needed.missing if settings in locked and needed.has_model else ():
                if (settings, key) not in taken:
                    taken.add((settings, key))
                    unit = Missing(each.variant, settings, key, needed.units[key].group or key)
                    loads.setdefault(load, (needed.model, []))[1].append(unit)
    return list(loads.values())


def _run_child(job: Job, alias: str, cancelled: threading.Event) -> str | None:
    return in_model_process(job.project, alias, job.model, job.label, cancelled, work, job)


def in_model_process(
    project: Project,
    alias: str,
    model: ModelConfig,
    label: str,
    cancelled: threading.Event,
    function: Callable[[A], R],
    argument: A,
) -> R:
    """Lease a model's devices, and call a function in a process that sees no others."""
    with (
        lease(project, alias, cancelled, model) as gpus,
        (_GPU_SERVER if gpus else MODEL_SERVER).borrow() as address,
    ):
        if gpus:
            log.info(f"{label}: leased GPU {', '.join(gpus)}")
        child = Child(address, function, argument, environment={"CUDA_VISIBLE_DEVICES": ",".join(gpus)})
        # A scheduler ends a whole job once its first process has gone, so each process outlasts its children.
        with finished_before_exit(child.hang_up):
            try:
                while not child.has_ended(0.2):
                    if cancelled.is_set():
                        child.hang_up()
            except KeyboardInterrupt:
                child.hang_up()
                child.kill(after=SAVING_SECONDS)
                raise
            finally:
                outlast_servers(child.pid)
        if cancelled.is_set():
            raise CancelledError
        return child.result(f"{label}: the model's process")
