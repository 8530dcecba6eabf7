"""The loop that reading and generation share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

from hlv_assets.engine.local.limits import Limits, Throttle
from hlv_assets.engine.local.packed import PackedModel
from hlv_assets.engine.local.requests import Rules

Work = TypeVar("Work")
Result = TypeVar("Result")


class Batcher(ABC, Generic[Work, Result]):
    """Takes work only until a pass is full, and gives each result as soon as it is ready."""

    def __init__(self, model: PackedModel, rules: Rules, limits: Limits) -> None:
        self._model = model
        self._rules = rules
        self._throttle = Throttle(limits)

    def run(self, work: Iterable[Work]) -> Iterator[Result]:
        for each in work:
            self._add(each)
            yield from self._finished()
            while self._is_full():
                self._step()
                yield from self._finished()
        while self._has_work():
            self._step()
            yield from self._finished()

    @abstractmethod
    def _add(self, work: Work, /) -> None: ...

    @abstractmethod
    def _has_work(self) -> bool: ...

    @abstractmethod
    def _is_full(self) -> bool: ...

    @abstractmethod
    def _step(self) -> None:
        """Run one pass, or lower the limits if it runs out of memory."""

    @abstractmethod
    def _finished(self) -> Iterable[Result]:
        """Take out the results that are ready."""
