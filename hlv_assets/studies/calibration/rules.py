"""The stopping rules that are replayed on the stored traces. The tables and the report follow from this list."""

import inspect
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias

from hlv_assets.errors import HlvError, suggestion
from hlv_assets.extensions import Extensions, explain_failure
from hlv_assets.studies.calibration.config import CalibrationConfig
from hlv_assets.studies.calibration.decision import Check, Stop, cabstop_reason, stop_after

Signal: TypeAlias = Literal["confidence", "samples"]
Decide: TypeAlias = Callable[[Sequence[Check], Any], bool]


class Trace(NamedTuple):
    """A stored trace: its probes at every checkpoint, those that rules look at, and which probes were right."""

    probes: Sequence[Check]
    checks: Sequence[Check]
    correct: Sequence[bool]


@dataclass(frozen=True)
class StoppingRule:
    """A rule is replayed at each of its `parameters`. `replay` gives where it stops a trace, and what that costs."""

    name: str
    label: str
    parameters: Callable[[CalibrationConfig], Sequence[Any]]
    replay: Callable[[Trace, Any, CalibrationConfig], Stop]


def stopping_rule(
    *, parameters: Sequence[float], uses: Collection[Signal] = ("confidence", "samples"), label: str | None = None
) -> Callable[[Decide], StoppingRule]:
    """In an extension, make a function a stopping rule, which is replayed and compared with CABStop as ours are.

    It takes the `Check`s of a trace so far, the latest last, and one of `parameters`. It returns whether to stop.
    A rule pays for the answer at each check, and for what it `uses`: the stated confidence, the sampled answers.
    """
    values, signals = list(dict.fromkeys(parameters)), [uses] if isinstance(uses, str) else uses
    if not values or not all(isinstance(value, Real) for value in values):
        raise HlvError(f"a stopping rule's `parameters` are one or more numbers, not {parameters!r}.")
    for unknown in set(signals) - {"confidence", "samples"}:
        raise HlvError(f"a stopping rule cannot use '{unknown}'. {suggestion(unknown, ['confidence', 'samples'])}")

    def define(decide: Decide) -> StoppingRule:
        def replay(trace: Trace, parameter: float, _: CalibrationConfig) -> Stop:
            try:
                seen = _until(trace.checks, lambda so_far: decide(so_far, parameter))
            except Exception as error:
                raise explain_failure(error, Path(inspect.getsourcefile(decide) or "")) from None
            return stop_after(seen, confidence="confidence" in signals, samples="samples" in signals)

        return StoppingRule(decide.__name__, label or decide.__name__, lambda _: values, replay)

    return define


def _until(checks: Sequence[Check], stops: Callable[[Sequence[Check]], bool]) -> Sequence[Check]:
    """The checks up to the first at which the trace has ended or a rule stops it."""
    starts = (checks[:n] for n in range(1, len(checks)))
    return next((seen for seen in starts if seen[-1].trace_ended or stops(seen)), checks)


def replay_cabstop(trace: Trace, delta: float, config: CalibrationConfig) -> Stop:
    """Stop once the stated confidence exceeds the samples' agreement by more than `delta`."""
    last = trace.checks[-1].checkpoint
    seen = _until(trace.checks, lambda so_far: cabstop_reason(so_far[-1], config.cabstop, delta, last) is not None)
    return stop_after(seen, confidence=True, samples=True)


def _replay_fixed_budget(trace: Trace, budget: int, _: CalibrationConfig) -> Stop:
    return stop_after([probe for probe in trace.probes if probe.checkpoint == budget])


# The first parameter of each of the next two stops at once, so that both span the whole range of costs.
@stopping_rule(
    parameters=[0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1.0], uses=["confidence"], label="confidence threshold"
)
def confidence(seen: Sequence[Check], threshold: float) -> bool:
    """Stop once the stated confidence reaches a threshold."""
    return seen[-1].confidence is not None and seen[-1].confidence >= threshold


@stopping_rule(parameters=[1, 2, 3, 4, 6, 8], uses=[], label="answer agreement")
def agreement(seen: Sequence[Check], run: int) -> bool:
    """Stop once `run` checks in a row have the same answer."""
    latest = seen[-1].answer_key
    return latest is not None and [check.answer_key for check in seen[-run:]] == [latest] * run


def _replay_oracle(trace: Trace, *_: object) -> Stop:
    """Stop at the first right answer, or at once if there is none."""
    return stop_after([trace.probes[trace.correct.index(True) if any(trace.correct) else 0]])


RULES = (
    StoppingRule("cabstop", "CABStop", lambda c: sorted({c.cabstop.delta, *c.cabstop.delta_sweep}), replay_cabstop),
    StoppingRule("fixed_budget", "fixed budget", lambda config: config.checkpoints, _replay_fixed_budget),
    confidence,
    agreement,
    StoppingRule("full_trace", "full trace", lambda _: [None], lambda trace, *_: stop_after(trace.probes[-1:])),
    StoppingRule("oracle", "oracle", lambda _: [None], _replay_oracle),
)


def all_rules(extensions: Extensions) -> tuple[StoppingRule, ...]:
    """Ours, then the extensions'."""
    rules = {rule.name: rule for rule in RULES}
    for defined in extensions.find(StoppingRule):
        if rules.setdefault(name := defined.value.name, defined.value) is not defined.value:
            raise HlvError(f"{defined.path}: a stopping rule is already named '{name}'. Choose another name.")
    return tuple(rules.values())
