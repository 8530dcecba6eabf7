"""What differs between the servers that take token ids."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from hlv_assets.engine.protocol import GenerateRequest, ReadRequest
from hlv_assets.engine.server.client import Client
from hlv_assets.errors import HlvError

EndedBy = Literal["token", "string", "limit"]

SENTINEL = -9999.0
"""Servers write this, or less, for a log-probability that they do not know."""


@dataclass(frozen=True)
class Completion:
    """All that the server generated, and what ended it: its last token, a stop string, or a limit on length."""

    tokens: Sequence[int]
    logprobs: Sequence[float] | None
    ended_by: EndedBy


class Dialect(Protocol):
    """`context` bounds a prompt plus its new tokens. `slots` counts caches of one prompt each, or is None."""

    @property
    def context(self) -> int | None: ...

    @property
    def slots(self) -> int | None: ...

    async def next_logprobs(self, client: Client, request: ReadRequest, lane: int) -> Mapping[int, float]:
        """Log-probabilities of next tokens under the untempered model: of the options, where they can be had."""
        ...

    async def complete(self, client: Client, request: GenerateRequest, lane: int) -> Completion: ...


def not_served(url: str, wanted: str, served: Collection[str]) -> HlvError:
    names = ", ".join(f"'{name}'" for name in sorted(served)[:10]) or "no model"
    return HlvError(
        f"The server at {url} serves {names}, not '{wanted}'. Start it with that model or, if it is the same model "
        "under another name, put that name in server.model."
    )
