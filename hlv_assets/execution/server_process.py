"""A server's processes: started under a guard, and stopped to the last one.

They all inherit the log file, and with it a lock on that file. So the lock is free once the last of them has gone.
"""

import fcntl
import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from hlv_assets.execution import server_guard
from hlv_assets.execution.private import machine_folder

log = logging.getLogger(__name__)

EXIT_SECONDS = 15
"""How long killed processes may take to go. Those that hold a GPU's memory take seconds."""


class ServerProcess:
    """A server that ends when this process does, however that happens."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str], folder: Path) -> None:
        self.log = machine_folder() / f"server-{os.getpid()}-{os.urandom(4).hex()}.log"
        with self.log.open("wb") as output:
            fcntl.flock(output, fcntl.LOCK_EX)
            self._guard = subprocess.Popen(
                [sys.executable, "-I", "-S", server_guard.__file__, *command],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                cwd=folder,
                env=environment,
                start_new_session=True,
            )

    def has_ended(self, timeout: float = 0) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self._guard.wait(timeout)
        return self._guard.returncode is not None

    def stop(self) -> None:
        assert self._guard.stdin
        self._guard.stdin.close()
        self.has_ended(server_guard.GRACE_SECONDS + 1)
        if _is_held(self.log):  # The guard itself may have been killed.
            with suppress(ProcessLookupError):
                os.killpg(self._guard.pid, signal.SIGKILL)
        _remove_when_free(self.log)
        self._guard.poll()


def outlast_servers(pid: int) -> None:
    """Wait until the servers of a process that has ended are gone too, so that their devices are really free."""
    for path in machine_folder().glob(f"server-{pid}-*.log"):
        _remove_when_free(path)


def _remove_when_free(path: Path) -> None:
    deadline = time.monotonic() + EXIT_SECONDS
    while _is_held(path):
        if time.monotonic() > deadline:
            log.warning(f"A process of the server that logs to {path} is still there, and may hold its devices.")
            return
        time.sleep(0.05)
    path.unlink(missing_ok=True)


def _is_held(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (BlockingIOError, FileNotFoundError) as error:
        return isinstance(error, BlockingIOError)
    return False
