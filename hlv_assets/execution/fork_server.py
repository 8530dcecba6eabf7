"""A process that imports slow libraries once, and forks a child for each request. `processes.py` is its client.

Usage: `python -m hlv_assets.execution.fork_server LISTENING_DESCRIPTOR MODULE...`. It imports the modules at its
first request, and ends when its standard input closes. The fork server of `multiprocessing` would not do: only the
process that started it can use it, and its children import the user's main script again.
"""

import faulthandler
import gc
import logging
import os
import select
import shutil
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from pathlib import Path
from typing import NoReturn

from hlv_assets.errors import HlvError

SAVING_SECONDS = 20
"""How long a child has to save its work and exit. Slurm, by default, kills a job 30 seconds after its SIGTERM."""

before_hang_up: list[Callable[[], None]] = []
"""What a child does before it exits because its parent has stopped or died, or because it got SIGTERM."""


class _ToParent(logging.Handler):
    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self._connection = connection

    def emit(self, record: logging.LogRecord) -> None:
        self.send("log", record.levelno, record.getMessage())

    def send(self, *message: object) -> None:
        assert self.lock
        with self.lock, suppress(OSError):
            self._connection.send(message)


@contextmanager
def finished_before_exit(hurry: Callable[[], None]) -> Iterator[None]:
    """If this process is told to exit during the block, it calls `hurry` and gives the block time to end."""
    ended = threading.Event()

    def outlast() -> None:
        hurry()
        ended.wait(SAVING_SECONDS)

    before_hang_up.append(outlast)
    try:
        yield
    finally:
        ended.set()
        before_hang_up.remove(outlast)


def tell_parent(news: str) -> None:
    """Add to the parent's `Child.news`. Outside a child, nobody is told."""
    for handler in logging.getLogger("hlv_assets").handlers:
        if isinstance(handler, _ToParent):
            handler.send("news", news)


def serve(listener: socket.socket, modules: list[str]) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # The system then reaps the children.
    while 0 not in select.select([listener.fileno(), 0], [], [])[0]:
        _preload(modules)
        request, _ = listener.accept()
        if not os.fork():
            listener.close()
            _child(Connection(request.detach()))
        request.close()
    shutil.rmtree(Path(listener.getsockname()).parent, ignore_errors=True)


def _preload(modules: list[str]) -> None:
    """Collecting garbage takes a quarter of the time of these imports, and would copy their pages into each child."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # Some libraries run a program when they are imported.
    gc.disable()
    while modules:
        with suppress(Exception):  # A child that needs the module will report what is wrong with it.
            import_module(modules.pop(0))
    gc.freeze()
    gc.set_threshold(50_000)  # A large plan is many objects and no garbage.
    gc.enable()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)


def _child(connection: Connection) -> NoReturn:
    """Take on the parent's surroundings, run its function, and tell it how that ended."""
    try:
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.setsid()
        environment, folder, sys.path[:], log_level = connection.recv()
        for own, descriptor in ((0, os.open(os.devnull, os.O_RDONLY)), *((n, recv_handle(connection)) for n in (1, 2))):
            os.dup2(descriptor, own)
            os.close(descriptor)
        os.environ.clear()
        os.environ.update(environment)
        os.chdir(folder)
        faulthandler.enable()
        parent, logger = _ToParent(connection), logging.getLogger("hlv_assets")
        logger.handlers, logger.propagate = [parent], False
        logger.setLevel(log_level)
        connection.send(os.getpid())
        _run(connection, parent)
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        os._exit(0)  # All is on disk, and unloading torch takes seconds.


def _run(connection: Connection, parent: _ToParent) -> None:
    try:
        function, arguments = connection.recv()
        threading.Thread(target=_exit_on_hang_up, args=(connection, parent), daemon=True).start()
        # In a thread, since the main one may be interrupted while it holds what a save needs.
        signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=_save_and_exit, args=(parent,)).start())
        parent.send("result", function(*arguments))
    except Exception as error:
        traceback.print_exc()
        summary = " ".join(traceback.format_exception_only(error)[0].split())
        explained = isinstance(error, HlvError)
        parent.send("error", str(error) if explained else summary, explained, traceback.format_exc())


def _exit_on_hang_up(connection: Connection, parent: _ToParent) -> None:
    connection.poll(None)
    _save_and_exit(parent)


def _save_and_exit(parent: _ToParent) -> None:
    try:
        for action in before_hang_up.copy():
            action()
        parent.send("stopped")
    finally:
        os._exit(1)


if __name__ == "__main__":
    # Under its own name, so that `before_hang_up` is the list that the children's code adds to.
    import_module("hlv_assets.execution.fork_server").serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2:])
    os._exit(0)
