"""What a stopping rule sees at a checkpoint, and CABStop's decision there. The live rule and the replay share it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from fractions import Fraction
from functools import lru_cache
from typing import Any, Literal

from hlv_assets.studies.calibration.config import CabstopConfig
from hlv_assets.studies.calibration.probes.probe import Use

StopReason = Literal["overconfident", "trace_ended", "max_budget", "rule"]


@dataclass(frozen=True)
class Check:
    """What a probe shows of a trace at a checkpoint. The fields mean what the columns of `checkpoints` mean."""

    checkpoint: int
    reasoning_tokens: int
    trace_ended: bool
    answer_key: str | None
    confidence: float | None
    n_agree: int | None
    answer_tokens: int
    confidence_tokens: int
    sample_tokens: int
    token_confidence: float | None = None
    consistency_confidence: float | None = None
    answer_probability: float | None = None
    entropy: float | None = None
    p_true: float | None = None

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> "Check":
        return cls(*(row[field.name] for field in fields(cls)))


@dataclass(frozen=True)
class Stop:
    """The check at which a rule stops, and the tokens of the probes that it needed."""

    check: Check
    probe_tokens: int


@lru_cache(maxsize=65536)
def is_overconfident(confidence: float, n_agree: int, k: int, delta: float) -> bool:
    """Whether `confidence - n_agree / k > delta`, for the numbers as written: 0.9 - 0.8 is not above 0.1."""
    stated, margin = (Fraction(value).limit_denominator(10**8) for value in (confidence, delta))
    return stated - Fraction(n_agree, k) > margin


def cabstop_reason(check: Check, rule: CabstopConfig, delta: float, last: int) -> StopReason | None:
    """Why CABStop stops at a check, or None if it goes on. An invalid response never fires the rule."""
    if check.trace_ended:
        return "trace_ended"
    if check.checkpoint >= last:
        return "max_budget"
    if check.confidence is None or check.n_agree is None:
        return None
    return (
        "overconfident" if is_overconfident(check.confidence, check.n_agree, rule.self_consistency_k, delta) else None
    )


def why_it_cannot_fire(checks: Sequence[Check], rule: CabstopConfig) -> str | None:
    """Why no stated confidence, however high, would have had CABStop cut a trace short. None if one could have."""
    running = [check for check in checks[:-1] if not check.trace_ended]
    agreeing = [check.n_agree for check in running if check.confidence is not None and check.n_agree is not None]
    if not agreeing:
        return "invalid" if running else "too_short"
    return None if is_overconfident(1.0, min(agreeing), rule.self_consistency_k, rule.delta) else "samples_agree"


def stop_after(seen: Sequence[Check], uses: Collection[Use] = ()) -> Stop:
    """A stop at the last of the checks that a rule looked at. It pays for the answer there, and for what it uses."""

    def cost(check: Check) -> int:
        tokens = {"answer": check.answer_tokens, "confidence": check.confidence_tokens, "samples": check.sample_tokens}
        # A signal that is read costs one token.
        tokens |= {"entropy": check.entropy is not None, "p_true": check.p_true is not None}
        return sum(tokens[use] for use in uses)

    return Stop(seen[-1], sum(map(cost, seen)) + ("answer" not in uses) * seen[-1].answer_tokens)
