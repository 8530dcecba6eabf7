"""The least time that a device needs for some work, from its measured arithmetic and memory bandwidth."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from benchmarks.engine.harness import now


@dataclass(frozen=True)
class Hardware:
    flops: float
    bytes_per_second: float

    @classmethod
    def measure(cls, device: str, dtype: torch.dtype, size: int) -> "Hardware":
        """A product of two square matrices, and a copy of sixteen times as many numbers."""
        square = torch.randn(size, size, device=device, dtype=dtype)
        source, target = torch.ones(2, 16 * size * size, device=device, dtype=dtype)
        product, copy = _best(lambda: square @ square), _best(lambda: target.copy_(source))
        return cls(2 * size**3 / product, 2 * source.nbytes / copy)

    def reading_seconds(self, model: Any, tokens: int) -> float:
        """Every token goes through the layers' weights. Attention and the head are left out."""
        dense, experts, chosen = _layer_weights(model)
        return 2 * tokens * (dense + chosen * experts) / self.flops

    def generating_seconds(self, model: Any, rows: int, prompt: int, new: int) -> float:
        """The prompts are read. Then each step is bound by its arithmetic, or by fetching weights and caches."""
        config, (dense, experts, chosen) = model.config, _layer_weights(model)
        dense += model.get_output_embeddings().weight.numel()
        kinds = getattr(config, "layer_types", None) or ["full_attention"] * config.num_hidden_layers
        length = prompt + new / 2
        slots = sum(min(length, config.sliding_window) if kind == "sliding_attention" else length for kind in kinds)
        cache = rows * slots * 2 * config.num_key_value_heads * config.head_dim
        fetched = (dense + (1 - (1 - chosen) ** rows) * experts + cache) * model.dtype.itemsize
        step = max(2 * rows * (dense + chosen * experts) / self.flops, fetched / self.bytes_per_second)
        return self.reading_seconds(model, rows * prompt) + (new - 1) * step


def _layer_weights(model: Any) -> tuple[int, int, float]:
    """The layers' weights outside the experts, those inside, and the share of the experts that one token uses."""
    sizes = {name: weight.numel() for name, weight in model.base_model.layers.named_parameters()}
    experts = sum(size for name, size in sizes.items() if ".experts." in name)
    chosen = model.config.num_experts_per_tok / model.config.num_local_experts if experts else 0.0
    return sum(sizes.values()) - experts, experts, chosen


def _best(work: Callable[[], object]) -> float:
    times = []
    for _ in range(5):
        start = now()
        work()
        times.append(now() - start)
    return min(times)
