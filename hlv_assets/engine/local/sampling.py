"""Draws tokens with noise that depends only on a seed and a position, and so on neither batch nor device."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from hlv_assets.engine.protocol import Sampling

# Both are part of what a seed means: a change to either changes every sampled trace.
BLOCK = 256
NOISE_KEY = "{seed}:{position}"

NUCLEUS_GUESS = 512


class Draw(NamedTuple):
    """One row's draw at `position`. `seen` holds the tokens that a repetition penalty applies to."""

    sampling: Sampling
    seed: int
    position: int
    seen: Collection[int]


def draw_tokens(logits: Tensor, draws: Sequence[Draw]) -> Tensor:
    """One token for each row of logits. The filters apply in the order that transformers gives them."""
    alike = defaultdict(list)
    for index, draw in enumerate(draws):
        alike[draw.sampling].append(index)
    tokens = torch.empty(len(draws), dtype=torch.long, device=logits.device)
    for sampling, indices in alike.items():
        scores = logits[indices]
        if (penalty := sampling.repetition_penalty) != 1:
            for row, index in zip(scores, indices, strict=True):
                seen = torch.tensor(list(draws[index].seen), device=row.device)
                row[seen] = torch.where(row[seen] < 0, row[seen] * penalty, row[seen] / penalty)
        if sampling.temperature == 0:
            tokens[indices] = scores.max(-1).indices
        else:
            tokens[indices] = _sample(kept_probabilities(scores, sampling), [draws[index] for index in indices])
    return tokens


def kept_probabilities(scores: Tensor, sampling: Sampling) -> Tensor:
    """The tempered probabilities, with 0 for the tokens that a filter drops. They need not sum to 1."""
    scores = scores / sampling.temperature
    if 0 < sampling.top_k < scores.shape[1]:
        scores.masked_fill_(scores < scores.topk(sampling.top_k).values[:, -1:], -torch.inf)
    probabilities = scores.softmax(-1)
    if sampling.top_p < 1:
        probabilities.masked_fill_(probabilities < _nucleus_floor(probabilities, sampling.top_p), 0)
    if sampling.min_p > 0:
        probabilities.masked_fill_(probabilities < sampling.min_p * probabilities.amax(-1, keepdim=True), 0)
    return probabilities


def _nucleus_floor(probabilities: Tensor, top_p: float, guess: int = NUCLEUS_GUESS) -> Tensor:
    """The smallest probability in each row's nucleus. Few rows need their whole vocabulary sorted."""
    size = probabilities.shape[1]
    top = probabilities.topk(min(guess, size)).values
    inside = (top.cumsum(-1) < top_p).sum(-1, keepdim=True)
    floor = top.gather(1, inside.clamp(max=top.shape[1] - 1))
    if guess < size and (wide := inside[:, 0] == guess).any():
        floor[wide] = _nucleus_floor(probabilities[wide], top_p, size)
    return floor


def _sample(probabilities: Tensor, draws: Sequence[Draw]) -> Tensor:
    """An exponential race among blocks of tokens, then within the winning block.

    A race changes its winner only on a near tie, whereas rounding errors add up along a cumulative sum.
    Two rounds need a few hundred random numbers in place of one for every token.
    """
    rows, size = probabilities.shape
    blocks = torch.nn.functional.pad(probabilities, (0, -size % BLOCK)).view(rows, -1, BLOCK)
    noise = _exponential_noise(draws, BLOCK + blocks.shape[1]).to(blocks.device)
    block = (blocks.sum(-1) / noise[:, BLOCK:]).argmax(-1)
    within = (blocks[torch.arange(rows, device=block.device), block] / noise[:, :BLOCK]).argmax(-1)
    return block * BLOCK + within


def _exponential_noise(draws: Sequence[Draw], count: int) -> Tensor:
    keys = (NOISE_KEY.format(seed=draw.seed, position=draw.position).encode() for draw in draws)
    data = bytearray().join(hashlib.shake_128(key).digest(4 * count) for key in keys)
    uniform = (torch.frombuffer(data, dtype=torch.int32).double() + 2**31 + 0.5) / 2**32
    return uniform.log().neg().float().view(len(draws), count)
