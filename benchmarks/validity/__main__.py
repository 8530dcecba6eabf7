"""Print how often the report is right on synthetic data whose truth is known. Exits with 1 if a rate fails."""

import argparse
import os
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from multiprocessing import get_context

from benchmarks.validity import ablations, calibration, comparisons, cross_cot, hints, inside, maps
from benchmarks.validity.rates import Kind, Rate, measure

SCENARIOS = [*cross_cot.SCENARIOS, *calibration.SCENARIOS, *ablations.SCENARIOS, *inside.SCENARIOS]
SCENARIOS += [*comparisons.SCENARIOS, *maps.SCENARIOS, *hints.SCENARIOS]


def tables(rates: Sequence[Rate]) -> Iterator[str]:
    """The lines of one Markdown table for each kind of rate."""
    for kind in Kind:
        yield from (f"### {kind.value[0]}", "", "| Data | Sentence or column | Rate | Count |", "|---|---|---|---|")
        above = ""
        for rate in (rate for rate in rates if rate.kind is kind):
            data, above = "" if rate.data == above else rate.data, rate.data
            verdict = "" if rate.holds else " **fails**"
            yield f"| {data} | {rate.subject} | {rate.hits / rate.runs:.1%}{verdict} | {rate.hits} of {rate.runs} |"
        yield ""


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.validity", description=__doc__)
    parser.add_argument("--runs", type=int, default=200, help="independent studies per scenario")
    runs = parser.parse_args().runs
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # The scenarios already fill the cores.
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        rates = [rate for found in pool.map(measure, SCENARIOS, repeat(runs)) for rate in found]
    print("\n".join(tables(rates)))
    return int(not all(rate.holds for rate in rates))


if __name__ == "__main__":
    sys.exit(main())
