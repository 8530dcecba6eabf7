"""The address that a command serves at."""

import socket

from hlv_assets.errors import HlvError


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port))
    except (OSError, OverflowError) as error:
        raise HlvError(f"Cannot serve at {host}:{port} ({error}). Choose another --port.") from None
