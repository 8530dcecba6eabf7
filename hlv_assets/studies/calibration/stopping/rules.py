"""The stopping rules. The tables, the report and live use follow from this list."""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeAlias, cast, get_args

from hlv_assets.errors import HlvError, suggestion
from hlv_assets.extensions import Extensions, explain_failure
from hlv_assets.studies.calibration.config import CalibrationConfig, ReadSignal, StopSignal
from hlv_assets.studies.calibration.probes.probe import Use
from hlv_assets.studies.calibration.stopping.decision import Check, Stop, cabstop_reason, stop_after
from hlv_assets.studies.calibration.stopping.thresholds import SIGNALS

Signal: TypeAlias = Literal["confidence", "samples", "entropy", "p_true"]
Decide: TypeAlias = Callable[[Sequence[Check], Any], bool]

EPSILONS = (0.05, 0.1, 0.2, 0.3)
"""The epsilons at which the risk-controlled rule is replayed, beside the configured one."""

# The first stops at once, so that a rule spans the whole range of costs.
_THRESHOLDS = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1.0)


class Trace(NamedTuple):
    """A stored trace: its probes at every checkpoint, those that rules look at, and which probes were right.

    `thresholds` has the risk-controlled one for each epsilon, as chosen on other questions than this trace's.
    """

    probes: Sequence[Check]
    checks: Sequence[Check]
    correct: Sequence[bool]
    thresholds: Mapping[float, float | None] = {}


class Watch(NamedTuple):
    """What a rule needs at each check, and whether it stops after the checks so far."""

    uses: Collection[Use]
    stops: Callable[[Sequence[Check]], bool]

    def replay(self, trace: Trace) -> Stop:
        """A rule stops at the first check at which the trace has ended or the rule fires, and else at the last."""
        starts = (trace.checks[:n] for n in range(1, len(trace.checks)))
        seen = next((seen for seen in starts if seen[-1].trace_ended or self.stops(seen)), trace.checks)
        return stop_after(seen, self.uses)


@dataclass(frozen=True)
class StoppingRule:
    """A rule is replayed at each of its `parameters`. `watch` is the rule at one of them, as it runs live.

    One that is not replayed by watching the checks has an `own_replay`.
    """

    name: str
    label: str
    parameters: Callable[[CalibrationConfig], Sequence[Any]]
    watch: Callable[[Any, CalibrationConfig], Watch] | None
    own_replay: Callable[[Trace, Any, CalibrationConfig], Stop] | None = None

    def replay(self, traces: Sequence[Trace], parameter: Any, config: CalibrationConfig) -> list[Stop]:
        """Where it stops each trace, and what that costs."""
        if self.own_replay:
            return [self.own_replay(trace, parameter, config) for trace in traces]
        assert self.watch
        return list(map(self.watch(parameter, config).replay, traces))

    def needs(self, config: CalibrationConfig) -> set[str]:
        """The signals that have to be read for it, but are not."""
        uses = self.watch(self.parameters(config)[0], config).uses if self.watch else ()
        return {use for use in uses if use in get_args(ReadSignal) and use not in config.signals}


def stopping_rule(
    *, parameters: Sequence[float], uses: Collection[Signal] = ("confidence", "samples"), label: str | None = None
) -> Callable[[Decide], StoppingRule]:
    """Make a function a stopping rule. In an extension, it is replayed and compared with CABStop as ours are.

    It takes the `Check`s of a trace so far, the latest last, and one of `parameters`. It returns whether to stop.
    A rule pays for the answer at each check, and for what it `uses`: the stated confidence, the sampled answers,
    `entropy` or `p_true`. One that uses either of the last two is replayed once `calibration.signals` lists it.
    """
    values, signals = list(dict.fromkeys(parameters)), [uses] if isinstance(uses, str) else uses
    if not values or not all(isinstance(value, Real) for value in values):
        raise HlvError(f"a stopping rule's `parameters` are one or more numbers, not {parameters!r}.")
    for unknown in set(signals) - set(get_args(Signal)):
        raise HlvError(f"a stopping rule cannot use '{unknown}'. {suggestion(unknown, get_args(Signal))}")

    def define(decide: Decide) -> StoppingRule:
        def watch(parameter: float, _: CalibrationConfig) -> Watch:
            def stops(seen: Sequence[Check]) -> bool:
                try:
                    return bool(decide(seen, parameter))
                except Exception as error:
                    raise explain_failure(error, Path(inspect.getsourcefile(decide) or "")) from None

            return Watch({"answer", *cast(Collection[Use], signals)}, stops)

        return StoppingRule(decide.__name__, label or decide.__name__, lambda _: values, watch)

    return define


