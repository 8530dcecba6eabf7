"""What differs between the servers that take token ids."""

import logging
import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, Protocol, Self

from hlv_assets.engine.chat import ChatFormat
from hlv_assets.engine.protocol import GenerateRequest, ReadRequest
from hlv_assets.engine.server.client import BadReply, Client
from hlv_assets.engine.spec import ModelSpec, ServerSpec
from hlv_assets.errors import HlvError

log = logging.getLogger(__name__)

EndedBy = Literal["token", "string", "limit"]

Written = Callable[[int], None]
"""Is told how many tokens a reply has so far."""

STREAM_TOKENS = 32
"""The tokens in one event of a streamed reply."""

SENTINEL = -9999.0
"""Servers write this, or less, for a log-probability that they do not know."""

_HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+")
_GIVEN_UP = ("error", "abort", "aborted", "insufficient_system_resource")


@dataclass(frozen=True)
class Completion:
    """All that the server generated, and what ended it: its last token, a stop string, or a limit on length."""

    tokens: Sequence[int]
    logprobs: Sequence[float] | None
    ended_by: EndedBy


class Dialect(Protocol):
    """`context` bounds a prompt plus its new tokens. `slots` counts caches of one prompt each, or is None.

    `program` with `subcommand` starts the server. `socket_flag` makes it listen on a Unix socket; one without such a
    flag reads its key from the file after `--config`. `float32_head` is the flag for logits in float32.
    """

    program: ClassVar[str]
    subcommand: ClassVar[Sequence[str]]
    socket_flag: ClassVar[str | None]
    float32_head: ClassVar[str | None]

    @staticmethod
    def flags(spec: ModelSpec, server: ServerSpec, weights: Path | None, gpus: int) -> list[str]:
        """What makes the program serve this model, on all of `gpus` GPUs."""
        ...

    @classmethod
    async def connect(cls, client: Client, checkpoint: str, server: ServerSpec, chat: ChatFormat) -> Self: ...

    @property
    def context(self) -> int | None: ...

    @property
    def slots(self) -> int | None: ...

    async def next_logprobs(self, client: Client, request: ReadRequest, lane: int) -> Mapping[int, float]:
        """Untempered log-probabilities of the likeliest next tokens, and of the options where they can be had."""
        ...

    async def complete(self, client: Client, request: GenerateRequest, lane: int, written: Written) -> Completion: ...


def as_flags(**values: object) -> list[str]:
    """`max_len=8` as `--max-len 8`. True is a flag with no value, and None and False are left out."""
    flags = []
    for name, value in values.items():
        if value is not None and value is not False:
            flags += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
    return flags


def split_gpus(gpus: int) -> tuple[int, int]:
    """The tensor-parallel and pipeline-parallel sizes. The first must divide the heads, so it is a power of two."""
    tensor = math.gcd(gpus, 8)
    return tensor, gpus // tensor


async def served_card(client: Client, checkpoint: str, server: ServerSpec) -> Any:
    """The checkpoint's entry in a list of models of vLLM's form."""
    cards = await client.call("/v1/models", None, lambda reply: {card["id"]: card for card in reply["data"]})
    # `root` is what the server loaded, whatever name it gives it.
    by_root = next((name for name, card in cards.items() if card.get("root") == checkpoint), checkpoint)
    name = server.model or by_root
    if name not in cards:
        raise not_served(server.url, name, cards)
    if (root := cards[name].get("root", checkpoint)) != checkpoint:
        if not server.model and all(_HUB_NAME.fullmatch(each or "") for each in (root, checkpoint)):
            raise HlvError(
                f"{server.url} serves the weights of '{root}' as '{checkpoint}'. Set `checkpoint` to the former or, if "
                "they are the same, set `server.model` to the latter."
            )
        log.warning("%s loaded '%s' from '%s'. Its results are filed as '%s'.", server.url, name, root, checkpoint)
    return cards[name]


def first_choice(reply: Any) -> Any:
    """The completion in a reply of OpenAI's form."""
    if not reply["choices"]:
        raise BadReply("a reply with no completion")
    if (reason := reply["choices"][0].get("finish_reason")) in _GIVEN_UP:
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
