"""How fast the matrix products are, and how much their rounding moves a reading."""

import re
from pathlib import Path

import torch

from benchmarks.engine import text
from benchmarks.engine.harness import Bench, Side, interleave, print_table
from hlv_assets.engine.local.kernels import cpu_products
from hlv_assets.engine.protocol import ReadRequest

OPERATIONS_PER_CYCLE = {"AVX512": 64, "AVX2": 32}
"""In float32, for a core with two units that multiply and add."""


@torch.inference_mode()
def products(bench: Bench) -> None:
    layers, rows = cpu_products(bench.engine.model.base_model), bench.engine.limits.batch_tokens
    per_cycle = OPERATIONS_PER_CYCLE.get(torch.backends.cpu.get_cpu_capability())
    if not (layers and per_cycle and bench.is_float32):
        return
    inputs = {each.in_features: torch.randn(1, rows, each.in_features) for each in layers}

    def multiply(_: int) -> None:
        for layer, product in layers.items():
            product(inputs[layer.in_features])

    interleave({"products": (side := Side(multiply, bench.options.rounds))})
    rate = 2 * rows * sum(each.weight.numel() for each in layers) / side.median
    megahertz = float(re.findall(r"MHz\s*: (\S+)", Path("/proc/cpuinfo").read_text())[0])
    peak = bench.options.threads * megahertz * 1e6 * per_cycle
    print_table(
        f"The layers' matrix products, for {rows:,} tokens",
        f"The peak is that of {bench.options.threads} cores at {megahertz:.0f} MHz and {per_cycle} operations a cycle.",
        ["GFLOP/s", "Peak", "Share"],
        [[f"{rate / 1e9:.0f}", f"{peak / 1e9:.0f}", f"{rate / peak:.0%}"]],
    )


def batches(bench: Bench) -> None:
    options = bench.chat.option_ids(text.LETTERS, text.CUE, "standard")
    items = [bench.chat.injected(text.question(n), text.prefixes(n, 150), text.CUE, "standard") for n in range(8)]
    groups = [[ReadRequest(prompt, options) for prompt in item] for item in items]
    together = torch.tensor([reading.logits for group in bench.engine.read(groups) for reading in group])
    alone = torch.tensor([next(bench.engine.read([[request]]))[0].logits for group in groups for request in group])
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
