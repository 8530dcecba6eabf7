"""What can be found wrong before any model loads."""

import logging

from hlv_assets.errors import HlvError, suggestion
from hlv_assets.pipeline.failures import record_failure
from hlv_assets.pipeline.graph import ASSETS
from hlv_assets.pipeline.identity import pin
from hlv_assets.pipeline.leases import copies
from hlv_assets.pipeline.plan import Plan
from hlv_assets.pipeline.project import Project
from hlv_assets.pipeline.tasks import Scope

log = logging.getLogger(__name__)


def check_scope(project: Project, scope: Scope) -> None:
    config, path = project.config, project.layout.config
    for alias in scope.models or ():
        if alias not in config.models:
            raise HlvError(f"--models: {path} has no model '{alias}'. {suggestion(alias, config.models)}")
    if scope.study and not getattr(config, scope.study):
        raise HlvError(
            f"--study: {path} has no `{scope.study}` section. Add one, even an empty one, to run that study."
        )
    if not config.cross_cot and not config.calibration:
        raise HlvError(f"{path}: no study is switched on. Add a `cross_cot` or a `calibration` section.")
    for alias in (alias for alias, model in config.models.items() if model.hosted):
        log.info(
            f"{alias} is a hosted chat API: it can write traces and answer in `prompted` mode, "
            "but it reads no prefixes, and takes no part in `forced` mode or CABStop."
        )


def unusable_models(plan: Plan, scope: Scope) -> list[str]:
    """Read every input, and check each model that has work. One that cannot be had is reported and left out."""
    project = plan.project
    plan.parts()
    first_asset: dict[str, str] = {}
    for asset in ASSETS:
        for partition in plan.partitions(asset):
            if scope.covers(plan, asset, partition) and any(
                w.missing or w.awaited for w in plan.work(asset, partition)
            ):
                first_asset.setdefault(partition.owner, asset)
    unusable, runs_here = [], project.config.executor.kind == "multiprocess"
    for alias, asset in first_asset.items():
        try:
            pin(project, alias, runs_here=runs_here)
            if runs_here:
                copies(alias, project.config.models[alias])
        except HlvError as error:
            log.error(str(error))
            record_failure(project, asset, alias, str(error))
            unusable.append(alias)
    return unusable
