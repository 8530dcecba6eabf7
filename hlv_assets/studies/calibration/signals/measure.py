"""The signals that a model reads after a probe: the entropy where its answer starts, and P(True).

They need only the probe's text, so stored probes get them without being generated again.
"""

import math
from collections.abc import Callable, Sequence
from os.path import commonprefix

from hlv_assets.engine.chat import ChatFormat
from hlv_assets.engine.protocol import GenerateRequest, Generation, Program
from hlv_assets.errors import HlvError
from hlv_assets.studies.calibration.config import CalibrationPrompts

Measured = dict[str, float | None]
Signal = Callable[[ChatFormat, CalibrationPrompts, Sequence[tuple[list[int], str]]], Program[list[Measured]]]
"""Gives its columns for each probe of a trace, from the tokens up to the probe's answer, and that answer."""

_SIGNALS: dict[str, Signal] = {}


def signal(function: Signal) -> Signal:
    """Make a function the signal of its name. A prompt that only it uses says so, as in `Affects("p_true")`."""
    return _SIGNALS.setdefault(function.__name__, function)


def measure(
    chat: ChatFormat, prompts: CalibrationPrompts, name: str, user: str, probes: Sequence[tuple[str, str]]
) -> Program[list[Measured]]:
    """A signal's columns for each (reasoning, answer) of one trace."""
    prompt, closing = chat.reasoning_prompt(user), chat.closing(prompts.answer_cue)
    closed = [([*prompt, *chat.encode_text(reasoning), *closing], answer) for reasoning, answer in probes]
    return _SIGNALS[name](chat, prompts, closed)


@signal
def entropy(
    chat: ChatFormat, prompts: CalibrationPrompts, probes: Sequence[tuple[list[int], str]]
) -> Program[list[Measured]]:
    readings = yield [GenerateRequest(start, 1, read=()) for start, _ in probes]
    return [{"entropy": each.entropy} for each in readings]


@signal
def p_true(
    chat: ChatFormat, prompts: CalibrationPrompts, probes: Sequence[tuple[list[int], str]]
) -> Program[list[Measured]]:
    asking, verdicts = _true_or_false(chat, prompts)
    asked = ([*start, *chat.encode_text(answer), *asking] for start, answer in probes)
    readings = yield [GenerateRequest(tokens, 1, read=verdicts) for tokens in asked]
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
