"""The private operators of torch that the engine calls: flash attention on a GPU, and oneDNN's products on a CPU.

Torch's public attention takes a sliding window only as a mask, which rules out its flash kernel, and does not give the
sums that attention sinks need.

On a CPU, `x @ W.T` lays the weight out anew at every call, which is much of its time when `x` has few rows. In float32
it also goes to MKL, which reaches less than half of oneDNN's rate on AMD processors with AVX-512.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import psutil
import torch
from torch import Tensor

from hlv_assets.engine.devices import cpu_features

Products = Mapping[torch.nn.Linear, Callable[[Tensor], Tensor]]

# A hint for oneDNN's choice of layout, which then serves any number of rows.
TYPICAL_ROWS = 32
# The share of the free memory that a second copy of the weights may take.
COPY_SHARE = 0.25


def has_flash(query: Tensor) -> bool:
    """Whether the flash kernel takes queries of this device, dtype and head size."""
    size = query.shape[-1]
    return query.dtype.itemsize == 2 and size % 8 == 0 and size <= 256 and _is_ampere_or_later(query.device)


def flash_attention(
    queries: Tensor, keys: Tensor, values: Tensor, scale: float, window: int | None
) -> tuple[Tensor, Tensor]:
    """Causal attention for the last tokens of a sequence. Inputs and the output are (1, tokens, heads, head size).

    The second result is the logarithm of each softmax's denominator, as (1, heads, tokens).
    """
    band = {} if window is None else {"window_size_left": window - 1, "window_size_right": 0}
    output, log_sums, *_ = torch.ops.aten._flash_attention_forward.default(
        queries, keys, values, None, None, queries.shape[1], keys.shape[1], 0.0, True, False, scale=scale, **band
    )
    return output, log_sums


@cache
def _is_ampere_or_later(device: torch.device) -> bool:
    is_built = device.type == "cuda" and torch.backends.cuda.is_flash_attention_available()
    return is_built and torch.cuda.get_device_capability(device) >= (8, 0)


def cpu_products(model: Any) -> Products:
    """Products for a model's plain projections. Those that accelerate has hooked have a `forward` of their own."""
    if not torch.backends.mkldnn.is_available():
        return {}
    dtypes = [torch.float32, *([torch.bfloat16] if torch.ops.mkldnn._is_mkldnn_bf16_supported() else [])]
    linears = [each for each in model.modules() if type(each) is torch.nn.Linear and "forward" not in vars(each)]
    linears = [each for each in linears if each.weight.is_cpu and each.weight.dtype in dtypes]
    has_room = sum(each.weight.nbytes for each in linears) < COPY_SHARE * psutil.virtual_memory().available
    weights = {each: _laid_out(each) if has_room else each.weight.detach() for each in linears}
    return {each: partial(cpu_product, right=weight, bias=each.bias) for each, weight in weights.items()}


@contextmanager
def using(products: Products) -> Iterator[None]:
    for linear, product in products.items():
        vars(linear)["forward"] = product
    try:
        yield
    finally:
        for linear in products:
            vars(linear).pop("forward", None)


@cache
def is_mkl_slow() -> bool:
    return torch.backends.mkldnn.is_available() and {"AuthenticAMD", "avx512f"} <= cpu_features()


def cpu_product(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """`left @ right.T + bias`."""
    return torch.ops.mkldnn._linear_pointwise.default(left, right, bias, "none", [], "")


def _laid_out(linear: torch.nn.Linear) -> Tensor:
    """A copy of the weight in oneDNN's layout."""
    return torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), TYPICAL_ROWS)
