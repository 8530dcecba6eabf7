"""The `ChatEngine` for OpenAI-compatible chat APIs."""

import asyncio
import logging
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Self

from hlv_assets.engine.protocol import ChatProgram, ChatReply, ChatRequest, T
from hlv_assets.engine.server.chat_reply import parse_reply
from hlv_assets.engine.server.client import Client, Overflow, Refused
from hlv_assets.engine.server.dialect import not_served
from hlv_assets.engine.server.session import Session
from hlv_assets.engine.spec import ModelSpec, ServerSpec
from hlv_assets.files.write import whole_characters

log = logging.getLogger(__name__)

_DISPENSABLE = ("logprobs", "seed")
"""Fields that do not change what the model is likely to write. Any other that an API refuses is an error."""


class HostedEngine:
    def __init__(self, spec: ModelSpec, server: ServerSpec) -> None:
        self._spec = spec
        self._server = server
        self._model = server.model or spec.checkpoint
        self._refused: set[str] = set()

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
                return await client.call("/chat/completions", body, partial(parse_reply, spec=self._spec))
            except Overflow:
                if not capped:
                    return ChatReply("", "", "too_long", None)
                # APIs count the cap against the context. The prompt alone may fit, with less room than the cap.
                capped = False
            except Refused as error:
                if not self._learn(error.reason, body):
                    raise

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
            cap: request.max_new_tokens if capped else None,
            **settings,
            "seed": request.seed,
            "logprobs": request.logprobs or None,
            "reasoning_effort": template_args.pop("reasoning_effort", None),
            "chat_template_kwargs": template_args or None,
        }
        return {name: value for name, value in body.items() if value is not None and name not in self._refused}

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


def _model_names(reply: Any) -> list[str]:
    return [card["id"] for card in (reply if isinstance(reply, list) else reply["data"])]
