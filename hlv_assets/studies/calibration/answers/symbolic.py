"""Whether two expressions are equal, as math-verify decides it, within a time limit.

The comparisons run in a process of their own, since only a process can be stopped in the middle of a huge power.
"""

import json
import logging
import os
import select
import subprocess
import sys
import threading
from functools import cache, lru_cache

from hlv_assets.errors import HlvError

log = logging.getLogger(__name__)

SECONDS = 5
"""The time limit of one comparison. Nearly all take milliseconds."""

_turn = threading.Lock()


@lru_cache(maxsize=65536)
def are_equal(key: str, answer: str) -> bool | None:
    """Both are LaTeX. An answer that cannot be parsed is not equal. None if the time ran out."""
    if key.split() == answer.split():
        return True
    with _turn:
        if (child := _child(os.getpid())).poll() is not None:
            _child.cache_clear()
            child = _child(os.getpid())
        assert child.stdin and child.stdout
        print(json.dumps([key, answer]), file=child.stdin, flush=True)
        if select.select([child.stdout], [], [], SECONDS)[0] and (verdict := child.stdout.readline()):
            return verdict == "True\n"
        child.kill()
        child.communicate()
    log.warning(f"{answer[:80]!r} could not be compared with {key[:80]!r} in {SECONDS} s, so it has no verdict.")
    return None


@cache
def _child(_parent: int) -> subprocess.Popen[str]:
    """One for each process, forked ones included. It is ready once it has said so, and ends when its parent does."""
    command = [sys.executable, "-P", "-m", __name__]
    child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, start_new_session=True)
    if not child.stdout or not child.stdout.readline():
        raise HlvError("math-verify did not start, so symbolic answers cannot be graded. Install hlv-assets again.")
    return child


def _serve() -> None:
    import signal
    from contextlib import redirect_stdout

    from math_verify import LatexExtractionConfig, parse, verify

    def parsed(latex: str) -> object:
        # math-verify's other extractor hands text to Python's `eval`.
        return parse(f"$\\boxed{{{latex}}}$", [LatexExtractionConfig(boxed_match_priority=0)], parsing_timeout=0)

    logging.disable()
    parsed(r"\sqrt{1}")
    print(flush=True)
    for line in sys.stdin:
        signal.alarm(2 * SECONDS)  # This ends the process, should its parent have gone.
        with redirect_stdout(None):
            verdict = verify(*map(parsed, json.loads(line)), timeout_seconds=0)
        signal.alarm(0)
        print(verdict, flush=True)


if __name__ == "__main__":
    _serve()
