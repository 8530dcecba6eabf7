"""Serves `hlv ui` and `hlv explore` to the holder of a token alone. Other users of a machine can reach its loopback."""

import secrets
import socket
import sys
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

import uvicorn
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hlv_assets.cli.display import say
from hlv_assets.errors import HlvError

_NO_TOKEN = "Open the link that the command printed, with its token. A script sends `Authorization: token TOKEN`."


class TokenGuard:
    """Wraps an app. The token comes in a link, in the cookie which that link sets, or in a header.

    `names` are the host names that it answers to, besides `localhost` and IP addresses. A browser sends the cookie
    whichever page asks, so that alone cannot GET the `acting` paths, at which even a GET can change something.
    """

    def __init__(self, app: ASGIApp, names: Collection[str], acting: Collection[str] = ()) -> None:
        self.token = secrets.token_hex(24)
        self._app, self._acting = app, acting
        self._names = {"localhost", *map(str.lower, names)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return
        request = HTTPConnection(scope)
        if refusal := self._refusal(request):
            if scope["type"] == "websocket":
                await send({"type": "websocket.close", "code": 1008})
            else:
                await refusal(scope, receive, send)
        elif scope["type"] == "http" and self._is_token(request.query_params.get("token")):
            await self._sign_in(request, receive, send)
        else:
            await self._app(scope, receive, send)

    def _refusal(self, request: HTTPConnection) -> Response | None:
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if not self._is_own(host):
            return PlainTextResponse("This server does not go by that host name. Use the printed link.", 400)
        if origin is not None and origin.partition("://")[2] != host:
            return PlainTextResponse("Requests from other sites' pages are refused.", 403)
        scheme, _, in_header = request.headers.get("authorization", "").partition(" ")
        offered = [request.query_params.get("token"), in_header if scheme.lower() in ("token", "bearer") else None]
        # A GET from another site's page has no `Origin` to tell it by.
        if not (request.scope["path"] in self._acting and request.scope.get("method") in ("GET", "HEAD")):
            offered.append(request.cookies.get(_cookie_name(request)))
        return None if any(map(self._is_token, offered)) else PlainTextResponse(_NO_TOKEN, 403)

    def _is_own(self, host: str) -> bool:
        """Another site can point its name at this machine, but cannot pose as an address."""
        with suppress(ValueError):
            parts = urlsplit(f"//{host}")
            name, _ = parts.hostname or "", parts.port
            return name in self._names or bool(ip_address(name))
        return False

    def _is_token(self, text: str | None) -> bool:
        return secrets.compare_digest((text or "").encode(errors="replace"), self.token.encode())

    async def _sign_in(self, request: HTTPConnection, receive: Receive, send: Send) -> None:
        """Set the cookie. A browser is sent on to the address without the token, which is then safe to share."""
        redirect = RedirectResponse(request.url.remove_query_params("token"), 303)
        redirect.set_cookie(_cookie_name(request), self.token, httponly=True, samesite="lax")
        if "text/html" in request.headers.get("accept", ""):
            await redirect(request.scope, receive, send)
            return

        async def send_with_cookie(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (b"set-cookie", redirect.headers["set-cookie"].encode())]
            await send(message)

        await self._app(request.scope, receive, send_with_cookie)


def _cookie_name(request: HTTPConnection) -> str:
    """A host's ports share their cookies, and each server has a token of its own."""
    return f"hlv-token-{request.url.port}"


@dataclass(frozen=True)
class Listener:
    """A port that is held from the start, so that nobody else can take it and be sent the token."""

    host: str
    socket: socket.socket

    @classmethod
    def open(cls, host: str, port: int) -> "Listener":
        try:
            return cls(host, socket.create_server((host, port)))
        except (OSError, OverflowError) as error:
            raise HlvError(f"Cannot serve at {host}:{port} ({error}). Choose another --port.") from None

    def serve(self, app: ASGIApp, announcement: str, *, level: str = "warning", acting: Collection[str] = ()) -> None:
        """Serve behind a token until Ctrl-C. The announcement gets the link that holds it, as `{link}`."""
        address, port = self.socket.getsockname()
        names = [socket.gethostname(), socket.getfqdn()] if ip_address(address).is_unspecified else [self.host]
        guard = TokenGuard(app, names, acting)
        say(announcement.format(link=f"http://{names[0]}:{port}/?token={guard.token}"))
        sys.stdout.flush()
        config = uvicorn.Config(guard, log_level=level, access_log=False, timeout_graceful_shutdown=2)
        uvicorn.Server(config).run([self.socket])

    def close(self) -> None:
        self.socket.close()
