"""Matrix products for passes of a few tokens on a CPU."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor

FEW_TOKENS = range(2, 49)
"""With this many rows, BLAS spends much of `x @ W.T` on laying the weight out, and `W @ x.T` is faster."""


def cpu_linears(model: Any) -> list[torch.nn.Linear]:
    """The layers' plain float32 projections. Those that accelerate has hooked have a `forward` of their own."""
    linears = (module for module in model.base_model.modules() if type(module) is torch.nn.Linear)
    return [m for m in linears if m.weight.is_cpu and m.weight.dtype == torch.float32 and "forward" not in vars(m)]


@contextmanager
def weight_first(linears: Sequence[torch.nn.Linear]) -> Iterator[None]:
    """Compute these projections with the weight on the left."""
    for linear in linears:
        vars(linear)["forward"] = partial(_product, linear.weight, linear.bias)
    try:
        yield
    finally:
        for linear in linears:
            del vars(linear)["forward"]


def _product(weight: Tensor, bias: Tensor | None, hidden: Tensor) -> Tensor:
    output = torch.mm(weight, hidden.reshape(-1, weight.shape[1]).T).T.contiguous().view(*hidden.shape[:-1], -1)
    return output if bias is None else output.add_(bias)
