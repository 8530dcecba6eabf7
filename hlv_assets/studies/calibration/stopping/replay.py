"""CABStop and its baselines, replayed from the stored checkpoints and compared at no more cost."""

from collections.abc import Iterable, Iterator, Sequence

import duckdb
import pandas as pd

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.stats.calibration import Binned, Resamples, mean, seed_mean_ece, share_estimate
from hlv_assets.stats.resampling import estimate
from hlv_assets.store.rows import Row, as_table
from hlv_assets.store.sql import Tables
from hlv_assets.studies.calibration.analysis.points import smooth_ece_of
from hlv_assets.studies.calibration.config import CalibrationConfig
from hlv_assets.studies.calibration.sql import TABLES, query
from hlv_assets.studies.calibration.stopping.choice import cheapest_rule
from hlv_assets.studies.calibration.stopping.comparison import Replay, comparisons
from hlv_assets.studies.calibration.stopping.decision import Check, cabstop_reason, why_it_cannot_fire
from hlv_assets.studies.calibration.stopping.risk_control import RiskControl
from hlv_assets.studies.calibration.stopping.rules import CABSTOP, RULES, StoppingRule, Trace

_TABLES = ("stopping", "stopping_comparison", "stopping_decisions", "stopping_thresholds", "stopping_choice")


def stopping_tables(
    con: duckdb.DuckDBPyConnection,
    config: CalibrationConfig,
    bootstrap: BootstrapConfig,
    rules: Sequence[StoppingRule] = RULES,
) -> Tables:
    """`stopping_decisions` for every question, and the other tables of `stopping` for the traps."""
    found: dict[str, list[Row]] = {name: [] for name in _TABLES}
    if config.cabstop.enabled:
        probes = query(con, "trace_probes.sql", checkpoints=config.checkpoints, n_bins=config.ece_bins)
        for (model, mode), of_model in probes.groupby(["model", "budget_mode"]):
            found["stopping_decisions"] += _decisions(of_model, config)
            if len(traps := of_model[~of_model["is_control"]]):
                for name, rows in _compared(traps, config, rules, bootstrap).items():
                    found[name] += [row | {"model": model, "budget_mode": mode} for row in rows]
    return {name: as_table(TABLES[name], rows) for name, rows in found.items()}


def _compared(
    probes: pd.DataFrame, config: CalibrationConfig, rules: Sequence[StoppingRule], bootstrap: BootstrapConfig
) -> dict[str, Iterable[Row]]:
    question_ids = probes["question_id"].iloc[:: len(config.checkpoints)]
    risk = RiskControl([trace for _, trace in _traces(probes, config)], question_ids, config, bootstrap)
    replays = _replays(probes, risk.traces, config, [rule for rule in rules if not rule.needs(config)], bootstrap)
    return {
        "stopping": (_summary(replay, config) for replay in replays),
        "stopping_comparison": comparisons(replays, config.cabstop.delta),
        "stopping_thresholds": risk.rows(replays),
        "stopping_choice": cheapest_rule(replays, config.stopping.max_accuracy_loss, bootstrap),
    }


def _traces(probes: pd.DataFrame, config: CalibrationConfig) -> Iterator[tuple[list[Row], Trace]]:
    """Each trace's rows, one per checkpoint, and the same as the rules see it."""
    rows, size = probes.astype(object).where(probes.notna(), None).to_dict("records"), len(config.checkpoints)
    looked_at = set(config.checks)
    for start in range(0, len(rows), size):
        of_trace = rows[start : start + size]
        every = [Check.of(row) for row in of_trace]
        checks = [check for check in every if check.checkpoint in looked_at]
        yield of_trace, Trace(every, checks, [row["correct"] for row in of_trace])


def _replays(
    probes: pd.DataFrame,
    traces: Sequence[Trace],
    config: CalibrationConfig,
    rules: Sequence[StoppingRule],
    bootstrap: BootstrapConfig,
) -> list[Replay]:
    place = {checkpoint: index for index, checkpoint in enumerate(config.checkpoints)}
    replays = []
    weight = Resamples(probes["question_id"], bootstrap).of(probes.iloc[:: len(place)])
    for rule in rules:
        for parameter in rule.parameters(config):
            chosen = rule.replay(traces, parameter, config)
            stops = probes.iloc[[i * len(place) + place[stop.check.checkpoint] for i, stop in enumerate(chosen)]]
            stops = stops.assign(probe_tokens=[stop.probe_tokens for stop in chosen])
            accuracy = mean(weight, stops["correct"])
            tokens = mean(weight, stops["reasoning_tokens"] + stops["probe_tokens"])
            replays.append(Replay(rule.name, parameter, stops, Binned.of(stops), weight, accuracy, tokens))
    return replays


def _summary(replay: Replay, config: CalibrationConfig) -> Row:
    stops, gaps = replay.stops, replay.binned.gaps(replay.weight)
    return {
        "rule": replay.rule,
        "parameter": replay.parameter,
        "configured": (replay.rule, replay.parameter) == ("cabstop", config.cabstop.delta),
        "n_valid": replay.binned.valid.sum(),
        "n_total": len(stops),
        **share_estimate("accuracy", replay.accuracy, replay.n_questions(), len(stops)),
        **estimate("mean_tokens", replay.tokens),
        "mean_reasoning_tokens": stops["reasoning_tokens"].mean(),
        "mean_probe_tokens": stops["probe_tokens"].mean(),
        "share_stopped_early": (~stops["trace_ended"] & (stops["checkpoint"] < config.checks[-1])).mean(),
        **seed_mean_ece([gaps]).estimate("ece", least=0),
        "ece_floor": replay.binned.floor(replay.n_seeds),
        "smooth_ece": smooth_ece_of(stops),
        "overconfidence_gap": gaps[0].sum(),
    }


def _decisions(probes: pd.DataFrame, config: CalibrationConfig) -> Iterator[Row]:
    rule = config.cabstop
    for rows, trace in _traces(probes, config):
        (stop,) = CABSTOP.replay([trace], rule.delta, config)
        row = rows[trace.probes.index(stop.check)]
        yield row | {
            "delta": rule.delta,
            "reason": cabstop_reason(stop.check, rule, rule.delta, trace.checks[-1].checkpoint),
            "agreement": row["consistency_confidence"],
            "probe_tokens": stop.probe_tokens,
            "cannot_fire": why_it_cannot_fire(trace.checks, rule),
        }
