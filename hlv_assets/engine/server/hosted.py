"""The `ChatEngine` for OpenAI-compatible chat APIs.

Each API words its refusals in its own way, so the cause of one is found by trial. If a harmless prompt is refused too,
the settings are at fault, and some of those can be changed without changing the experiment. Else the item is.
"""

import asyncio
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self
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

HARMLESS_PROMPT = "Reply with the word OK."

_DISPENSABLE = frozenset({"logprobs", "seed"})
"""Fields that do not change what the model is likely to write."""

_CAP_FIELDS = ("max_tokens", "max_completion_tokens")
"""In this order, since an API that does not know the second may ignore it in silence."""

_LOWEST_CAP = 16
_ABOUT_THE_REQUEST = (400, 403, 413, 422)
_CAP_REACHED = "output limit was reached"
"""OpenAI's error in place of a cut reply. Knowing it saves paying for that reply again without a cap."""


class _Form(NamedTuple):
    """The form in which an API takes requests. Without a `cap_field`, no cap is sent."""

    cap_field: str | None = _CAP_FIELDS[0]
    highest_cap: int | None = None
    left_out: frozenset[str] = frozenset()


class HostedEngine:
    def __init__(self, spec: ModelSpec, server: ServerSpec) -> None:
        self._spec = spec
        self._server = server
        self._model = server.model or spec.checkpoint
        self._form = _Form()
        self._taken: set[str] = set()
        self.tokens_computed = 0

    @classmethod
    def connect(cls, spec: ModelSpec, server: ServerSpec) -> Self:
        """Check the model against the API's list, if it has one. Lists omit aliases, so `server.model` is trusted."""
        with Session(server) as session:
            try:
                served = session.start(session.client.call("/models", None, _model_names)).result()
            except Refused:
                served = []
        is_listed = any(f"/{name}".endswith(f"/{spec.checkpoint}") for name in served)
        if served and server.model is None and not is_listed:
            raise not_served(server.url, spec.checkpoint, served)
        return cls(spec, server)

    def run(self, programs: Iterable[ChatProgram[T]]) -> Iterator[T]:
        trying = asyncio.Lock()

        async def reply_all(requests: Sequence[ChatRequest], lane: int) -> list[ChatReply]:
            return await asyncio.gather(*(self._reply(session.client, request, trying) for request in requests))

        with Session(self._server, self._server.concurrency) as session:
            yield from session.run(reply_all, programs)

    async def _reply(self, client: Client, request: ChatRequest, trying: asyncio.Lock) -> ChatReply:
        """`trying` is held while other forms are tried, which then serve all requests."""
        form, harmless = self._form, _harmless(request)
        if isinstance(reply := await self._send(client, request, form), ChatReply):
            return reply
        async with trying:
            if self._form == form and not await self._takes(client, harmless, form):
                self._form = await self._find_form(client, harmless)
                if self._form == form:
                    raise reply
        if self._form == form:
            return await self._without_cap(client, request, form)
        return await self._reply(client, request, trying)

    async def _without_cap(self, client: Client, request: ChatRequest, form: _Form) -> ChatReply:
        """APIs count the cap against the context, and the prompt alone may fit. If not, say what is wrong with it."""
        cap, uncapped = request.max_new_tokens, form._replace(cap_field=None)
        if isinstance(reply := await self._send(client, request, uncapped), ChatReply):
            return reply if (reply.n_tokens or 0) <= cap else ChatReply("", "", "length", cap)
        if isinstance(reply, Overflow):
            return ChatReply("", "", "too_long", None)
        # Asked anew each time, so that a key which has run out is never recorded as a refused item.
        if isinstance(await self._send(client, _harmless(request), uncapped), Refused):
            raise reply
        # A token for every three characters, which few texts pass.
        as_long = _harmless(request, sum(len(content) for _, content in request.messages) // 3)
        is_too_long = isinstance(await self._send(client, as_long, uncapped), Refused)
        return ChatReply("", "", "too_long" if is_too_long else "refused", None)

    async def _find_form(self, client: Client, harmless: ChatRequest) -> _Form:
        """First the highest cap that the API takes, and then each of the fields that can be done without."""
        url, wanted = self._server.url, harmless.max_new_tokens
        for field in _CAP_FIELDS:
            form = _Form(field, self._form.highest_cap, _DISPENSABLE)
            if await self._takes(client, harmless, form):
                break
            if cap := await self._highest_cap(client, harmless, form):
                log.warning(f"{url} writes at most {cap:,} tokens for '{self._model}', not {wanted:,}.")
                form = form._replace(highest_cap=cap)
                break
        else:
            raise await self._lasting_fault(client, harmless)
        for name in sorted(_DISPENSABLE - self._form.left_out):
            if await self._takes(client, harmless, with_field := form._replace(left_out=form.left_out - {name})):
                form = with_field
            else:
                log.warning(f"{url} does not take '{name}' for '{self._model}', so it is left out.")
        return form

    async def _highest_cap(self, client: Client, harmless: ChatRequest, form: _Form) -> int | None:
        """By bisection, below a cap that is refused. None if no cap is taken."""
        low, high = _LOWEST_CAP, harmless.max_new_tokens
        if not await self._takes(client, harmless, form._replace(highest_cap=low)):
            return None
        while high - low > 1:
            middle = (low + high) // 2
            is_taken = await self._takes(client, harmless, form._replace(highest_cap=middle))
            low, high = (middle, high) if is_taken else (low, middle)
        return low

    async def _lasting_fault(self, client: Client, harmless: ChatRequest) -> HlvError:
        """What the API says of the barest request, since its other refusals may be about fields that can change."""
        bare = _Form(None, None, _DISPENSABLE)
        if isinstance(refusal := await self._send(client, harmless, bare), ChatReply):
            return HlvError(f"{self._server.url} takes no cap of {harmless.max_new_tokens:,} tokens or less. Raise it.")
        optional = sorted(self._body(harmless, bare).keys() - {"model", "messages"})
        if name := next((name for name in optional if name in refusal.reason), None):
            return HlvError(
                f"{refusal} To leave it out, set `extra_body: {{{name}: null}}` under the model's `server`."
            )
        return HlvError(str(refusal))

    async def _takes(self, client: Client, harmless: ChatRequest, form: _Form) -> bool:
        body = repr(self._body(harmless, form))
        if body not in self._taken and isinstance(await self._send(client, harmless, form), ChatReply):
            self._taken.add(body)
        return body in self._taken

    async def _send(self, client: Client, request: ChatRequest, form: _Form) -> ChatReply | Refused:
        """The reply, or a refusal that another request might avoid."""
        body = self._body(request, form)
        try:
            return await client.call("/chat/completions", body, partial(self._parse, body))
        except Refused as refusal:
            if refusal.status not in _ABOUT_THE_REQUEST:
                raise
            return ChatReply("", "", "length", request.max_new_tokens) if _CAP_REACHED in refusal.reason else refusal

    def _parse(self, body: dict[str, Any], reply: Any) -> ChatReply:
        parsed = parse_reply(reply, self._spec)
        self.tokens_computed += parsed.n_tokens if isinstance(parsed.n_tokens, int) else 0
        if names := ignored_settings(body, self._server.url, reply.get("system_fingerprint"), bool(parsed.reasoning)):
            left_out = ", ".join(f"{name}: null" for name in names)
            raise HlvError(
                f"{self._server.url} is known to ignore {', '.join(names)} for '{self._model}', so results would be "
                f"filed under settings that did not apply. Set `extra_body: {{{left_out}}}` under its `server`."
            )
        return parsed

    def _body(self, request: ChatRequest, form: _Form) -> dict[str, Any]:
        messages = list(request.messages)
        if self._spec.system_prompt is not None and all(role != "system" for role, _ in messages):
            messages.insert(0, ("system", self._spec.system_prompt))
        template_args = dict(self._spec.template_args)
        settings = {name: int(value) if name == "top_k" else value for name, value in self._spec.sampling.items()}
        if request.temperature is not None:
            settings["temperature"] = request.temperature
        if form.cap_field:
            settings[form.cap_field] = min(request.max_new_tokens, form.highest_cap or request.max_new_tokens)
        body = {
            "model": self._model,
            "messages": [{"role": role, "content": whole_characters(content)} for role, content in messages],
            **settings,
            "seed": request.seed,
            "logprobs": request.logprobs or None,
            "reasoning_effort": template_args.pop("reasoning_effort", None),
            "chat_template_kwargs": template_args or None,
            **self._server.extra_body,
        }
        return {name: value for name, value in body.items() if value is not None and name not in form.left_out}


def _harmless(request: ChatRequest, padding: int = 0) -> ChatRequest:
    return replace(request, messages=[("user", HARMLESS_PROMPT + " OK" * padding)], seed=0)


def ignored_settings(body: dict[str, Any], url: str, system_fingerprint: str | None, has_reasoned: bool) -> list[str]:
    """The settings of a request that an API takes without complaint, and does not apply."""
    host, ignored = urlsplit(url).hostname, set()
    if system_fingerprint == "fp_ollama":
        ignored = {"top_k", "min_p", "repetition_penalty"}
    elif host == "api.deepseek.com" and has_reasoned:
        ignored = {"temperature", "top_p", "presence_penalty", "frequency_penalty"}
    elif host == "api.anthropic.com":
        ignored = {"reasoning_effort", *(["temperature"] if body.get("temperature", 0) > 1 else [])}
    return sorted(ignored.intersection(body))


def _model_names(reply: Any) -> list[str]:
    return [card["id"] for card in (reply if isinstance(reply, list) else reply["data"])]
