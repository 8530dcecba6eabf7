"""Reading the 11 prefixes of a trace: one trace alone, and an item's seven sources together."""

import math
from collections.abc import Iterator, Sequence
from statistics import median
from typing import Any

from benchmarks.engine import baselines, text
from benchmarks.engine.harness import Bench, Side, interleave, print_table
from benchmarks.engine.llama import Llama, llama
from hlv_assets.engine.local.kernels import Products, cpu_products, using
from hlv_assets.engine.protocol import Reading, ReadRequest

ENGINE, PLAIN = "engine", "one plain pass per trace"
TUNED = "the same, with the engine's matrix products"
RELEASED, LLAMA = "released loop", "llama-server, prompt cache"
TARGET_WORDS = 700
TARGETS = {(PLAIN, 1): "at most 1.10x", (PLAIN, 7): "under 1x", (RELEASED, 1): "at least 6x", (LLAMA, 1): "at least 2x"}
# These steps have the mean length of all 11, and nearly their mean squared length.
SAMPLED_STEPS = (1, 5, 9)
# llama-server keeps its cache in float16 and gives log-probabilities, so it is compared on probabilities.
LOGIT_TOLERANCE, HALF_LOGIT_TOLERANCE, PROBABILITY_TOLERANCE = 1e-3, 1.0, 0.01

Prompts = Sequence[Sequence[int]]


def report(bench: Bench) -> None:
    longest = len(_item(bench, max(bench.options.words), 1, 0)[0][-1])
    # Warm-ups. The engine lays out its weights in its first pass.
    baselines.released_reading(bench.engine.model, range(100, 164))
    list(bench.engine.read([[ReadRequest(range(100, 164), [0])]]))
    products = cpu_products(bench.engine.model)
    trial = _item(bench, min(TARGET_WORDS, max(bench.options.words)), 1, -1)[0]
    with llama(bench, lambda server: list(map(server.logprobs, trial)), slots=1, context=2 * longest) as server:
        cases = [(words, n) for words in bench.options.words for n in (1, 7) if n == 1 or words <= TARGET_WORDS]
        rows = [row for words, sources in cases for row in _compare(bench, server, products, words, sources)]
    print_table(
        "Reading 11 prefixes of each trace",
        "Seconds are medians. Tokens are those of a trace's longest prompt. The difference is the largest from the "
        "engine's option logits, or for llama-server from its option probabilities. The released loop shares "
        "nothing between sources, so it is timed on one. Where its time is marked ~, it is scaled up from steps "
        f"{', '.join(map(str, SAMPLED_STEPS))}.",
        ["Words", "Tokens", "Sources", "Side", "Runs", "Seconds", "The engine", "Target", "Difference"],
        rows,
    )


def _item(bench: Bench, words: int, sources: int, number: int) -> list[Prompts]:
    """For each source, the prompts of its 11 prefixes."""
    seed = (words, sources, number)
    return [
        bench.chat.injected(text.question(seed), text.prefixes((seed, source), words), text.CUE, "standard")
        for source in range(sources)
    ]


def _compare(
    bench: Bench, server: Llama | None, products: Products, words: int, sources: int
) -> Iterator[list[object]]:
    model = bench.engine.model
    option_ids = bench.chat.option_ids(text.LETTERS, text.CUE, "standard")
    items = [_item(bench, words, sources, number) for number in range(bench.options.rounds)]
    flat = [[tuple(prompt) for prompts in item for prompt in prompts] for item in items]

    def read(number: int) -> dict[Any, Reading]:
        (readings,) = bench.engine.read([[ReadRequest(prompt, option_ids) for prompt in flat[number]]])
        return dict(zip(flat[number], readings, strict=True))

    def plain(number: int, chosen: Products) -> dict[Any, Any]:
        with using(chosen):
            return {tuple(each[-1]): baselines.plain_pass(model, each[-1]) for each in items[number]}

    fast = bench.rounds(3) if words > TARGET_WORDS or sources > 1 else bench.options.rounds
    sides = {ENGINE: Side(read, fast), PLAIN: Side(lambda n: plain(n, {}), fast)}
    if products:
        sides[TUNED] = Side(lambda n: plain(n, products), fast)
    if sources == 1 and "transformers" in bench.options.peers:
        steps = range(len(flat[0])) if words == TARGET_WORDS or bench.options.full else SAMPLED_STEPS
        sides[RELEASED] = Side(
            lambda n: {flat[n][step]: baselines.released_reading(model, flat[n][step]) for step in steps},
            bench.rounds(3 if words == TARGET_WORDS else 1),
            scale=len(flat[0]) / len(steps),
        )
    if server and (sources == 1 or bench.options.full):
        sides[LLAMA] = Side(lambda n: {each: server.logprobs(each) for each in dict.fromkeys(flat[n])}, fast)
    interleave(sides)

    tokens = round(median(len(prompts[-1]) for item in items for prompts in item))
    engine = sides[ENGINE]
    for name, side in sides.items():
        row: list[object] = [
            words,
            tokens,
            sources,
            name,
            side.rounds,
            f"{'' if side.scale == 1 else '~'}{side.median:.2f}",
        ]
        if name == ENGINE:
            yield [*row, "", "", ""]
            continue
        ratio = side.median / engine.median
        verdict = f"{1 / ratio:.2f}x the time" if name in (PLAIN, TUNED) else f"{ratio:.2f}x faster"
        target = TARGETS.get((name, sources), "") if words == TARGET_WORDS else ""
        yield [*row, verdict, target, f"{_difference(bench, name, engine, side, option_ids):.0e}"]


def _difference(bench: Bench, name: str, engine: Side, side: Side, option_ids: Sequence[int]) -> float:
    gaps = []
    for ours, theirs in zip(engine.results, side.results, strict=False):
        for prompt, scores in theirs.items():
            for token, logit in zip(option_ids, ours[prompt].logits, strict=True):
                if name != LLAMA:
                    gaps.append(abs(logit - float(scores[token])))
                elif token in scores:
                    gaps.append(abs(math.exp(logit - ours[prompt].logsumexp) - math.exp(scores[token])))
    logit_tolerance = LOGIT_TOLERANCE if bench.is_float32 else HALF_LOGIT_TOLERANCE
    worst = max(gaps, default=math.inf)
    if worst > (PROBABILITY_TOLERANCE if name == LLAMA else logit_tolerance):
        raise SystemExit(f"The engine and '{name}' differ by {worst}.")
    return worst
