"""Checks the fast path against plain passes on a model as it is loaded, and times it. All prompts are random tokens."""

import time
from collections.abc import Sequence
from random import Random
from statistics import median
from typing import Any

import torch
import transformers
from torch import Tensor

from hlv_assets.engine.local.engine import LocalEngine
from hlv_assets.engine.local.paged_attention import WIDEST
from hlv_assets.engine.local.plain import PlainModel
from hlv_assets.engine.protocol import GenerateRequest, Program, Reading, ReadRequest, Sampling

CUE_TOKENS, STEPS = 8, 10
COMPARED_LOGITS = range(256)
TRIES = 5
"""Prompts for each way through the engine. Their median error counts, since rounding may send one to other experts."""

Tried = list[tuple[Sequence[int], Reading | None]]


def check_up(engine: LocalEngine) -> tuple[bool, dict[str, str]]:
    """Whether a model gives the right logits, and lines about it and its machine that name no file or user."""
    model, gpus = engine.model, range(torch.cuda.device_count())
    facts = {
        "libraries": f"torch {torch.__version__}, transformers {transformers.__version__}",
        "GPUs": ", ".join(map(torch.cuda.get_device_name, gpus)) or "none",
        "model": f"{type(model).__name__}, {model.num_parameters() / 1e9:.3g} billion weights, on {engine.placement}",
    }
    if engine.fallback_reason:
        return True, facts | {"fast path": f"not taken, so there is nothing to check: {engine.fallback_reason}"}
    found, allowed = errors(engine), tolerance(model)
    passed = all(error < allowed for error in found.values())
    facts["fast path"] = "equals plain passes" if passed else "DIFFERS from plain passes. Do not use its results"
    facts["errors"] = ", ".join(f"{way} {error:.1e}" for way, error in found.items()) + f"; {allowed} is allowed"
    for gpu in gpus:  # The plain passes of the check take more than the engine does.
        torch.cuda.reset_peak_memory_stats(gpu)
    facts |= {work: f"{rate:,.0f} tokens/s" for work, rate in tokens_per_second(engine).items()}
    if peaks := [f"{torch.cuda.max_memory_allocated(gpu) / 1e9:.1f} GB" for gpu in gpus]:
        facts["peak memory"] = ", ".join(peaks)
    return passed, facts


def tolerance(model: Any) -> float:
    """The largest error that rounding explains. The logits of an unrelated prompt are off by about 1."""
    return 1e-3 if model.dtype == torch.float32 else 0.15


def errors(engine: LocalEngine) -> dict[str, float]:
    """For each way through the engine, how far its logits lie from plain passes, in their standard deviations."""
    model, plain = engine.model, PlainModel(engine.model)
    # Twice the window, so that a window which is ignored lets in as many tokens again.
    window = getattr(model.config.get_text_config(), "sliding_window", None) or 0
    trace = random_tokens(model, _within_context(engine, min(max(2 * window, 512), 16384)), "trace")
    prompts = [trace[: len(trace) - 9 * back] + random_tokens(model, CUE_TOKENS, "cue") for back in range(TRIES)]
    (readings,) = engine.read([[ReadRequest(prompt, COMPARED_LOGITS) for prompt in prompts]])
    tried: dict[str, Tried] = {
        "reading": list(zip(prompts, readings, strict=True)),
        "decoding": [each for own in engine.run(map(_decode, prompts)) for each in own],
        "short branches": next(engine.run([_branch(model, trace, WIDEST // TRIES)])),
        "long branches": next(engine.run([_branch(model, trace, WIDEST)])),
    }

    def error(prompt: Sequence[int], reading: Reading | None) -> float:
        assert reading is not None
        expected = plain.logits(prompt)[0].cpu()
        return float(distance(torch.tensor(reading.logits), expected[COMPARED_LOGITS]) / expected.std())

    return {way: median(error(*each) for each in own) for way, own in tried.items()}


def distance(one: Tensor, other: Tensor) -> Tensor:
    """The median gap between rows of logits, apart from a shift of a whole row, which changes no probability."""
    gaps = one - other
    return (gaps - gaps.mean(-1, keepdim=True)).abs().median(-1).values


def _decode(prompt: Sequence[int]) -> Program[Tried]:
    (written,) = yield [GenerateRequest(prompt, 4, Sampling())]
    return (yield from _read([[*prompt, *written.tokens]]))


def _branch(model: Any, trace: list[int], length: int) -> Program[Tried]:
    """Read some branches off a cached trace, as probes do."""
    yield from _read([trace])
    return (yield from _read([trace[: -9 * back - 1] + random_tokens(model, length, back) for back in range(TRIES)]))


def _read(prompts: Sequence[Sequence[int]]) -> Program[Tried]:
    results = yield [GenerateRequest(prompt, 1, read=COMPARED_LOGITS) for prompt in prompts]
    return [(prompt, result.reading) for prompt, result in zip(prompts, results, strict=True)]


def tokens_per_second(engine: LocalEngine) -> dict[str, float]:
    """While it reads the prefixes of four traces of 2,048 tokens, and while it writes 64 traces of 32."""
    model = engine.model

    def write(seed: int) -> Program[int]:
        (written,) = yield [GenerateRequest(random_tokens(model, 16, seed), 32, Sampling(), seed)]
        return len(written.tokens)

    prompts = random_item(model, 16, _within_context(engine, 2048), 4, "timed")
    before, start = engine.tokens_computed, time.perf_counter()
    list(engine.read([[ReadRequest(prompt, [0]) for prompt in prompts]]))
    reading = (engine.tokens_computed - before) / (time.perf_counter() - start)
    start = time.perf_counter()
    return {"reading": reading, "generating": sum(engine.run(map(write, range(64)))) / (time.perf_counter() - start)}


def _within_context(engine: LocalEngine, tokens: int) -> int:
    """The length of a trace that leaves room for what is put around it."""
    return min(tokens, (engine.context_length or 2 * tokens) - 2 * WIDEST)


def random_tokens(model: Any, count: int, seed: object) -> list[int]:
    """From the first half of the vocabulary, since the last tokens are special or were never trained."""
    return Random(str(seed)).choices(range(model.config.get_text_config().vocab_size // 2), k=count)


def random_item(model: Any, question: int, trace: int, sources: int, seed: object) -> list[list[int]]:
    """The prompts of an item, source by source: its question, each prefix of a trace, and a cue."""
    start, cue = random_tokens(model, question, seed), random_tokens(model, CUE_TOKENS, "cue")
    traces = [random_tokens(model, trace, (seed, source)) for source in range(sources)]
    return [start + each[: trace * step // STEPS] + cue for each in traces for step in range(STEPS + 1)]
