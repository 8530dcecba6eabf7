"""Time `hlv import` of the same items from more and more sources. The time should grow no faster than the readings."""

import argparse
import json
import tempfile
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.scale import HLV, STEPS, measure

ITEMS, READERS = 1000, 2


def write_file(path: Path, sources: int) -> None:
    random = np.random.default_rng(0)
    labels = random.dirichlet(np.ones(3), ITEMS).tolist()
    with path.open("w") as file:
        for source, reader, n in product(range(sources), range(READERS), range(ITEMS)):
            item = {"uid": n, "dataset": "many", "HJD": labels[n], "InputQ": f"Item {n}?\nA. x\nB. y\nC. z"}
            trace = {"cot_source": f"source-{source}", "ReasoningQ": f"Source {source} on item {n}. " * 20}
            logits = random.normal(20, 1.5, (STEPS + 1, 3)).round(4).tolist()
            file.write(json.dumps(item | trace | {"model": f"reader-{reader}", "logits": logits}) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sources", description=__doc__)
    parser.add_argument("--sources", nargs="+", type=int, default=[3, 30])
    print("| Sources | Readings | Seconds | Peak GB |\n|---|---|---|---|")
    for sources in parser.parse_args().sources:
        with tempfile.TemporaryDirectory() as folder:
            write_file(path := Path(folder, "records.jsonl"), sources)
            seconds, memory = measure([*HLV, "import", str(path)], Path(folder))
        print(f"| {sources} | {sources * READERS * ITEMS * (STEPS + 1):,} | {seconds:.1f} | {memory:.2f} |", flush=True)


if __name__ == "__main__":
    main()
