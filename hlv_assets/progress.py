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
    """Reports the rate and the time left: often at first, then once a minute."""

    def __init__(self, label: str, total: int, unit: str) -> None:
        self._label, self._total, self._unit = label, total, unit
        self._done = self._tokens = 0
        self._start = time.monotonic()
        self._finished = threading.Event()

    def advance(self, tokens: int, units: int = 1) -> None:
        self._done += units
        self._tokens += tokens

    def __enter__(self) -> Self:
        threading.Thread(target=self._report_until_finished, daemon=True).start()
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self._finished.set()
        if error is None:
            log.info(self.line())

    def line(self) -> str:
        elapsed = max(time.monotonic() - self._start, 1e-9)
        count = f"{self._label}: {self._done:,}/{self._total:,} {self._unit}"
        if not self._done:
            return f"{count}, first batch running for {duration(elapsed)}"
        left = (self._total - self._done) * elapsed / self._done
        ending = f"{duration(left)} left" if left else f"done in {duration(elapsed)}"
        return f"{count}, {60 * self._done / elapsed:,.1f}/min, {self._tokens / elapsed:,.0f} tokens/s, {ending}"

    def _report_until_finished(self) -> None:
        pause = 5.0
        while not self._finished.wait(pause):
            log.info(self.line())
            pause = min(pause * 1.3, 60)
