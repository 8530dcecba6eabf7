"""Time a whole `hlv run` of both studies on two tiny models, where nearly all of the time is the product's own."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from hlv_assets_tests.projects import CALIBRATION, ROOT, Lab, assert_same_tables, save_checkpoint

LAST_RELEASE = "6e519f4"
MODEL_WORK = ("traces", "prefixes", "logits", "responses", "checkpoints")
"""The tables that every release fills alike. Later ones add to the statistics."""

SETTINGS = {"calibration": CALIBRATION, "cross_cot": {"reading": "first_token"}}
"""Each release reads in this way alike."""


def check_out(commit: str, folder: Path) -> Path:
    folder.mkdir()
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    subprocess.run([sys.executable, "-m", "compileall", "-q", "hlv_assets"], cwd=folder, check=True)
    return folder


def run(code: Path, lab: Lab) -> float:
    """The seconds that the checkout at `code` takes, from the command's start to its end."""
    command = [sys.executable, "-P", "-m", "hlv_assets", "run", "--project", str(lab.folder), "--log-level", "error"]
    start = time.monotonic()
    subprocess.run(command, env=os.environ | {"PYTHONPATH": str(code)}, check=True)
    return time.monotonic() - start


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.whole_run", description=__doc__)
    parser.add_argument("--against", default=LAST_RELEASE, metavar="COMMIT", help="the commit to take turns with")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        checkpoints = {alias: save_checkpoint(folder / alias, seed) for seed, alias in enumerate("ab")}
        sides = {"this checkout": ROOT, options.against: check_out(options.against, folder / "other")}
        seconds: dict[str, list[float]] = {side: [] for side in sides}
        for number in range(options.rounds):
            labs = [Lab(folder / f"{number}-{place}", checkpoints, **SETTINGS) for place in range(2)]
            for (side, code), lab in zip(sides.items(), labs, strict=True):
                seconds[side].append(run(code, lab))
            ours, theirs = (lab.tables() for lab in labs)
            # New columns come after the old ones.
            pairs = {table: zip(ours[table], theirs[table], strict=True) for table in MODEL_WORK}
            ours = {table: [row[: len(old)] for row, old in rows] for table, rows in pairs.items()}
            assert_same_tables(ours, {table: theirs[table] for table in MODEL_WORK})
    print("| Code | Runs | Median seconds | Range | Share of the other's time |\n|---|---|---|---|---|")
    for side, times in seconds.items():
        share = median(times) / median(seconds[options.against])
        print(f"| {side} | {len(times)} | {median(times):.1f} | {min(times):.1f} to {max(times):.1f} | {share:.2f} |")


if __name__ == "__main__":
    main()
