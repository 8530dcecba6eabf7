"""How a model is made to reason about an item."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass

from hlv_assets.engine.chat import ChatFormat
from hlv_assets.engine.markers import end_of_reasoning
from hlv_assets.engine.model import HostedModel, Model
from hlv_assets.engine.protocol import ChatProgram, ChatRequest, FinishReason, GenerateRequest, Program
from hlv_assets.hashing import seed_for
from hlv_assets.studies.cross_cot.config import CrossCotConfig
from hlv_assets.studies.cross_cot.item import Item

NOT_WRITTEN = ("too_long", "refused", "cut_off", "empty", "unchanged")
"""The finish reasons of a prompt that got no reply, and of a rewrite that is left out."""


@dataclass(frozen=True)
class Trace:
    item: Item
    replicate: int
    reasoning: str
    answer: str | None
    finish_reason: FinishReason
    n_tokens: int | None
    seed: int
    sampling: str


def is_truncated(finish_reason: str, answer: str | None) -> bool:
    """Whether the cap cut the reasoning. Once the answer has begun, the reasoning is whole."""
    return finish_reason == "length" and answer is None


def write_traces(model: Model, config: CrossCotConfig, wanted: Iterable[tuple[Item, int]]) -> Iterator[Trace]:
    """A trace for each (item, replicate), in the order in which they finish."""
    return model.engine.run(write_trace(model, config, item, replicate) for item, replicate in wanted)


def source_prompt(chat: ChatFormat, config: CrossCotConfig, item: Item) -> list[int]:
    """What comes before a source's reasoning."""
    return chat.reasoning_prompt(item.prompt if chat.markers else _told_to_reason(item, config))


def write_trace(model: Model, config: CrossCotConfig, item: Item, replicate: int, start: str = "") -> Program[Trace]:
    """With a `start`, the model goes on as if it had written that, and the cap holds for both together."""
    chat, seed = model.chat, _seed(config, item, replicate)
    prompt = source_prompt(chat, config, item)
    stop = (end_of_reasoning(chat.markers),) if chat.markers and config.stop_after_reasoning else ()
    given = chat.encode_text(start) if start else []
    room = max(config.max_new_tokens - len(given), 0)
    (output,) = yield [GenerateRequest([*prompt, *given], room, chat.sampling, seed, stop)]
    reply, sampling = chat.split([*given, *output.tokens]), json.dumps(asdict(chat.sampling))
    answer = None if output.finish_reason == "marker" else reply.answer
    if output.finish_reason == "length" and chat.reasoning_length(output.tokens) < len(output.tokens):
        answer = answer or ""  # The cap can fall inside a closer of several tokens, after the reasoning's end.
    return Trace(item, replicate, reply.reasoning, answer, output.finish_reason, len(output.tokens), seed, sampling)


def ask_hosted(model: HostedModel, config: CrossCotConfig, item: Item, replicate: int) -> ChatProgram[Trace]:
    # An API does not say beforehand whether it shows reasoning, so only the settings can spare it the instruction.
    thinks = model.spec.markers or model.spec.template in ("think", "gpt-oss")
    prompt, seed = item.prompt if thinks else _told_to_reason(item, config), _seed(config, item, replicate)
    (reply,) = yield [ChatRequest([("user", prompt)], config.max_new_tokens, seed=seed)]
    reasoning, answer = (reply.reasoning, reply.content or None) if reply.reasoning else (reply.content, None)
    sampling = json.dumps(dict(model.spec.sampling))
    return Trace(item, replicate, reasoning, answer, reply.finish_reason, reply.n_tokens, seed, sampling)


def _told_to_reason(item: Item, config: CrossCotConfig) -> str:
    return f"{item.prompt}\n\n{config.reason_first}" if config.reason_first else item.prompt


def _seed(config: CrossCotConfig, item: Item, replicate: int) -> int:
    return seed_for("trace", config.seed, item.dataset, item.uid, replicate)
