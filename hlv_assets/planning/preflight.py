"""What can be found wrong before any model loads."""

import logging

from hlv_assets.config.variants import BASE
from hlv_assets.errors import HlvError, suggestion
from hlv_assets.planning.failures import record_failure
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.tasks import Scope
from hlv_assets.studies import NAMES
from hlv_assets.work.models.identity import copies, pin

log = logging.getLogger(__name__)


def check_scope(plan: Plan, scope: Scope) -> None:
    path, studies = plan.project.layout.config, [variant.studies for variant in plan.variants.values()]
    for alias in scope.models or ():
        if alias not in plan.aliases:
            raise HlvError(f"--models: {path} has no model '{alias}'. {suggestion(alias, plan.aliases)}")
    if scope.study and scope.study not in NAMES:
        raise HlvError(f"There is no study '{scope.study}'. {suggestion(scope.study, NAMES)}")
    if scope.study and not any(scope.study in own for own in studies):
        raise HlvError(
            f"--study: {path} has no `{scope.study}` section. Add one, even an empty one, to run that study."
        )
    if not any(studies):
        raise HlvError(f"{path}: no study is switched on. Add a {' or a '.join(f'`{n}`' for n in NAMES)} section.")
    remarking = (each for own in studies for study in own.values() for each in (study, *study.kinds.values()))
    for remark in dict.fromkeys(remark for each in remarking for remark in each.remarks()):
        log.info(remark)


def read_inputs(plan: Plan) -> None:
    """Read every file that the settings name, so that a fault in one shows now."""
    for each in plan.everything():
        plan.assumptions(*each)
    _ = plan.tables


def models_with_work(plan: Plan, scope: Scope) -> dict[tuple[str, str], str]:
    """Each model and variant that has something to compute, now or once its inputs are there, and its first asset."""
    first_asset: dict[tuple[str, str], str] = {}
    for each in scope.within(plan):
        for work in plan.work(*each):
            if work.left:
                first_asset.setdefault((work.model.alias, each.variant), each.asset)
    return first_asset


def unusable_models(plan: Plan, scope: Scope) -> list[str]:
    """Read every input, and check each model that has work. One that cannot be had is reported and left out."""
    read_inputs(plan)
    unusable: list[str] = []
    for (alias, variant), asset in models_with_work(plan, scope).items():
        project, runs_here = plan.variants[variant].project, _runs_here(plan, alias)
        try:
            if alias not in unusable:
                pin(project, alias, runs_here=runs_here)
                if runs_here:
                    copies(alias, project.config.models[alias])
        except HlvError as error:
            message = str(error) if variant == BASE else f"variants.{variant}: {error}"
            log.error(message)
            record_failure(plan.project, asset, alias, message)
            unusable.append(alias)
    return unusable


def _runs_here(plan: Plan, alias: str) -> bool:
    """Whether all of a model's work is done on this machine. With Slurm, that is work which needs no devices."""
    kind = plan.project.config.executor.kind
    if kind != "slurm":
        return kind == "multiprocess"
    works = (work for each in plan.everything() for work in plan.work(*each) if work.model.alias == alias)
    return not any(work.model.config.uses_devices for work in works)
