"""CABStop and its baselines, replayed from the stored checkpoints and compared at equal mean tokens."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import duckdb
import numpy as np
import pandas as pd

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.stats.resampling import Floats
from hlv_assets.store.rows import Row, as_table
from hlv_assets.store.sql import Tables
from hlv_assets.studies.calibration.config import CalibrationConfig
from hlv_assets.studies.calibration.decision import Check, cabstop_reason
from hlv_assets.studies.calibration.figures import Resamples, bin_gaps, estimate, mean
from hlv_assets.studies.calibration.rules import RULES, StoppingRule, Trace, replay_cabstop
from hlv_assets.studies.calibration.sql import TABLES, query


@dataclass(frozen=True)
class _Result:
    """One rule at one setting, with the draws of its accuracy and of its mean tokens."""

    rule: str
    parameter: float | None
    stops: pd.DataFrame
    accuracy: Floats
    tokens: Floats


def stopping_tables(
    con: duckdb.DuckDBPyConnection,
    config: CalibrationConfig,
    bootstrap: BootstrapConfig,
    rules: Sequence[StoppingRule] = RULES,
) -> Tables:
    """`stopping` and `stopping_comparison` for the traps, and `stopping_decisions` for every question."""
    found: dict[str, list[Row]] = {"stopping": [], "stopping_comparison": [], "stopping_decisions": []}
    if config.cabstop.enabled:
        probes = query(con, "trace_probes.sql", checkpoints=config.checkpoints, n_bins=config.ece_bins)
        for (model, mode), of_model in probes.groupby(["model", "budget_mode"]):
            key = {"model": model, "budget_mode": mode}
            results = _results(of_model[~of_model["is_control"]], config, rules, bootstrap)
            found["stopping"] += [key | _summary(result, config) for result in results]
            found["stopping_comparison"] += [key | row for row in _comparisons(results, config.cabstop.delta)]
            found["stopping_decisions"] += _decisions(of_model, config)
    return {name: as_table(TABLES[name], rows) for name, rows in found.items()}


def _traces(probes: pd.DataFrame, config: CalibrationConfig) -> Iterator[tuple[list[Row], Trace]]:
    """Each trace's rows, one per checkpoint, and the same as the rules see it."""
    rows, size = probes.astype(object).where(probes.notna(), None).to_dict("records"), len(config.checkpoints)
    looked_at = set(config.checks)
    for start in range(0, len(rows), size):
        of_trace = rows[start : start + size]
        every = [Check.of(row) for row in of_trace]
        checks = [check for check in every if check.checkpoint in looked_at]
        yield of_trace, Trace(every, checks, [row["correct"] for row in of_trace])


def _results(
    probes: pd.DataFrame, config: CalibrationConfig, rules: Sequence[StoppingRule], bootstrap: BootstrapConfig
) -> list[_Result]:
    place = {checkpoint: index for index, checkpoint in enumerate(config.checkpoints)}
    traces = [trace for _, trace in _traces(probes, config)]
    resamples, results = Resamples(probes["question_id"], bootstrap), []
    for rule in rules if traces else ():
        for parameter in rule.parameters(config):
            chosen = [rule.replay(trace, parameter, config) for trace in traces]
            stops = probes.iloc[[i * len(place) + place[stop.check.checkpoint] for i, stop in enumerate(chosen)]]
            stops = stops.assign(probe_tokens=[stop.probe_tokens for stop in chosen])
            weight, tokens = resamples.of(stops), stops["reasoning_tokens"] + stops["probe_tokens"]
            results.append(_Result(rule.name, parameter, stops, mean(weight, stops["correct"]), mean(weight, tokens)))
    return results


def _summary(result: _Result, config: CalibrationConfig) -> Row:
    stops = result.stops
    valid = stops[stops["confidence"].notna()]
    gaps = bin_gaps(np.ones((1, len(valid))), valid)
    return {
        "rule": result.rule,
        "parameter": result.parameter,
        "configured": (result.rule, result.parameter) == ("cabstop", config.cabstop.delta),
        "n_valid": len(valid),
        "n_total": len(stops),
        **estimate("accuracy", result.accuracy),
        **estimate("mean_tokens", result.tokens),
        "mean_reasoning_tokens": stops["reasoning_tokens"].mean(),
        "mean_probe_tokens": stops["probe_tokens"].mean(),
        "share_stopped_early": (~stops["trace_ended"] & (stops["checkpoint"] < config.checks[-1])).mean(),
        "ece": np.abs(gaps).sum(),
        "overconfidence_gap": gaps.sum(),
    }


def _comparisons(results: list[_Result], configured: float) -> Iterator[Row]:
    baselines = dict.fromkeys(result.rule for result in results if result.rule != "cabstop")
    for cabstop in (result for result in results if result.rule == "cabstop"):
        for baseline in baselines:
            settings = [result for result in results if result.rule == baseline]
            accuracy = _accuracy_at(cabstop.tokens, settings)
            costs = [setting.tokens[0] for setting in settings]
            yield {
                "delta": cabstop.parameter,
                "configured": cabstop.parameter == configured,
                "baseline": baseline,
                "equal_tokens": bool(min(costs) <= cabstop.tokens[0] <= max(costs)),
                "mean_tokens": cabstop.tokens[0],
                "baseline_tokens": np.clip(cabstop.tokens[0], min(costs), max(costs)),
                "accuracy": cabstop.accuracy[0],
                "baseline_accuracy": accuracy[0],
                **estimate("accuracy_gain", cabstop.accuracy - accuracy),
            }


def _accuracy_at(tokens: Floats, settings: list[_Result]) -> Floats:
    """In each draw, the accuracy of the random mix of two neighbouring settings that costs `tokens` on average."""
    costs = np.column_stack([setting.tokens for setting in settings])
    order = np.argsort(costs, axis=1, kind="stable")
    costs = np.take_along_axis(costs, order, axis=1)
    accuracies = np.take_along_axis(np.column_stack([setting.accuracy for setting in settings]), order, axis=1)
    return np.array([np.interp(*draw) for draw in zip(tokens, costs, accuracies, strict=True)])


def _decisions(probes: pd.DataFrame, config: CalibrationConfig) -> Iterator[Row]:
    rule = config.cabstop
    for rows, trace in _traces(probes, config):
        stop = replay_cabstop(trace, rule.delta, config)
        row = rows[trace.probes.index(stop.check)]
        yield row | {
            "delta": rule.delta,
            "reason": cabstop_reason(stop.check, rule, rule.delta, trace.checks[-1].checkpoint),
            "agreement": row["consistency_confidence"],
            "probe_tokens": stop.probe_tokens,
        }
