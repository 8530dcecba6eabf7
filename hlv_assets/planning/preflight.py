"""What can be found out before any model loads: faults, and stored work that a changed default has made stale."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from hlv_assets.config.variants import BASE, overlaid
from hlv_assets.errors import HlvError, suggestion
from hlv_assets.planning.failures import record_failure
from hlv_assets.planning.graph import STUDY_OF
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.tasks import Scope
from hlv_assets.planning.variant import Variant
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
            if work.left and work.has_model:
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


def stale_by_default(plan: Plan) -> Iterator[str]:
    """A sentence for each former default under which less work would be left. A variant repeats none of `base`."""
    said: set[str] = set()
    for name, variant in plan.variants.items():
        for sentence in _sentences(variant):
            if sentence not in said:
                said.add(sentence)
                yield sentence if name == BASE else f"In the variant {name}: {sentence}"


def _sentences(variant: Variant) -> Iterator[str]:
    """Each default is tried on top of those before it that helped."""
    project, left = variant.project, _units_left(variant)
    kinds = (kind for study in variant.studies.values() for kind in study.kinds.values())
    for former in (each for kind in kinds for each in kind.former_defaults()):
        if not left:
            return
        with suppress(HlvError):  # The data may not load under it.
            tried = replace(project, config=project.config.model_validate(overlaid(project.config, former.overlay)))
            if (fewer := _units_left(Variant(tried))) < left:
                project, left = tried, fewer
                yield f"{former.change}, which makes stored work stale. {former.remedy} keeps that work."


def _units_left(variant: Variant) -> int:
    partitions = ((asset, partition) for asset in STUDY_OF for partition in variant.partitions(asset))
    return sum(work.left for each in partitions for work in variant.work(*each))
