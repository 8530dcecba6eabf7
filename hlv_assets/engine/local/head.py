"""Changes to the end of a model for one pass: logits in float32, and only where they are read."""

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
    """Project in float32, since half-precision logits tie. The model still scales or caps them afterwards."""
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


def last_mlp(model: Any, layers: int) -> torch.nn.Module | None:
    """The last layer's feed-forward block, where the model is laid out in the usual way."""
    stack = getattr(model.base_model, "layers", [])
    return getattr(stack[-1], "mlp", None) if len(stack) == layers else None


@contextmanager
def only_at(mlp: torch.nn.Module, reads: Tensor, length: int) -> Iterator[None]:
    """Run a feed-forward block at the positions `reads` of a row, and give zeros at the others."""

    def select(_module: Any, inputs: Any) -> Any:
        return inputs[0][:, reads], *inputs[1:]

    def spread(module: Any, inputs: Any, output: Any) -> Any:
        if not isinstance(output, Tensor):
            return spread(module, inputs, output[0]), *output[1:]
        row = output.new_zeros(1, length, output.shape[-1])
        row[:, reads] = output
        return row

    with mlp.register_forward_pre_hook(select), mlp.register_forward_hook(spread):
        yield
