"""Counts the operations that a decode step issues. On a GPU, each costs some microseconds of Python and of launch."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median_high
from typing import Any
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.engine.harness import Endless, print_table
from benchmarks.gpu.shapes import SHAPES, random_model, tiny
from hlv_assets.engine.local import LocalEngine, attention
from hlv_assets.engine.protocol import GenerateRequest, Program

STEPS = 12
LAYERS, TOKENS, SEQUENCES = 8, 4200, 64


class _Counter(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.count += 1
        return function(*args, **kwargs or {})


def decode_step_operations(engine: LocalEngine, lengths: Sequence[int]) -> int:
    """The operations from one pass to the next, sampling included, while sequences of these lengths all decode."""
    counter, passes = _Counter(), list[tuple[int, int]]()

    # Enough for the first sequence to go on until the last has started.
    steps = min(len(lengths), sum(lengths) // engine.limits.batch_tokens) + STEPS

    def note(_model: Any, _args: Any, kwargs: Any, output: Any) -> None:
        rows, tokens = output.logits.shape[1], kwargs["input_ids"].shape[1]
        passes.append((counter.count, rows if rows == tokens else 0))

    def program(length: int) -> Program[None]:
        # The prompts share their start, so that it is computed once. Each still has a cache of its own.
        yield [GenerateRequest([1 + position % 97 for position in range(length)], steps)]

    with engine.model.register_forward_hook(note, with_kwargs=True), counter:
        next(engine.run(map(program, lengths)))
    counts = [after - before for (before, old), (after, new) in pairwise(passes) if old == new == len(lengths)]
    return median_high(counts)


def _row(name: str) -> list[object]:
    shape = tiny(SHAPES[name])
    if "num_experts_per_tok" in shape.more:  # With every expert in use, one token calls as many of them as 64 do.
        shape = shape._replace(more=shape.more | {"num_experts_per_tok": 4})
    engine = LocalEngine(random_model(shape, LAYERS, "cpu", torch.float32), Endless(), batch_tokens=2**16)
    with patch.object(attention, "suits_row_sums", lambda *_: False):  # Attend as on a GPU.
        one = decode_step_operations(engine, [TOKENS])
        many = decode_step_operations(engine, [TOKENS + 11 * index for index in range(SEQUENCES)])
    return [name, one, many, f"{many / one:.2f}x", "at most 1.2x"]


if __name__ == "__main__":
    print_table(
        "Operations in a decode step",
        f"Tiny models of {LAYERS} layers in the presets' architectures, over {TOKENS:,} tokens or more.",
        ["Architecture", "One sequence", f"{SEQUENCES} sequences", "Ratio", "Target"],
        map(_row, ["qwen", "gpt", "olmo", "r1-llama"]),
    )
