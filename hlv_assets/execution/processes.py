"""Child processes that start in milliseconds, forked from a server that has already imported what they need."""

import logging
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Client
from multiprocessing.reduction import send_handle
from pathlib import Path
from typing import Any

from hlv_assets.errors import HlvError
from hlv_assets.execution.fork_server import serve
from hlv_assets.execution.private import short_tmpdir

log = logging.getLogger(__name__)


class StoppedError(HlvError):
    """A child saved its work and exited, as it was told to. Nothing is at fault."""


@dataclass(frozen=True)
class ForkServer:
    """A kind of fork server. While one is open, the environment `variable` hands it to all descendants."""

    modules: tuple[str, ...] = ()
    variable: str | None = None

    @contextmanager
    def open(self, *, at_once: bool = False, as_copy: bool = False) -> Iterator[str]:
        """The address of the server that an ancestor has open, or of a new one, which descendants then share.

        With `at_once` it imports now, beside whatever the caller does next, and not at the first request.
        `as_copy` forks it from this process, whose imports it then has. That must have no other thread.
        """
        with self.borrow(as_copy=as_copy) as address:
            if at_once:
                Client(address).close()
            if not self.variable or os.environ.get(self.variable) == address:
                yield address
                return
            os.environ[self.variable] = address
            try:
                yield address
            finally:
                del os.environ[self.variable]

    @contextmanager
    def borrow(self, *, as_copy: bool = False) -> Iterator[str]:
        """The address of the open server, or else of one that lasts for this block alone."""
        # A run can outlive the `hlv ui` whose server it was given.
        if (address := os.environ.get(self.variable or "")) and Path(address).exists():
            yield address
            return
        folder = tempfile.mkdtemp(prefix="hlv-", dir=short_tmpdir())  # Only this user can enter it.
        with ExitStack() as stack:
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            with socket.socket(socket.AF_UNIX) as listener:
                listener.bind(address := f"{folder}/socket")
                listener.listen()
                stack.enter_context((_forked if as_copy else _started)(listener, self.modules))
            yield address


@contextmanager
def _started(listener: socket.socket, modules: Sequence[str]) -> Iterator[None]:
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "hlv_assets.execution.fork_server", str(listener.fileno()), *modules],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        pass_fds=[listener.fileno()],
        env=os.environ | {"CUDA_VISIBLE_DEVICES": ""},
        start_new_session=True,  # Ctrl-C reaches the children as a hang-up, so that they save first.
    ) as server:
        try:
            yield
        finally:
            server.kill()


@contextmanager
def _forked(listener: socket.socket, modules: Sequence[str]) -> Iterator[None]:
    """A fork server that is a copy of this process."""
    stdin, lifeline = os.pipe()
    sys.stdout.flush()
    if not (pid := os.fork()):
        try:
            os.setsid()
            os.close(lifeline)
            os.dup2(stdin, 0)
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
            serve(listener, list(modules))
        finally:
            os._exit(0)
    os.close(stdin)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        os.close(lifeline)


class Child:
    """A function that runs in a process of its own. Its log messages arrive in this process's log.

    It exits by itself if this process dies. `output` are the descriptors that its two output streams go to.
    """

    def __init__(
        self,
        address: str,
        function: Callable[..., Any],
        *arguments: object,
        environment: Mapping[str, str] | None = None,
        output: tuple[int, int] = (1, 2),
    ) -> None:
        self.connection = Client(address)
        self.news: list[str] = []
        self._outcome: list[Any] = []
        self.connection.send(({**os.environ, **(environment or {})}, Path.cwd(), sys.path, log.getEffectiveLevel()))
        for descriptor in output:
            send_handle(self.connection, descriptor, None)
        self.pid: int = self.connection.recv()
        self.connection.send((function, arguments))

    def has_ended(self, timeout: float = 0) -> bool:
        """Take in the messages that have come, after waiting up to `timeout` seconds for the first."""
        try:
            while not self.connection.closed and self.connection.poll(timeout):
                kind, *content = self.connection.recv()
                if kind == "log":
                    log.log(*content)
                elif kind == "news":
                    self.news += content
                else:
                    self._outcome = [kind, *content]
                timeout = 0
        except (EOFError, OSError):
            self.connection.close()
        return self.connection.closed

    def hang_up(self) -> None:
        """Ask it to save what it has finished, and to exit."""
        with suppress(OSError):
            self.connection.send(None)

    def kill(self, *, after: float = 0) -> None:
        """Kill it, unless it ends by itself within some seconds."""
        deadline = time.monotonic() + after
        while time.monotonic() < deadline and not self.has_ended(0.1):
            pass
        if not self.has_ended():
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGKILL)
        while not self.has_ended(1):
            pass

    def result(self, name: str) -> Any:
        """What the function returned, once it has ended. An error carries the child's traceback as a note."""
        if not self._outcome:
            raise HlvError(f"{name} was killed, as happens when memory runs out. Its finished work is saved.")
        if self._outcome[0] == "result":
            return self._outcome[1]
        if self._outcome[0] == "stopped":
            raise StoppedError(f"{name} was told to stop. Its work is saved, and the next run resumes it.")
        _, message, explained, traceback = self._outcome
        error = HlvError(message if explained else f"{name} failed: {message}")
        error.add_note(traceback)
        raise error
