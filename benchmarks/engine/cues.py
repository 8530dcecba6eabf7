"""Reading a trace under three cues, as variants do, against reading it under one."""

from collections.abc import Sequence

import numpy as np

from benchmarks.engine import text
from benchmarks.engine.harness import Bench, Side, interleave, print_table
from benchmarks.engine.reading import HALF_LOGIT_TOLERANCE, LOGIT_TOLERANCE, TARGET_WORDS
from hlv_assets.studies.cross_cot.logits.reading import Asker, ItemPrefixes, read_together

CUES = (text.CUE, "Answer:", "Based on the reasoning so far, the Answer is:")
ONE, TOGETHER, APART = "one cue", "three cues together", "three cues, one after another"


def report(bench: Bench) -> None:
    askers = [Asker(bench.chat, cue, "standard", "first_token") for cue in CUES]

    def read(chosen: Sequence[Asker], words: int, number: int) -> list[Sequence[float | None]]:
        item = ItemPrefixes(text.question((words, number)), tuple(text.LETTERS), [text.prefixes(number, words)])
        (found,) = read_together(bench.engine, [[asker.ask(item) for asker in chosen]])
        return [step.reading.logits for (steps,) in found for step in steps]

    def compare(words: int) -> list[object]:
        rounds = bench.rounds(3) if words > TARGET_WORDS else bench.options.rounds
        sides = {
            ONE: Side(lambda n: read(askers[:1], words, n), rounds),
            TOGETHER: Side(lambda n: read(askers, words, n), rounds),
            APART: Side(lambda n: [logits for asker in askers for logits in read([asker], words, n)], rounds),
        }
        interleave(sides)
        gap = np.abs(np.subtract(sides[TOGETHER].results, sides[APART].results)).max()
        if gap > (LOGIT_TOLERANCE if bench.is_float32 else HALF_LOGIT_TOLERANCE):
            raise SystemExit(f"The cues' logits differ by {gap} between the two ways of reading.")
        ratios = [f"{sides[name].median / sides[ONE].median:.2f}x" for name in (TOGETHER, APART)]
        target = "at most 1.4x" if words == TARGET_WORDS else ""
        return [words, rounds, f"{sides[ONE].median:.2f}", ratios[0], target, ratios[1], f"{gap:.0e}"]

    read(askers, 20, -1)  # The engine lays out its weights in its first pass.
    print_table(
        "Reading 11 prefixes under three cues",
        "Times are medians, and include tokenizing. The difference is the largest between the option logits of the "
        "two ways to read three cues.",
        ["Words", "Runs", "One cue, seconds", "Three together", "Target", "Three, one after another", "Difference"],
        list(map(compare, bench.options.words)),
    )
