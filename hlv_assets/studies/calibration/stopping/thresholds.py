"""The signals that a rule can hold against a threshold, and the choice of a threshold that keeps the risk low."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hlv_assets.stats.evidence import LEVEL
from hlv_assets.studies.calibration.config import StoppingConfig, StopSignal
from hlv_assets.studies.calibration.probes.probe import Use
from hlv_assets.studies.calibration.stopping.decision import Check

ENTROPY_RATE = 0.2
"""The weight of the latest check in the entropy's running mean and variance."""

_PROBABILITIES = (1.0, 0.9999, 0.999, 0.998, 0.995, *(percent / 100 for percent in range(99, -1, -1)))
_VARIANCES = tuple(digit / 10**power for power in range(6, -1, -1) for digit in (1, 2, 5))


@dataclass(frozen=True)
class Signal:
    """`value` takes the checks so far. `thresholds` start with the strictest. One that `falls` stops under them."""

    value: Callable[[Sequence[Check], StoppingConfig], float | None]
    uses: tuple[Use, ...]
    thresholds: tuple[float, ...] = _PROBABILITIES
    falls: bool = False

    def passes(self, value: Any, threshold: Any) -> Any:
        """For numbers or arrays. NaN never passes."""
        return value < threshold if self.falls else value >= threshold

    def stops(self, seen: Sequence[Check], threshold: float, config: StoppingConfig) -> bool:
        value = self.value(seen, config)
        return value is not None and self.passes(value, threshold)


def entropy_variance(seen: Sequence[Check], config: StoppingConfig) -> float | None:
    """The running variance of the entropy. It starts at 0, so it says nothing until the warm-up is over."""
    entropies = [check.entropy for check in seen if check.entropy is not None]
    if len(entropies) < config.entropy_warm_up or seen[-1].entropy is None:
        return None
    mean, variance = entropies[0], 0.0
    for entropy in entropies[1:]:
        mean = ENTROPY_RATE * entropy + (1 - ENTROPY_RATE) * mean
        variance = ENTROPY_RATE * (entropy - mean) ** 2 + (1 - ENTROPY_RATE) * variance
    return variance


SIGNALS: dict[StopSignal, Signal] = {
    "stated": Signal(lambda seen, _: seen[-1].confidence, ("answer", "confidence")),
    "token": Signal(lambda seen, _: seen[-1].token_confidence, ("answer",)),
    "consistency": Signal(lambda seen, _: seen[-1].consistency_confidence, ("answer", "samples")),
    "answer_probability": Signal(lambda seen, _: seen[-1].answer_probability, ("answer",)),
    "entropy": Signal(entropy_variance, ("entropy",), _VARIANCES, falls=True),
    "p_true": Signal(lambda seen, _: seen[-1].p_true, ("answer", "p_true")),
}


def differing_stops(signal: Signal, checks: Sequence[Check], full: Check, config: StoppingConfig) -> list[bool]:
    """For each of a signal's thresholds, whether it stops a trace at another answer than the `full` one."""
    values = np.array([signal.value(checks[: n + 1], config) for n in range(len(checks))], float)
    stops = signal.passes(values[:, None], np.array(signal.thresholds))
    stops[-1] = True
    return [checks[place].answer_key != full.answer_key for place in stops.argmax(axis=0)]


def safe_threshold(signal: Signal, differing: NDArray[np.bool_], epsilon: float) -> float | None:
    """The loosest threshold up to which each passes a binomial test that under `epsilon` of its stops differ.

    `differing` is `[questions, thresholds]`. Testing in a fixed order, up to the first failure, needs no correction
    for the number of thresholds. None if even the strictest fails.
    """
    from scipy.special import bdtr

    passed = bdtr(differing.sum(axis=0), len(differing), epsilon) <= LEVEL
    n_passed = int(np.cumprod(passed).sum())
    return signal.thresholds[n_passed - 1] if n_passed else None
