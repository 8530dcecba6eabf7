"""JSON over HTTP, with a bound on requests in flight, retries, and errors that never hold the API key."""

import asyncio
import logging
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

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
_OVERFLOW = re.compile(r"context[ _](length|size|window)|maximum model length|prompt is too long", re.IGNORECASE)


class Refused(RequestError):
    """The server rejected the request itself, so sending it again would not help."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason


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
        self._http = httpx.AsyncClient(
            headers={"Authorization": f"Bearer {self._key}"} if self._key else {},
            timeout=httpx.Timeout(server.timeout, connect=min(server.timeout, CONNECT_SECONDS)),
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=server.concurrency),
        )

    async def call(self, path: str, body: Mapping[str, Any] | None, parse: Callable[[Any], T]) -> T:
        """POST a body, or GET without one, and parse the JSON reply."""
        url = self._base + path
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
                return await retrying(self._attempt, url, body, parse)
        except _Transient as error:
            raise error.kind(
                f"{error} Gave up after {self._server.retries} retries. Check the server and server.url, or raise "
                "server.retries or server.timeout."
            ) from None

    async def close(self) -> None:
        await self._http.aclose()

    async def _attempt(self, url: str, body: Mapping[str, Any] | None, parse: Callable[[Any], T]) -> T:
        response = await self._send(url, body)
        try:
            return parse(response.json())
        except BadReply as error:
            raise _Transient(f"{url} sent {error}.", RequestError) from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise RequestError(
                f"{url} did not answer as a current '{self._server.kind}' server does: {self._reason(response)} "
                "Check server.kind, server.url and the server's version."
            ) from None

    async def _send(self, url: str, body: Mapping[str, Any] | None) -> httpx.Response:
        try:
            response = await self._http.request("GET" if body is None else "POST", url, json=body)
        except httpx.RequestError as error:
            raise _Transient(f"No answer from {url}: {self._hide_key(repr(error))}.", HlvError) from None
        status = response.status_code
        if response.is_success:
            return response
        if status in (401, 403):
            # The body is left out, since some APIs quote part of the key in it.
            raise Refused(f"{url} refused access (HTTP {status}). Check the key that server.api_key_env names.")
        reason = self._reason(response)
        message = f"{url} answered HTTP {status}: {reason}"
        if status in (408, 429) or status >= 500:
            lasting = RequestError if status == 500 else HlvError
            raise _Transient(message, lasting, retry_after(response.headers.get("Retry-After", "")))
        kind = Overflow if _OVERFLOW.search(reason) else Refused
        raise kind(f"{message} Check the model's settings.", reason)

    def _reason(self, response: httpx.Response) -> str:
        text = response.text
        with suppress(ValueError):
            text = str(response.json())  # Undoes JSON's escapes, behind which a key could hide.
        return " ".join(self._hide_key(text).split())[:500]

    def _hide_key(self, text: str) -> str:
        return text.replace(self._key, "[key]") if self._key else text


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
    """The root of vLLM or llama.cpp, or the folder of a hosted API's endpoints; users write either with `/v1`."""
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
        return None
    if not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise HlvError("server.api_key_env takes the name of an environment variable, not the key itself.")
    key = os.environ.get(name, "").strip()
    if not re.fullmatch(r"[!-~]+", key):
        raise HlvError(f"The environment variable {name} (server.api_key_env) holds no usable key. Set it to the key.")
    return key
