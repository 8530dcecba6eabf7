"""What the calibration study saves by cutting one trace, and by branching its probes from the cache."""

from collections.abc import Sequence
from statistics import median

from benchmarks.engine import text
from benchmarks.engine.harness import Bench, Side, agreement, interleave, now, print_table, run_apart
from hlv_assets.engine.protocol import GenerateRequest, Program, Sampling

SAMPLING = Sampling(temperature=0.7)
QUESTIONS = 8
ANSWER_TOKENS = 8
PROBE_SAMPLES = 6


def report(bench: Bench) -> None:
    _budgets(bench)
    _probes(bench)


def _budgets(bench: Bench) -> None:
    """The budgets keep the proportions of the study's 0, 128, 512 and 2,048."""
    heavy = max(16, bench.options.longest // 2)
    budgets = [0, heavy // 16, heavy // 4, heavy]
    closing = bench.chat.closing(text.CUE)
    prompts = [bench.chat.reasoning_prompt(text.question(index)) for index in range(QUESTIONS)]

    def program(index: int, cuts: Sequence[int]) -> Program[dict[tuple[int, int], Sequence[int]]]:
        (trace,) = yield [GenerateRequest(prompts[index], max(cuts), SAMPLING, index)]
        probes = [[*prompts[index], *trace.tokens[:cut], *closing] for cut in cuts]
        answers = yield [GenerateRequest(probe, ANSWER_TOKENS) for probe in probes]
        return {(index, cut): answer.tokens for cut, answer in zip(cuts, answers, strict=True)}

    def run(shares: Sequence[Sequence[int]]) -> tuple[list[Sequence[int]], int]:
        before = bench.engine.tokens_computed
        results = bench.engine.run(program(index, cuts) for index in range(QUESTIONS) for cuts in shares)
        answers = {key: tokens for result in results for key, tokens in result.items()}
        return [answers[key] for key in sorted(answers)], bench.engine.tokens_computed - before

    rounds = bench.rounds(3)
    shared = Side(lambda _: run([budgets]), rounds)
    sides = {"one trace": shared, "four generations": Side(lambda _: run([[each] for each in budgets]), rounds)}
    interleave(sides)
    rows = []
    for name, side in sides.items():
        answers, tokens = side.results[0]
        same = "" if side is shared else agreement(bench, name, shared.results[0][0], answers)
        rows.append([name, side.rounds, tokens, f"{side.median:.1f}", f"{side.median / shared.median:.2f}x", same])
    print_table(
        "Four budgets from one trace",
        f"{QUESTIONS} questions at budgets {', '.join(map(str, budgets))}, each with an answer of {ANSWER_TOKENS} "
        "tokens. Both sides run batched on the engine. Seconds are medians.",
        ["Side", "Runs", "Tokens computed", "Seconds", "Time", "Same answers"],
        rows,
    )


def _probes(bench: Bench) -> None:
    engine, length = bench.engine, bench.options.longest
    trace = bench.chat.encode_text(" ".join(text.trace_words(0, length)))[:length]
    start = bench.chat.reasoning_prompt(text.question(0)) + trace
    probe = start + bench.chat.closing(text.CUE)
    requests = [GenerateRequest(probe, ANSWER_TOKENS, SAMPLING, seed) for seed in range(PROBE_SAMPLES)]

    # The clock is read inside the program, because filling the cache is not part of the probe.
    def program(cached: bool) -> Program[tuple[list[Sequence[int]], int, float]]:
        if cached:
            yield [GenerateRequest(start, 1)]
        tokens, began = engine.tokens_computed, now()
        answers = yield requests
        return [answer.tokens for answer in answers], engine.tokens_computed - tokens, now() - began

    def apart(_: int) -> tuple[list[Sequence[int]], int, float]:
        tokens, began = engine.tokens_computed, now()
        answers = run_apart(engine, requests)
        return [answer.tokens for answer in answers], engine.tokens_computed - tokens, now() - began

    rounds = bench.options.rounds
    branched = Side(lambda _: next(engine.run([program(cached=True)])), rounds)
    sides = {
        "from the cache": branched,
        "no cache, one program for all samples": Side(lambda _: next(engine.run([program(cached=False)])), rounds),
        "no cache, a program for each sample": Side(apart, bench.rounds(3)),
    }
    interleave(sides)
    seconds = {name: median(result[2] for result in side.results) for name, side in sides.items()}
    rows = []
    for name, side in sides.items():
        answers, tokens, _ = side.results[0]
        same = "" if side is branched else agreement(bench, name, branched.results[0][0], answers)
        ratio = seconds[name] / seconds["from the cache"]
        rows.append([name, side.rounds, tokens, f"{seconds[name]:.2f}", f"{ratio:.1f}x", same])
    print_table(
        "A checkpoint probe",
        f"{PROBE_SAMPLES} sampled answers of {ANSWER_TOKENS} tokens after a trace of {length}. Seconds are medians.",
        ["Side", "Runs", "Tokens computed", "Seconds", "Time", "Same answers"],
        rows,
    )
