"""Changes to the end of a model for one pass: logits in float32, and only where they are read."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from accelerate.utils import align_module_device
from torch import Tensor
from torch.utils.hooks import RemovableHandle

# CUDA hands out its float32 sums. A CPU widens the weight in blocks, since all of it would take gigabytes.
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
        hidden, weight = inputs[0].to(head.weight.device), head.weight
        if weight.is_cuda:
            logits = torch.mm(hidden.flatten(0, 1), weight.T, out_dtype=torch.float32).unflatten(0, hidden.shape[:2])
        else:
            logits = torch.cat([hidden.float() @ block.float().T for block in weight.split(BLOCK_ROWS)], dim=-1)
        return logits if head.bias is None else logits + head.bias.float()


def last_mlp(model: Any, layers: int) -> torch.nn.Module | None:
    """The last layer's feed-forward block, where the model is laid out in the usual way."""
    stack = getattr(model.base_model, "layers", [])
    return getattr(stack[-1], "mlp", None) if len(stack) == layers else None


def fed_only_at(module: torch.nn.Module, reads: Tensor) -> RemovableHandle:
    """Give a module only the positions `reads` of a row. With several GPUs, it may lie on another than they do."""
    return module.register_forward_pre_hook(lambda _, inputs: (inputs[0][:, reads.to(inputs[0].device)], *inputs[1:]))


@contextmanager
def only_at(mlp: torch.nn.Module, reads: Tensor, length: int) -> Iterator[None]:
    """Run a feed-forward block at the positions `reads` of a row, and give zeros at the others."""

    def spread(module: Any, inputs: Any, output: Any) -> Any:
        if not isinstance(output, Tensor):
            return spread(module, inputs, output[0]), *output[1:]
        row = output.new_zeros(1, length, output.shape[-1])
        row[:, reads.to(row.device)] = output
        return row

    with fed_only_at(mlp, reads), mlp.register_forward_hook(spread):
        yield
