"""The signals that a model reads after a probe: the entropy where its answer starts, and P(True).

They need only the probe's text, so stored probes get them without being generated again.
"""

import math
from collections.abc import Sequence
from os.path import commonprefix

import pyarrow as pa

from hlv_assets.engine.chat import ChatFormat
from hlv_assets.engine.protocol import GenerateRequest, Generation, Program
from hlv_assets.errors import HlvError
from hlv_assets.studies.calibration.config import CalibrationPrompts, ReadSignal

MEASURE_SCHEMA = pa.schema(
    {"key": pa.string(), "checkpoint": pa.int32(), **dict.fromkeys(("entropy", "p_true", "p_true_mass"), pa.float64())}
)
"""A unit has one of the two signals. Stores hold this format, so it must not change."""

Measured = dict[str, float | None]


def measure(
    chat: ChatFormat, prompts: CalibrationPrompts, signal: ReadSignal, user: str, probes: Sequence[tuple[str, str]]
) -> Program[list[Measured]]:
    """A signal's columns for each (reasoning, answer) of one trace."""
    prompt, closing = chat.reasoning_prompt(user), chat.closing(prompts.answer_cue)
    closed = [[*prompt, *chat.encode_text(reasoning), *closing] for reasoning, _ in probes]
    if signal == "entropy":
        return [{"entropy": each.entropy} for each in (yield [GenerateRequest(start, 1, read=()) for start in closed])]
    asking, verdicts = _true_or_false(chat, prompts)
    readings = yield [
        GenerateRequest([*start, *chat.encode_text(answer), *asking], 1, read=verdicts)
        for start, (_, answer) in zip(closed, probes, strict=True)
    ]
    return list(map(_p_true, readings))


def _true_or_false(chat: ChatFormat, prompts: CalibrationPrompts) -> tuple[list[int], list[int]]:
    """The tokens that ask, and those in which the two replies first differ."""
    cue = prompts.p_true_cue.rstrip(" ")
    replies = [chat.follow_up(prompts.p_true_request, f"{cue} {word}") for word in ("True", "False")]
    asking = list(commonprefix(replies))  # noqa: RUF071 (these are tokens, not paths)
    if len(asking) == min(map(len, replies)):
        raise HlvError("This model's tokenizer cannot tell True from False. Take p_true out of `calibration.signals`.")
    return asking, [reply[len(asking)] for reply in replies]


def _p_true(generation: Generation) -> Measured:
    reading = generation.reading
    if reading is None or reading.status != "ok" or reading.logsumexp is None:
        return {"p_true": None, "p_true_mass": None}
    true, false = (math.exp(logit - reading.logsumexp) for logit in reading.logits if logit is not None)
    return {"p_true": true / (true + false) if true + false else None, "p_true_mass": min(true + false, 1)}
