"""Reading through formatting, which is the default, against reading the first token alone."""

from benchmarks.engine import text
from benchmarks.engine.harness import Bench, Side, interleave, print_table
from benchmarks.engine.reading import TARGET_WORDS
from hlv_assets.studies.cross_cot.choices import ReadingName
from hlv_assets.studies.cross_cot.logits.reading import Asker, ItemPrefixes, read_together

ITEMS = 8


def report(bench: Bench) -> None:
    def read(reading: ReadingName, words: int, number: int) -> list[object]:
        asker, seeds = Asker(bench.chat, text.CUE, "standard", reading), [(words, number, n) for n in range(ITEMS)]
        items = (ItemPrefixes(text.question(s), tuple(text.LETTERS), [text.prefixes(s, words)]) for s in seeds)
        return list(read_together(bench.engine, ([asker.ask(item)] for item in items)))

    def compare(words: int) -> list[object]:
        rounds = bench.rounds(3)
        first = Side(lambda n: read("first_token", words, n), rounds)
        through = Side(lambda n: read("through_formatting", words, n), rounds)
        interleave({"first_token": first, "through_formatting": through})
        return [words, rounds, f"{first.median:.2f}", f"{through.median / first.median:.2f}x"]

    read("first_token", 20, -1)  # The engine lays out its weights in its first pass.
    print_table(
        f"Reading 11 prefixes of {ITEMS} items' traces through formatting",
        "Times are medians, and include tokenizing.",
        ["Words", "Runs", "First token, seconds", "Through formatting"],
        [compare(words) for words in bench.options.words if words <= TARGET_WORDS],
    )
