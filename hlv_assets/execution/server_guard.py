"""Runs a server, and ends its whole process group when the server exits or standard input closes.

Usage: `python server_guard.py COMMAND...`, as the leader of a new session. The system closes the pipe however its
other end dies, so this works after a SIGKILL too. It imports nothing of ours.
"""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time

GRACE_SECONDS = 3
_PR_SET_PDEATHSIG = 1


def _die_with_the_guard() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _stop_when_input_closes() -> None:
    os.read(0, 1)
    os.killpg(0, signal.SIGTERM)
    time.sleep(GRACE_SECONDS)
    os.killpg(0, signal.SIGKILL)


def guard(command: list[str]) -> None:
    signal.signal(signal.SIGTERM, lambda *_: None)  # Unlike an ignored signal, a handler is not inherited.
    try:
        server = subprocess.Popen(command, stdin=subprocess.DEVNULL, preexec_fn=_die_with_the_guard)
        threading.Thread(target=_stop_when_input_closes, daemon=True).start()
        status = server.wait()
        print(f"[{f'ended by signal {-status}' if status < 0 else f'exit status {status}'}]", flush=True)
    except OSError as error:
        print(error, flush=True)
    finally:
        os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    guard(sys.argv[1:])
