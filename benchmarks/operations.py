"""Counts the operations that a decode step issues. On a GPU, each costs some microseconds of Python and of launch."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median_high
from typing import Any

from torch.utils._python_dispatch import TorchDispatchMode

from hlv_assets.engine.local import LocalEngine
from hlv_assets.engine.protocol import GenerateRequest, Program

STEPS = 12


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

    def note(_model: Any, _args: Any, kwargs: Any) -> None:
        rows, tokens = len(kwargs["logits_to_keep"]), kwargs["input_ids"].shape[1]
        passes.append((counter.count, rows if rows == tokens else 0))

    def program(length: int) -> Program[None]:
        # The prompts share their start, so that it is computed once. Each still has a cache of its own.
        yield [GenerateRequest([1 + position % 97 for position in range(length)], steps)]

    with engine.model.register_forward_pre_hook(note, with_kwargs=True), counter:
        next(engine.run(map(program, lengths)))
    counts = [after - before for (before, rows), (after, _) in pairwise(passes) if rows == len(lengths)]
    return median_high(counts)
