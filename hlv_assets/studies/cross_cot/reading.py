"""A reader gives its option logits after prefixes of traces."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import Any

from hlv_assets.engine.chat import ChatFormat
from hlv_assets.engine.model import Model
from hlv_assets.engine.protocol import GenerateRequest, Program, Reading, ReadRequest
from hlv_assets.engine.spec import ProtocolName
from hlv_assets.studies.cross_cot.choices import ReadingName
from hlv_assets.studies.cross_cot.formatting import ThroughFormatting

STORED_TOP_TOKENS = 5


@dataclass(frozen=True)
class ItemPrefixes:
    """One item's prompt and options, and a list of prefixes for each of its traces."""

    prompt: str
    letters: tuple[str, ...]
    traces: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Step:
    """`reading` is the one that the settings ask for, and `first` that of the first token. They may be one."""

    request: ReadRequest
    reading: Reading
    first: Reading


@dataclass(frozen=True)
class _FirstToken:
    option_ids: Sequence[int]

    def request(self, prompt: Sequence[int]) -> ReadRequest:
        return ReadRequest(prompt, self.option_ids)

    def total(self, first: Reading) -> Reading:
        return first


def read_prefixes(
    model: Model, items: Iterable[ItemPrefixes], cue: str, protocol: ProtocolName, reading: ReadingName = "first_token"
) -> Iterator[list[list[Step]]]:
    """For each item in order, the steps of each trace. An item's traces are read together, to share its prompt."""

    @cache
    def reader(letters: tuple[str, ...]) -> _FirstToken | ThroughFormatting:
        ids = model.chat.option_ids(letters, cue, protocol)
        return _FirstToken(ids) if reading == "first_token" else ThroughFormatting(model.chat, letters, ids)

    asked: deque[tuple[ItemPrefixes, list[ReadRequest]]] = deque()

    def ask(item: ItemPrefixes) -> list[ReadRequest]:
        prompts = model.chat.injected(item.prompt, [text for trace in item.traces for text in trace], cue, protocol)
        asked.append((item, [reader(item.letters).request(prompt) for prompt in prompts]))
        return asked[-1][1]

    for readings in model.engine.read(map(ask, items)):
        item, requests = asked.popleft()
        steps = map(Step, requests, map(reader(item.letters).total, readings), readings)
        yield [list(islice(steps, len(trace))) for trace in item.traces]


def option_mass(reading: Reading) -> float | None:
    """The options' total probability, where all of them are known."""
    if reading.status != "ok" or reading.logsumexp is None:
        return None
    return min(sum(math.exp(logit - reading.logsumexp) for logit in reading.logits if logit is not None), 1)


def top_tokens(chat: ChatFormat, reading: Reading) -> dict[str, list[Any] | None]:
    """The columns `top_tokens` and `top_probabilities`. Four decimals keep a large table small."""
    top = reading.top[:STORED_TOP_TOKENS]
    return {
        "top_tokens": [chat.token_text(token) for token, _ in top] or None,
        "top_probabilities": [round(math.exp(log_probability), 4) for _, log_probability in top] or None,
    }


def greedy_answers(model: Model, steps: Sequence[Step], max_new_tokens: int) -> list[str]:
    """What the model goes on to write after each step's cue."""

    def ask() -> Program[list[str]]:
        outputs = yield [GenerateRequest(step.request.prompt, max_new_tokens) for step in steps]
        return [model.chat.decode(output.tokens) for output in outputs]

    (answers,) = model.engine.run([ask()])
    return answers
