"""Writes files whole or not at all."""

import io
import json
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from decimal import Decimal
from pathlib import Path
from typing import Any, TextIO

from hlv_assets.errors import HlvError
from hlv_assets.files.formulas import guard

# Semicolons and tabs are quoted too: a spreadsheet may split on them, and a formula could start there.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n\0]|\A\s|\s\Z')
_HALF_CHARACTER = re.compile(r"[\ud800-\udfff]")


def whole_characters(text: str) -> str:
    """Text that UTF-8 can hold. JSON can also hold half of an emoji, which becomes a replacement character."""
    return text if text.isascii() else _HALF_CHARACTER.sub("\N{REPLACEMENT CHARACTER}", text)


def prepare(path: Path) -> Path:
    """Refuse a path at which no file can be, and make missing folders. Returns it with its links resolved."""
    with _writing(path):
        if path.exists() and not path.is_file():
            raise HlvError(f"{path}: is {'a folder' if path.is_dir() else 'not a plain file'}. Name a file to write.")
        target = Path(os.path.realpath(path))
        target.parent.mkdir(parents=True, exist_ok=True)
    return target


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A temporary path beside `path`, which takes its place if the block succeeds. Makes missing folders."""
    path = Path(path)
    with _writing(path):
        target = prepare(path)
        temporary = target.with_name(f".{target.name[:50]}.{os.urandom(6).hex()}.tmp")
        try:
            yield temporary
            _sync(temporary)
            with suppress(FileNotFoundError):
                temporary.chmod(target.stat().st_mode)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
        with suppress(OSError):  # Some file systems cannot sync a folder.
            _sync(target.parent)


def write_file(path: Path, content: str | bytes) -> None:
    with atomic(path) as temporary:
        temporary.write_bytes(content.encode() if isinstance(content, str) else content)


def copy_file(source: Path, target: Path) -> None:
    with atomic(target) as temporary:
        shutil.copyfile(source, temporary)


def write_jsonl(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    with _output(path) as file:
        for row in rows:
            file.write(_json(dict(row)) + "\n")


def write_csv(path: Path | None, columns: Sequence[str], rows: Iterable[Sequence[Any] | Mapping[str, Any]]) -> None:
    """Write to standard output if `path` is None. A row is a sequence in the columns' order, or a mapping."""
    with _output(path) as file:
        file.write(_line(columns))
        for row in rows:
            file.write(_line([row.get(column) for column in columns] if isinstance(row, Mapping) else row))


def csv_text(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """What `write_csv` would write."""
    return "".join(map(_line, (columns, *rows)))


@contextmanager
def _output(path: Path | None) -> Iterator[TextIO]:
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper):  # Data is UTF-8 whatever the terminal's locale.
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
        with _writing("standard output"):
            yield sys.stdout
            sys.stdout.flush()
        return
    # An escaped lone surrogate is what JSON expects, and in CSV it is at least visible.
    with (
        atomic(path) as temporary,
        temporary.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        yield file


@contextmanager
def _writing(target: Path | str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # A broken pipe's reader has seen enough, as `head` does. An error without a number is not the
        # system's: a library raised it while it produced the rows.
        if isinstance(error, BrokenPipeError) or error.errno is None:
            raise
        raise HlvError(
            f"{target}: cannot be written ({error.strerror}). Check the free space and the permissions."
        ) from error


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _line(values: Iterable[Any]) -> str:
    cells = ('"' + cell.replace('"', '""') + '"' if _NEEDS_QUOTES.search(cell) else cell for cell in map(_cell, values))
    return (",".join(cells) or '""') + "\n"


def _cell(value: Any) -> str:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if value is None:
        return ""
    if isinstance(value, bool | list | tuple | dict):
        return _json(value)
    return str(value) if isinstance(value, int | float | Decimal) else guard(str(value))


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v))
