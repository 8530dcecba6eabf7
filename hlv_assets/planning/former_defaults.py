"""Says which changed defaults have made stored work stale, and which settings keep it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from hlv_assets.config.variants import BASE, overlaid
from hlv_assets.errors import HlvError
from hlv_assets.planning.graph import STUDY_OF
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.variant import Variant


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
