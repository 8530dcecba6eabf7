"""Asks any model one question, for a reply with no reasoning of its own: as a judge, or as an editor."""

from collections.abc import Generator, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

from hlv_assets.engine.model import HostedModel, Model
from hlv_assets.engine.protocol import ChatRequest, GenerateRequest

T = TypeVar("T")

AnyProgram = Generator[Any, Any, T]
"""A program for the engine of the model at hand, whether that takes tokens or messages."""

HOSTED_TOKENS = 16_384
"""A hosted model cannot be kept from reasoning first, so it gets room for that."""


class Answer(NamedTuple):
    text: str
    finish_reason: str
    n_tokens: int = 0


def ask(
    model: Model | HostedModel, prompt: str, tokens: int | None = None, hosted_tokens: int = HOSTED_TOKENS
) -> AnyProgram[Answer]:
    """The likeliest reply, of at most `tokens`. By default it may be twice as long as the prompt, and a little more."""
    if isinstance(model, HostedModel):
        (reply,) = yield [ChatRequest([("user", prompt)], hosted_tokens, temperature=0)]
        return Answer(reply.content, reply.finish_reason, reply.n_tokens or 0)
    chat = model.chat
    start = [*chat.reasoning_prompt(prompt), *(chat.closing("") if chat.markers else ())]
    (output,) = yield [GenerateRequest(start, tokens or 2 * len(chat.encode_text(prompt)) + 256)]
    return Answer(chat.decode(output.tokens), output.finish_reason, len(start) + len(output.tokens))


def run(model: Model | HostedModel, programs: Iterable[AnyProgram[T]]) -> Iterator[T]:
    """Run programs side by side, and yield their results as they finish."""
    return model.engine.run(programs)
