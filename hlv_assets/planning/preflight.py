"""What can be found wrong before any model loads."""

import logging

from hlv_assets.errors import HlvError, suggestion
from hlv_assets.planning.failures import record_failure
from hlv_assets.planning.identity import copies, pin
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.tasks import Scope
from hlv_assets.studies import NAMES

log = logging.getLogger(__name__)


def check_scope(plan: Plan, scope: Scope) -> None:
    config, path = plan.project.config, plan.project.layout.config
    for alias in scope.models or ():
        if alias not in config.models:
            raise HlvError(f"--models: {path} has no model '{alias}'. {suggestion(alias, config.models)}")
    if scope.study and scope.study not in NAMES:
        raise HlvError(f"There is no study '{scope.study}'. {suggestion(scope.study, NAMES)}")
    if scope.study and scope.study not in plan.studies:
        raise HlvError(
            f"--study: {path} has no `{scope.study}` section. Add one, even an empty one, to run that study."
        )
    if not plan.studies:
        raise HlvError(f"{path}: no study is switched on. Add a {' or a '.join(f'`{n}`' for n in NAMES)} section.")
    for study in plan.studies.values():
        for remark in study.remarks():
            log.info(remark)


def read_inputs(plan: Plan) -> None:
    """Read every file that the settings name, so that a fault in one shows now."""
    for each in plan.everything():
        plan.assumptions(*each)
    _ = plan.tables


def models_with_work(plan: Plan, scope: Scope) -> dict[str, str]:
    """Each model that has something to compute, now or once its inputs are there, and its first such asset."""
    first_asset: dict[str, str] = {}
    for asset, partition in plan.everything():
        if scope.covers(plan, asset, partition) and any(w.missing or w.awaited for w in plan.work(asset, partition)):
            first_asset.setdefault(partition.owner, asset)
    return first_asset


def unusable_models(plan: Plan, scope: Scope) -> list[str]:
    """Read every input, and check each model that has work. One that cannot be had is reported and left out."""
    project = plan.project
    read_inputs(plan)
    unusable = []
    for alias, asset in models_with_work(plan, scope).items():
        runs_here = _runs_here(plan, alias)
        try:
            pin(project, alias, runs_here=runs_here)
            if runs_here:
                copies(alias, project.config.models[alias])
        except HlvError as error:
            log.error(str(error))
            record_failure(project, asset, alias, str(error))
            unusable.append(alias)
    return unusable


def _runs_here(plan: Plan, alias: str) -> bool:
    """Whether all of a model's work is done on this machine. With Slurm, that is work which needs no devices."""
    kind = plan.project.config.executor.kind
    if kind != "slurm":
        return kind == "multiprocess"
    works = (work for asset, part in plan.everything() if part.owner == alias for work in plan.work(asset, part))
    return not any(work.model.config.uses_devices for work in works)
