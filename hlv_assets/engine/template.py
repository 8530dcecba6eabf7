"""A chat template as text: rendering it the same way every day, and finding where its turns meet."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

from hlv_assets.engine.markers import open_block
from hlv_assets.engine.spec import Markers, ModelSpec
from hlv_assets.errors import HlvError

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

PINNED_DATE = datetime(2026, 1, 1)
"""Today, for templates that print it. Changing it changes those models' prompts."""

PLAIN_TEMPLATE = (
    "{% for message in messages %}{{ message.role | capitalize }}:\n{{ message.content }}\n\n{% endfor %}Assistant:\n\n"
)
"""For checkpoints that have none. Jinja drops the last newline."""

# Template variables can only be plain data, so a macro stands in for the global that reads the clock.
_DATE_CODES = {f"%{code}": PINNED_DATE.strftime(f"%{code}") for code in "aAbBdHIjmMpSyYzZ"}
_DATE_CODES |= {"%-d": str(PINNED_DATE.day), "%-m": str(PINNED_DATE.month), "%F": PINNED_DATE.date().isoformat()}
_PINNED_CLOCK = (
    "{% macro strftime_now(format) %}{{ format"
    + "".join(f" | replace('{code}', '{text}')" for code, text in _DATE_CODES.items())
    + " }}{% endmacro %}"
)

QUESTION, ANSWER = "HLVQUESTIONHLV", "HLVANSWERHLV"
"""Stand-ins for turns, by which they are found in the rendered text."""


class ChatTemplate:
    """A tokenizer's template with a model's system prompt and template arguments."""

    def __init__(self, spec: ModelSpec, tokenizer: PreTrainedTokenizerBase) -> None:
        self._spec = spec
        self._tokenizer = tokenizer
        self.source: str = tokenizer.get_chat_template() if tokenizer.chat_template else PLAIN_TEMPLATE

    def render(self, *turns: str) -> str:
        """The generation prompt after turns that alternate between the user and the assistant."""
        return self._render([{"role": ("user", "assistant")[i % 2], "content": turn} for i, turn in enumerate(turns)])

    def try_render(self, reply: Mapping[str, object] | None = None, /, **arguments: object) -> str:
        """`QUESTION` with the generation prompt, or with a reply of `ANSWER` and these fields. Empty if refused."""
        answer = [] if reply is None else [{"role": "assistant", "content": ANSWER, **reply}]
        try:
            return self._render([{"role": "user", "content": QUESTION}, *answer], **arguments)
        except HlvError:
            return ""

    def after_answer(self, user: str) -> str:
        """What follows an assistant's answer when the user writes again, up to the next generation prompt."""
        _, found, rest = self.render(QUESTION, ANSWER, user).partition(ANSWER)
        if not found:
            raise HlvError(f"The chat template of '{self._spec.checkpoint}' drops earlier answers. Use a chat model.")
        return rest

    def with_open_block(self, prompt: str, markers: Markers | None) -> str:
        """A generation prompt with its reasoning block open. Markers that a system prompt mentions do not count."""
        if markers is None:
            return prompt
        start = max(len(prompt) - self._turn_start_length, 0)
        return prompt[:start] + open_block(prompt[start:], markers)

    def _render(self, messages: list[dict[str, Any]], **arguments: Any) -> str:
        from jinja2 import TemplateError

        if self._spec.system_prompt is not None:
            messages = [{"role": "system", "content": self._spec.system_prompt}, *messages]
        source = _PINNED_CLOCK + self.source if "strftime_now" in self.source else self.source
        try:
            text = self._tokenizer.apply_chat_template(
                messages,
                chat_template=source,
                tokenize=False,
                add_generation_prompt=messages[-1]["role"] == "user",
                **{**self._spec.template_args, **arguments},
            )
        except (TemplateError, TypeError, ValueError) as error:
            raise HlvError(
                f"The chat template of '{self._spec.checkpoint}' failed: {error}. "
                "Check the model's system_prompt and template_args."
            ) from error
        return str(text)

    @cached_property
    def _turn_start_length(self) -> int:
        return len(self.render(QUESTION).rpartition(QUESTION)[2])
