"""The loop that reading and generation share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Generic, TypeVar

from hlv_assets.engine.local.cache import Span
from hlv_assets.engine.local.limits import Limits, Throttle, is_out_of_memory
from hlv_assets.engine.local.packed import PackedModel
from hlv_assets.engine.local.requests import Rules

Work = TypeVar("Work")
Outcome = TypeVar("Outcome")
Result = TypeVar("Result")


class Batcher(ABC, Generic[Work, Outcome, Result]):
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

    def _step(self) -> None:
        """Run one pass, or lower the limits if it runs out of memory."""
        if not (spans := self._plan()):
            return
        try:
            outcome = self._compute(spans)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            self._back_off(spans)
            return
        self._throttle.succeed()
        self._commit(spans, outcome)

    @abstractmethod
    def _add(self, work: Work, /) -> None: ...

    @abstractmethod
    def _has_work(self) -> bool: ...

    @abstractmethod
    def _is_full(self) -> bool: ...

    @abstractmethod
    def _plan(self) -> list[Span]: ...

    @abstractmethod
    def _compute(self, spans: Sequence[Span]) -> Outcome: ...

    @abstractmethod
    def _commit(self, spans: Sequence[Span], outcome: Outcome, /) -> None: ...

    @abstractmethod
    def _back_off(self, spans: Sequence[Span]) -> None: ...

    @abstractmethod
    def _finished(self) -> Iterable[Result]:
        """Take out the results that are ready."""
