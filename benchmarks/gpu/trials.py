"""What is measured on each model."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from torch import Tensor

from benchmarks.engine import baselines
from benchmarks.engine.harness import Side, interleave, read_together_and_alone, run_apart
from benchmarks.gpu.limits import Hardware
from hlv_assets.engine.local import LocalEngine
from hlv_assets.engine.local.checkup import COMPARED_LOGITS, STEPS, distance, random_item, random_tokens
from hlv_assets.engine.protocol import GenerateRequest, ReadRequest

Row = tuple[str, str, float, float]
"""The work, the side, its seconds, and the hardware's limit in seconds."""


@dataclass(frozen=True)
class Sizes:
    """In tokens, but for `items`, `sources`, `rows` and `rounds`."""

    prompt: int = 128
    trace: int = 2048
    items: int = 16
    sources: int = 2
    rows: int = 64
    new: int = 128
    rounds: int = 3


TINY = Sizes(prompt=12, trace=40, sources=2, rows=3, new=4, items=2, rounds=1)


def batch_dependence(engine: LocalEngine, sizes: Sizes) -> Tensor:
    """How far each reading moves, in standard deviations of the logits, when other tokens share its passes."""
    items = [random_item(engine.model, sizes.prompt, sizes.trace, sizes.sources, seed) for seed in range(2)]
    groups = [[ReadRequest(prompt, COMPARED_LOGITS) for prompt in item] for item in items]
    together, alone = read_together_and_alone(engine, groups)
    return distance(together, alone) / alone.std()


def reading(engine: LocalEngine, hardware: Hardware, sizes: Sizes) -> Iterator[Row]:
    """Through formatting, as by default, every reading is followed up with one token more."""
    model = engine.model
    items = [random_item(model, sizes.prompt, sizes.trace, sizes.sources, seed) for seed in range(sizes.items)]

    def first_token(prompt: list[int]) -> ReadRequest:
        return ReadRequest(prompt, [1, 2, 3])

    def through_formatting(prompt: list[int]) -> ReadRequest:
        return ReadRequest(prompt, [1, 2, 3], lambda first: [first_token([*prompt, first.top[0][0]])])

    def read(ask: Callable[[list[int]], ReadRequest]) -> Side:
        return Side(lambda _: list(engine.read(list(map(ask, item)) for item in items)), sizes.rounds)

    whole_traces = items[0][STEPS :: STEPS + 1]
    sides = {
        "engine": read(first_token),
        "engine, through formatting": read(through_formatting),
        "a plain pass per trace": Side(
            lambda _: [baselines.plain_pass(model, each) for each in whole_traces], sizes.rounds, scale=sizes.items
        ),
    }
    interleave(sides)
    limit = sizes.items * hardware.reading_seconds(model, sizes.prompt + sizes.sources * sizes.trace)
    return (("reading", name, side.median, limit) for name, side in sides.items())


def generating(engine: LocalEngine, hardware: Hardware, sizes: Sizes) -> Iterator[Row]:
    """All traces have one length, which suits `generate` best. Every round has new prompts, so no cache can hit."""
    model = engine.model
    work = [
        [GenerateRequest(random_tokens(model, sizes.prompt, (number, row)), sizes.new) for row in range(sizes.rows)]
        for number in range(sizes.rounds)
    ]
    sides = {
        "engine": Side(lambda n: run_apart(engine, work[n]), sizes.rounds),
        "`generate`": Side(lambda n: baselines.static_batch(model, work[n]), sizes.rounds),
    }
    interleave(sides)
    limit = hardware.generating_seconds(model, sizes.rows, sizes.prompt, sizes.new)
    yield from (("generating", name, side.median, limit) for name, side in sides.items())
    # Last and apart, since it takes over the model's attention and most of the free memory.
    try:
        with baselines.continuous_batching(model, sizes.rows * (sizes.prompt + sizes.new)) as generate:
            batching = Side(lambda n: generate(work[n]), sizes.rounds)
            interleave({"continuous batching": batching})
    except Exception as error:  # It does not serve every architecture on every device, and the other rows still count.
        print(f"Continuous batching failed on {type(model).__name__}: {error!r}")
    else:
        yield "generating", "continuous batching", batching.median, limit