def _watch_cabstop(delta: float, config: CalibrationConfig) -> Watch:
    """Stop once the stated confidence exceeds the samples' agreement by more than `delta`."""
    last = config.checks[-1]
    return Watch(
        ("answer", "confidence", "samples"), lambda seen: bool(cabstop_reason(seen[-1], config.cabstop, delta, last))
    )


def _watch_signal(name: StopSignal, threshold: float, config: CalibrationConfig) -> Watch:
    """Stop once a signal passes a threshold."""
    return Watch(SIGNALS[name].uses, lambda seen: SIGNALS[name].stops(seen, threshold, config.stopping))


def _on_signal(name: str, label: str, signal: StopSignal, thresholds: Sequence[float] = _THRESHOLDS) -> StoppingRule:
    return StoppingRule(name, label, lambda _: thresholds, partial(_watch_signal, signal))


def _watch_risk(threshold: float, config: CalibrationConfig) -> Watch:
    return _watch_signal(config.stopping.risk_signal, threshold, config)


def _replay_risk(trace: Trace, epsilon: float, config: CalibrationConfig) -> Stop:
    """Where no threshold is safe, the trace runs to its end."""
    threshold = trace.thresholds[epsilon]
    return _replay_full_trace(trace) if threshold is None else _watch_risk(threshold, config).replay(trace)


def epsilons(config: CalibrationConfig) -> list[float]:
    return sorted({config.stopping.epsilon, *EPSILONS})


def _watch_nothing(*_: object) -> Watch:
    return Watch((), lambda _: False)


def _replay_fixed_budget(trace: Trace, budget: int, _: CalibrationConfig) -> Stop:
    return stop_after([probe for probe in trace.probes if probe.checkpoint == budget])


def _replay_full_trace(trace: Trace, *_: object) -> Stop:
    return stop_after(trace.probes[-1:])


@stopping_rule(parameters=[1, 2, 3, 4, 6, 8], uses=[], label="answer agreement")
def agreement(seen: Sequence[Check], run: int) -> bool:
    """Stop once `run` checks in a row have the same answer."""
    latest = seen[-1].answer_key
    return latest is not None and [check.answer_key for check in seen[-run:]] == [latest] * run


def _replay_oracle(trace: Trace, *_: object) -> Stop:
    """Stop at the first right answer, or at once if there is none."""
    return stop_after([trace.probes[trace.correct.index(True) if any(trace.correct) else 0]])


CABSTOP = StoppingRule(
    "cabstop", "CABStop", lambda c: sorted({c.cabstop.delta, *c.cabstop.delta_sweep}), _watch_cabstop
)
RULES = (
    CABSTOP,
    StoppingRule("fixed_budget", "fixed budget", lambda c: c.checkpoints, _watch_nothing, _replay_fixed_budget),
    _on_signal("confidence", "confidence threshold", "stated"),
    agreement,
    StoppingRule("full_trace", "full trace", lambda _: [None], _watch_nothing, _replay_full_trace),
    StoppingRule("oracle", "oracle", lambda _: [None], None, _replay_oracle),
    _on_signal("answer_probability", "answer probability", "answer_probability"),
    StoppingRule("risk_controlled", "risk-controlled", epsilons, _watch_risk, _replay_risk),
    _on_signal("entropy", "entropy", "entropy", (1e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 1.0)),
    _on_signal("p_true", "P(True)", "p_true"),
)


def all_rules(extensions: Extensions) -> tuple[StoppingRule, ...]:
    """Ours, then the extensions'."""
    rules = {rule.name: rule for rule in RULES}
    for defined in extensions.find(StoppingRule):
        if rules.setdefault(name := defined.value.name, defined.value) is not defined.value:
            raise HlvError(f"{defined.path}: a stopping rule is already named '{name}'. Choose another name.")
    return tuple(rules.values())
