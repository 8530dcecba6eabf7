"""A probe's answer, its validity and its three confidences. Nothing here knows the right answer, as live use cannot."""

import math
import re
from dataclasses import dataclass
from functools import lru_cache

from hlv_assets.calibration.confidence import parse_confidence
from hlv_assets.calibration.grading import answer_key, is_refusal
from hlv_assets.calibration.probe import Probe
from hlv_assets.config.calibration import CalibrationPrompts

# One example of each kind of answer, the most telling first: "noon on day 3" is a time, not a number.
_KINDS = ("1:00", "yes", "monday", "0")
_OPEN_INTEGER = re.compile(r"(?<![\d.])\d+\.?$")


@dataclass(frozen=True)
class Signals:
    """`answer_key` is None if there is no usable answer, and then so is every confidence."""

    answer: str
    sampled_answers: list[str]
    invalid_reason: str | None
    answer_key: str | None = None
    confidence: float | None = None
    token_confidence: float | None = None
    consistency_confidence: float | None = None
    n_agree: int | None = None


def read_signals(probe: Probe, prompts: CalibrationPrompts) -> Signals:
    """Read a probe. What cannot be read is None with a reason, never a default."""
    written = _before_end(probe.answer, probe.answer_finish, prompts)
    finishes = probe.sample_finishes
    samples = [_before_end(*sample, prompts).strip() for sample in zip(probe.samples, finishes, strict=True)]
    answer = written.strip()
    if fault := answer_fault(answer, probe.answer_finish):
        return Signals(answer, samples, fault)
    key = agreement_key(answer)
    n_agree = sum(
        not answer_fault(sample, finish) and agreement_key(sample) == key
        for sample, finish in zip(samples, finishes, strict=True)
    )
    # Where the allowance ran out, a last "8" may have been the start of "85".
    stated = _OPEN_INTEGER.sub("", probe.confidence_text) if probe.confidence_finish == "length" else None
    confidence = parse_confidence(probe.confidence_text if stated is None else stated, prompts.confidence_scale)
    return Signals(
        answer=answer,
        sampled_answers=samples,
        invalid_reason="no_confidence" if confidence is None else None,
        answer_key=key,
        confidence=confidence,
        token_confidence=_token_probability(probe, len(written.rstrip(" .\n"))),
        consistency_confidence=n_agree / len(samples),
        n_agree=n_agree,
    )


def answer_fault(answer: str, finish: str = "stop") -> str | None:
    """Why a text is no usable answer, or None if it is one."""
    if finish == "too_long":
        return "too_long"
    if is_refusal(answer):
        return "refusal"
    # A reply that runs on has still answered if its value stood by halfway, as in "5 cents, because the".
    if finish == "length" and (not answer or agreement_key(answer[: len(answer) // 2]) != agreement_key(answer)):
        return "answer_cut_off"
    return None if any(map(str.isalnum, answer)) else "no_answer"


@lru_cache(maxsize=65536)
def agreement_key(answer: str) -> str:
    """The answer's value, or else its words. Two answers agree if their keys are equal."""
    keys = (answer_key(answer, kind) for kind in _KINDS)
    return next(filter(None, keys), " ".join(re.findall(r"\w+", answer.casefold())))


def _before_end(text: str, finish: str, prompts: CalibrationPrompts) -> str:
    if finish != "marker":
        return text
    return text[: min((text.find(end) for end in prompts.answer_end if end in text), default=len(text))]


def _token_probability(probe: Probe, length: int) -> float | None:
    """The probability of the tokens that spell the first `length` characters, and not of what closes the answer."""
    if not probe.answer_logprobs or not probe.answer_ends:
        return None
    starts = [0, *probe.answer_ends[:-1]]
    total = sum(logprob for start, logprob in zip(starts, probe.answer_logprobs, strict=True) if start < length)
    return None if math.isnan(total) else math.exp(min(total, 0.0))
