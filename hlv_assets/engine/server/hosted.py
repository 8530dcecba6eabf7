"""The `ChatEngine` for OpenAI-compatible chat APIs."""

import asyncio
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Self
from urllib.parse import urlsplit

from hlv_assets.engine.protocol import ChatProgram, ChatReply, ChatRequest, T
from hlv_assets.engine.server.chat_reply import parse_reply
from hlv_assets.engine.server.client import Client, Overflow, Refused
from hlv_assets.engine.server.dialect import not_served
from hlv_assets.engine.server.session import Session
from hlv_assets.engine.spec import ModelSpec, ServerSpec
from hlv_assets.errors import HlvError
from hlv_assets.files.write import whole_characters

log = logging.getLogger(__name__)

_DISPENSABLE = ("logprobs", "seed")
"""Fields that do not change what the model is likely to write. Any other that an API refuses is an error."""

_CAPS = ("max_tokens", "max_completion_tokens")
_CAP_REACHED = "output limit was reached"
_CAP_TOO_HIGH = re.compile(r"max_(?:completion_)?tokens\W* must be less than or equal to \W*(\d+)")
_OWN_TEMPERATURE = (
    "To leave the temperature out for this model, set `extra_body: {temperature: null}` under its `server`."
)


class HostedEngine:
    def __init__(self, spec: ModelSpec, server: ServerSpec) -> None:
        self._spec = spec
        self._server = server
        self._model = server.model or spec.checkpoint
        self._refused: set[str] = set()
        self._highest_cap: int | None = None
        self.tokens_computed = 0

    @classmethod
    def connect(cls, spec: ModelSpec, server: ServerSpec) -> Self:
        """Check the model against the API's list, if it has one. Lists omit aliases, so `server.model` is trusted."""
        with Session(server) as session:
            try:
                served = session.start(session.client.call("/models", None, _model_names)).result()
            except Refused:
                served = []
        if served and server.model is None and spec.checkpoint not in served:
            raise not_served(server.url, spec.checkpoint, served)
        return cls(spec, server)

    def run(self, programs: Iterable[ChatProgram[T]]) -> Iterator[T]:
        with Session(self._server, self._server.concurrency) as session:
            yield from session.run(partial(self._reply_all, session.client), programs)

    async def _reply_all(self, client: Client, requests: Sequence[ChatRequest], lane: int) -> list[ChatReply]:
        return await asyncio.gather(*(self._reply(client, request) for request in requests))

    async def _reply(self, client: Client, request: ChatRequest) -> ChatReply:
        capped = True
        while True:
            body = self._body(request, capped)
            try:
                return await client.call("/chat/completions", body, partial(self._parse, body))
            except Refused as error:
                cap = next((body[name] for name in _CAPS if name in body), None)
                if _CAP_REACHED in error.reason:
                    return ChatReply("", "", "length", cap)
                if self._learn_cap(error.reason, cap):
                    continue
                if isinstance(error, Overflow):
                    if not capped:
                        return ChatReply("", "", "too_long", None)
                    # APIs count the cap against the context. The prompt alone may fit, with less room than the cap.
                    capped = False
                elif not self._learn(error.reason, body):
                    if "temperature" in body and "temperature" in error.reason:
                        raise Refused(f"{error} {_OWN_TEMPERATURE}", error.reason) from None
                    raise

    def _parse(self, body: dict[str, Any], reply: Any) -> ChatReply:
        parsed = parse_reply(reply, self._spec)
        self.tokens_computed += parsed.n_tokens if isinstance(parsed.n_tokens, int) else 0
        ignored = ignored_settings(self._server.url, reply.get("system_fingerprint"), bool(parsed.reasoning))
        if names := sorted(ignored.intersection(body)):
            left_out = ", ".join(f"{name}: null" for name in names)
            raise HlvError(
                f"{self._server.url} is known to ignore {', '.join(names)} for '{self._model}', so results would be "
                f"filed under settings that did not apply. Set `extra_body: {{{left_out}}}` under its `server`."
            )
        return parsed

    def _body(self, request: ChatRequest, capped: bool) -> dict[str, Any]:
        messages = list(request.messages)
        if self._spec.system_prompt is not None and all(role != "system" for role, _ in messages):
            messages.insert(0, ("system", self._spec.system_prompt))
        template_args = dict(self._spec.template_args)
        cap = "max_completion_tokens" if "max_tokens" in self._refused else "max_tokens"
        settings = {name: int(value) if name == "top_k" else value for name, value in self._spec.sampling.items()}
        if request.temperature is not None:
            settings["temperature"] = request.temperature
        body = {
            "model": self._model,
            "messages": [{"role": role, "content": whole_characters(content)} for role, content in messages],
            cap: min(request.max_new_tokens, self._highest_cap or request.max_new_tokens) if capped else None,
            **settings,
            "seed": request.seed,
            "logprobs": request.logprobs or None,
            "reasoning_effort": template_args.pop("reasoning_effort", None),
            "chat_template_kwargs": template_args or None,
            **self._server.extra_body,
        }
        return {name: value for name, value in body.items() if value is not None and name not in self._refused}

    def _learn_cap(self, reason: str, cap: int | None) -> bool:
        """Note the most tokens that the API writes, if its refusal says that the cap is above them."""
        found = _CAP_TOO_HIGH.search(reason)
        if not (found and cap and 0 < (highest := int(found[1])) < cap):
            return False
        if highest != self._highest_cap:
            self._highest_cap = highest
            log.warning(f"{self._server.url} writes at most {highest:,} tokens for '{self._model}', not {cap:,}.")
        return True

    def _learn(self, reason: str, body: dict[str, Any]) -> bool:
        """Note a field of the body that the API does not take, if its refusal names one that can be done without."""
        if "max_tokens" in body and "max_completion_tokens" in reason:
            self._refused.add("max_tokens")
            return True
        name = next((name for name in _DISPENSABLE if name in body and name in reason.lower()), None)
        if name and name not in self._refused:
            log.warning("%s does not take '%s' for '%s', so it is left out.", self._server.url, name, self._model)
            self._refused.add(name)
        return name is not None


def ignored_settings(url: str, system_fingerprint: str | None, has_reasoned: bool) -> set[str]:
    """The sampling settings that an API takes without complaint, and does not apply."""
    if system_fingerprint == "fp_ollama":
        return {"top_k", "min_p", "repetition_penalty"}
    if has_reasoned and urlsplit(url).hostname == "api.deepseek.com":
        return {"temperature", "presence_penalty", "frequency_penalty"}
    return set()


def _model_names(reply: Any) -> list[str]:
    return [card["id"] for card in (reply if isinstance(reply, list) else reply["data"])]
