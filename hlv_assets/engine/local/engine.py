"""The local engine: the packed path where it is exact, and the plain path elsewhere."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import Any, Protocol, TypeVar

from hlv_assets.engine.local.attention import Unsupported
from hlv_assets.engine.local.limits import Limits, default_limits, is_out_of_memory
from hlv_assets.engine.local.loading import load_model, quiet
from hlv_assets.engine.local.packed import PackedModel
from hlv_assets.engine.local.placement import placement
from hlv_assets.engine.local.plain import PlainModel, read_plainly, run_plainly
from hlv_assets.engine.local.reader import Reader
from hlv_assets.engine.local.requests import Rules
from hlv_assets.engine.local.scheduler import Scheduler
from hlv_assets.engine.local.support import pack
from hlv_assets.engine.protocol import Program, Reading, ReadRequest
from hlv_assets.engine.spec import ModelSpec
from hlv_assets.errors import HlvError

logger = logging.getLogger(__name__)

T = TypeVar("T")


class TokenFormat(Protocol):
    """The part of a chat format that the engine uses."""

    @property
    def eos_ids(self) -> frozenset[int]: ...

    @property
    def context_length(self) -> int | None: ...

    def decode(self, tokens: Sequence[int], /) -> str: ...


class LocalEngine:
    """Runs a transformers model. `fallback_reason` says why it takes the plain path, where it does."""

    def __init__(
        self,
        model: Any,
        chat: TokenFormat,
        *,
        batch_tokens: int | None = None,
        batch_size: int | None = None,
        cache_tokens: int | None = None,
    ) -> None:
        given = {"batch_tokens": batch_tokens, "batch_size": batch_size, "cache_tokens": cache_tokens}
        chosen = {name: value for name, value in given.items() if value is not None}
        for name, value in chosen.items():
            if value < 1:
                raise HlvError(f"{name} is {value}. Set it to 1 or more, or leave it out.")
        self.model = model.eval()
        self.fallback_reason: str | None = None
        self._rules = Rules(model.config.get_text_config().vocab_size, chat.context_length, chat.eos_ids, chat.decode)
        self._runner: PackedModel | PlainModel
        try:
            with quiet():
                self._runner, token_cache = pack(model)
            self.limits = replace(default_limits(token_cache), **chosen)
        except Unsupported as reason:
            self._runner, self.fallback_reason = PlainModel(model), str(reason)
            self.limits = Limits(batch_tokens=1, batch_size=1, cache_tokens=1)
            logger.warning("%s takes the slower path, one sequence at a time: %s.", type(model).__name__, reason)

    @classmethod
    def load(cls, spec: ModelSpec, chat: TokenFormat) -> "LocalEngine":
        """Load a checkpoint onto its devices."""
        model = load_model(spec)
        try:
            return cls(model, chat, batch_tokens=spec.batch_tokens, batch_size=spec.batch_size)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            raise HlvError(
                f"The weights of '{spec.checkpoint}' leave no memory to run it. Give it more GPUs or a smaller dtype."
            ) from error

    def for_format(self, chat: TokenFormat) -> "LocalEngine":
        """An engine on the same weights, whose turns end as another chat format's do."""
        other = copy(self)
        other._rules = replace(self._rules, eos_ids=chat.eos_ids, decode=chat.decode)
        return other

    @property
    def placement(self) -> str:
        """The devices that hold the weights, and their dtype."""
        return placement(self.model)

    @property
    def context_length(self) -> int | None:
        return self._rules.context_length

    @property
    def tokens_computed(self) -> int:
        """How many tokens have gone through the model. One that is shared counts once."""
        return self._runner.tokens_computed

    def read(self, groups: Iterable[Sequence[ReadRequest]]) -> Iterator[list[Reading]]:
        """Yield each group's readings, in order."""
        if isinstance(self._runner, PlainModel):
            return read_plainly(self._runner, self._rules, groups)
        return Reader(self._runner, self._rules, self.limits).run(groups)

    def run(self, programs: Iterable[Program[T]]) -> Iterator[T]:
        """Run programs side by side, and yield their results as they finish."""
        if isinstance(self._runner, PlainModel):
            return run_plainly(self._runner, self._rules, programs)
        return Scheduler[T](self._runner, self._rules, self.limits).run(programs)
