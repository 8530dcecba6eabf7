"""`hlv doctor`: tries each model on a few items before a long run."""

import logging
import threading
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from hlv_assets.cli.display import heading, say, show_facts
from hlv_assets.cli.doctor_gpu import check_gpus
from hlv_assets.errors import HlvError
from hlv_assets.execution.dispatch import MODEL_SERVER, in_model_process
from hlv_assets.execution.trials import Examination, Trial, examine
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.preflight import check_scope, read_inputs
from hlv_assets.planning.project import Project
from hlv_assets.planning.status import Line, status
from hlv_assets.planning.tasks import Scope
from hlv_assets.progress import duration
from hlv_assets.studies.listed import STUDIES
from hlv_assets.work.models.identity import Identity, copies, pin

log = logging.getLogger(__name__)


class Estimate(NamedTuple):
    seconds: float
    at_least: bool

    def __str__(self) -> str:
        return f"{'at least' if self.at_least else 'about'} {duration(self.seconds)}"


def doctor(args: Namespace) -> int:
    project = Project.open(args.project)
    plan = Plan(project)
    check_scope(plan, Scope(None, args.models))
    aliases = list(dict.fromkeys(args.models or plan.aliases))
    if not args.gpu:
        read_inputs(plan)
    project.layout.create()
    if args.gpu:
        return check_gpus({alias: _defining(plan, alias) for alias in aliases})
    found, errors = _examine_all(plan, aliases, args.items, args.max_new_tokens)
    left = [line for line in status(Plan(project), Scope()) if line.left and line.model in aliases]
    estimates = []
    for alias in aliases:
        heading(alias)
        if alias in errors:
            say(f"failed: {errors[alias]}")
        else:
            estimates += _show(found[alias], [line for line in left if line.model == alias])
    _show_total(estimates, list(errors), args.items)
    untried = (line for line in left if line.model not in errors and line.kind not in found[line.model or ""].trials)
    if names := "; ".join(dict.fromkeys(f"{line.asset} ({line.owner})" for line in untried)):
        say(f"Not counted, since the trial gave it nothing to start from: {names}. `hlv status` shows its tokens.")
    return 1 if errors else 0


def _defining(plan: Plan, alias: str) -> Project:
    """The first variant that has a model."""
    return next(each.project for each in plan.variants.values() if alias in each.project.config.models)


def _examine_all(
    plan: Plan, aliases: Sequence[str], n_items: int, cap: int
) -> tuple[dict[str, Examination], dict[str, HlvError]]:
    """Each model has a second turn, for work that starts from a later model's, as a judge's does."""
    errors: dict[str, HlvError] = {}
    with MODEL_SERVER.open(), TemporaryDirectory() as scratch:
        found = {alias: Examination(plan.project, alias, n_items, cap, Path(scratch)) for alias in aliases}
        for alias in (*aliases, *aliases):
            try:
                if alias not in errors:
                    # The dtype is not locked, since the run may be on another machine.
                    pin(_defining(plan, alias), alias, runs_here=False).check_files()
                    while ready := next(found[alias].untried(), None):
                        found[alias] = _in_child(found[alias], ready[0][0].model)
            except HlvError as error:
                log.debug("\n".join(getattr(error, "__notes__", ())))
                errors[alias] = error
    return found, errors


def _in_child(found: Examination, model: Identity) -> Examination:
    copies(model.alias, model.config)  # It refuses more GPUs than there are, for which a lease would wait for ever.
    cancelled = threading.Event()
    return in_model_process(found.project, model.alias, model.config, model.alias, cancelled, examine, found)


def _show(found: Examination, lines: Sequence[Line]) -> list[Estimate]:
    """Print what was found, and return the times of the model's remaining work."""
    diagnoses = [trial.diagnosis for trial in found.trials.values()]
    facts, estimates = found.facts | {name: text for each in diagnoses for name, text in each.facts.items()}, []
    for kind, trial in found.trials.items():
        facts[trial.activity] = f"{trial.tokens / trial.seconds:,.0f} tokens/s" if trial.tokens else "no tokens counted"
        if own := [line for line in lines if line.kind == kind]:
            capped = any(found.trials[name].diagnosis.capped for name in _of_study(kind) if name in found.trials)
            estimates.append(_total([estimate(line, trial, capped) for line in own]))
            n_left = sum(line.left for line in own)
            facts[trial.activity] += f"; {estimates[-1]} for the {n_left:,} {trial.unit} that are left"
    show_facts(facts)
    for warning in (warning for each in diagnoses for warning in each.warnings):
        say(f"warning: {warning}")
    return estimates


def estimate(line: Line, trial: Trial, capped: bool) -> Estimate:
    """Stored work says best how many tokens are left. Without any, every unit is taken to be like the trial's."""
    if line.tokens and not line.at_most and trial.tokens:
        return Estimate(line.tokens * trial.seconds / trial.tokens, False)
    return Estimate(line.left * trial.seconds / trial.units, capped)


def _of_study(kind: str) -> list[str]:
    """The kinds of work of the study that has this one. If its traces were cut short, all of them took less time."""
    return next(names for study in STUDIES if kind in (names := [each.name for each in study.kinds]))


def _total(estimates: Sequence[Estimate]) -> Estimate:
    return Estimate(sum(each.seconds for each in estimates), any(each.at_least for each in estimates))


def _show_total(estimates: Sequence[Estimate], failed: Sequence[str], n_items: int) -> None:
    heading("The remaining plan")
    if failed:
        say(f"Failed, and not counted: {', '.join(failed)}.")
    if not estimates:
        say("The models that passed have no work left.")
        return
    total = _total(estimates)
    say(f"The models' work takes {total} at these rates, one model at a time.")
    if total.at_least:
        say("That is a lower bound: traces hit the trial's cap, which --max-new-tokens raises.")
    say(f"A batch as small as this one (--items {n_items}) understates the rate of a GPU or a server.")
