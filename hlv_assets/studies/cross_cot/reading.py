"""A reader gives its option logits after prefixes of traces."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice

from hlv_assets.engine.model import Model
from hlv_assets.engine.protocol import GenerateRequest, Program, Reading, ReadRequest
from hlv_assets.engine.spec import ProtocolName


@dataclass(frozen=True)
class ItemPrefixes:
    """One item's prompt and options, and a list of prefixes for each of its traces."""

    prompt: str
    letters: tuple[str, ...]
    traces: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Step:
    request: ReadRequest
    reading: Reading


def read_prefixes(
    model: Model, items: Iterable[ItemPrefixes], cue: str, protocol: ProtocolName
) -> Iterator[list[list[Step]]]:
    """For each item in order, the steps of each trace. An item's traces are read together, to share its prompt."""

    @cache
    def option_ids(letters: tuple[str, ...]) -> list[int]:
        return model.chat.option_ids(letters, cue, protocol)

    asked: deque[tuple[ItemPrefixes, list[ReadRequest]]] = deque()

    def ask(item: ItemPrefixes) -> list[ReadRequest]:
        prompts = model.chat.injected(item.prompt, [text for trace in item.traces for text in trace], cue, protocol)
        asked.append((item, [ReadRequest(prompt, option_ids(item.letters)) for prompt in prompts]))
        return asked[-1][1]

    for readings in model.engine.read(map(ask, items)):
        item, requests = asked.popleft()
        steps = map(Step, requests, readings)
        yield [list(islice(steps, len(trace))) for trace in item.traces]


def greedy_answers(model: Model, steps: Sequence[Step], max_new_tokens: int) -> list[str]:
    """What the model goes on to write after each step's cue."""

    def ask() -> Program[list[str]]:
        outputs = yield [GenerateRequest(step.request.prompt, max_new_tokens) for step in steps]
        return [model.chat.decode(output.tokens) for output in outputs]

    (answers,) = model.engine.run([ask()])
    return answers
