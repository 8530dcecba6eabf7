"""Reads a chat completion, in the several shapes that APIs give it."""

from typing import Any

from hlv_assets.engine.markers import choose_markers, markers_in_reply, split_reply
from hlv_assets.engine.protocol import ChatReply, FinishReason
from hlv_assets.engine.server.client import BadReply
from hlv_assets.engine.server.dialect import SENTINEL, first_choice, logprob
from hlv_assets.engine.spec import ModelSpec

_NORMAL_ENDS = ("stop", "end_turn", "eos", "stop_sequence")
"""Any other finish reason means that the reply is not whole."""


def parse_reply(reply: Any, spec: ModelSpec) -> ChatReply:
    """Reasoning comes in a field of either name, as parts of the content, or inside the content between markers."""
    choice = first_choice(reply)
    message, ended_by = choice.get("message") or {}, str(choice.get("finish_reason") or "").lower()
    finish_reason: FinishReason = "stop" if ended_by in _NORMAL_ENDS else "length"
    reasoning = (
        message.get("reasoning") or message.get("reasoning_content") or _thinking(message.get("content"))
    ).strip()
    content = _text(message.get("content")).strip()
    n_tokens = (reply.get("usage") or {}).get("completion_tokens")
    if not content and not ended_by:
        raise BadReply("a reply with no content and no finish reason")
    if not content and not reasoning and (message.get("refusal") or ended_by not in (*_NORMAL_ENDS, "length")):
        return ChatReply("", "", "refused", n_tokens)
    seen = markers_in_reply(content)
    markers = choose_markers(spec, seen)
    # A finished reply with no marker in it is an answer whose reasoning the API hides.
    if markers and not reasoning and (seen or markers.close in content or finish_reason == "length"):
        parts = split_reply(content, markers)
        reasoning, content = parts.reasoning, parts.answer or ""
    steps = (choice.get("logprobs") or {}).get("content") or []
    return ChatReply(reasoning, content, finish_reason, n_tokens, _content_logprobs(steps, content))


def _text(content: Any) -> str:
    """Content is a string or, from Mistral, a list of typed parts."""
    if isinstance(content, list):
        return "".join(part["text"] for part in content if part["type"] == "text")
    return content or ""


def _thinking(content: Any) -> str:
    parts = content if isinstance(content, list) else ()
    return "".join(_text(part["thinking"]) for part in parts if part["type"] == "thinking")


def _content_logprobs(steps: list[Any], content: str) -> list[tuple[str, float]] | None:
    """The tokens that spell the content, since some APIs list the reasoning's too. None unless all are known."""
    offset = -"".join(step["token"] for step in steps).rfind(content)
    if offset > 0 or not content:
        return None
    covering = []
    for step in steps:
        start, offset = offset, offset + len(step["token"])
        if offset > 0 and start < len(content):
            covering.append((content[max(start, 0) : offset], logprob(step["logprob"])))
    return covering if all(value > SENTINEL for _, value in covering) else None
