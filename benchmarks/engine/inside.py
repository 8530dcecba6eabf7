"""Looking inside a trace: a reading at every sentence's end, and rollouts from some of them."""

from collections.abc import Sequence
from statistics import median

from benchmarks.engine import baselines, text
from benchmarks.engine.harness import Bench, Side, interleave, print_table, run_apart
from benchmarks.engine.reading import HALF_LOGIT_TOLERANCE, LOGIT_TOLERANCE, TARGET_WORDS
from hlv_assets.engine.local.kernels import Products, cpu_products, using
from hlv_assets.engine.protocol import GenerateRequest, Generation, Program
from hlv_assets.studies.cross_cot.logits.reading import Asker, ItemPrefixes, Step, read_together
from hlv_assets.studies.cross_cot.rollouts.branching import Brancher
from hlv_assets.studies.cross_cot.text.segments import sentence_cuts

SENTENCE_WORDS = 15
ROLLOUT_WORDS, RUNS_OF_SENTENCES, SAMPLES = 150, 3, 16

Round = tuple[Sequence[GenerateRequest], Sequence[Generation]]


def sentences(bench: Bench) -> None:
    asker, model = Asker(bench.chat, text.CUE, "standard", "first_token"), bench.engine.model

    def read(words: int, number: int) -> list[Step]:
        trace = text.sentences(number, words, SENTENCE_WORDS)
        prefixes = [trace[: cut.end_offset] for cut in sentence_cuts(trace, words)]
        item = ItemPrefixes(text.question((words, number)), tuple(text.LETTERS), [prefixes])
        (((steps,),),) = read_together(bench.engine, [[asker.ask(item)]])
        return steps

    def compare(words: int) -> list[object]:
        rounds = bench.rounds(3) if words > TARGET_WORDS else bench.options.rounds
        engine = Side(lambda n: read(words, n), rounds)

        def plain(chosen: Products) -> Side:
            def work(number: int) -> float:
                whole = engine.results[number][-1]
                with using(chosen):
                    logits = baselines.plain_pass(model, whole.request.prompt)[list(whole.request.option_ids)]
                return max(
                    abs(ours - theirs) for ours, theirs in zip(whole.reading.logits, logits.tolist(), strict=True)
                )

            return Side(work, rounds)

        passes = {"one plain pass": plain({}), "the same, with the engine's matrix products": plain(products)}
        interleave({"engine": engine, **passes})
        gap = max(gap for side in passes.values() for gap in side.results)
        if gap > (LOGIT_TOLERANCE if bench.is_float32 else HALF_LOGIT_TOLERANCE):
            raise SystemExit(f"The last cut's logits differ from a plain pass's by {gap}.")
        ratios = [f"{engine.median / side.median:.2f}" for side in passes.values()]
        target, n_cuts = "at most 1.7" * (words == TARGET_WORDS), round(median(map(len, engine.results)))
        return [words, n_cuts, rounds, f"{engine.median:.2f}", *ratios, target, f"{gap:.0e}"]

    read(60, -1)  # The engine lays out its weights in its first pass.
    baselines.plain_pass(model, range(100, 164))
    products = cpu_products(model)
    print_table(
        "Reading at the end of every sentence",
        f"A sentence has {SENTENCE_WORDS} words. Times are medians, and the engine's include splitting and tokenizing. "
        "The difference is the largest between the option logits of the last cut.",
        ["Words", "Cuts", "Runs", "Seconds", "In plain passes", "With our products", "Target", "Difference"],
        list(map(compare, bench.options.words)),
    )


def rollouts(bench: Bench) -> None:
    engine, chat, rounds = bench.engine, bench.chat, bench.rounds(3)
    recorded: list[list[Round]] = []

    def branch(number: int) -> int:
        trace = text.sentences(number, ROLLOUT_WORDS, SENTENCE_WORDS)
        brancher = Brancher(chat, text.CUE, len(chat.encode_text(trace)))
        prompt, seeds = chat.reasoning_prompt(text.question(number)), {str(n): n for n in range(SAMPLES)}
        program, before = (
            brancher.roll_out(prompt, trace, sentence_cuts(trace, RUNS_OF_SENTENCES), seeds),
            engine.tokens_computed,
        )
        recorded.extend(engine.run([_recording(program)]))
        return engine.tokens_computed - before

    def apart(number: int) -> int:
        before = engine.tokens_computed
        for requests, _ in recorded[number]:
            run_apart(engine, requests)
        return engine.tokens_computed - before

    def generate(number: int) -> int:
        batches = [requests for requests, _ in recorded[number] if requests[0].max_new_tokens]
        for requests in batches:
            baselines.static_batch(engine.model, requests)
        return sum(len(each.prompt) + each.max_new_tokens - 1 for requests in batches for each in requests)

    sides = {"one cache for the trace": Side(branch, rounds), "a program for each request": Side(apart, rounds)}
    if "transformers" in bench.options.peers:
        sides["`generate`, a batch for each cut"] = Side(generate, bench.rounds(1))
    interleave(sides)
    ours, distinct = sides["one cache for the trace"], _distinct_tokens(recorded[0])
    print_table(
        f"{SAMPLES} rollouts from each of {RUNS_OF_SENTENCES + 1} cuts of a trace of {ROLLOUT_WORDS} words",
        f"Every rollout is as long as the rest of the trace, and is then asked for its answer. The first run's "
        f"requests and replies hold {distinct:,} distinct tokens that need a pass. Times are medians.",
        ["Way", "Runs", "Tokens computed", "Of the distinct ones", "Seconds", "Time"],
        [
            [
                name,
                side.rounds,
                f"{side.results[0]:,}",
                f"{side.results[0] / distinct:.3f}",
                f"{side.median:.1f}",
                f"{side.median / ours.median:.2f}x",
            ]
            for name, side in sides.items()
        ],
    )


def _recording(program: Program[object]) -> Program[list[Round]]:
    rounds: list[Round] = []
    try:
        requests = next(program)
        while True:
            rounds.append((requests, (yield requests)))
            requests = program.send(rounds[-1][1])
    except StopIteration:
        return rounds


def _distinct_tokens(rounds: Sequence[Round]) -> int:
    """The size of the tree of all sequences. A reply's last token needs no pass."""
    nodes: dict[tuple[int, int], int] = {}
    for request, reply in (pair for each in rounds for pair in zip(*each, strict=True)):
        parent = -1
        for token in (*request.prompt, *reply.tokens[:-1]):
            parent = nodes.setdefault((parent, token), len(nodes))
    return len(nodes)
