"""Trials for `hlv doctor`: each kind of a model's work on a few units, through the experiment's own code.

A trial's shards go into a scratch folder, where the kinds that start from them find them.
"""

import logging
import sys
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa

from hlv_assets.config.variants import BASE, overlaid
from hlv_assets.engine.devices import share_the_cpu
from hlv_assets.engine.model import HostedModel, Model
from hlv_assets.errors import HlvError
from hlv_assets.execution.model_process import mended, under_settings
from hlv_assets.execution.servers import serving
from hlv_assets.planning.graph import STUDY_OF
from hlv_assets.planning.project import Project
from hlv_assets.planning.variant import Variant
from hlv_assets.store.rows import Row
from hlv_assets.store.shards import write_shard
from hlv_assets.studies.listed import STUDIES
from hlv_assets.work.model_work import Batch, Work
from hlv_assets.work.units import Diagnosis, Unit

log = logging.getLogger(__name__)

T = TypeVar("T")

UNITS_PER_GROUP = 4


class Trial(NamedTuple):
    """What some units of one kind took, with their tokens counted as the kind counts them."""

    activity: str
    unit: str
    units: int
    tokens: int
    seconds: float
    diagnosis: Diagnosis


@dataclass
class Examination:
    """What is known of one model so far, with its `trials` by kind. It may be opened several times."""

    project: Project
    alias: str
    n_items: int
    cap: int
    scratch: Path
    facts: dict[str, str] = field(default_factory=dict)
    trials: dict[str, Trial] = field(default_factory=dict)

    def untried(self) -> Iterator[tuple[list[Work[Any]], bool]]:
        """For each kind that can be tried now, its work on one partition, and whether the cap cuts that short."""
        for name in (BASE, *self.project.config.variants):
            if self.alias not in (real := self.project.variant(name)).config.models:
                continue
            variant, by_kind = Variant(self._for_trial(real)), defaultdict(list)
            for asset in STUDY_OF:
                # A reader takes its own traces first, since those are as short as the cap.
                for partition in sorted(variant.partitions(asset), key=lambda each: each.source != self.alias):
                    for work in variant.work(asset, partition):
                        if work.model.alias == self.alias and work.kind.name not in self.trials and work.missing:
                            by_kind[work.kind].append(work)
            for kind, works in by_kind.items():
                capped, whole = (kind.trial_settings(real.config, self.alias, cap) for cap in (self.cap, sys.maxsize))
                yield [work for work in works if work.partition == works[0].partition], capped != whole

    def _for_trial(self, project: Project) -> Project:
        config = project.config.model_copy(update={"variants": {}})
        for kind in (kind for study in STUDIES for kind in study.kinds):
            config = config.model_validate(overlaid(config, kind.trial_settings(config, self.alias, self.cap)))
        layout = replace(project.layout, read_only=True, trial_shards=self.scratch)
        return replace(project, layout=layout, config=config)


def examine(found: Examination) -> Examination:
    """Open the model for its first untried kind of work, and try all that can be done with that load of it."""
    share_the_cpu()
    loaded, project = next(found.untried())[0][0].model, found.project
    log.info(f"{found.alias}: opening {loaded.config.checkpoint}")
    with serving(loaded, project) as model:
        for name, value in model_facts(model).items():
            if found.facts.setdefault(name, value) != value:
                found.facts[f"{name} for reading"] = value
        while ready := next((each for each in found.untried() if each[0][0].model.load == loaded.load), None):
            works, is_cut = ready
            log.info(f"{found.alias}: {works[0].kind.activity}")
            own = under_settings(model, loaded, works[0].model, project.layout)
            found.trials[works[0].kind.name] = _try(works, own, found.n_items, is_cut)
    return found


def model_facts(model: Model | HostedModel) -> dict[str, str]:
    facts = {}
    if server := model.spec.server:
        facts["device"] = f"a server ({server.kind}), which chooses the device and the dtype"
    else:
        from hlv_assets.engine.local import LocalEngine

        assert isinstance(model.engine, LocalEngine)
        reason = model.engine.fallback_reason
        facts |= {"device": model.engine.placement, "fast path": f"no: {reason}" if reason else "yes"}
    if model.chat:
        markers = model.chat.markers
        facts["markers"] = f"{markers.open!r} and {markers.close!r}" if markers else "none"
    return facts


def _try(works: Sequence[Work[Any]], model: Model | HostedModel, n_items: int, is_cut: bool) -> Trial:
    kind, units, rows, tokens, seconds = works[0].kind, list[Unit[Any]](), list[Row](), 0, 0.0
    for work in works:
        if work.refusal:
            raise HlvError(work.refusal)
        chosen, start = _sample(work, n_items), time.perf_counter()
        results = list(Batch(kind, chosen, model).compute())
        seconds += time.perf_counter() - start
        own, spent = [mended(row) for done in results for row in done.rows], sum(done.tokens for done in results)
        write_shard(work.shards.folder, pa.Table.from_pylist(own, kind.schema), {"tokens": spent, "seconds": seconds})
        units, rows, tokens = units + chosen, rows + own, tokens + spent
    diagnosis = kind.diagnose(units, rows, model, is_cut)
    return Trial(kind.activity, kind.unit, sum(unit.counted for unit in units) or 1, tokens, seconds, diagnosis)


def _sample(work: Work[T], n_items: int) -> list[Unit[T]]:
    """Some missing units of each of a few groups."""
    groups = defaultdict(list)
    for key in work.missing:
        groups[work.units[key].group or key].append(work.units[key])
    return [unit for group in _spread(list(groups.values()), n_items) for unit in _spread(group, UNITS_PER_GROUP)]


def _spread(values: Sequence[T], count: int) -> list[T]:
    """Evenly spaced values, so that a few of them come from different datasets or categories."""
    count = min(count, len(values))
    return [values[n * len(values) // count] for n in range(count)]
