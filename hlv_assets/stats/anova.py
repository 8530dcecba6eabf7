"""The additive two-way ANOVA of a grid of cell means: `score ~ C(model) + C(cot_source)`, type II."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hlv_assets.stats.resampling import Floats

FACTORS = ("model", "cot_source", "residual")
ALL_EQUAL = "all scores are equal"

_NOISE = 1e-12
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
        self._full = np.hstack([models, sources[:, 1:]])
        self._without = (sources, models)
        self.df = np.array([models.shape[1] - 1, sources.shape[1] - 1, len(cells) - self._full.shape[1]])
        # In a QR decomposition, the columns after a factor's span what the other factor adds, then the residual.
        rank = self._full.shape[1]
        after_sources = np.linalg.qr(np.hstack([sources, models[:, 1:]]), mode="complete").Q
        after_models = np.linalg.qr(self._full, mode="complete").Q
        self._bases = (
            after_sources[:, sources.shape[1] : rank],
            after_models[:, models.shape[1] : rank],
            after_models[:, rank:],
        )

    def fit(self, scores: Floats) -> Floats:
        """The sums of squares, F statistics and p-values of one score per cell, as three rows.

        Type II compares the full model with the one that lacks a factor. Fitting those from ready
        design matrices spares statsmodels a formula for each of a grid's hundreds of tables.
        """
        from statsmodels.regression.linear_model import OLS

        full, *reduced = (OLS(scores - scores.mean(), x, hasconst=True).fit() for x in (self._full, *self._without))
        gains = [np.square(full.fittedvalues - fit.fittedvalues).sum() for fit in reduced]
        table = np.full((3, len(FACTORS)), np.nan)
        table[0] = _without_noise(np.array([*gains, full.ssr]), scores)
        if table[0, -1] > 0:
            for i, fit in enumerate(reduced):
                table[1:, i] = full.compare_f_test(fit)[:2] if table[0, i] else (0, 1)
        return table

    def sums_of_squares(self, scores: Floats) -> Floats:
        """The first row of `fit` for many sets of scores at once: from `[..., cell]` to `[..., factor]`."""
        flat = scores.reshape(-1, scores.shape[-1])
        sums = np.stack([np.square(flat @ basis).sum(axis=-1) for basis in self._bases], axis=-1)
        return _without_noise(sums, flat).reshape(*scores.shape[:-1], len(FACTORS))


def contributions(sums_of_squares: Floats) -> Floats:
    """Each factor's percentage of the summed squares. NaN where all scores are equal."""
    total = sums_of_squares.sum(axis=-1, keepdims=True)
    return 100 * (sums_of_squares / np.where(total > 0, total, np.nan))


def _indicators(levels: Sequence[str]) -> Floats:
    return np.array([[level == name for name in sorted(set(levels))] for level in levels], dtype=np.float64)


def _without_noise(sums: Floats, scores: Floats) -> Floats:
    """At step 0 all sources share one reading, and their sum of squares must be exactly 0."""
    scale = np.maximum(np.abs(scores).max(axis=-1, keepdims=True), 1)
    return np.where(sums <= scores.shape[-1] * (_NOISE * scale) ** 2, 0.0, sums)
