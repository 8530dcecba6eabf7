"""Calls a control's function on one trace, and answers what a rewrite asks."""

from collections.abc import Callable, Mapping
from concurrent.futures import Future
from queue import SimpleQueue
from random import Random
from threading import Lock, Thread
from typing import TypeVar

import pyarrow as pa

from hlv_assets.engine.model import HostedModel, Model
from hlv_assets.hashing import fingerprint
from hlv_assets.store.rows import Row
from hlv_assets.studies.cross_cot.controls.control import Control, NoRewriteError
from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.cross_cot.traces.work import text_columns
from hlv_assets.work.asking import Answer, AnyProgram, ask
from hlv_assets.work.units import Done

T = TypeVar("T")
Editor = Callable[[str], Answer]

_REPLY = pa.struct({"prompt": pa.string(), "text": pa.large_string(), "finish_reason": pa.string()})
ALTERATION_SCHEMA = pa.schema(
    {
        "key": pa.string(),
        "digest": pa.string(),
        "n_words": pa.int32(),
        "reasoning": pa.large_string(),
        "finish_reason": pa.string(),
        "truncated": pa.bool_(),
        "other_prompt": pa.bool_(),
        "changed": pa.bool_(),
        "alteration": pa.large_string(),
        "replies": pa.list_(_REPLY),
    }
)
"""`replies` are the editor's, each with a digest of its prompt."""


def controlled(key: str, control: Control, item: Item, trace: Row, random: Random) -> Done:
    return Done([_row(key, trace, control(trace["reasoning"], item, random))], 0)


def rewritten(key: str, control: Control, item: Item, trace: Row, known: Mapping[str, Answer], editor: Editor) -> Done:
    """The editor is asked only what is not `known`, by the digest of the prompt. A rewrite that fails has no text."""
    answers: dict[str, Answer] = {}

    def reply_to(prompt: str) -> str:
        if not isinstance(prompt, str):
            raise TypeError(f"`ask` takes a text, not {type(prompt).__name__}")
        digest = fingerprint(prompt)
        answer = answers[digest] = answers.get(digest) or known.get(digest) or editor(prompt)
        if answer.finish_reason != "stop":
            raise NoRewriteError("cut_off" if answer.finish_reason == "length" else answer.finish_reason)
        return answer.text.strip()

    try:
        text = control(trace["reasoning"], item, reply_to)
        if not text.strip() or text.split() == trace["reasoning"].split():
            raise NoRewriteError("unchanged" if text.strip() else "empty")
        row = _row(key, trace, text)
    except NoRewriteError as error:
        last = [*answers.values()][-1].text if answers else None
        row = _row(key, trace, "") | {"finish_reason": error.args[0], "changed": False, "alteration": last}
    replies = [{"prompt": digest, **answer._asdict()} for digest, answer in answers.items()]
    return Done([row | {"replies": replies}], sum(answer.n_tokens for answer in answers.values()))


def as_program(model: Model | HostedModel, function: Callable[[Editor], T]) -> AnyProgram[T]:
    """A function that waits for each reply runs in a thread, so that the engine can batch the asks of many."""
    prompts, answers, result, turn = SimpleQueue[str | None](), SimpleQueue[Answer](), Future[T](), Lock()

    def editor(prompt: str) -> Answer:
        with turn:
            prompts.put(prompt)
            return answers.get()

    def call() -> None:
        try:
            result.set_result(function(editor))
        except BaseException as error:
            result.set_exception(error)
        prompts.put(None)

    Thread(target=call, daemon=True).start()
    while (prompt := prompts.get()) is not None:
        answers.put((yield from ask(model, prompt)))
    return result.result()


def _row(key: str, trace: Row, text: str) -> Row:
    kept = {name: trace[name] for name in ("finish_reason", "truncated", "other_prompt")}
    return {"key": key, **text_columns(text), **kept, "changed": text.strip() != trace["reasoning"].strip()}
