"""What an experiment asks of a model: which units there are, and how to compute them.

Status, cost, resuming, `hlv doctor`, error messages, pruning and archives all follow from those two.
"""

from __future__ import annotations

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import pyarrow as pa

from hlv_assets.config.affects import affecting
from hlv_assets.engine.model import HostedModel, Model
from hlv_assets.store.rows import Row
from hlv_assets.store.shard_set import ShardSet
from hlv_assets.work.models.identity import NO_MODEL, Identity
from hlv_assets.work.partitions import Partition
from hlv_assets.work.study_plan import StudyPlan
from hlv_assets.work.units import Awaited, Diagnosis, Done, FormerDefault, Unit

P = TypeVar("P", bound=StudyPlan)
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Work(Generic[T]):
    """The units that a partition needs from one model under one set of settings. They are planned on first use.

    `name` is what the UI calls those settings. `refusal` says why missing units must not be computed under them.
    """

    kind: ModelWork[Any, T]
    partition: Partition
    model: Identity
    shards: ShardSet
    name: str
    refusal: str | None

    @property
    def has_model(self) -> bool:
        return self.model is not NO_MODEL

    @cached_property
    def units(self) -> dict[str, Unit[T]]:
        return {unit.key: unit for unit in self.kind.plan(self)}

    @cached_property
    def awaited(self) -> Awaited:
        return self.kind.awaited(self)

    @cached_property
    def missing(self) -> list[str]:
        """The keys of the units that are not stored."""
        shard_of = self.shards.shard_of
        return [key for key in self.units if key not in shard_of]

    @property
    def left(self) -> int:
        """How many units are missing or awaited."""
        return len(self.missing) + self.awaited.units

    @cached_property
    def state(self) -> str:
        """Changes whenever the stored rows of these units do."""
        shard_of = self.shards.shard_of
        stored = [key for key in self.units if key in shard_of] if self.missing else self.units
        return hashlib.sha256("".join([*stored, *map(shard_of.__getitem__, stored)]).encode()).hexdigest()

    def rows(self) -> pa.Table:
        """The stored rows of these units."""
        return self.shards.rows(self.units, self.kind.schema)


class Batch(NamedTuple, Generic[T]):
    """One variant's units of a kind of work, with the model open under that variant's settings."""

    kind: ModelWork[Any, T]
    units: Sequence[Unit[T]]
    model: Model | HostedModel

    def compute(self) -> Iterator[Done]:
        if isinstance(self.model, HostedModel):
            return self.kind.compute_hosted(self.units, self.model)
        return self.kind.compute(self.units, self.model)


