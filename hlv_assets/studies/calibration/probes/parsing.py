"""A probe's answer, its validity and its confidences. Nothing here knows the right answer, as live use cannot."""

import math
import re
from dataclasses import dataclass
from statistics import fmean

from hlv_assets.studies.calibration.answers.agreement import read_answer
from hlv_assets.studies.calibration.answers.confidence import parse_confidence
from hlv_assets.studies.calibration.answers.grading import is_refusal
from hlv_assets.studies.calibration.answers.sentence import Reading
from hlv_assets.studies.calibration.config import CalibrationPrompts
from hlv_assets.studies.calibration.probes.probe import Probe

_OPEN_INTEGER = re.compile(r"(?<![\d.])\d+\.?$")


@dataclass(frozen=True)
class Signals:
    """`reading` is None if there is no usable answer, and then so is every confidence."""

    answer: str
    sampled_answers: list[str]
    invalid_reason: str | None
    reading: Reading | None = None
    confidence: float | None = None
    token_confidence: float | None = None
    consistency_confidence: float | None = None
    n_agree: int | None = None
    answer_probability: float | None = None


def read_signals(probe: Probe, question: str, prompts: CalibrationPrompts) -> Signals:
    """Read a probe. What cannot be read is None with a reason, never a default."""
    written = written_answer(probe.answer, probe.answer_finish, prompts)
    finishes = probe.sample_finishes
    samples = [written_answer(*sample, prompts).strip() for sample in zip(probe.samples, finishes, strict=True)]
    answer = written.strip()
    reading = _usable(answer, probe.answer_finish, question)
    if reading is None:
        return Signals(answer, samples, _fault(answer, probe.answer_finish))
    others = (_usable(sample, finish, question) for sample, finish in zip(samples, finishes, strict=True))
    n_agree = sum(reading.agrees(other) for other in others if other)
    # Where the allowance ran out, a last "8" may have been the start of "85".
    stated = _OPEN_INTEGER.sub("", probe.confidence_text) if probe.confidence_finish == "length" else None
    confidence = parse_confidence(probe.confidence_text if stated is None else stated, prompts.confidence_scale)
    logprobs = _answer_logprobs(probe, len(written.rstrip(" .\n")))
    return Signals(
        answer=answer,
        sampled_answers=samples,
        invalid_reason="no_confidence" if confidence is None else None,
        reading=reading,
        confidence=confidence,
        token_confidence=math.exp(min(sum(logprobs), 0.0)) if logprobs else None,
        consistency_confidence=n_agree / len(samples) if samples else None,
        n_agree=n_agree if samples else None,
        answer_probability=fmean(math.exp(min(each, 0.0)) for each in logprobs) if logprobs else None,
    )


def _usable(answer: str, finish: str, question: str) -> Reading | None:
    """The answer's value, unless it was refused or cut off."""
    reading = None if finish == "too_long" or is_refusal(answer) else read_answer(answer, question)
    if reading and finish == "length":
        # A reply that runs on has still answered if its value stood by halfway, as in "5 cents, because the".
        halfway = read_answer(answer[: len(answer) // 2], question)
        return reading if halfway and halfway.key == reading.key else None
    return reading


def _fault(answer: str, finish: str) -> str:
    """Why a text is no usable answer."""
    if finish == "too_long":
        return "too_long"
    if finish == "refused" or is_refusal(answer):
        return "refusal"
    return "answer_cut_off" if finish == "length" else "no_answer"


def written_answer(text: str, finish: str, prompts: CalibrationPrompts) -> str:
    """The text before the string that ended it."""
    if finish != "marker":
        return text
    return text[: min((text.find(end) for end in prompts.answer_end if end in text), default=len(text))]


def _answer_logprobs(probe: Probe, length: int) -> list[float]:
    """The log-probabilities of the tokens that spell the first `length` characters of the answer."""
    if not probe.answer_logprobs or not probe.answer_ends:
        return []
    starts = [0, *probe.answer_ends[:-1]]
    found = [logprob for start, logprob in zip(starts, probe.answer_logprobs, strict=True) if start < length]
    return [] if any(map(math.isnan, found)) else found
