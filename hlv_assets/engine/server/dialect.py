"""What differs between the servers that take token ids."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from hlv_assets.engine.protocol import GenerateRequest, ReadRequest
from hlv_assets.engine.server.client import BadReply, Client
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


def first_choice(reply: Any) -> Any:
    """The completion in a reply of OpenAI's form."""
    if not reply["choices"]:
        raise BadReply("a reply with no completion")
    if (reason := reply["choices"][0].get("finish_reason")) in ("error", "abort", "insufficient_system_resource"):
        raise BadReply(f"a reply that it gave up on ({reason})")
    return reply["choices"][0]


def logprob(value: float | None) -> float:
    """A reply's log-probability. JSON has no NaN, so most servers write null for one."""
    if value is None or math.isnan(number := float(value)) or number == math.inf:
        raise BadReply(f"a log-probability that is not a number ({value}), as a model does when float16 overflows")
    return number


def not_served(url: str, wanted: str, served: Collection[str]) -> HlvError:
    names = ", ".join(f"'{name}'" for name in sorted(served)[:10]) or "no model"
    return HlvError(
        f"The server at {url} serves {names}, not '{wanted}'. Start it with that model or, if it is the same model "
        "under another name, put that name in server.model."
    )
