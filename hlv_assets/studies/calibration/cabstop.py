"""CABStop, live: reason until the model is surer of its answer than its own samples bear out."""

from dataclasses import dataclass

from pydantic import ValidationError

from hlv_assets.config.loading import explain
from hlv_assets.engine.chat import ChatFormat
from hlv_assets.engine.model import HostedModel, Model, open_model
from hlv_assets.engine.protocol import Program
from hlv_assets.engine.spec import ModelSpec
from hlv_assets.errors import HlvError
from hlv_assets.studies.calibration.config import CalibrationConfig, CalibrationPrompts
from hlv_assets.studies.calibration.decision import Check, StopReason, cabstop_reason, stop_after
from hlv_assets.studies.calibration.reasoning import Reasoning
from hlv_assets.studies.calibration.signals import read_signals


@dataclass(frozen=True)
class Decision:
    """Where CABStop stopped, and why. The fields mean what the columns of `stopping_decisions` mean."""

    answer: str
    confidence: float | None
    agreement: float | None
    reason: StopReason
    checkpoint: int
    reasoning: str
    reasoning_tokens: int
    probe_tokens: int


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
    allowances = {"answer_tokens": answer_tokens, "confidence_tokens": confidence_tokens}
    try:
        config = CalibrationConfig.model_validate(settings | allowances)
    except ValidationError as error:
        raise HlvError(f"cabstop: {explain(error)[1].removeprefix('cabstop.')}") from None
    if not question.strip():
        raise HlvError("cabstop: the question is empty.")
    opened = open_model(ModelSpec(model)) if isinstance(model, str) else model
    if isinstance(opened, HostedModel):
        raise HlvError(
            "cabstop: a hosted chat API cannot go on from a cut trace. Use a local, vLLM or llama.cpp model."
        )
    (decision,) = opened.engine.run([_decide(opened.chat, config, question)])
    return decision


def _decide(chat: ChatFormat, config: CalibrationConfig, question: str) -> Program[Decision]:
    rule, checkpoints = config.cabstop, config.checks
    trace = Reasoning(chat, config, question, config.seeds[0])
    seen: list[Check] = []
    reason = None
    while reason is None:
        checkpoint = checkpoints[len(seen)]
        yield from trace.grow(checkpoint)
        probe = yield from trace.probe(checkpoint, rule.lookahead)
        signals = read_signals(probe, question, config.prompts)
        answer_key = signals.reading.key if signals.reading else None
        seen.append(Check.of(vars(probe) | vars(signals) | {"answer_key": answer_key}))
        reason = cabstop_reason(seen[-1], rule, rule.delta, checkpoints[-1])
    return Decision(
        answer=signals.answer,
        confidence=signals.confidence,
        agreement=signals.consistency_confidence,
        reason=reason,
        checkpoint=checkpoint,
        reasoning=trace.text(checkpoint),
        reasoning_tokens=seen[-1].reasoning_tokens,
        probe_tokens=stop_after(seen, confidence=True, samples=True).probe_tokens,
    )
