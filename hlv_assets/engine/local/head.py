"""Logits in float32 from a half-precision model, whose own logits are coarse enough to tie."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from accelerate.utils import align_module_device
from torch import Tensor

# The weight is widened a block at a time, because all of it would take gigabytes.
BLOCK_ROWS = 8192


@contextmanager
def float32_head(model: Any) -> Iterator[None]:
    """Replace the output of the model's last projection. The model still scales or caps it afterwards."""
    head = model.get_output_embeddings()
    if type(head) is not torch.nn.Linear or head.weight.dtype == torch.float32:
        yield
        return
    with head.register_forward_hook(_project):
        yield


def _project(head: Any, inputs: tuple[Tensor, ...], _coarse: Tensor) -> Tensor:
    with align_module_device(head):
        hidden = inputs[0].to(head.weight.device, torch.float32)
        logits = torch.cat([hidden @ block.float().T for block in head.weight.split(BLOCK_ROWS)], dim=-1)
        return logits if head.bias is None else logits + head.bias.float()
