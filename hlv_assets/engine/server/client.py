"""JSON over HTTP, with a bound on requests in flight, retries, and errors that never hold the API key."""

import asyncio
import json
import logging
import os
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, contextmanager, nullcontext, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any, Protocol, TypeVar

import httpx
from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception_type,
    stop_after_attempt,
    wait_exponential,
    wait_random,
)

from hlv_assets.engine.protocol import RequestError, T
from hlv_assets.engine.spec import ServerSpec
from hlv_assets.errors import HlvError

log = logging.getLogger(__name__)

CONNECT_SECONDS = 10.0
LONGEST_WAIT_SECONDS = 3600.0
_backoff = wait_exponential(multiplier=0.5, max=60) + wait_random(0, 0.25)
_OVERFLOW = re.compile(r"context[ _](length|size|window)|maximum (model|allowed) length|prompt is too long", re.I)
_CROWDED = "Context size has been exceeded"
"""llama.cpp's words when its slots have filled a context that they share. Nothing that it reports tells of sharing."""

Result_co = TypeVar("Result_co", covariant=True)


class Collector(Protocol[Result_co]):
    """Makes one result of the events of a streamed reply."""

    def add(self, event: Any) -> None: ...

    def result(self) -> Result_co: ...


class Refused(RequestError):
    """The server rejected the request itself, so sending it again would not help."""

    def __init__(self, message: str, status: int, reason: str = "") -> None:
        super().__init__(message)
        self.status, self.reason = status, reason


class Overflow(Refused):
    """The request does not fit the model's context."""


class BadReply(Exception):
    """A parser's word that a reply has the right form but holds no result. The request is sent again."""


class _Transient(Exception):
    """`kind` is the error that it becomes if it lasts: of this request alone, or of the server as a whole."""

    def __init__(self, message: str, kind: type[HlvError], retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.kind, self.retry_after = kind, retry_after


class Client:
    """The connections to one server."""

    def __init__(self, server: ServerSpec) -> None:
        self._server = server
        self._base = _base_url(server)
        self._key = _api_key(server)
        self._in_flight = asyncio.Semaphore(server.concurrency)
        self._turn: AbstractAsyncContextManager[None] = nullcontext()
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=server.concurrency)
        self._http = httpx.AsyncClient(
            transport=httpx.AsyncHTTPTransport(uds=server.socket, limits=limits) if server.socket else None,
            trust_env=httpx.URL(self._base).host not in ("127.0.0.1", "localhost"),  # No proxy can reach those.
            headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
            timeout=httpx.Timeout(server.timeout, connect=min(server.timeout, CONNECT_SECONDS)),
            limits=limits,
        )

    async def call(self, path: str, body: Mapping[str, Any] | None, parse: Callable[[Any], T]) -> T:
        """POST a body, or GET without one, and parse the JSON reply."""
        url = self._base + path
        return await self._retried(partial(self._attempt, url, body, parse))

    async def stream(self, path: str, body: Mapping[str, Any], collector: Callable[[], Collector[T]]) -> T:
        """POST a body, and collect the server-sent events of the reply. Each attempt has a new collector."""
        return await self._retried(lambda: self._attempt_stream(self._base + path, body, collector()))

    async def glance(self, path: str) -> Any:
        """GET something that the work can do without: at once, only once, and None if it fails."""
        with suppress(httpx.HTTPError, ValueError):
            return (await self._http.get(self._base + path)).raise_for_status().json()
        return None

    async def close(self) -> None:
        await self._http.aclose()

    async def _retried(self, attempt: Callable[[], Awaitable[T]]) -> T:
        async def in_turn() -> T:
            async with self._turn:
                return await attempt()

        retrying = AsyncRetrying(
            retry=retry_if_exception_type(_Transient),
            stop=stop_after_attempt(self._server.retries + 1),
            wait=_wait,
            before_sleep=_log_retry,
            reraise=True,
        )
        try:
            # A request that waits to retry keeps its place, which eases the load on a server that is struggling.
            async with self._in_flight:
                return await retrying(in_turn)
        except _Transient as error:
            raise error.kind(
                f"{error} Gave up after {self._server.retries} retries. Check the server, server.url and any account's "
                "credit, or raise server.retries or server.timeout."
            ) from None

    async def _attempt(self, url: str, body: Mapping[str, Any] | None, parse: Callable[[Any], T]) -> T:
        with self._transport(url):
            response = await self._http.request("GET" if body is None else "POST", url, json=body)
        self._check(url, response)
        with self._parsing(url, response.text):
            return parse(self._decoded(url, response.text))

    async def _attempt_stream(self, url: str, body: Mapping[str, Any], collector: Collector[T]) -> T:
        with self._transport(url):
            async with self._http.stream("POST", url, json=body) as response:
                if response.is_success and "event-stream" in response.headers.get("Content-Type", ""):
                    events = _events(response)
                else:
                    await response.aread()
                    self._check(url, response)
                    events = _one_event(response.text)
                async for text in events:
                    with self._parsing(url, text):
                        collector.add(self._decoded(url, text))
        with self._parsing(url, ""):
            return collector.result()

    @contextmanager
    def _transport(self, url: str) -> Iterator[None]:
        try:
            yield
        except httpx.RequestError as error:
            raise _Transient(f"No answer from {url}: {self._hide_key(repr(error))}.", HlvError) from None

    @contextmanager
    def _parsing(self, url: str, text: str) -> Iterator[None]:
        try:
            yield
        except BadReply as error:
            raise _Transient(f"{url} sent {error}.", RequestError) from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise RequestError(
                f"{url} did not answer as a current '{self._server.kind}' server does: {self._reason(text)} "
                "Check server.kind, server.url and the server's version."
            ) from None

    def _check(self, url: str, response: httpx.Response) -> None:
        if not response.is_success:
            wait = retry_after(response.headers.get("Retry-After", ""))
            raise self._error(url, response.status_code, response.text, wait)

    def _decoded(self, url: str, text: str) -> Any:
        """A fault that comes after the headers have said 200 stands in the body, with its status as its `code`."""
        reply = json.loads(text)
        if isinstance(reply, dict) and (fault := reply.get("error")):
            code = fault.get("code") if isinstance(fault, dict) else None
            raise self._error(url, code if isinstance(code, int) else 500, text)
        return reply

    def _error(self, url: str, status: int, text: str, wait: float = 0.0) -> Exception:
        reason = self._reason(text)
        if status in (401, 403):
            # The body is left out, since some APIs quote part of the key in it.
            return Refused(
                f"{url} refused access (HTTP {status}). Check the key that server.api_key_env names.", status
            )
        message = f"{url} answered HTTP {status}: {reason}"
        if status == 500 and _CROWDED in reason:
            self._take_turns()
        if "insufficient_quota" in reason:  # A code of OpenAI's, which comes with the status of a rate limit.
            return HlvError(f"{message} The account's credit is spent. Add some, and run again.")
        if status in (408, 429) or status >= 500:
            return _Transient(message, RequestError if status == 500 else HlvError, wait)
        kind = Overflow if _OVERFLOW.search(reason) else Refused
        return kind(f"{message} Check the model's settings.", status, reason)

    def _take_turns(self) -> None:
        if isinstance(self._turn, nullcontext):
            self._turn = asyncio.Lock()
            log.warning(
                f"The slots of {self._server.url} share one context, and have filled it. Requests now go one at a "
                "time. Start the server with --parallel, and with a --ctx-size for all of its slots together."
            )

    def _reason(self, text: str) -> str:
        with suppress(ValueError):
            text = str(json.loads(text))  # Undoes JSON's escapes, behind which a key could hide.
        return " ".join(self._hide_key(text).split())[:500]

    def _hide_key(self, text: str) -> str:
        return text.replace(self._key, "[key]") if self._key else text


