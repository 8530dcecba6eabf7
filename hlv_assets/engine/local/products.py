"""Faster matrix products on a CPU, through oneDNN.

`x @ W.T` lays the weight out anew at every call, which is much of its time when `x` has few rows. In float32 it also
goes to MKL, which reaches less than half of oneDNN's rate on AMD processors with AVX-512.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import psutil
import torch
from torch import Tensor

Products = Mapping[torch.nn.Linear, Callable[[Tensor], Tensor]]

# A hint for oneDNN's choice of layout, which then serves any number of rows.
TYPICAL_ROWS = 32
# The share of the free memory that a second copy of the weights may take.
COPY_SHARE = 0.25


def cpu_products(model: Any) -> Products:
    """Products for a model's plain projections. Those that accelerate has hooked have a `forward` of their own."""
    if not torch.backends.mkldnn.is_available():
        return {}
    dtypes = [torch.float32, *([torch.bfloat16] if torch.ops.mkldnn._is_mkldnn_bf16_supported() else [])]
    linears = [each for each in model.modules() if type(each) is torch.nn.Linear and "forward" not in vars(each)]
    linears = [each for each in linears if each.weight.is_cpu and each.weight.dtype in dtypes]
    has_room = sum(each.weight.nbytes for each in linears) < COPY_SHARE * psutil.virtual_memory().available
    return {each: _product(_laid_out(each) if has_room else each.weight.detach(), each.bias) for each in linears}


@contextmanager
def using(products: Products) -> Iterator[None]:
    for linear, product in products.items():
        vars(linear)["forward"] = product
    try:
        yield
    finally:
        for linear in products:
            vars(linear).pop("forward", None)


def _laid_out(linear: torch.nn.Linear) -> Tensor:
    """A copy of the weight in oneDNN's layout."""
    return torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), TYPICAL_ROWS)


def _product(weight: Tensor, bias: Tensor | None) -> Callable[[Tensor], Tensor]:
    multiply = torch.ops.mkldnn._linear_pointwise.default
    return lambda hidden: multiply(hidden, weight, bias, "none", [], "")
