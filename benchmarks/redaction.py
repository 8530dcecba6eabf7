"""Measure how many statements of the answer each version of the `redacted` control leaves in real traces.

`redaction_labels.jsonl` gives the character offsets of each trace's sentences, and is model-labelled. A sentence is an
answer if it asserts or rules out an option, even with a hedge: by letter, by name, or by saying how the hypothesis
stands to the premise. Questions, definitions and claims about what the texts describe are not. Version 2 was tuned on
the traces marked `tuning`. The `held out` ones were read and labelled afterwards, but for two sentences that were
known to leak. They showed no leak, and led to one mend, which keeps a sentence that restates the task.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from hlv_assets.studies.cross_cot.controls.redaction import LATEST_REDACTION, Span, answer_spans
from hlv_assets.studies.cross_cot.options.names import NLI

LABELS = Path(__file__).with_name("redaction_labels.jsonl")
SPLITS = ("tuning", "held out")


def read_lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def labelled_traces(data: Path) -> list[dict[str, Any]]:
    """The rows of the labels file, each with its trace's `reasoning`."""
    labels = read_lines(LABELS)
    files = {row["file"] for row in labels}
    traces = {(file, row["uid"]): row["ReasoningQ"] for file in files for row in read_lines(data / file)}
    return [row | {"reasoning": traces[row["file"], row["uid"]]} for row in labels]


def characters(spans: Iterable[Span]) -> set[int]:
    return {position for start, end in spans for position in range(start, end)}


def count(traces: Sequence[dict[str, Any]], version: int) -> Counter[str]:
    """An answer survives if any of it is left, and another sentence counts as removed if any of it is gone."""
    counts: Counter[str] = Counter()
    for trace in traces:
        gone = characters(answer_spans(trace["reasoning"], "ABC", NLI, version))
        surviving = sum(not characters([span]) <= gone for span in trace["answers"])
        counts.update(
            answers=len(trace["answers"]),
            surviving=surviving,
            others=len(trace["others"]),
            others_removed=sum(bool(characters([span]) & gone) for span in trace["others"]),
            traces=1,
            leaking=int(surviving > 0),
            changed=int(bool(gone)),
        )
    return counts


def table(data: Path) -> list[str]:
    traces = labelled_traces(data)
    lines = [
        "| Traces | Version | Answer sentences that survive | Traces with one | Other sentences removed "
        "| Traces changed |",
        "|---|---|---|---|---|---|",
    ]
    cells = "{surviving} of {answers} | {leaking} of {traces} | {others_removed} of {others} | {changed} of {traces}"
    for split in (*SPLITS, "all"):
        chosen = [trace for trace in traces if split in (trace["split"], "all")]
        for version in range(1, LATEST_REDACTION + 1):
            lines.append(f"| {split} | {version} | {cells.format_map(count(chosen, version))} |")
    return lines


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.redaction", description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path("../shared"), help="the folder of outside data")
    try:
        print("\n".join(table(parser.parse_args().data)))
    except FileNotFoundError as error:
        parser.error(f"{error.filename} is missing. Name the folder that holds the traces.")


if __name__ == "__main__":
    main()
