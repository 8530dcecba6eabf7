"""Reading through formatting, which is the default. As in a run, the engine is given several items at once."""

import math
from collections.abc import Iterator

from benchmarks.engine import baselines, text
from benchmarks.engine.harness import Bench, Side, interleave, print_table
from benchmarks.engine.llama import Llama, llama
from benchmarks.engine.reading import PROBABILITY_TOLERANCE, TARGET_WORDS
from hlv_assets.engine.local.kernels import cpu_products, using
from hlv_assets.engine.protocol import Reading, ReadRequest
from hlv_assets.studies.cross_cot.choices import ReadingName
from hlv_assets.studies.cross_cot.logits.reading import Asker, ItemPrefixes, Step, read_together

ITEMS = 8


def report(bench: Bench) -> None:
    trial = _read(bench, "first_token", TARGET_WORDS, -1)[0]  # The engine lays out its weights in its first pass.
    prompts = [step.request.prompt for step in trial]
    with llama(
        bench, lambda server: list(map(server.logprobs, prompts)), slots=1, context=2 * len(prompts[-1])
    ) as server:
        rows = [_compare(bench, server, words) for words in bench.options.words if words <= TARGET_WORDS]
    print_table(
        f"Reading 11 prefixes of {ITEMS} items' traces through formatting",
        "Times are medians, and the engine's include tokenizing. llama-server gets the same follow-ups.",
        [
            "Words",
            "Runs",
            "Seconds",
            "Times the first token's",
            "In plain passes with our products",
            "Against llama-server",
        ],
        rows,
    )


def _read(bench: Bench, reading: ReadingName, words: int, number: int) -> list[list[Step]]:
    asker, seeds = Asker(bench.chat, text.CUE, "standard", reading), [(words, number, n) for n in range(ITEMS)]
    items = (ItemPrefixes(text.question(seed), tuple(text.LETTERS), [text.prefixes(seed, words)]) for seed in seeds)
    return [steps for ((steps,),) in read_together(bench.engine, ([asker.ask(item)] for item in items))]


def _compare(bench: Bench, server: Llama | None, words: int) -> list[object]:
    rounds, products = bench.options.rounds, cpu_products(bench.engine.model)
    engine = Side(lambda n: _read(bench, "through_formatting", words, n), rounds)

    def plain(number: int) -> None:
        with using(products):
            for steps in engine.results[number]:
                baselines.plain_pass(bench.engine.model, steps[-1].request.prompt)

    def served(number: int) -> None:
        assert server
        for step in (step for steps in engine.results[number] for step in steps):
            for request, reading in _with_follow_ups(step.request, step.first):
                token, ours = reading.top[0]
                if abs(math.exp(server.logprobs(request.prompt)[token]) - math.exp(ours)) > PROBABILITY_TOLERANCE:
                    raise SystemExit("The engine and llama-server differ.")

    first, passes = Side(lambda n: _read(bench, "first_token", words, n), rounds), Side(plain, rounds)
    peer = Side(served, rounds if server else 0)
    interleave({"through formatting": engine, "plain passes": passes, "first token": first, "llama-server": peer})
    ratios = (f"{engine.median / side.median:.2f}" for side in (first, passes))
    return [
        words,
        rounds,
        f"{engine.median:.2f}",
        *ratios,
        f"{peer.median / engine.median:.2f}x faster" if server else "",
    ]


def _with_follow_ups(request: ReadRequest, reading: Reading) -> Iterator[tuple[ReadRequest, Reading]]:
    """Depth first, which suits a server's prompt cache."""
    yield request, reading
    for pair in zip(request.follow(reading) if request.follow else (), reading.followed, strict=True):
        yield from _with_follow_ups(*pair)
