"""Lays caches of similar length side by side, so that one call attends for the next token of each."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from hlv_assets.engine.local.cache import MIN_SPARE_SLOTS, KVCache, Stack
from hlv_assets.engine.local.tree import TokenTree

RESTACK_PASSES = 48
"""Stacking copies the caches. Until the next time, new programs attend alone and finished ones leave a gap."""

LONGEST_STACKED = 4096
"""Beside the work of reading a longer cache, a call of its own costs little."""


@torch.inference_mode()
def restack(trees: Sequence[TokenTree], budget: int) -> None:
    """Move the trees' caches into new stacks, if that takes at most `budget` slots. Old ones go layer by layer."""
    started = sorted((tree for tree in trees if tree.computed), key=len, reverse=True)
    groups = list(_similar(started))
    if sum(len(group) * _capacity(group) for group in groups) > budget:
        groups = [[tree] for tree in started]
    stacks = {Stack(len(group)): group for group in groups if len(group) > 1 or _holds_a_stack(group[0].cache)}
    for stack, group in stacks.items():
        capacity = _capacity(group)
        for row, cache in enumerate(tree.cache for tree in group):
            cache.stack, cache.row, cache.capacity = stack, row, capacity
    for layer in started[0].cache.layers if stacks else ():
        for stack, group in stacks.items():
            stack.layers[layer] = _move(group, layer)


def _capacity(group: Sequence[TokenTree]) -> int:
    return len(group[0]) + MIN_SPARE_SLOTS if len(group) > 1 else group[0].cache.capacity


def _holds_a_stack(cache: KVCache) -> bool:
    """Whether a cache that is left alone would keep other rows in memory."""
    return cache.stack is not None and cache.stack.rows > 1


def _similar(longest_first: Sequence[TokenTree]) -> Iterator[list[TokenTree]]:
    """Groups in which padding adds at most about a quarter."""
    group: list[TokenTree] = []
    for tree in longest_first:
        if group and len(group[0]) > min(LONGEST_STACKED, (len(tree) * 5 + MIN_SPARE_SLOTS) // 4):
            yield group
            group = []
        group.append(tree)
    if group:
        yield group


def _move(group: Sequence[TokenTree], layer: int) -> Tensor:
    like = group[0].cache.layers[layer]
    block = like.new_empty(2, len(group), like.shape[1], group[0].cache.capacity, like.shape[3])
    for tree, row in zip(group, block.unbind(1), strict=True):
        row[:, :, : tree.computed] = tree.cache.layers[layer][:, :, : tree.computed]
        # Padding is read under a mask, which does not hide a NaN.
        row[:, :, tree.computed :] = 0
        tree.cache.layers[layer] = row
    return block
