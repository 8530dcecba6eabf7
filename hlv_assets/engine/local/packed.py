"""The fast forward pass: many spans in one row, through the model's own layers."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor

from hlv_assets.engine.local.attention import IMPLEMENTATION, PackedPass, Unsupported
from hlv_assets.engine.local.cache import Span
from hlv_assets.engine.local.head import float32_head


class PackedModel:
    """Runs spans. `windows` has each layer's sliding window, or None."""

    def __init__(self, model: Any, windows: Sequence[int | None]) -> None:
        self.tokens_computed = 0
        self._model = model
        self._windows = windows
        self._config = model.config.get_text_config()
        self._device = model.device if model.device.type != "meta" else torch.device("cpu")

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
        state = PackedPass(spans, self._windows)
        # The model is switched for this pass only, so that its owner can still call it in the usual way.
        usual = self._config._attn_implementation
        self._config._attn_implementation = IMPLEMENTATION
        try:
            with float32_head(self._model) if precise else nullcontext():
                output = self._model(
                    input_ids=torch.tensor([tokens], device=self._device),
                    position_ids=torch.tensor([positions], device=self._device),
                    logits_to_keep=torch.tensor(reads or [0]),
                    use_cache=False,
                    packed_pass=state,
                )
        finally:
            self._config._attn_implementation = usual
        if state.layers_done != len(self._windows):
            raise Unsupported("some of its layers do not use the attention interface of transformers")
        self.tokens_computed += len(tokens)
        return output.logits[0, : len(reads)].float()
