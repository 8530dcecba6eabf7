"""Peak memory while a tiny model reads a long trace."""

from collections.abc import Callable
from itertools import accumulate
from random import Random

import torch
from torch.profiler import ProfilerActivity, profile
from transformers import AutoModelForCausalLM, LlamaConfig

from benchmarks.engine.harness import Bench, Endless, print_table
from hlv_assets.engine.local import LocalEngine
from hlv_assets.engine.protocol import ReadRequest

LENGTHS = (3_000, 30_000)
VOCAB = 512


def report(bench: Bench) -> None:
    config = LlamaConfig(
        vocab_size=VOCAB,
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        max_position_embeddings=32_768,
    )
    model = AutoModelForCausalLM.from_config(config, dtype=bench.engine.model.dtype).to(bench.options.device)
    engine = LocalEngine(model, Endless())
    print_table(
        "Memory",
        "The peak of torch's allocations while a random two-layer Llama reads 11 prefixes of each trace.",
        ["Trace tokens", "Sources", "Peak MB", "KB per token of a trace"],
        [_row(engine, length, sources) for length in LENGTHS for sources in (1, 3)],
    )


def _row(engine: LocalEngine, length: int, sources: int) -> list[object]:
    traces = [Random(source).choices(range(VOCAB), k=length) for source in range(sources)]
    group = [ReadRequest([*trace[: length * step // 10], 1, 2, 3], [4, 5]) for trace in traces for step in range(11)]
    peak = _peak_bytes(lambda: list(engine.read([group])), engine.model.device)
    return [length, sources, f"{peak / 1e6:.1f}", f"{peak / 1e3 / length:.2f}"]


def _peak_bytes(work: Callable[[], object], device: torch.device) -> int:
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        work()
        return torch.cuda.max_memory_allocated() - before
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
        work()
    events = [event for event in profiler.profiler.kineto_results.events() if event.name() == "[memory]"]
    return max(accumulate(event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())))
