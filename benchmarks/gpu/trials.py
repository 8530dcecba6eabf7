"""What is checked and timed on each model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any

import torch

from benchmarks.engine import baselines
from benchmarks.engine.harness import Side, interleave, run_apart
from benchmarks.gpu.limits import Hardware
from hlv_assets.engine.local import LocalEngine
from hlv_assets.engine.protocol import GenerateRequest, ReadRequest, Sampling

CUE_TOKENS, STEPS = 8, 10
COMPARED_LOGITS = range(256)
TOLERANCES = {torch.float32: 1e-3, torch.bfloat16: 0.15}
"""Of the median error, in standard deviations of the logits. Logits of another prompt are off by about 1."""

Row = tuple[str, str, float, float]
"""The work, the side, its seconds, and the hardware's limit in seconds."""


@dataclass(frozen=True)
class Sizes:
    """In tokens, but for `sources`, `rows` and `rounds`. The `checked` trace is longer than any sliding window."""

    prompt: int = 128
    trace: int = 2048
    sources: int = 7
    rows: int = 64
    new: int = 128
    checked: int = 4400
    rounds: int = 3


TINY = Sizes(prompt=12, trace=40, sources=2, rows=3, new=4, checked=150, rounds=1)


def errors(engine: LocalEngine, sizes: Sizes) -> tuple[float, float]:
    """How far readings, and the log-probabilities of sampled tokens, lie from those of plain passes."""
    model = engine.model
    prompts = _item(model, sizes.prompt, sizes.checked, 1, "checked")[0][::5]
    (readings,) = engine.read([[ReadRequest(prompt, COMPARED_LOGITS) for prompt in prompts]])
    plain = torch.stack([baselines.plain_pass(model, prompt)[COMPARED_LOGITS] for prompt in prompts])
    reading = (torch.tensor([each.logits for each in readings]) - plain).abs().median(-1).values.max()

    requests = [GenerateRequest(prompt, 16, Sampling(), seed, logprobs=True) for seed, prompt in enumerate(prompts)]
    gaps = []
    for request, generation in zip(requests, run_apart(engine, requests), strict=True):
        expected = _logprobs(model, request.prompt, generation.tokens)
        gaps.append((torch.tensor(generation.logprobs) - expected).abs().median())
    return float(reading / plain.std()), float(max(gaps) / plain.std())


def reading(engine: LocalEngine, hardware: Hardware, sizes: Sizes) -> Iterator[Row]:
    model = engine.model
    item = _item(model, sizes.prompt, sizes.trace, sizes.sources, "timed")
    group = [ReadRequest(prompt, [1, 2, 3]) for prompts in item for prompt in prompts]
    sides = {
        "engine": Side(lambda _: list(engine.read([group])), sizes.rounds),
        "a plain pass per trace": Side(
            lambda _: [baselines.plain_pass(model, each[-1]) for each in item], sizes.rounds
        ),
    }
    interleave(sides)
    limit = hardware.reading_seconds(model, sizes.prompt + sizes.sources * sizes.trace)
    return (("reading", name, side.median, limit) for name, side in sides.items())


def generating(engine: LocalEngine, hardware: Hardware, sizes: Sizes) -> Iterator[Row]:
    """All traces have one length, which suits `generate` best. Every round has new prompts, so no cache can hit."""
    model = engine.model
    work = [
        [GenerateRequest(_tokens(model, sizes.prompt, (number, row)), sizes.new) for row in range(sizes.rows)]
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


def _tokens(model: Any, count: int, seed: object) -> list[int]:
    return Random(str(seed)).choices(range(model.config.vocab_size), k=count)


def _item(model: Any, prompt: int, trace: int, sources: int, seed: str) -> list[list[list[int]]]:
    """For each source, the prompts of its prefixes."""
    question, cue = _tokens(model, prompt, seed), _tokens(model, CUE_TOKENS, "cue")
    traces = [_tokens(model, trace, (seed, source)) for source in range(sources)]
    return [[question + each[: trace * step // STEPS] + cue for step in range(STEPS + 1)] for each in traces]


@torch.inference_mode()
def _logprobs(model: Any, prompt: Sequence[int], tokens: Sequence[int]) -> torch.Tensor:
    ids = torch.tensor([[*prompt, *tokens[:-1]]], device=model.device)
    logits = model(ids, use_cache=False, logits_to_keep=len(tokens)).logits[0].float().cpu()
    return logits.log_softmax(-1)[range(len(tokens)), list(tokens)]
