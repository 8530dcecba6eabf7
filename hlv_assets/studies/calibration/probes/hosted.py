"""A prompted response from a hosted chat API, where each part of a probe is a turn of its own."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

from hlv_assets.engine.protocol import ChatProgram, ChatReply, ChatRequest
from hlv_assets.hashing import seed_for
from hlv_assets.studies.calibration.config import CalibrationConfig
from hlv_assets.studies.calibration.probes.probe import Probe


def converse(config: CalibrationConfig, user: str, cap: int, seed: int) -> ChatProgram[tuple[Probe, str]]:
    """Reason within the cap, then ask. Returns the probe and the reasoning."""
    prompts = config.prompts

    def request(role: str, messages: Sequence[tuple[str, str]], limit: int) -> ChatRequest:
        return ChatRequest(messages, limit, config.temperature, seed_for(seed, user, len(messages), role))

    turns: list[tuple[str, str]] = []
    replies: list[ChatReply] = []
    left, asked = cap, user
    while left > 0:
        (reply,) = yield [request("trace", [*turns, ("user", asked)], left)]
        replies.append(reply)
        if not (text := "\n\n".join(filter(None, (reply.reasoning, reply.content)))):
            break
        turns += [("user", asked), ("assistant", text)]
        if not (config.extend and reply.finish_reason == "stop" and reply.n_tokens):
            break
        left, asked = left - reply.n_tokens, prompts.nudge.strip()
    reasoning = "\n\n".join(text for role, text in turns if role == "assistant")

    turns.append(("user", prompts.answer_request if turns else f"{user}\n\n{prompts.answer_request}"))
    answer, *samples = yield [
        replace(request("answer", turns, config.answer_tokens), logprobs=True),
        *(request(f"sample {i}", turns, config.answer_tokens) for i in range(config.cabstop.self_consistency_k)),
    ]
    stated = ChatReply("", "", "stop", 0)
    if answer.content.strip():
        follow_up = [*turns, ("assistant", answer.content), ("user", prompts.confidence_request)]
        (stated,) = yield [request("confidence", follow_up, config.confidence_tokens)]
    pieces = answer.logprobs
    probe = Probe(
        checkpoint=cap,
        reasoning_tokens=_tokens(replies),
        trace_ended=bool(replies) and left > 0 and replies[-1].finish_reason != "length",
        answer=answer.content,
        answer_finish=answer.finish_reason,
        answer_ends=list(accumulate(len(text) for text, _ in pieces)) if pieces else None,
        answer_logprobs=[logprob for _, logprob in pieces] if pieces else None,
        confidence_text=stated.content,
        confidence_finish=stated.finish_reason,
        samples=[sample.content for sample in samples],
        sample_finishes=[sample.finish_reason for sample in samples],
        answer_tokens=answer.n_tokens,
        confidence_tokens=stated.n_tokens,
        sample_tokens=_tokens(samples),
    )
    return probe, reasoning


def _tokens(replies: Sequence[ChatReply]) -> int | None:
    counts = [reply.n_tokens for reply in replies if reply.n_tokens is not None]
    return sum(counts) if len(counts) == len(replies) else None
