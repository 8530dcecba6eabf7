"""`hlv doctor`: tries each model on a few items before a long run."""

import logging
import threading
from argparse import Namespace
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hlv_assets.cli.display import heading, say
from hlv_assets.cli.trials import Examination, examine
from hlv_assets.errors import HlvError
from hlv_assets.execution.dispatch import MODEL_SERVER
from hlv_assets.execution.leases import lease
from hlv_assets.execution.processes import SAVING_SECONDS, Child, ForkServer
from hlv_assets.execution.server_process import outlast_servers
from hlv_assets.planning.identity import Identity, copies, identify, pin
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.preflight import check_scope, read_inputs
from hlv_assets.planning.project import Project
from hlv_assets.planning.status import Line, status
from hlv_assets.planning.tasks import Scope
from hlv_assets.progress import duration
from hlv_assets.studies.trial import Trial

log = logging.getLogger(__name__)

_WORK = {"traces": "writing", "logits": "reading", "responses": "answering"}


class Estimate(NamedTuple):
    seconds: float
    at_least: bool

    def __str__(self) -> str:
        return f"{'at least' if self.at_least else 'about'} {duration(self.seconds)}"


def doctor(args: Namespace) -> int:
    project = Project.open(args.project)
    plan = Plan(project)
    check_scope(plan, Scope(None, args.models))
    read_inputs(plan)
    project.layout.create()
    estimates, failed = list[Estimate](), list[str]()
    with MODEL_SERVER.open():
        for alias in dict.fromkeys(args.models or plan.aliases):
            own = next(each.project for each in plan.variants.values() if alias in each.project.config.models)
            try:
                found = _examine(own, alias, Examination(args.items, args.max_new_tokens))
            except HlvError as error:
                for traceback in getattr(error, "__notes__", ()):
                    log.debug(traceback)
                heading(alias)
                say(f"failed: {error}")
                failed.append(alias)
            else:
                estimates += _show(alias, found, status(Plan(project), Scope(None, [alias])))
    _show_total(estimates, failed, args.items)
    if left := untimed(status(Plan(project), Scope(None, args.models)), plan.aliases):
        say(f"Not tried, and not counted: {'; '.join(left)}. `hlv status` shows their tokens.")
    return 1 if failed else 0


def _examine(project: Project, alias: str, found: Examination) -> Examination:
    # The dtype is not locked, since the run may be on another machine.
    pin(project, alias, runs_here=False).check_files()
    for identity, assets in roles_of(Plan(project), alias):
        copies(alias, identity.config)  # It refuses more GPUs than there are, for which a lease would wait for ever.
        found = _in_child(project, identity, assets, found)
    return found


def roles_of(plan: Plan, alias: str) -> list[tuple[Identity, list[str]]]:
    """Each way in which the model is opened, with the assets that it then works on. Writing comes first."""
    roles: list[tuple[Identity, list[str]]] = []
    for asset in ("traces", "responses", "logits"):
        own = (partition for partition in plan.partitions(asset) if partition.owner == alias)
        if work := next((work for partition in own for work in plan.work(asset, partition)), None):
            if not roles or roles[-1][0] != work.model:
                roles.append((work.model, []))
            roles[-1][1].append(asset)
    return roles or [(identify(plan.project, alias), [])]


def _in_child(project: Project, identity: Identity, assets: Sequence[str], found: Examination) -> Examination:
    # CUDA does not survive a fork, so a model on GPUs starts from a server that has imported nothing.
    with (
        lease(project, identity.alias, threading.Event(), identity.config) as gpus,
        (ForkServer() if gpus else MODEL_SERVER).borrow() as address,
    ):
        devices = {"CUDA_VISIBLE_DEVICES": ",".join(gpus)}
        child = Child(address, examine, project, identity, assets, found, environment=devices)
        try:
            while not child.has_ended(0.2):
                pass
        finally:
            child.hang_up()
            child.kill(after=SAVING_SECONDS)
            outlast_servers(child.pid)
        return child.result(f"{identity.alias}: the model's process")


def _show(alias: str, found: Examination, lines: Iterable[Line]) -> list[Estimate]:
    """Print what was found, and return the times of the model's remaining work."""
    trials = found.trials.values()
    facts = found.facts | {name: value for trial in trials for name, value in trial.findings.items()}
    facts |= {_WORK[trial.asset]: trial.rate for trial in trials}
    estimates = []
    for line in lines:
        if line.owner == alias and line.left and (trial := found.trials.get(line.asset)):
            estimates.append(estimate(line, trial))
            facts[_WORK[line.asset]] += f"; {estimates[-1]} for the {line.left:,} traces that are left"
    heading(alias)
    width = max(map(len, facts)) + 1
    for name, value in facts.items():
        say(f"{name + ':':{width}} {value}")
    for warning in (warning for trial in trials for warning in trial.warnings):
        say(f"warning: {warning}")
    return estimates


def estimate(line: Line, trial: Trial) -> Estimate:
    """Stored work says best how many tokens are left. Without any, every unit is taken to be like the trial's."""
    if line.tokens and not line.at_most and trial.tokens:
        return Estimate(line.tokens * trial.seconds / trial.tokens, False)
    return Estimate(line.left * trial.seconds / trial.units, trial.capped)


def untimed(lines: Iterable[Line], aliases: Sequence[str]) -> list[str]:
    """The models' remaining work that no trial stands for, such as rollouts or a judge's verdicts."""
    left = (line for line in lines if line.left and line.tokens is not None)
    others = (line for line in left if line.asset not in _WORK or line.owner not in aliases)
    return list(dict.fromkeys(f"{line.asset} ({line.owner})" for line in others))


def _show_total(estimates: Sequence[Estimate], failed: Sequence[str], n_items: int) -> None:
    heading("The remaining plan")
    if failed:
        say(f"Failed, and not counted: {', '.join(failed)}.")
    if not estimates:
        say("The models that passed have no writing, reading or answering left.")
        return
    total = Estimate(sum(each.seconds for each in estimates), any(each.at_least for each in estimates))
    say(f"The models' work takes {total} at these rates, one model at a time.")
    if total.at_least:
        say("That is a lower bound: traces hit the trial's cap, which --max-new-tokens raises.")
    say(f"A batch as small as this one (--items {n_items}) understates the rate of a GPU or a server.")
