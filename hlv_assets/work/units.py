"""The plain values that an experiment and the planner hand each other."""

from collections.abc import Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from hlv_assets.store.rows import Row

T = TypeVar("T")


class Unit(NamedTuple, Generic[T]):
    """The least work that is stored, resumed or pruned.

    key:      a digest of all that decides its rows, besides the model and the settings.
    input:    what `compute` needs. It may refer to a trace, but does not hold its text.
    label:    what a message calls it.
    tokens:   an estimate of its cost.
    group:    units of one group share a prompt, and go to the same replica of a model. By default it is alone.
    counted:  false for a small unit that comes with others, and that `hlv status` leaves out.
    """

    key: str
    input: T
    label: str
    tokens: float
    group: str | None = None
    counted: bool = True


class Awaited(NamedTuple):
    """How many units are still to be named, and the tokens of each: an estimate, or with `at_most` an upper bound."""

    units: int = 0
    tokens_each: float = 0
    at_most: bool = False


class Done(NamedTuple):
    """The rows of some whole units, each with its unit's `key`, and the tokens that they cost."""

    rows: list[Row]
    tokens: int


class Diagnosis(NamedTuple):
    """What `hlv doctor` prints of a trial. `capped` says that real units take longer than the trial's did."""

    facts: Mapping[str, str] = {}
    warnings: Sequence[str] = ()
    capped: bool = False


class FormerDefault(NamedTuple):
    """A default that has changed: the `overlay` on the settings that brings the former one back, and both in words."""

    overlay: dict[str, Any]
    change: str
    remedy: str
