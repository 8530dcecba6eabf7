"""A decode step's attention on a CPU in float32, as weighted sums of the rows of the cache's pages.

There `bmm` is two to three times slower than `embedding_bag` on many matrices of a few rows. A small operation also
costs more than its work, since it has to wake the other threads. So each token's scores are padded to the longest
sequence, which makes their softmax one operation.
"""

from collections.abc import Mapping

import torch
from torch import Tensor

from hlv_assets.engine.local.cache import Span
from hlv_assets.engine.local.paged_attention import PagedAttention
from hlv_assets.engine.local.pages import PAGE_SLOTS
from hlv_assets.engine.local.tiles import LayerKind, Scoring


def suits_row_sums(spans: Mapping[int, Span], kind: LayerKind) -> bool:
    is_decoding = all(len(span.tokens) == 1 for span in spans.values())
    return is_decoding and kind.device.type == "cpu" and kind.dtype == torch.float32


class RowSumAttention(PagedAttention):
    """For spans of one token. A row of scores is one query head's on one page.

    The products take these rows page by page, which reads each page once. The softmax takes them token by token.
    """

    def __init__(self, spans: Mapping[int, Span], kind: LayerKind) -> None:
        super().__init__(spans, kind)
        counts = self._first_seats.diff(append=torch.tensor([len(self._seats)]))
        self._is_real = is_real = torch.arange(int(counts.max())) < counts[:, None]
        self._pages_by_token = torch.zeros(is_real.shape, dtype=torch.long).masked_scatter_(is_real, self._seats)
        mask = self._mask.view(-1, PAGE_SLOTS)[self._pages_by_token]
        self._token_mask = mask.masked_fill_(~is_real[..., None], -torch.inf).flatten(1)[:, None]
        self._orders: dict[int, tuple[Tensor, Tensor]] = {}
        self._bags: dict[torch.Size, tuple[Tensor, Tensor]] = {}

    def _attend(self, queries: Tensor, keys: Tensor, values: Tensor, scoring: Scoring) -> Tensor:
        tokens, heads, group, _ = queries.shape
        by_token, by_page = self._row_orders(heads, group)
        products = self._row_sums(queries.index_select(0, self._seated), keys.mT).index_select(0, by_token)
        weights = scoring.weights(products.view(heads, tokens, group, -1), self._token_mask)
        outputs = self._row_sums(weights.reshape(-1, PAGE_SLOTS).index_select(0, by_page), values)
        return torch.embedding_bag(outputs.view(len(keys), -1), self._seats, self._first_seats)[0].view(queries.shape)

    def _row_orders(self, heads: int, group: int) -> tuple[Tensor, Tensor]:
        """The indices that take rows from (pages, heads, group) to (heads, tokens, group, own pages), and back."""
        if heads not in self._orders:
            query_heads = torch.arange(heads * group).view(heads, 1, group, 1)
            by_token = self._pages_by_token[:, None] * heads * group + query_heads
            is_real = self._is_real[:, None].expand(by_token.shape).flatten()
            by_page = torch.zeros(self._pool.used * heads * group, dtype=torch.long)
            by_page[by_token.flatten()[is_real]] = is_real.nonzero()[:, 0]
            self._orders[heads] = by_token.flatten(), by_page
        return self._orders[heads]

    def _row_sums(self, weights: Tensor, matrices: Tensor) -> Tensor:
        """(pages, heads, group, n) times (pages, heads, n, m), as rows of m."""
        pages, heads, n, m = matrices.shape
        if matrices.shape not in self._bags:
            rows = torch.arange(pages * heads * n, dtype=torch.int32).view(-1, 1, n)
            rows = rows.expand(-1, weights.numel() // rows.numel(), -1).flatten()
            self._bags[matrices.shape] = rows, torch.arange(0, len(rows), n, dtype=torch.int32)
        rows, starts = self._bags[matrices.shape]
        return torch.embedding_bag(matrices.reshape(-1, m), rows, starts, per_sample_weights=weights.view(-1))[0]
