"""Keeps what unfinished programs have generated, so that an interrupted one goes on where it stood.

A program is a function of its generations. So it is resumed by running it again: requests that had been answered get
their saved answers, and the one in progress starts from its draft.
"""

import hashlib
import json
import logging
import os
import threading
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from hlv_assets.engine.model import Model
from hlv_assets.engine.protocol import (
    Engine,
    FinishReason,
    GenerateRequest,
    Generation,
    Program,
    Reading,
    ReadRequest,
    T,
)
from hlv_assets.files.write import write_file
from hlv_assets.hashing import fingerprint

log = logging.getLogger(__name__)


@dataclass
class _Draft:
    """The answer to one request, as far as it has come."""

    tokens: list[int] = field(default_factory=list)
    finish_reason: FinishReason | None = None
    logprobs: Sequence[float] | None = None

    def copy(self) -> "_Draft":
        return _Draft(list(self.tokens), self.finish_reason, self.logprobs)

    @property
    def progress(self) -> tuple[bool, int]:
        return self.finish_reason is not None, len(self.tokens)


class Drafts:
    """A folder of one model's drafts. Each process reads all of its files, and writes one of its own."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / f"{os.urandom(8).hex()}.json"
        self._saved = _read(folder)
        self._open: dict[int, dict[str, _Draft]] = {}
        self._mutex = threading.Lock()
        if tokens := sum(len(draft.tokens) for draft in self._saved.values()):
            log.info(f"Resuming unfinished work, of which {tokens:,} tokens are saved.")

    def attach(self, model: Model) -> Model:
        """A copy of a model whose engine resumes from these drafts and adds to them."""
        return replace(model, engine=_ResumingEngine(model.engine, self))

    @contextmanager
    def saving(self) -> Iterator[None]:
        """Save the drafts as they were before the block. If that saves finished results, none is ever in neither."""
        with self._mutex:
            programs = [drafts.copy() for drafts in self._open.copy().values()]
            drafts = {key: draft.copy() for own in programs for key, draft in own.items() if any(draft.progress)}
            yield
            if drafts:
                write_file(self._path, json.dumps(drafts, default=vars, separators=(",", ":")))
            else:
                self._path.unlink(missing_ok=True)

    def run(self, engine: Engine, programs: Iterable[Program[T]]) -> Iterator[T]:
        for number, result in engine.run(self._resumed(*numbered) for numbered in enumerate(programs)):
            yield result
            del self._open[number]  # Only now does the caller have the result.

    def _resumed(self, number: int, program: Program[T]) -> Program[tuple[int, T]]:
        own = self._open[number] = {}
        try:
            requests = next(program)
            while True:
                while any(request.read is not None for request in requests):  # A reading leaves nothing to resume.
                    requests = program.send((yield requests))
                keys = list(map(_key, requests))
                own |= {key: self._saved.get(key, _Draft()).copy() for key in keys if key not in own}
                asked = {
                    key: request for key, request in zip(keys, requests, strict=True) if not own[key].finish_reason
                }
                if asked:
                    answers = yield [r if r.logprobs else replace(r, draft=own[key].tokens) for key, r in asked.items()]
                    for key, answer in zip(asked, answers, strict=True):
                        own[key] = _Draft(list(answer.tokens), answer.finish_reason, answer.logprobs)
                requests = program.send([Generation(**vars(own[key].copy())) for key in keys])
        except StopIteration as finished:
            return number, finished.value


@dataclass(frozen=True)
class _ResumingEngine:
    engine: Engine
    drafts: Drafts

    def read(self, groups: Iterable[Sequence[ReadRequest]]) -> Iterator[list[Reading]]:
        return self.engine.read(groups)

    def run(self, programs: Iterable[Program[T]]) -> Iterator[T]:
        return self.drafts.run(self.engine, programs)


def _key(request: GenerateRequest) -> str:
    prompt = hashlib.sha256(array("q", request.prompt)).hexdigest()
    settings = asdict(request.sampling), request.seed, request.stop, request.logprobs
    return fingerprint(prompt, request.max_new_tokens, *settings)


def _read(folder: Path) -> dict[str, _Draft]:
    """The furthest draft of each request."""
    found: dict[str, _Draft] = {}
    for path in folder.glob("*.json"):
        try:
            drafts = {key: _Draft(**saved) for key, saved in json.loads(path.read_bytes()).items()}
        except FileNotFoundError:  # Another replica has just finished its work.
            continue
        except ValueError:
            log.warning(f"{path}: is damaged, so its unfinished work starts again.")
            continue
        found |= {key: new for key, new in drafts.items() if key not in found or new.progress > found[key].progress}
    return found