class ModelWork(ABC, Generic[P, T]):
    """One kind of model work, whose units have inputs of the type `T`. Each plan of a study has its own instance."""

    name: ClassVar[str]
    """The folder of its shards, and what `Affects` calls it."""

    schema: ClassVar[pa.Schema]
    """The stored columns. One is `key`. Stores hold them, so one may be added last, and none may change."""

    role: ClassVar[str]
    """The model's role, as the table `models` names it."""

    activity: ClassVar[str]
    """What `hlv doctor` calls it, such as `writing`."""

    unit: ClassVar[str] = "traces"
    """What progress is counted in."""

    worker: ClassVar[str] = "{model}"
    """What `hlv status` calls the model. `{owner}` is the model or the source whose partition it works on."""

    like: ClassVar[str | None] = None
    """Another kind, whose settings affect this one too, and whose speed stands in until its own is measured."""

    unused: ClassVar[Collection[str]] = ("option_token_ids",)
    """Settings that it ignores, though they affect a model's other work or the kind that it is `like`."""

    tokens_are_caps: ClassVar[bool] = False
    """Whether a unit's `tokens` is an upper bound, which gives way to the mean of the stored units."""

    shares_passes: ClassVar[bool] = False
    """Whether `compute_together` does the work of several variants for less than `compute` would."""

    can_skip_the_model: ClassVar[bool] = False
    """Whether it has a `compute_without_model`."""

    def __init__(self, study: P) -> None:
        self.study = study
        self.works = cache(lambda partition: list(self.needed(partition)))
        self._shard_sets: dict[str, ShardSet] = {}

    @abstractmethod
    def plan(self, work: Work[T]) -> Iterable[Unit[T]]:
        """The units of `work.partition` that can be named now."""

    @abstractmethod
    def compute(self, units: Sequence[Unit[T]], model: Model) -> Iterator[Done]:
        """Compute some units, and yield them as they finish."""

    def compute_hosted(self, units: Sequence[Unit[T]], model: HostedModel) -> Iterator[Done]:
        """Compute some units through a chat API. By default that is refused."""
        return self.compute(units, model.for_tokens(f"do the work `{self.name}`"))

    def compute_without_model(self, work: Work[T], units: Sequence[Unit[T]]) -> Iterator[Done]:
        """Those of some missing units that need no model. They are stored before one is loaded for the rest."""
        return iter(())

    def compute_together(self, batches: Sequence[Batch[T]]) -> Iterator[tuple[int, Done]]:
        """Compute batches whose models have the same weights. Each result comes with the place of its batch."""
        return ((place, done) for place, batch in enumerate(batches) for done in batch.compute())

    def needed(self, partition: Partition) -> Iterable[Work[T]]:
        """Which models work on a partition, and under which settings. By default its owner does. `works` caches it."""
        return [self.work(partition, self.study.identity(partition.owner))]

    def awaited(self, work: Work[T]) -> Awaited:
        """The units that can only be named once the work upstream of them is done."""
        return Awaited()

    def settings(self, model: Identity, unused: Collection[str] = ()) -> dict[str, Any]:
        """All that decides a unit's rows, besides what its key stands for."""
        unused = {*self.unused, *unused}
        found = self.model_settings(model, unused)
        for kind in filter(None, (self.like, self.name)):
            found |= affecting(self.study.config, kind, unused)
        return found

    def model_settings(self, model: Identity, unused: Collection[str]) -> dict[str, Any]:
        """The model's own part of `settings`."""
        return model.settings(unused)

    def work(
        self,
        partition: Partition,
        model: Identity,
        settings: Mapping[str, Any] | None = None,
        *,
        name: str | None = None,
        refusal: str | None = None,
    ) -> Work[T]:
        """Make a `Work`. Those with equal settings share one look at their shards."""
        settings = settings or self.settings(model)
        shards = ShardSet(self.study.project.layout.shards, self.name, settings)
        shards = self._shard_sets.setdefault(shards.fingerprint, shards)
        refusal = refusal or _beyond_the_server(model, settings)
        return Work(self, partition, model, shards, name or f"{self.name} of {model.alias}", refusal)

    def remarks(self) -> Iterable[str]:
        """What a user should know before a run, such as a setting that has no effect."""
        return ()

    def examples(self) -> Iterable[tuple[str, str]]:
        """A name and a text for one input of each file that no model has seen yet, for the user to check."""
        return ()

    def former_defaults(self) -> Iterable[FormerDefault]:
        """The earlier releases' defaults under which the store may hold work that the settings call for."""
        return ()

    @staticmethod
    def trial_settings(config: Any, alias: str, cap: int) -> dict[str, Any]:
        """An overlay on a project's settings under which `hlv doctor` can try a model, with traces of `cap` tokens."""
        return {}

    def diagnose(self, units: Sequence[Unit[T]], rows: list[Row], model: Model | HostedModel, cut: bool) -> Diagnosis:
        """What a trial's rows say of a model. `cut` says that `trial_settings` has lowered a cap of the project."""
        return Diagnosis()


def _beyond_the_server(model: Identity, settings: Mapping[str, Any]) -> str | None:
    """A sampling setting that the model's server would refuse, once it had taken minutes to start."""
    backend = model.config.backend
    if not (capped := {"vllm": "temperature", "sglang": "repetition_penalty"}.get(backend)):
        return None
    for name, value in settings.items():
        if isinstance(value, Mapping) and (found := _beyond_the_server(model, value)):
            return found
        if name.rpartition(".")[2] == capped and (value or 0) > 2:
            return f"{backend}, which serves {model.alias}, takes a `{capped}` of at most 2. Lower it from {value}."
    return None
