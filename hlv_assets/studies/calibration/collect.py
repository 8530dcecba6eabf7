"""The study's model work. It stores raw text, so a new grader, delta, bin count or answer key needs no model."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from hlv_assets.engine.chat import ChatFormat
from hlv_assets.engine.model import HostedModel, Model
from hlv_assets.engine.protocol import ChatProgram, Program
from hlv_assets.errors import HlvError
from hlv_assets.hashing import fingerprint
from hlv_assets.studies.calibration.config import BudgetMode, CalibrationConfig
from hlv_assets.studies.calibration.hosted import converse
from hlv_assets.studies.calibration.probe import PROBE_SCHEMA, Probe
from hlv_assets.studies.calibration.questions import Question
from hlv_assets.studies.calibration.reasoning import Reasoning, user_turn

__all__ = ["PROBE_SCHEMA", "Unit", "collect", "max_tokens", "spent_tokens", "unit_for", "unit_settings", "units"]

Rows = list[dict[str, Any]]

_TOKEN_COLUMNS = ("trace_tokens", "answer_tokens", "confidence_tokens", "sample_tokens")
_SAMPLING = {"temperature", "extend", "answer_tokens", "confidence_tokens"}
_PROMPTS = {"question", "trace_start", "answer_cue", "answer_end", "answer_request"}
_PROMPTS |= {"confidence_request", "confidence_cue", "nudge"}
# These choose the units, only analyse them, or enter the fingerprint as the checkpoints that follow from them.
_HARMLESS = {"models", "questions", "budgets", "seeds", "budget_modes", "ece_bins", "overconfidence_threshold"}
_HARMLESS |= {"question_sets", "judge", "stopping", "signals"}
_HARMLESS_OF_CABSTOP = {"enabled", "delta", "delta_sweep", "max_budget", "check_interval", "lookahead"}


@dataclass(frozen=True)
class Unit:
    """One trace and its probes. A forced one serves every budget, and a prompted one has a cap and an instruction."""

    budget_mode: BudgetMode
    seed: int
    question: str
    cap: int | None = None
    instruction: str | None = None

    @property
    def key(self) -> str:
        return fingerprint(self.budget_mode, self.seed, self.question, self.cap, self.instruction)


def unit_for(config: CalibrationConfig, mode: BudgetMode, question: Question, seed: int, budget: str) -> Unit:
    """The unit that holds a response."""
    if mode == "forced":
        return Unit(mode, seed, question.question)
    return Unit(mode, seed, question.question, config.budgets[budget], config.instruction(budget))


def units(config: CalibrationConfig, questions: Sequence[Question], mode: BudgetMode) -> list[Unit]:
    """The distinct units of a mode."""
    every = (unit_for(config, mode, q, seed, b) for q in questions for seed in config.seeds for b in config.budgets)
    return list(dict.fromkeys(every))


def unit_settings(config: CalibrationConfig, mode: BudgetMode) -> dict[str, Any]:
    """All that decides a unit's rows, besides the unit and the model."""
    unused = {"instructions", "confidence_scale", "p_true_request", "p_true_cue"}
    unused |= set() if config.extend else {"nudge"}
    unused |= {"answer_request"} if mode == "forced" else {"trace_start"}
    settings = {
        **config.deciding(always=_SAMPLING, harmless=_HARMLESS | {"prompts", "cabstop"}),
        "prompts": config.prompts.deciding(always=_PROMPTS - unused, harmless=unused),
        **config.cabstop.deciding(always={"self_consistency_k"}, harmless=_HARMLESS_OF_CABSTOP),
    }
    if mode == "forced":
        settings["checkpoints"] = config.checkpoints
        settings["segment_ends"] = _segment_ends(config)
        settings["lookahead"] = config.cabstop.lookahead
    return settings


def max_tokens(config: CalibrationConfig, unit: Unit) -> int:
    """The most tokens that a unit can generate."""
    k = config.cabstop.self_consistency_k
    probe = (1 + k) * config.answer_tokens + config.confidence_tokens
    if unit.cap is not None:
        return unit.cap + probe
    return config.checkpoints[-1] + len(config.checkpoints) * (probe + k * config.cabstop.lookahead)


def spent_tokens(rows: Rows) -> int:
    """The tokens that a unit generated."""
    return sum(row[count] or 0 for row in rows for count in _TOKEN_COLUMNS)


def collect(model: Model | HostedModel, config: CalibrationConfig, units: Iterable[Unit]) -> Iterator[Rows]:
    """Run units side by side, and yield the `PROBE_SCHEMA` rows of each as it finishes."""
    if isinstance(model, HostedModel):
        return model.engine.run(_hosted(model, config, unit) for unit in units)
    return model.engine.run(_trace_and_probe(model.chat, config, unit) for unit in units)


def _segment_ends(config: CalibrationConfig) -> list[int]:
    """A forced trace is generated in the segments that live CABStop uses, so that both get the same tokens."""
    longest, interval = config.checkpoints[-1], config.cabstop.check_interval
    return sorted({*range(interval, longest, interval), *config.checks, longest})


def _trace_and_probe(chat: ChatFormat, config: CalibrationConfig, unit: Unit) -> Program[Rows]:
    trace = Reasoning(chat, config, unit.question, unit.seed, unit.instruction)
    if unit.cap is None:
        checkpoints, ends, lookahead = config.checkpoints, _segment_ends(config), config.cabstop.lookahead
    else:
        checkpoints, ends, lookahead = [unit.cap], [unit.cap], 0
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
    return _rows(unit, probes, texts)


def _hosted(model: HostedModel, config: CalibrationConfig, unit: Unit) -> ChatProgram[Rows]:
    if unit.cap is None:
        raise HlvError(
            f"{model.spec.checkpoint} is behind a hosted chat API, which cannot go on from a cut trace. "
            "Set `calibration.budget_modes: [prompted]`, or leave it out of `calibration.models`."
        )
    probe, text = yield from converse(config, user_turn(config, unit.question, unit.instruction), unit.cap, unit.seed)
    return _rows(unit, [probe], [text])


def _rows(unit: Unit, probes: Sequence[Probe], texts: Sequence[str]) -> Rows:
    rows = [
        {"key": unit.key, **asdict(probe), "end_offset": len(text), "trace": None, "trace_tokens": None}
        for probe, text in zip(probes, texts, strict=True)
    ]
    rows[-1] |= {"trace": texts[-1], "trace_tokens": probes[-1].reasoning_tokens}
    return rows
