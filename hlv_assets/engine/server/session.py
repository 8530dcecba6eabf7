"""Runs requests side by side on a background event loop, while programs and results stay in the caller's thread.

Leaving a session, as Ctrl-C does, drops its open connections, which makes the server abandon their work.
"""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Coroutine, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from threading import Thread
from typing import Any, Self, TypeVar

from hlv_assets.engine.protocol import RequestError, T
from hlv_assets.engine.server.client import Client
from hlv_assets.engine.spec import ServerSpec
from hlv_assets.errors import HlvError

log = logging.getLogger(__name__)

Request = TypeVar("Request")
Answer = TypeVar("Answer")
Work = Coroutine[Any, Any, T]

CLOSE_SECONDS = 2.0
FAILURES_IN_A_ROW = 16
"""With this many, or two for each lane, the fault is taken to be the server's and not the requests'."""


class Failures:
    """The requests that failed while the others went on."""

    def __init__(self, lanes: int) -> None:
        self._most = max(FAILURES_IN_A_ROW, 2 * lanes)
        self._in_a_row = 0
        self._first: RequestError | None = None

    def note_success(self) -> None:
        self._in_a_row = 0

    def note(self, error: RequestError) -> None:
        self._in_a_row += 1
        if self._in_a_row >= self._most:
            raise HlvError(f"{self._most} requests in a row failed. The last: {error}")
        if not self._first or str(error) != str(self._first):
            log.warning(f"{error} The other requests go on.")
        self._first = self._first or error

    def raise_first(self) -> None:
        if self._first:
            raise self._first


class Session:
    """Each unit of work holds one of `lanes` lanes from start to end, so that a server can keep its cache there."""

    def __init__(self, server: ServerSpec, lanes: int = 1) -> None:
        self.client = Client(server)
        self.failures = Failures(lanes)
        self._lanes = lanes
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._thread = Thread(target=self._serve, name="hlv-server", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join(CLOSE_SECONDS)

    def start(self, work: Work[T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def map(self, answer: Callable[[Request, int], Work[Answer]], requests: Iterable[Request]) -> Iterator[Answer]:
        """`answer(request, lane)` for each request, in order. Twice the lanes are drawn, so that none stands idle."""
        free: asyncio.Queue[int] = asyncio.Queue()
        for lane in range(self._lanes):
            free.put_nowait(lane)

        async def on_free_lane(request: Request) -> Answer:
            lane = await free.get()
            try:
                return await answer(request, lane)
            finally:
                free.put_nowait(lane)

        pending: deque[Future[Answer]] = deque()
        for request in requests:
            pending.append(self.start(on_free_lane(request)))
            while pending and (len(pending) >= 2 * self._lanes or pending[0].done()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
        self.failures.raise_first()

    def run(
        self,
        answer: Callable[[Sequence[Request], int], Work[list[Answer]]],
        programs: Iterable[Generator[Sequence[Request], Sequence[Answer], T]],
    ) -> Iterator[T]:
        """Drive a program on each lane with `answer(requests, lane)`, and yield the results as they come."""
        waiting = iter(programs)
        free = list(range(self._lanes))
        running: dict[Future[list[Answer]], tuple[Generator[Any, Any, T], int]] = {}

        def advance(program: Generator[Any, Any, T], lane: int, answers: list[Answer] | None) -> Iterator[T]:
            try:
                running[self.start(answer(program.send(answers), lane))] = program, lane
            except StopIteration as finished:
                free.append(lane)
                yield finished.value

        while True:
            while free and (program := next(waiting, None)) is not None:
                yield from advance(program, free.pop(), None)
            if not running:
                self.failures.raise_first()
                return
            done = wait(running, return_when=FIRST_COMPLETED).done
            # Finished work is handed over before a failure ends the run.
            for future in sorted(done, key=lambda future: future.exception() is not None):
                program, lane = running.pop(future)
                if isinstance(error := future.exception(), RequestError):
                    self.failures.note(error)
                    program.close()
                    free.append(lane)
                    continue
                self.failures.note_success()
                yield from advance(program, lane, future.result())

    def _serve(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._until_closed())

    async def _until_closed(self) -> None:
        await self._closing.wait()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await self.client.close()
