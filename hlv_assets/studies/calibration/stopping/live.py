"""The stopping rules, live: a model reasons until a rule stops it."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, fields
from numbers import Real
from typing import Any, get_args

from pydantic import ValidationError

from hlv_assets.config.loading import explain
from hlv_assets.engine.chat import ChatFormat
from hlv_assets.engine.model import HostedModel, Model, open_model
from hlv_assets.engine.protocol import Program
from hlv_assets.engine.spec import ModelSpec
from hlv_assets.errors import HlvError, suggestion
from hlv_assets.store.rows import Row
from hlv_assets.studies.calibration.config import CalibrationConfig, CalibrationPrompts, ReadSignal
from hlv_assets.studies.calibration.probes.parsing import read_signals
from hlv_assets.studies.calibration.probes.probe import Use
from hlv_assets.studies.calibration.probes.reasoning import Reasoning, user_turn
from hlv_assets.studies.calibration.signals.measure import measure
from hlv_assets.studies.calibration.stopping.decision import Check, StopReason, stop_after
from hlv_assets.studies.calibration.stopping.rules import CABSTOP, RULES, StoppingRule, Watch

_SECTIONS = {
    **dict.fromkeys(("max_budget", "check_interval", "self_consistency_k", "lookahead"), "cabstop"),
    **dict.fromkeys(("risk_signal", "entropy_warm_up"), "stopping"),
    **dict.fromkeys(("temperature", "extend", "prompts", "answer_tokens", "confidence_tokens"), ""),
}
"""The settings of `stop_reasoning`, each with its section in `calibration`."""

_UNPROBED: Row = {each.name: 0 if each.name.endswith("_tokens") else None for each in fields(Check)}


@dataclass(frozen=True)
class Decision:
    """Where a rule stopped, and why. The fields mean what the columns of `stopping_decisions` mean.

    `reason` is `rule` if another rule than CABStop fired. `checks` has what the rule saw, and a signal that it does
    not use is None.
    """

    answer: str
    confidence: float | None
    agreement: float | None
    reason: StopReason
    checkpoint: int
    reasoning: str
    reasoning_tokens: int
    probe_tokens: int
    checks: Sequence[Check] = field(default=(), compare=False, repr=False)


def cabstop(
    model: Model | HostedModel | str,
    question: str,
    *,
    delta: float = 0.10,
    max_budget: int = 2048,
    check_interval: int = 128,
    self_consistency_k: int = 5,
    lookahead: int = 0,
    temperature: float = 0.7,
    seed: int = 1,
    extend: bool = False,
    prompts: CalibrationPrompts | dict[str, object] | None = None,
    answer_tokens: int = 24,
    confidence_tokens: int = 8,
) -> Decision:
    """Answer a question, and stop reasoning at the first checkpoint where the model is overconfident.

    Every `check_interval` tokens, the model gives an answer and states its confidence, and `self_consistency_k` more
    answers are sampled, each after `lookahead` further tokens of reasoning. Generation stops when the confidence
    exceeds the share of samples that agree by more than `delta`, when the trace ends, or at `max_budget`.

    `model` is an open model, or a checkpoint to load for this call. The other arguments are the `calibration`
    settings of the same names. With equal settings, the decision is the one in `stopping_decisions`.
    """
    rule = {"delta": delta, "max_budget": max_budget, "check_interval": check_interval}
    rule |= {"self_consistency_k": self_consistency_k, "lookahead": lookahead}
    settings = {"cabstop": rule, "temperature": temperature, "seeds": [seed], "extend": extend, "prompts": prompts}
    config = _validated("cabstop", settings | {"answer_tokens": answer_tokens, "confidence_tokens": confidence_tokens})
    return _run("cabstop", model, question, config, CABSTOP, config.cabstop.delta)


def stop_reasoning(
    model: Model | HostedModel | str,
    question: str,
    rule: str | StoppingRule,
    parameter: float | None = None,
    *,
    threshold: float | None = None,
    seed: int = 1,
    **settings: Any,
) -> Decision:
    """Answer a question, and stop reasoning where a rule says so. Only the signals that it uses are computed.

    `rule` and `parameter` are as in the table `stopping`. `rule` may also be a function made with `stopping_rule`.
    `risk_controlled` takes no `parameter`, but a `threshold` from `stopping_thresholds`.

    `settings` may be the other arguments of `cabstop`, and `risk_signal` and `entropy_warm_up`.
    """
    chosen = _rule_named(rule) if isinstance(rule, str) else rule
    value = _setting_of(chosen, parameter, threshold)
    nested: dict[str, Any] = {"seeds": [seed], "signals": get_args(ReadSignal), "cabstop": {}, "stopping": {}}
    for name, given in settings.items():
        if name not in _SECTIONS:
            raise HlvError(f"stop_reasoning: there is no setting '{name}'. {suggestion(name, _SECTIONS)}")
        nested.get(_SECTIONS[name], nested)[name] = given
    if chosen.name == "fixed_budget":
        nested["cabstop"]["max_budget"] = value
    return _run("stop_reasoning", model, question, _validated("stop_reasoning", nested), chosen, value)


def _rule_named(name: str) -> StoppingRule:
    live = {rule.name: rule for rule in RULES if rule.watch}
    if name not in live:
        raise HlvError(f"stop_reasoning: no rule '{name}' can run live. {suggestion(name, live)}")
    return live[name]


def _setting_of(rule: StoppingRule, parameter: float | None, threshold: float | None) -> float | None:
    """The risk-controlled rule's parameter is an epsilon, which means nothing without questions to choose on."""
    value, other, wanted = parameter, threshold, "a number as its `parameter`, and no `threshold`"
    if rule.name == "risk_controlled":
        value, other, wanted = threshold, parameter, "a `threshold` from `stopping_thresholds`, and no `parameter`"
    if rule.name == "full_trace":
        return None
    if other is not None or not isinstance(value, Real) or not math.isfinite(value):
        raise HlvError(f"stop_reasoning: the rule {rule.name} takes {wanted}.")
    if rule.name == "agreement" and (value < 1 or value != int(value)):
        raise HlvError("stop_reasoning: the rule agreement takes a whole number of checks, 1 or more.")
    return int(value) if value == int(value) else float(value)  # The tables hold a count as a float.


