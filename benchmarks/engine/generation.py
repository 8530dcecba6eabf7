"""Generating traces of mixed lengths."""

from dataclasses import replace
from random import Random

from benchmarks.engine import baselines, text
from benchmarks.engine.harness import Bench, Side, agreement, interleave, print_table, run_apart
from benchmarks.engine.llama import llama
from hlv_assets.engine.protocol import GenerateRequest

ENGINE, ALONE = "engine", "`generate`, one at a time"
STATIC, LLAMA = "`generate`, static batches", "llama-server, parallel slots"
TARGETS = {ALONE: "at least 8x", STATIC: "at least 1.5x", LLAMA: "at least 1.9x, or 1.3x with AVX2 alone"}
# One at a time, the rate hardly depends on how many traces there are.
ALONE_TRACES = 2
# One near tie changes all that follows, so only the start of each trace is compared.
COMPARED_TOKENS = 16


def report(bench: Bench) -> None:
    engine, count, longest = bench.engine, bench.options.traces, bench.options.longest
    size, rounds = min(engine.limits.batch_size, count), bench.rounds(3)
    shortest = max(1, longest // 16)
    lengths = [round(shortest + (longest - shortest) * index / max(1, count - 1)) for index in range(count)]
    Random(0).shuffle(lengths)
    work = [
        [GenerateRequest(bench.chat.reasoning_prompt(text.question((n, i))), new) for i, new in enumerate(lengths)]
        for n in range(rounds)
    ]

    def in_batches(number: int, batch: int, traces: int) -> list[list[int]]:
        batches = (work[number][start : start + batch] for start in range(0, traces, batch))
        return [tokens for requests in batches for tokens in baselines.static_batch(engine.model, requests)]

    alone = count if bench.options.full else min(count, ALONE_TRACES)
    sides = {ENGINE: Side(lambda n: [each.tokens for each in run_apart(engine, work[n])], rounds)}
    if "transformers" in bench.options.peers:
        sides[ALONE] = Side(lambda n: in_batches(n, 1, alone), rounds)
        sides[STATIC] = Side(lambda n: in_batches(n, size, count), bench.rounds(1))
    trial = [replace(request, max_new_tokens=longest // 4) for request in work[0][: max(1, size // 2)]]
    context = longest + max(len(request.prompt) for requests in work for request in requests) + 1
    with llama(bench, lambda server: server.generate(trial), slots=size, context=context) as server:
        if server:
            sides[LLAMA] = Side(lambda n: server.generate(work[n]), rounds)
        interleave(sides)
    print_table(
        f"Generating {count} traces of {shortest} to {longest} tokens",
        f"The lengths are evenly spread, decoding is greedy, and batches and slots number {size}. Seconds are medians. "
        f"The last column counts the traces whose first {COMPARED_TOKENS} tokens are the engine's.",
        ["Side", "Traces", "Runs", "Seconds", "Tokens/s", "The engine", "Target", "Same start"],
        [_row(bench, name, side, sides[ENGINE]) for name, side in sides.items()],
    )


def _rate(side: Side) -> float:
    return sum(map(len, side.results[0])) / side.median


def _row(bench: Bench, name: str, side: Side, engine: Side) -> list[object]:
    traces = len(side.results[0])
    row: list[object] = [name, traces, side.rounds, f"{side.median:.1f}", f"{_rate(side):.1f}"]
    if side is engine:
        return [*row, "", "", ""]
    ours, theirs = ([tokens[:COMPARED_TOKENS] for tokens in each.results[0][:traces]] for each in (engine, side))
    return [*row, f"{_rate(engine) / _rate(side):.2f}x", TARGETS[name], agreement(bench, name, ours, theirs)]
