"""CABStop against the best that each other rule does at no more cost, in accuracy and in ECE at the stop."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hlv_assets.stats.calibration import DIFFERENCE_SHRINK, Binned, Bounded, seed_mean_ece
from hlv_assets.stats.evidence import MIN_SAMPLE
from hlv_assets.stats.resampling import Floats
from hlv_assets.store.rows import Row
from hlv_assets.studies.calibration.sql import TABLES
from hlv_assets.studies.calibration.stopping.best_mix import Mix, gain_over_best


@dataclass(frozen=True)
class Replay:
    """One rule at one setting: where it stops each trace, the traces' weights, and the draws of two figures."""

    rule: str
    parameter: float | None
    stops: pd.DataFrame
    binned: Binned
    weight: Floats
    accuracy: Floats
    tokens: Floats

    @cached_property
    def n_seeds(self) -> int:
        return int(self.stops["seed"].nunique())

    def n_questions(self, kept: NDArray[np.bool_] | slice = slice(None)) -> int:
        return len(np.unique(self._questions[kept]))

    def ece_on(self, kept: NDArray[np.bool_]) -> Bounded:
        return seed_mean_ece([self.binned.only(kept).gaps(self.weight)], DIFFERENCE_SHRINK)

    def floor_on(self, kept: NDArray[np.bool_]) -> float:
        return self.binned.only(kept).floor(self.n_seeds)

    @cached_property
    def _questions(self) -> NDArray[np.intp]:
        return pd.factorize(self.stops["question_id"])[0]


def comparisons(replays: Sequence[Replay], configured: float) -> Iterator[Row]:
    """The rows of `stopping_comparison` for one model's replays, which hold the same traces in the same order."""
    blank = dict.fromkeys(column.name for column in TABLES["stopping_comparison"].columns)
    baselines = dict.fromkeys(replay.rule for replay in replays if replay.rule != "cabstop")
    for cabstop in replays:
        if cabstop.rule == "cabstop":
            for baseline in baselines:
                settings = [replay for replay in replays if replay.rule == baseline]
                row = {"delta": cabstop.parameter, "configured": cabstop.parameter == configured, "baseline": baseline}
                yield blank | row | _on_accuracy(cabstop, settings) | _on_ece(cabstop, settings)


def _on_accuracy(cabstop: Replay, settings: list[Replay]) -> Row:
    costs, allowed, n_questions = _costs(settings), cabstop.tokens, cabstop.n_questions()
    differences = [cabstop.accuracy - setting.accuracy for setting in settings]
    gains = [Bounded(draws[0], draws[1:], draws[1:]) for draws in differences]
    mix, gain = gain_over_best("accuracy_gain", gains, costs, allowed, n_questions)
    return gain | {
        "n_questions": n_questions,
        "n_total": len(cabstop.stops),
        "equal_tokens": bool(costs[0].min() <= allowed[0] <= costs[0].max()),
        "mean_tokens": allowed[0],
        "baseline_tokens": mix.mean_of(costs[0]),
        "accuracy": cabstop.accuracy[0],
        "baseline_accuracy": mix.mean_of([setting.accuracy[0] for setting in settings]),
        "baseline_mix": _in_words(mix, settings),
        "verdict": _verdict(
            gain["accuracy_gain_lo"], gain["accuracy_gain_hi"], n_questions, costs[0].min() <= allowed[0]
        ),
    }


def _on_ece(cabstop: Replay, settings: list[Replay]) -> Row:
    """Each setting is compared on the traces that are valid at both stops. One with too few of them is left out."""
    valid = cabstop.binned.valid
    enough = max(1, min(MIN_SAMPLE, cabstop.n_questions(valid) / 2))
    settings = [setting for setting in settings if cabstop.n_questions(valid & setting.binned.valid) >= enough]
    if not settings:
        return {"ece_n_questions": 0, "ece_n_valid": 0, "ece_verdict": "too_few_questions"}
    common = [valid & setting.binned.valid for setting in settings]
    own = [cabstop.ece_on(kept) for kept in common]
    others = [setting.ece_on(kept) for setting, kept in zip(settings, common, strict=True)]
    gains = [other - ece for other, ece in zip(others, own, strict=True)]
    costs, allowed = _costs(settings), cabstop.tokens
    mix, gain = gain_over_best("ece_gain", gains, costs, allowed, cabstop.n_questions(valid))
    n_questions = min(cabstop.n_questions(common[used]) for used in mix.parts)
    return gain | {
        "ece_n_questions": n_questions,
        "ece_n_valid": min(common[used].sum() for used in mix.parts),
        "ece_baseline_mix": _in_words(mix, settings),
        "ece_baseline_tokens": mix.mean_of(costs[0]),
        "ece": mix.mean_of([ece.value for ece in own]),
        "ece_floor": sum(share * cabstop.floor_on(common[used]) for used, share in mix.parts.items()),
        "baseline_ece": mix.mean_of([ece.value for ece in others]),
        "baseline_ece_floor": sum(share * settings[used].floor_on(common[used]) for used, share in mix.parts.items()),
        "ece_verdict": _verdict(gain["ece_gain_lo"], gain["ece_gain_hi"], n_questions, costs[0].min() <= allowed[0]),
    }


def _costs(settings: list[Replay]) -> Floats:
    return np.column_stack([setting.tokens for setting in settings])


def _in_words(mix: Mix, settings: list[Replay]) -> str | None:
    if settings[mix.cheaper].parameter is None:
        return None
    names = {used: f"{settings[used].parameter:.10g}" for used in mix.parts}
    if len(names) == 1:
        return names[mix.cheaper]
    return " and ".join(f"{names[used]} on {share:.0%}" for used, share in mix.parts.items()) + " of traces"


def _verdict(lo: float, hi: float, n_questions: int, affordable: bool) -> str:
    if not affordable:
        return "cheaper"
    if n_questions < MIN_SAMPLE:
        return "too_few_questions"
    return "better" if lo > 0 else "beaten" if hi < 0 else "unclear"
