"""Check the local engine against plain passes, and time it beside transformers and the hardware's limit.

It needs torch, transformers and accelerate, and no network. The exit status is 1 if a check fails.
"""

import argparse
import gc
import sys
import time
from collections.abc import Sequence

import torch
import transformers

from benchmarks.engine.harness import Endless, positive, print_table
from benchmarks.engine.harness import hardware as hardware_name
from benchmarks.gpu import trials
from benchmarks.gpu.limits import Hardware
from benchmarks.gpu.shapes import SHAPES, Shape, random_model, tiny
from hlv_assets.engine.local import LocalEngine, checkup


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--layers", type=positive, default=8, help="each model has its real width, and this depth")
    parser.add_argument("--minutes", type=positive, default=8, help="start no shape that would end later than this")
    parser.add_argument("--tiny", action="store_true", help="small models in float32, which a CPU can run")
    options = parser.parse_args(arguments)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    if device == "cpu" and not options.tiny:
        parser.error("torch finds no GPU. --tiny runs the same code on a CPU.")

    deadline, longest, passed = time.monotonic() + 60 * options.minutes, 0.0, True
    dtype, sizes = (torch.float32, trials.TINY) if options.tiny else (torch.bfloat16, trials.Sizes())
    hardware = Hardware.measure(device, dtype, 256 if options.tiny else 8192)
    print(
        f"{hardware_name(device)}: {hardware.flops / 1e12:.3g} TFLOP/s and {hardware.bytes_per_second / 1e9:.0f} GB/s "
        f"in {dtype}; torch {torch.__version__}, transformers {transformers.__version__}; {sizes}."
    )
    for name in options.shapes:
        start = time.monotonic()
        if start + 1.5 * longest > deadline:
            print(f"\n{name} is left out for lack of time. Name it in --shapes.")
            continue
        shape = tiny(SHAPES[name]) if options.tiny else SHAPES[name]
        passed &= _report(name, shape, options.layers, device, dtype, hardware, sizes)
        gc.collect()
        torch.cuda.empty_cache()
        longest = max(longest, time.monotonic() - start)
    return 0 if passed else 1


def _report(
    name: str, shape: Shape, layers: int, device: str, dtype: torch.dtype, hardware: Hardware, sizes: trials.Sizes
) -> bool:
    engine = LocalEngine(random_model(shape, layers, device, dtype), Endless())
    if engine.fallback_reason:
        print(f"\n{name}: FAILED. It takes the slower path: {engine.fallback_reason}.")
        return False
    errors, tolerance = checkup.errors(engine), checkup.tolerance(engine.model)
    passed = all(error < tolerance for error in errors.values())
    spread = trials.batch_dependence(engine, sizes)
    rows = [*trials.reading(engine, hardware, sizes), *trials.generating(engine, hardware, sizes)]
    ours = {work: seconds for work, side, seconds, _ in rows if side == "engine"}
    print_table(
        f"{name}, {layers} layers",
        f"{'Passed' if passed else 'FAILED'}: the logits are off by "
        + ", ".join(f"{error:.1e} in {way}" for way, error in errors.items())
        + f" standard deviations, where {tolerance} is allowed. Other passes move a reading by {spread.median():.1e} "
        f"of them, and by {spread.max():.1e} at most. Seconds are medians.",
        ["Work", "Side", "Seconds", "Times the engine's", "Of the hardware's limit"],
        [
            [work, side, f"{took:.3f}", f"{took / ours[work]:.2f}", f"{limit / took:.0%}"]
            for work, side, took, limit in rows
        ],
    )
    return passed


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    sys.exit(main())
