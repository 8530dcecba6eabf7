"""What a number of questions can detect, before any is asked."""

import numpy as np

from hlv_assets.report.wording import counted
from hlv_assets.stats.ece import ece_floor
from hlv_assets.stats.evidence import MIN_SAMPLE, POWER, detectable, sample_for
from hlv_assets.studies.calibration.questions.question import TRAPS

SMALL_GAP = 0.05

_SPREAD = 0.5
"""The standard deviation of confidence minus correctness, for a model that is right half the time."""


def what_is_detectable(n_traps: int, n_curves: int, n_bins: int, question_set: str = TRAPS) -> list[str]:
    """Sentences on `n_traps` questions, put to `n_curves` pairs of a model and a budget mode."""
    if not n_traps or not n_curves:
        return []
    traps = counted(n_traps, "trap question" if question_set == TRAPS else f"{question_set} question")
    if n_traps < MIN_SAMPLE:
        gap = f"Calibration: with {traps} the report claims nothing, since a finding takes {MIN_SAMPLE}."
    else:
        smallest = detectable(n_traps, _SPREAD, n_curves)
        gap = (
            f"Calibration: {traps} show a gap of {smallest:.2f} between confidence and accuracy in {POWER:.0%} of runs."
        )
    needed = (
        f"A gap of {SMALL_GAP} takes {sample_for(SMALL_GAP, _SPREAD, n_curves):,} questions, "
        "assuming that half the answers are right, all are valid, and further seeds add nothing."
    )
    floor = (
        f"A perfectly calibrated model whose confidences spread evenly gets an ECE of {_floor(n_traps, n_bins):.2f} "
        f"on {counted(n_traps, 'question')} by chance."
    )
    return [gap, needed, floor]


def _floor(n: int, n_bins: int) -> float:
    """The noise floor, averaged over the ways in which `n` confidences fall into the bins."""
    counts = np.random.default_rng(0).multinomial(n, np.full(n_bins, 1 / n_bins), size=200)
    middles = (np.arange(n_bins) + 0.5) / n_bins
    return float(ece_floor(counts, counts * middles).mean())
