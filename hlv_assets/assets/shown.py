"""The graph that the UI shows: the assets that the settings switch on, each with its dependencies among them."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from hlv_assets.errors import HlvError
from hlv_assets.planning.graph import ASSETS, ancestors
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.project import Project
from hlv_assets.store.layout import Layout
from hlv_assets.work.models.folders import ChecksumsPendingError

Graph = Mapping[str, tuple[str, ...]]

EVERY_ASSET: Graph = {name: asset.deps for name, asset in ASSETS.items()}


def current_graph(layout: Layout) -> Graph | None:
    """None while the settings cannot be read, or a checkpoint's checksums have yet to be taken."""
    with suppress(HlvError, ChecksumsPendingError):
        plan = Plan(replace(Project.open(layout.root), defer_checksums=True))
        return {name: shown_deps(plan, name) for name in ASSETS if plan.partitions(name)}
    return None


def shown_deps(plan: Plan, asset: str) -> tuple[str, ...]:
    """A dependency that is switched off gives way to its own, unless another one leads there."""
    nearest = list(dict.fromkeys(_nearest(plan, asset)))
    implied = set[str]().union(*map(ancestors, nearest)).difference(ASSETS[asset].deps)
    return tuple(name for name in nearest if name not in implied)


def _nearest(plan: Plan, asset: str) -> Iterator[str]:
    for name in ASSETS[asset].deps:
        yield from [name] if plan.partitions(name) else _nearest(plan, name)
