"""Progress as log lines, which read the same in a terminal, a log file and the Dagster UI."""

import logging
import threading
import time
from types import TracebackType
from typing import Self

log = logging.getLogger(__name__)


class _Labelled(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        label = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        return label + record.getMessage()


def log_to_terminal(level: int) -> None:
    """Send the package's messages to standard error, which leaves standard output to the results."""
    logger, handler = logging.getLogger("hlv_assets"), logging.StreamHandler()
    handler.setFormatter(_Labelled())
    handler.setLevel(level)
    logger.handlers = [handler]
    logger.setLevel(level)


def duration(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 1.5 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds:.0f} s"


class Progress:
    """Reports the rate and the time left: often at first, then once a minute.

    An engine counts its tokens, which shows life while a long batch has not finished anything yet.
    """

    def __init__(self, label: str, total: int, unit: str, engine: object = None) -> None:
        self._label, self._total, self._unit, self._engine = label, total, unit, engine
        self._done = 0
        self._start = time.monotonic()
        self._finished = threading.Event()

    def advance(self, units: int = 1) -> None:
        self._done += units

    def __enter__(self) -> Self:
        threading.Thread(target=self._report_until_finished, daemon=True).start()
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self._finished.set()
        if error is None:
            log.info(self.line())

    def line(self) -> str:
        elapsed = max(time.monotonic() - self._start, 1e-9)
        parts = [f"{self._label}: {self._done:,}/{self._total:,} {self._unit}"]
        if tokens := getattr(self._engine, "tokens_computed", 0):
            parts.append(f"{tokens:,} tokens at {tokens / elapsed:,.{0 if tokens > 10 * elapsed else 1}f} tokens/s")
        if not self._done:
            return ", ".join([*parts, f"first batch running for {duration(elapsed)}"])
        left = (self._total - self._done) * elapsed / self._done
        ending = f"{duration(left)} left" if left else f"done in {duration(elapsed)}"
        return ", ".join([*parts, f"{60 * self._done / elapsed:,.1f}/min", ending])

    def _report_until_finished(self) -> None:
        pause = 5.0
        while not self._finished.wait(pause):
            log.info(self.line())
            pause = min(pause * 1.3, 60)
