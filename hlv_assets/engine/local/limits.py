"""How much work goes into a pass, and what happens when that is too much."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, dataclass

import psutil
import torch

from hlv_assets.engine.local.cache import Span
from hlv_assets.errors import HlvError

logger = logging.getLogger(__name__)

# The rest of a GPU's free memory is for activations. Main memory is shared with other processes.
GPU_CACHE_SHARE = 0.7
HOST_CACHE_SHARE = 0.25
# Good passes before halved limits double. It doubles each time that they turn out too large again.
PATIENCE = 32


@dataclass(frozen=True)
class Limits:
    """A pass computes at most `batch_tokens` tokens and `batch_size` rows of logits.

    Generation keeps at most `cache_tokens` tokens in its caches, unless one program alone needs more.
    """

    batch_tokens: int
    batch_size: int
    cache_tokens: int


class Throttle:
    """The limits now in force. They halve when memory runs out, and grow back after enough good passes.

    Without the growth, one very long trace would slow the weeks of work after it.
    """

    def __init__(self, ceiling: Limits) -> None:
        self.limits = self._ceiling = ceiling
        self._patience = PATIENCE
        self._good_passes = 0
        self._grew = False

    def halve(self, spans: Sequence[Span], cached: int) -> None:
        """Note that a pass ran out of memory while the caches held `cached` tokens."""
        tokens, rows = sum(len(span.tokens) for span in spans), sum(len(span.reads) for span in spans)
        logger.warning("Out of memory in a pass of %d tokens. Going on with half the batch.", tokens)
        self.limits = Limits(
            batch_tokens=max(1, tokens // 2),
            batch_size=rows // 2 if rows > 1 else self.limits.batch_size,
            cache_tokens=max(1, min(cached, self.limits.cache_tokens) // 2),
        )
        if self._grew:
            self._patience *= 2
        self._good_passes, self._grew = 0, False

    def succeed(self) -> None:
        self._good_passes += 1
        if self._good_passes >= self._patience and self.limits != self._ceiling:
            pairs = zip(astuple(self.limits), astuple(self._ceiling), strict=True)
            self.limits = Limits(*(min(2 * now, most) for now, most in pairs))
            self._good_passes, self._grew = 0, True


def default_limits(token_cache: Sequence[torch.Tensor]) -> Limits:
    """Limits for the devices that hold `token_cache`, which is one token's keys and values in each layer."""
    token_bytes: Counter[torch.device] = Counter()
    for part in token_cache:
        token_bytes[part.device] += part.numel() * part.element_size()
    cache_tokens = min(_cache_bytes(device) // size for device, size in token_bytes.items())
    if any(device.type == "cuda" for device in token_bytes):
        return Limits(batch_tokens=4096, batch_size=128, cache_tokens=cache_tokens)
    # A CPU's matrix products gain nothing from still longer passes, whose activations cost page faults.
    return Limits(batch_tokens=1024, batch_size=64, cache_tokens=cache_tokens)


def _cache_bytes(device: torch.device) -> int:
    if device.type != "cuda":
        return int(psutil.virtual_memory().available * HOST_CACHE_SHARE)
    unused = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return int((torch.cuda.mem_get_info(device)[0] + unused) * GPU_CACHE_SHARE)


def is_out_of_memory(error: BaseException) -> bool:
    """Only some allocators raise a type of their own."""
    signs = ("out of memory", "can't allocate memory", "not enough memory", "ALLOC_FAILED")
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or any(sign in str(error) for sign in signs)


def does_not_fit(tokens: int) -> HlvError:
    """The error for when there is nothing left to halve."""
    return HlvError(
        f"Out of memory on a single sequence of {tokens} tokens. Give the model more GPUs or a smaller dtype, "
        "or lower its context_length so that such sequences are flagged as too long."
    )
