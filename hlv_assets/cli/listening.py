"""The address that a command serves at, and the serving itself."""

import socket
import sys
from collections.abc import Collection
from dataclasses import dataclass
from ipaddress import ip_address

import uvicorn
from starlette.types import ASGIApp

from hlv_assets.cli.access import TokenGuard
from hlv_assets.cli.display import say
from hlv_assets.errors import HlvError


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
