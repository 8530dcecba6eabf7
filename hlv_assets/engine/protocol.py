"""What the studies ask of a model, whether it runs here or behind a server."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol, TypeVar

from hlv_assets.errors import HlvError

T = TypeVar("T")

FinishReason = Literal["stop", "marker", "length", "too_long", "refused"]
"""`stop`: the model ended its turn. `marker`: it wrote one of the request's stop strings.
`length`: it hit `max_new_tokens` or the end of its context. `too_long`: the prompt alone did not fit.
A hosted API may also have `refused` the prompt, and a reply that it cut short for any reason counts as `length`."""


class RequestError(HlvError):
    """A server failed one request, and may well answer the others. An engine raises it once it has done the rest."""


@dataclass(frozen=True)
class Sampling:
    """How the next token is drawn. Temperature 0 is greedy, and `top_k` 0 keeps every token."""

    temperature: float = 1.0
    top_k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0
    repetition_penalty: float = 1.0


GREEDY = Sampling(temperature=0.0)

TOP_TOKENS = 10
"""How many of the likeliest next tokens a reading lists."""


@dataclass(frozen=True)
class ReadRequest:
    """Asks for the logits of some tokens after a prompt.

    `follow` is shown the reading, if it was made, and names further requests whose prompts extend this one. An engine
    answers them while it still has this prompt's cache.
    """

    prompt: Sequence[int]
    option_ids: Sequence[int]
    follow: "Callable[[Reading], Sequence[ReadRequest]] | None" = field(default=None, compare=False)


@dataclass(frozen=True)
class Reading:
    """The options' logits. One that is not known is None, and `status` says why.

    Servers give log-probabilities: `raw` is then false and `logsumexp` is 0. A `failed` reading is not a result:
    it holds the place of a request that ends in a `RequestError`.

    `top` has the likeliest next tokens with their log-probabilities, the likeliest first. `followed` has a reading
    for each request that `follow` named, in that order.
    """

    logits: Sequence[float | None]
    logsumexp: float | None
    status: Literal["ok", "too_long", "unknown_option", "failed"] = "ok"
    raw: bool = True
    top: Sequence[tuple[int, float]] = ()
    followed: Sequence["Reading"] = ()


@dataclass(frozen=True)
class GenerateRequest:
    """Asks for a continuation, which ends at the model's end-of-turn tokens or at a string of `stop`.

    An engine goes on from the new tokens in `draft`, and appends to it as it writes. It holds no log-probabilities.

    With `read`, nothing is generated: the result has a reading of those tokens after the prompt, and the entropy there.
    With `forget_branches`, the program is done with all that it has asked so far, but for the start of this prompt.
    """

    prompt: Sequence[int]
    max_new_tokens: int
    sampling: Sampling = GREEDY
    seed: int = 0
    stop: tuple[str, ...] = ()
    logprobs: bool = False
    draft: list[int] | None = field(default=None, compare=False)
    read: Sequence[int] | None = None
    forget_branches: bool = False


@dataclass(frozen=True)
class Generation:
    """The new tokens: without the end-of-turn token, but with the token that completed a stop string.

    `logprobs`, where asked for, has each token's log-probability under the untempered model. `entropy` is in nats.
    A server shows only the likeliest tokens, so there all the others count as one, and it is a lower bound.
    """

    tokens: Sequence[int]
    finish_reason: FinishReason
    logprobs: Sequence[float] | None = None
    reading: Reading | None = None
    entropy: float | None = None


Program = Generator[Sequence[GenerateRequest], Sequence[Generation], T]
"""One unit of work: it yields requests, receives their generations in the same order, and returns its result.

Until it returns, the engine keeps the cache of its prompts and generations. A later request that
starts with the same tokens branches from that cache instead of reading them again.
"""


class Engine(Protocol):
    """A model that takes token ids. Both methods draw on their input lazily."""

    def read(self, groups: Iterable[Sequence[ReadRequest]]) -> Iterator[list[Reading]]:
        """Yield each group's readings, in order. Tokens that a group's prompts share are read once."""
        ...

    def run(self, programs: Iterable[Program[T]]) -> Iterator[T]:
        """Run programs side by side, and yield their results as they finish."""
        ...


@dataclass(frozen=True)
class ChatRequest:
    """Asks a hosted chat API for a reply to (role, content) messages. None leaves a setting to the API."""

    messages: Sequence[tuple[str, str]]
    max_new_tokens: int
    temperature: float | None = None
    seed: int = 0
    logprobs: bool = False


@dataclass(frozen=True)
class ChatReply:
    """A hosted model's reply. `reasoning` is empty when the API shows none; `logprobs` covers `content`."""

    reasoning: str
    content: str
    finish_reason: FinishReason
    n_tokens: int | None
    logprobs: Sequence[tuple[str, float]] | None = None


ChatProgram = Generator[Sequence[ChatRequest], Sequence[ChatReply], T]


class ChatEngine(Protocol):
    """A hosted model that takes messages only, so no prefix can be put into its reply."""

    def run(self, programs: Iterable[ChatProgram[T]]) -> Iterator[T]:
        """Run programs side by side, and yield their results as they finish."""
        ...
