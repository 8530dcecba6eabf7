"""Measure the memory that the commands take on a large file of traces and logits, and on one with shorter traces."""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.scale import HLV, MODELS, STEPS, measure


def write_file(path: Path, n_bytes: float, items: int) -> None:
    """Seven sources' traces of each item, with a reader's logits. Words are drawn by Zipf's law."""
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("etaoinshrdlucmfw"), random.integers(2, 9))) for _ in range(20_000)]
    vocabulary = np.array([word + ("." if n % 12 == 11 else "") for n, word in enumerate(words)], object)
    shares = 1 / np.arange(1, len(words) + 1)
    stock = vocabulary[random.choice(len(words), 20_000_000, p=shares / shares.sum())]
    length = round(n_bytes / (items * len(MODELS)) / (np.mean([len(word) for word in stock[:100_000]]) + 1))
    labels = random.dirichlet(np.ones(3), items).tolist()
    with path.open("w") as file:
        for source in MODELS:
            for n, start in enumerate(random.integers(len(stock) - length, size=items)):
                item = {"uid": n, "dataset": "large", "HJD": labels[n], "InputQ": f"Item {n}?\nA. x\nB. y\nC. z"}
                trace = {"cot_source": source, "ReasoningQ": " ".join(stock[start : start + length])}
                reading = {"model": "reader", "logits": random.normal(20, 1.5, (STEPS + 1, 3)).round(4).tolist()}
                file.write(json.dumps(item | trace | reading) + "\n")


def report(root: Path, gigabytes: float, items: int) -> None:
    write_file(path := root / "traces.jsonl", gigabytes * 1e9, items)
    output = root / "output.jsonl"
    commands: dict[str, list[object]] = {
        "import": [path],
        "status": [],
        "export --source": [MODELS[0], "--model", "reader", "--output", output],
        "export --table": ["traces", "--output", output],
        "chunk": ["--input", path, "--output", output],
        "evaluate": ["--input", path, "--output", root / "scores.csv"],
    }
    for name, arguments in commands.items():
        seconds, memory = measure([*HLV, *name.split(), *map(str, arguments)], root)
        print(f"| {path.stat().st_size / 1e9:.2f} | `hlv {name}` | {seconds:.1f} | {memory:.2f} |", flush=True)
        output.unlink(missing_ok=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.large_files", description=__doc__)
    parser.add_argument("--sizes", nargs="+", type=float, default=[0.2, 2], help="GB of traces. Needs 9 times the disk")
    parser.add_argument("--items", type=int, default=4645, help="fewer items have longer traces")
    options = parser.parse_args()
    print("| File, GB | Command | Seconds | Peak GB |\n|---|---|---|---|")
    for gigabytes in options.sizes:
        with tempfile.TemporaryDirectory() as folder:
            report(Path(folder), gigabytes, options.items)


if __name__ == "__main__":
    main()
