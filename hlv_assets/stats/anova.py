"""The additive two-way ANOVA of a grid of cell means: `score ~ C(model) + C(cot_source)`, type II."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hlv_assets.stats.resampling import Floats

FACTORS = ("model", "cot_source", "residual")
ALL_EQUAL = "all scores are equal"

NOISE = 1e-12
"""Scores that differ by less, relative to their size if that is above 1, differ by rounding."""


class Cell(NamedTuple):
    model: str
    cot_source: str


def refusal(cells: Sequence[Cell]) -> str | None:
    """Why the effects of models and sources cannot be told apart on these cells, if they cannot."""
    if not cells:
        return "no cell has a score"
    for factor, levels in zip(Cell._fields, zip(*cells, strict=True), strict=True):
        if len(set(levels)) == 1:
            return f"{factor} has a single level, '{levels[0]}', and ANOVA needs two"
    linked = {cells[0].model}
    while True:
        sources = {cell.cot_source for cell in cells if cell.model in linked}
        reached = {cell.model for cell in cells if cell.cot_source in sources}
        if reached == linked:
            break
        linked = reached
    if apart := sorted({cell.model for cell in cells} - linked):
        return f"the grid is disconnected: no chain of shared sources links model '{apart[0]}' to '{cells[0].model}'"
    return None


def is_unbalanced(cells: Sequence[Cell]) -> bool:
    return len(cells) < len({cell.model for cell in cells}) * len({cell.cot_source for cell in cells})


class Design:
    """A grid that `refusal` accepts. Scores come in the order of its cells, and results in that of `FACTORS`."""

    def __init__(self, cells: Sequence[Cell]) -> None:
        models, sources = (_indicators(levels) for levels in zip(*cells, strict=True))
        full = np.hstack([models, sources[:, 1:]])
        rank = full.shape[1]
        self.df = np.array([models.shape[1] - 1, sources.shape[1] - 1, len(cells) - rank])
        # Type II asks what a factor adds to the other. In a QR decomposition, the columns after one factor's span
        # just that, and the rest span the residual.
        after_sources = np.linalg.qr(np.hstack([sources, models[:, 1:]]), mode="complete").Q
        after_models = np.linalg.qr(full, mode="complete").Q
        self._bases = (
            after_sources[:, sources.shape[1] : rank],
            after_models[:, models.shape[1] : rank],
            after_models[:, rank:],
        )

    def fit(self, scores: Floats) -> Floats:
        """The sums of squares, F statistics and their p-values, as `[3, ..., factor]`, of `[..., cell]` scores."""
        from scipy.special import fdtrc

        sums = np.stack([np.square(effect).sum(axis=-1) for effect in self.effects(scores)], axis=-1)
        mean_squares = sums / np.maximum(self.df, 1)
        f = mean_squares / np.where(sums[..., -1:] > 0, mean_squares[..., -1:], np.nan)
        f[..., -1] = np.nan
        return np.stack([sums, f, fdtrc(self.df, self.df[-1], f)])

    def effects(self, scores: Floats) -> list[Floats]:
        """What each factor explains of `[..., cell]` scores, as `[..., df]`. Its squares are the sum of squares."""
        flat = scores.reshape(-1, scores.shape[-1])
        # At step 0 all sources share one reading, and their effect must be exactly 0.
        tolerance = NOISE * np.maximum(np.abs(flat).max(axis=-1, keepdims=True), 1)
        parts = (flat @ basis for basis in self._bases)
        return [(part * (np.abs(part) > tolerance)).reshape(*scores.shape[:-1], part.shape[-1]) for part in parts]


def contributions(sums_of_squares: Floats) -> Floats:
    """Each factor's percentage of the summed squares. NaN where all scores are equal."""
    total = sums_of_squares.sum(axis=-1, keepdims=True)
    return 100 * (sums_of_squares / np.where(total > 0, total, np.nan))


def _indicators(levels: Sequence[str]) -> Floats:
    return np.array([[level == name for name in sorted(set(levels))] for level in levels], dtype=np.float64)