async def _events(response: httpx.Response) -> AsyncIterator[str]:
    """The data of each event. httpx's own lines would also end at U+2028 and the like, which JSON may hold."""
    rest = b""
    async for chunk in response.aiter_bytes():
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            if line.startswith(b"data:") and (data := line.removeprefix(b"data:").strip()) != b"[DONE]":
                yield data.decode(errors="replace")


async def _one_event(text: str) -> AsyncIterator[str]:
    yield text


def retry_after(header: str) -> float:
    """The seconds that a Retry-After header asks for, given as a number or a date; 0 if it is neither."""
    if re.fullmatch(r"\d+(\.\d+)?", header):
        return min(float(header), LONGEST_WAIT_SECONDS)
    try:
        when = parsedate_to_datetime(header)
    except ValueError:
        return 0.0
    seconds = (when.replace(tzinfo=when.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    return min(max(seconds, 0.0), LONGEST_WAIT_SECONDS)


def _wait(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    return max(_backoff(state), error.retry_after if isinstance(error, _Transient) else 0.0)


def _log_retry(state: RetryCallState) -> None:
    log.warning("%s Trying again in %.1f s.", state.outcome and state.outcome.exception(), state.upcoming_sleep)


def _base_url(server: ServerSpec) -> str:
    """The root of a server, or the folder of a hosted API's endpoints; users write either with `/v1`."""
    try:
        url = httpx.URL(server.url)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise HlvError("server.url is not an HTTP address. Write it like http://gpu-1:8000.")
    if url.userinfo or url.query:
        raise HlvError("server.url holds a password or a query, which logs would show. Use server.api_key_env.")
    base = server.url.rstrip("/")
    if server.kind != "openai":
        return base.removesuffix("/v1")
    return base if url.path.strip("/") else f"{base}/v1"


def _api_key(server: ServerSpec) -> str | None:
    name = server.api_key_env
    if name is None:
        return server.api_key
    if not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise HlvError("server.api_key_env takes the name of an environment variable, not the key itself.")
    key = os.environ.get(name, "").strip()
    if not re.fullmatch(r"[!-~]+", key):
        raise HlvError(f"The environment variable {name} (server.api_key_env) holds no usable key. Set it to the key.")
    return key