def _validated(caller: str, settings: dict[str, Any]) -> CalibrationConfig:
    try:
        return CalibrationConfig.model_validate(settings)
    except ValidationError as error:
        raise HlvError(f"{caller}: {explain(error)[1].removeprefix('cabstop.').removeprefix('stopping.')}") from None


def _run(
    caller: str,
    model: Model | HostedModel | str,
    question: str,
    config: CalibrationConfig,
    rule: StoppingRule,
    parameter: float | None,
) -> Decision:
    if not question.strip():
        raise HlvError(f"{caller}: the question is empty.")
    opened = (open_model(ModelSpec(model)) if isinstance(model, str) else model).for_tokens("go on from a cut trace")
    assert rule.watch
    fired: StopReason = "overconfident" if rule is CABSTOP else "rule"
    (decision,) = opened.engine.run([_decide(opened.chat, config, question, rule.watch(parameter, config), fired)])
    return decision


def _decide(
    chat: ChatFormat, config: CalibrationConfig, question: str, watch: Watch, fired: StopReason
) -> Program[Decision]:
    trace, seen = Reasoning(chat, config, question, config.seeds[0]), list[Check]()

    def look(checkpoint: int, uses: Collection[Use]) -> Program[Row]:
        """A row of `checkpoints`, with the columns that these uses fill."""
        row = _UNPROBED | {"checkpoint": checkpoint, "reasoning_tokens": len(trace.tokens[:checkpoint])}
        row["trace_ended"], written = trace.has_ended(checkpoint), ""
        if "answer" in uses:
            probe = yield from trace.probe(checkpoint, config.cabstop.lookahead, uses)
            signals, written = read_signals(probe, question, config.prompts), probe.answer
            row |= vars(probe) | vars(signals) | {"answer_key": signals.reading.key if signals.reading else None}
        for signal in get_args(ReadSignal):
            if signal in uses and (signal == "entropy" or row["answer_key"] is not None):
                texts = [(trace.text(checkpoint), written)]
                row |= (yield from measure(chat, config.prompts, signal, user_turn(config, question), texts))[0]
        return row

    for checkpoint in config.checks:
        yield from trace.grow(checkpoint)
        row = yield from look(checkpoint, watch.uses)
        seen.append(Check.of(row))
        if seen[-1].trace_ended or checkpoint == config.checks[-1] or watch.stops(seen):
            break
    if "answer" not in watch.uses:
        row = (yield from look(checkpoint, ["answer"])) | {"entropy": row["entropy"]}
        seen[-1] = Check.of(row)
    return Decision(
        answer=row["answer"],
        confidence=row["confidence"],
        agreement=row["consistency_confidence"],
        reason="trace_ended" if row["trace_ended"] else "max_budget" if checkpoint == config.checks[-1] else fired,
        checkpoint=checkpoint,
        reasoning=trace.text(checkpoint),
        reasoning_tokens=row["reasoning_tokens"],
        probe_tokens=stop_after(seen, watch.uses).probe_tokens,
        checks=seen,
    )
