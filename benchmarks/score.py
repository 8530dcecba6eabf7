"""Time `hlv score` with five predictors, on ChaosNLI and on more and more items. The time should grow linearly."""

import argparse
import json
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
from scipy.special import softmax

from benchmarks.scale import HLV, measure

OPTIONS = ["entailment", "neutral", "contradiction"]


def synthetic_items(n: int) -> list[dict[str, object]]:
    random = np.random.default_rng(0)
    counts = random.multinomial(100, random.dirichlet(np.ones(3), n)).tolist()
    texts = ({"premise": f"A premise, number {k}.", "hypothesis": f"A hypothesis, number {k}."} for k in range(n))
    return [
        {"uid": f"item-{k}", "label_count": own, **text}
        for k, (own, text) in enumerate(zip(counts, texts, strict=True))
    ]


def write_files(folder: Path, items: list[dict]) -> list[str]:
    """The items, and a predictor in each of five forms."""
    random, lines = np.random.default_rng(1), {name: [] for name in ("labels", "a", "b", "c", "d", "e")}
    for item in items:
        logits = np.log(np.add(item["label_count"], 3)) + random.normal(size=(5, len(item["label_count"])))
        shares, names = softmax(logits, axis=1), OPTIONS if logits.shape[1] == 3 else ["1", "2"]
        forms = [
            {"logits": logits[0].tolist()},
            {"probabilities": shares[1].tolist()},
            {"counts": random.multinomial(10, shares[2]).tolist()},
            {"probabilities": dict(zip(names, shares[3].tolist(), strict=True))},
            {"answer": names[shares[4].argmax()]},
        ]
        for own, record in zip(lines.values(), [item, *({"id": item["uid"]} | form for form in forms)], strict=True):
            own.append(json.dumps(record))
    for name, own in lines.items():
        (folder / f"{name}.jsonl").write_text("\n".join(own))
    return [str(folder / f"{name}.jsonl") for name in lines]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.score", description=__doc__)
    parser.add_argument("--chaosnli", type=Path, metavar="DIR", help="the folder with ChaosNLI's three files")
    parser.add_argument("--items", nargs="*", type=int, default=[10_000, 30_000, 100_000])
    options = parser.parse_args()
    datasets = {"synthetic": map(synthetic_items, options.items)}
    if options.chaosnli:
        lines = [line for path in sorted(options.chaosnli.glob("*.jsonl")) for line in path.read_text().splitlines()]
        datasets = {"ChaosNLI": [list(map(json.loads, lines))]} | datasets
    print("| Dataset | Items | Runs | Seconds, whole table | Seconds, CSV | Peak GB |\n|---|---|---|---|---|---|")
    for name, items in ((name, items) for name, sizes in datasets.items() for items in sizes):
        with tempfile.TemporaryDirectory() as folder:
            command, runs = [*HLV, "score", *write_files(Path(folder), items)], 5 if len(items) < 10_000 else 1
            whole, csv = (
                [measure(command + more, Path(folder)) for _ in range(runs)] for more in ([], ["--format=csv"])
            )
        seconds = " | ".join(f"{median(took for took, _ in each):.1f}" for each in (whole, csv))
        print(f"| {name} | {len(items):,} | {runs} | {seconds} | {max(peak for _, peak in whole):.2f} |", flush=True)


if __name__ == "__main__":
    main()
