"""A reader gives its option logits after prefixes of traces."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any

from hlv_assets.engine.chat import ChatFormat
from hlv_assets.engine.model import Model
from hlv_assets.engine.protocol import Engine, GenerateRequest, Program, Reading, ReadRequest
from hlv_assets.engine.spec import ProtocolName
from hlv_assets.errors import HlvError
from hlv_assets.studies.cross_cot.choices import StoredReading
from hlv_assets.studies.cross_cot.logits.formatting import ThroughFormatting
from hlv_assets.studies.cross_cot.logits.words import ThroughWords

STORED_TOP_TOKENS = 5

OLD_READING = (
    "`reading: through_formatting_1` counts the word 'A' as an option, so it only opens what was stored under it. "
    "For new readings, remove the setting."
)


@dataclass(frozen=True)
class ItemPrefixes:
    """One item's prompt and options, and a list of prefixes for each of its traces. With `words`, those are read."""

    prompt: str
    letters: tuple[str, ...]
    traces: Sequence[Sequence[str]]
    words: tuple[str, ...] = ()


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


@dataclass(frozen=True)
class Asked:
    """The requests for one item's prefixes. `sizes` says how many each trace has."""

    requests: Sequence[ReadRequest]
    sizes: Sequence[int]
    total: Callable[[Reading], Reading]

    def steps(self, readings: Iterator[Reading]) -> list[list[Step]]:
        """The steps of each trace. It takes as many readings as it has requests."""
        steps = (
            Step(request, self.total(first), first) for request, first in zip(self.requests, readings, strict=False)
        )
        return [list(islice(steps, size)) for size in self.sizes]


NOTHING_ASKED = Asked([], [], lambda first: first)


class Asker:
    """Turns prefixes into a reader's requests, under one cue."""

    def __init__(self, chat: ChatFormat, cue: str, protocol: ProtocolName, reading: StoredReading) -> None:
        if reading == "through_formatting_1":
            raise HlvError(OLD_READING)
        self._chat, self._cue, self._protocol, self._reading = chat, cue, protocol, reading
        self._reader = lru_cache(maxsize=256)(self._reader_of)

    def ask(self, item: ItemPrefixes) -> Asked:
        texts, reader = [text for trace in item.traces for text in trace], self._reader(item.letters, item.words)
        prompts = self._chat.injected(item.prompt, texts, self._cue, self._protocol)
        return Asked(list(map(reader.request, prompts)), list(map(len, item.traces)), reader.total)

    def _reader_of(self, letters: tuple[str, ...], words: tuple[str, ...]) -> _FirstToken | ThroughFormatting:
        if words:
            return ThroughWords(self._chat, self._cue, words, ())
        ids = self._chat.option_ids(letters, self._cue, self._protocol)
        return (
            _FirstToken(ids)
            if self._reading == "first_token"
            else ThroughFormatting(self._chat, self._cue, letters, ids)
        )


def read_prefixes(
    model: Model,
    items: Iterable[ItemPrefixes],
    cue: str,
    protocol: ProtocolName,
    reading: StoredReading = "first_token",
) -> Iterator[list[list[Step]]]:
    """For each item in order, the steps of each trace. An item's traces are read together, to share its prompt."""
    asker = Asker(model.chat, cue, protocol, reading)
    return (traces for (traces,) in read_together(model.engine, ([asker.ask(item)] for item in items)))


def read_together(engine: Engine, groups: Iterable[Sequence[Asked]]) -> Iterator[list[list[list[Step]]]]:
    """For each group in order, the steps of each of its members. Tokens that they share are read once."""
    waiting: deque[Sequence[Asked]] = deque()

    def requests(group: Sequence[Asked]) -> list[ReadRequest]:
        waiting.append(group)
        return [request for asked in group for request in asked.requests]

    for readings in map(iter, engine.read(map(requests, groups))):
        yield [asked.steps(readings) for asked in waiting.popleft()]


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
