"""A reader gives its option logits after prefixes of traces."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice, tee

from hlv_assets.engine.model import Model
from hlv_assets.engine.protocol import Reading, ReadRequest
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


def read_items(
    model: Model, items: Iterable[ItemPrefixes], cue: str, protocol: ProtocolName
) -> Iterator[list[list[Step]]]:
    """For each item in order, the steps of each trace. An item's traces are read together, to share its prompt."""

    @cache
    def option_ids(letters: tuple[str, ...]) -> list[int]:
        return model.chat.option_ids(letters, cue, protocol)

    def requests(item: ItemPrefixes) -> list[ReadRequest]:
        prompts = model.chat.injected(item.prompt, [text for trace in item.traces for text in trace], cue, protocol)
        return [ReadRequest(prompt, option_ids(item.letters)) for prompt in prompts]

    to_read, asked = tee((item, requests(item)) for item in items)
    for readings, (item, group) in zip(model.engine.read(group for _, group in to_read), asked, strict=True):
        steps = map(Step, group, readings)
        yield [list(islice(steps, len(trace))) for trace in item.traces]
