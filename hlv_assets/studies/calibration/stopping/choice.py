"""The cheapest rule that loses little accuracy: chosen on half of the questions, and judged on the other half."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.stats.calibration import Z, folds_of
from hlv_assets.stats.evidence import MIN_SAMPLE
from hlv_assets.stats.resampling import unseen_share, with_interval
from hlv_assets.store.rows import Row
from hlv_assets.studies.calibration.stopping.comparison import Replay

_NO_CANDIDATES = ("oracle", "risk_controlled")
"""The first knows the answers, and the second's thresholds have seen both halves."""

_ROUNDING = 1e-9


def cheapest_rule(replays: Sequence[Replay], allowed: float, bootstrap: BootstrapConfig) -> Iterator[Row]:
    """The row of `stopping_choice` for one model's replays, which hold the same traces in the same order.

    The cheapest of many rules that just keep the limit has mostly been lucky. So a rule is chosen only if it keeps the
    limit by a margin for chance. The full trace always does.
    """
    full = next((replay for replay in replays if replay.rule == "full_trace"), None)
    if full is None or full.n_questions() < 2:
        return
    held_out = folds_of(full.stops["question_id"], 2, bootstrap.seed) == 1

    def by_question(values: ArrayLike, half: NDArray[np.bool_]) -> pd.Series:
        return pd.Series(np.asarray(values, float)[half]).groupby(full.stops["question_id"].to_numpy()[half]).mean()

    def loss(replay: Replay, half: NDArray[np.bool_]) -> pd.Series:
        return by_question(full.stops["correct"], half) - by_question(replay.stops["correct"], half)

    def tokens(replay: Replay, half: NDArray[np.bool_]) -> float:
        return float(by_question(replay.stops["reasoning_tokens"] + replay.stops["probe_tokens"], half).mean())

    def keeps_limit(replay: Replay) -> bool:
        losses = loss(replay, ~held_out)
        return bool(losses.mean() + Z * np.nan_to_num(losses.sem()) <= allowed + _ROUNDING)

    candidates = [full, *(replay for replay in replays if replay.rule not in _NO_CANDIDATES and keeps_limit(replay))]
    chosen = min(candidates, key=lambda replay: tokens(replay, ~held_out))
    losses = loss(chosen, held_out)
    # Where two rules differ on few questions or none, their spread understates how far they could differ.
    reach = 0 if chosen is full else np.hypot(Z * np.nan_to_num(losses.sem()), unseen_share(len(losses)))
    lo, hi = np.clip([losses.mean() - reach, losses.mean() + reach], -1, 1)
    yield {
        "max_accuracy_loss": allowed,
        "rule": chosen.rule,
        "parameter": chosen.parameter,
        "n_chosen_on": full.n_questions(~held_out),
        "n_held_out": len(losses),
        "accuracy": by_question(chosen.stops["correct"], held_out).mean(),
        **with_interval("accuracy_loss", losses.mean(), lo, hi),
        "mean_tokens": tokens(chosen, held_out),
        "full_trace_tokens": tokens(full, held_out),
        "verdict": "none_cheaper" if chosen is full else _verdict(lo, hi, allowed, len(losses)),
    }


def _verdict(lo: float, hi: float, allowed: float, n_questions: int) -> str:
    if n_questions < MIN_SAMPLE:
        return "too_few_questions"
    return "holds" if hi <= allowed else "fails" if lo > allowed else "unclear"
