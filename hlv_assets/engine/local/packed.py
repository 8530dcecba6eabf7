"""The fast forward pass: many spans in one row, through the model's own layers."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from hlv_assets.engine.devices import keep_freed_memory
from hlv_assets.engine.local.attention import IMPLEMENTATION, PackedPass, Unsupported
from hlv_assets.engine.local.cache import Span
from hlv_assets.engine.local.head import fed_only_at, float32_head, last_mlp, only_at
from hlv_assets.engine.local.kernels import Products, cpu_products, using
from hlv_assets.engine.local.loading import input_device

# cuDNN's kernel is left out: it builds a plan for each new shape, and here the shapes change at every pass.
KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class PackedModel:
    """Runs spans. `windows` has each layer's sliding window, or None. With `copy_weights`, see `kernels`."""

    def __init__(self, model: Any, windows: Sequence[int | None], *, copy_weights: bool = True) -> None:
        self.tokens_computed = 0
        self.windows = windows
        self._model = model
        self._copy_weights = copy_weights
        self._last_mlp = last_mlp(model, len(windows))
        self._config = model.config.get_text_config()
        self._device = input_device(model)
        if self._device.type == "cpu":
            keep_freed_memory()

    @torch.inference_mode()
    def logits(self, spans: Sequence[Span], *, precise: bool) -> Tensor:
        """A row of logits for each read of each span. `precise` projects them in float32."""
        tokens: list[int] = []
        positions: list[int] = []
        reads: list[int] = []
        for span in spans:
            reads.extend(len(tokens) + offset for offset in span.reads)
            tokens.extend(span.tokens)
            positions.extend(span.positions)
        # Made before the pass, since a copy to a GPU waits for all the work that it has been given.
        kept = torch.tensor(reads or [0], device=self._device)
        state = PackedPass(spans, self.windows)
        # The model is switched for this pass only, so that its owner can still call it in the usual way.
        with sdpa_kernel(KERNELS), ExitStack() as changes:
            changes.callback(setattr, self._config, "_attn_implementation", self._config._attn_implementation)
            self._config._attn_implementation = IMPLEMENTATION
            changes.enter_context(using(self._products))
            changes.enter_context(fed_only_at(self._model.get_output_embeddings(), kept))
            if precise:
                changes.enter_context(float32_head(self._model))
            if self._last_mlp is not None and len(kept) < len(tokens):
                changes.enter_context(only_at(self._last_mlp, kept, len(tokens)))
            output = self._model(
                input_ids=torch.tensor([tokens], device=self._device),
                position_ids=torch.tensor([positions], device=self._device),
                use_cache=False,
                packed_pass=state,
            )
        if state.layers_done != len(self.windows):
            raise Unsupported("some of its layers do not use the attention interface of transformers")
        self.tokens_computed += len(tokens)
        return output.logits[0, : len(reads)].float()

    @cached_property
    def _products(self) -> Products:
        return cpu_products(self._model) if self._copy_weights else {}
