"""Faster matrix products for a float32 model on a CPU.

`x @ W.T` lays the weight out anew at every call. That is much of its time when `x` has few rows.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import psutil
import torch
from torch import Tensor

Products = Mapping[torch.nn.Linear, Callable[[Tensor], Tensor]]

FEW_TOKENS = range(2, 129)
# A hint for oneDNN's choice of layout, which then serves any number of rows.
TYPICAL_ROWS = 32
# The share of the free memory that a second copy of some weights may take.
COPY_SHARE = 0.25


def cpu_products(module: Any) -> Products:
    """Products for a module's plain projections. Those that accelerate has hooked have a `forward` of their own."""
    linears = [each for each in module.modules() if type(each) is torch.nn.Linear and "forward" not in vars(each)]
    linears = [each for each in linears if each.weight.is_cpu and each.weight.dtype == torch.float32]
    has_room = sum(each.weight.nbytes for each in linears) < COPY_SHARE * psutil.virtual_memory().available
    has_onednn = torch.backends.mkldnn.is_available() and hasattr(torch.ops.mkldnn, "_reorder_linear_weight")
    return {each: _laid_out(each) if has_room and has_onednn else partial(_weight_first, each) for each in linears}


@contextmanager
def using(products: Products) -> Iterator[None]:
    for linear, product in products.items():
        vars(linear)["forward"] = product
    try:
        yield
    finally:
        for linear in products:
            vars(linear).pop("forward", None)


def _laid_out(linear: torch.nn.Linear) -> Callable[[Tensor], Tensor]:
    """A product with a copy of the weight in oneDNN's layout."""
    weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), TYPICAL_ROWS)
    return lambda hidden: torch.ops.mkldnn._linear_pointwise(hidden, weight, linear.bias, "none", [], "")


def _weight_first(linear: torch.nn.Linear, hidden: Tensor) -> Tensor:
    """`W @ x.T`, which gains less but needs no copy."""
    output = torch.mm(linear.weight, hidden.reshape(-1, linear.in_features).T).T.contiguous()
    return (output if linear.bias is None else output.add_(linear.bias)).view(*hidden.shape[:-1], -1)
