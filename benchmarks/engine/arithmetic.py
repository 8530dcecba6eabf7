"""How fast the matrix products are, and how much their rounding moves a reading."""

import os
import shutil
import subprocess
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import torch

from benchmarks.engine import text
from benchmarks.engine.harness import Bench, Side, interleave, print_table, read_together_and_alone
from hlv_assets.engine.local.kernels import cpu_products
from hlv_assets.engine.protocol import ReadRequest


@torch.inference_mode()
def products(bench: Bench) -> None:
    layers, rows = cpu_products(bench.engine.model.base_model), bench.engine.limits.batch_tokens
    if not (layers and bench.is_float32 and shutil.which("cc")):
        print("\nThe products are not timed: that takes a CPU, float32 and a C compiler.")
        return
    inputs = {each.in_features: torch.randn(1, rows, each.in_features) for each in layers}

    def multiply(_: int) -> None:
        for layer, product in layers.items():
            product(inputs[layer.in_features])

    with TemporaryDirectory() as folder:
        program, source = Path(folder, "peak"), Path(__file__).with_name("peak.c")
        subprocess.run(["cc", "-O3", "-march=native", "-fopenmp", "-o", program, source], check=True)
        threads = os.environ | {"OMP_NUM_THREADS": str(bench.options.threads)}
        peaks = Side(lambda _: float(subprocess.check_output(program, env=threads)), bench.options.rounds)
        ours = Side(multiply, bench.options.rounds)
        interleave({"products": ours, "peak": peaks})
    rate, peak = 2 * rows * sum(each.weight.numel() for each in layers) / ours.median, median(peaks.results)
    print_table(
        f"The layers' matrix products, for {rows:,} tokens",
        "The peak is measured in turn with them, by a loop that only multiplies and adds registers.",
        ["GFLOP/s", "Peak", "Share"],
        [[f"{rate / 1e9:.0f}", f"{peak / 1e9:.0f}", f"{rate / peak:.0%}"]],
    )


def batches(bench: Bench) -> None:
    options = bench.chat.option_ids(text.LETTERS, text.CUE, "standard")
    items = [bench.chat.injected(text.question(n), text.prefixes(n, 150), text.CUE, "standard") for n in range(8)]
    groups = [[ReadRequest(prompt, options) for prompt in item] for item in items]
    together, alone = read_together_and_alone(bench.engine, groups)
    moved = (together.softmax(-1) - alone.softmax(-1)).abs().amax(-1)
    print_table(
        "A reading alone, and in a full pass",
        "The change is the largest in an option's probability, among the options.",
        ["Readings", "Median change", "Largest change", "Other top options"],
        [
            [
                len(moved),
                f"{moved.median():.1e}",
                f"{moved.max():.1e}",
                int((together.argmax(-1) != alone.argmax(-1)).sum()),
            ]
        ],
    )
