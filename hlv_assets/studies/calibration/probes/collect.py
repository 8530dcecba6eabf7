"""Traces and their probes, stored as raw text: a new grader, delta, bin count or answer key needs no model."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from hlv_assets.engine.chat import ChatFormat
from hlv_assets.engine.protocol import ChatProgram, Program
from hlv_assets.hashing import fingerprint
from hlv_assets.studies.calibration.config import BudgetMode, CalibrationConfig
from hlv_assets.studies.calibration.probes.hosted import converse
from hlv_assets.studies.calibration.probes.probe import Probe
from hlv_assets.studies.calibration.probes.reasoning import Reasoning, user_turn
from hlv_assets.studies.calibration.questions.question import Question
from hlv_assets.work.units import Done

_TOKEN_COLUMNS = ("trace_tokens", "answer_tokens", "confidence_tokens", "sample_tokens")


@dataclass(frozen=True)
class Attempt:
    """One trace and its probes. A forced one serves every budget, and a prompted one has a cap and an instruction."""

    budget_mode: BudgetMode
    seed: int
    question: str
    cap: int | None = None
    instruction: str | None = None

    @property
    def key(self) -> str:
        return fingerprint(self.budget_mode, self.seed, self.question, self.cap, self.instruction)


def attempt_for(config: CalibrationConfig, mode: BudgetMode, question: Question, seed: int, budget: str) -> Attempt:
    """The attempt that holds a response."""
    if mode == "forced":
        return Attempt(mode, seed, question.question)
    return Attempt(mode, seed, question.question, config.budgets[budget], config.instruction(budget))


def attempts(config: CalibrationConfig, questions: Sequence[Question], mode: BudgetMode) -> list[Attempt]:
    """The distinct attempts of a mode."""
    every = (attempt_for(config, mode, q, seed, b) for q in questions for seed in config.seeds for b in config.budgets)
    return list(dict.fromkeys(every))


def schedule(config: CalibrationConfig) -> dict[str, Any]:
    """Where and how a forced trace is probed, as its fingerprint has that."""
    ends = _segment_ends(config)
    return {"checkpoints": config.checkpoints, "segment_ends": ends, "lookahead": config.cabstop.lookahead}


def max_tokens(config: CalibrationConfig, attempt: Attempt) -> int:
    """The most tokens that an attempt can generate."""
    k = config.cabstop.self_consistency_k
    probe = (1 + k) * config.answer_tokens + config.confidence_tokens
    if attempt.cap is not None:
        return attempt.cap + probe
    return config.checkpoints[-1] + len(config.checkpoints) * (probe + k * config.cabstop.lookahead)


def _segment_ends(config: CalibrationConfig) -> list[int]:
    """A forced trace is generated in the segments that live CABStop uses, so that both get the same tokens."""
    longest, interval = config.checkpoints[-1], config.cabstop.check_interval
    return sorted({*range(interval, longest, interval), *config.checks, longest})


def trace_and_probe(chat: ChatFormat, config: CalibrationConfig, attempt: Attempt) -> Program[Done]:
    trace = Reasoning(chat, config, attempt.question, attempt.seed, attempt.instruction)
    if attempt.cap is None:
        checkpoints, ends, lookahead = config.checkpoints, _segment_ends(config), config.cabstop.lookahead
    else:
        checkpoints, ends, lookahead = [attempt.cap], [attempt.cap], 0
    probes: list[Probe] = []
    reached = 0
    for checkpoint in checkpoints:
        while reached < checkpoint:
            reached = ends.pop(0)
            yield from trace.grow(reached)
        probes.append((yield from trace.probe(checkpoint, lookahead)))
        if probes[-1].trace_ended:
            break
    texts = [trace.text(probe.reasoning_tokens) for probe in probes]
    return _done(attempt, probes, texts)


def ask_hosted(config: CalibrationConfig, attempt: Attempt) -> ChatProgram[Done]:
    assert attempt.cap is not None  # `budget_modes` gives a hosted model no forced ones.
    probe, text = yield from converse(
        config, user_turn(config, attempt.question, attempt.instruction), attempt.cap, attempt.seed
    )
    return _done(attempt, [probe], [text])


def _done(attempt: Attempt, probes: Sequence[Probe], texts: Sequence[str]) -> Done:
    rows: list[dict[str, Any]] = [
        {"key": attempt.key, **asdict(probe), "end_offset": len(text), "trace": None, "trace_tokens": None}
        for probe, text in zip(probes, texts, strict=True)
    ]
    rows[-1] |= {"trace": texts[-1], "trace_tokens": probes[-1].reasoning_tokens}
    return Done(rows, sum(row[count] or 0 for row in rows for count in _TOKEN_COLUMNS))
