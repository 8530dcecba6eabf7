"""Text files, plain or compressed with gzip."""

import gzip
import io
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import cast

from hlv_assets.errors import HlvError

MIB = 2**20
MAX_TEXT_BYTES = 16 * MIB
MAX_LINE_CHARS = 256 * MIB

_NAME_THE_ENCODING = (
    "Save the file as UTF-8, or name its encoding in the setting `encoding` or with --encoding. "
    "Excel's CSV is cp1252 in Western Europe and the Americas"
)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a failure to read a file into a message."""
    try:
        yield
    except FileNotFoundError:
        raise HlvError(f"{path}: no such file. Check the path.") from None
    except (OSError, EOFError, zlib.error, UnicodeError) as error:
        raise HlvError(f"{path}: cannot be read ({getattr(error, 'strerror', None) or error}).") from None


def check_size(path: Path, max_bytes: int) -> None:
    """Refuse what is not a plain file of a readable size, without opening it."""
    with reading(path):
        size = path.stat().st_size
    if not path.is_file():
        raise HlvError(f"{path}: is {'a folder' if path.is_dir() else 'not a plain file'}. Give the path of a file.")
    if size > max_bytes:
        raise HlvError(f"{path}: is larger than {max_bytes // MIB:,} MiB, the limit for this kind of file. Split it.")


def read_text(path: Path) -> str:
    """A file's text, without a byte-order mark and with `\\n` as the line end."""
    check_size(path := Path(path), MAX_TEXT_BYTES)
    text = io.StringIO("".join(read_lines(path, None, "Save the file as UTF-8")), newline=None).read()
    if (at := text.find("\0")) >= 0:
        raise nul_error(path, text.count("\n", 0, at) + 1)
    return text


def read_lines(path: Path, encoding: str | None, remedy: str = _NAME_THE_ENCODING) -> Iterator[str]:
    """A file's lines with their own ends. A line loses its byte-order mark, which joined files have midway.

    Unicode's encodings show in a file's first bytes. No other does, so it has to be named.
    """
    with reading(path), _open(path) as raw:
        encoding, number = encoding or json.detect_encoding(raw.peek(4)), 0
        file = io.TextIOWrapper(raw, encoding, newline="")
        try:
            for number, line in enumerate(iter(partial(file.readline, MAX_LINE_CHARS + 1), ""), 1):
                if len(line) > MAX_LINE_CHARS:
                    raise HlvError(
                        f"{path}:{number}: the line is longer than the limit of {MAX_LINE_CHARS:,} characters. "
                        "Put each record on a line of its own."
                    )
                yield line.lstrip("\ufeff")
        except UnicodeDecodeError as error:
            number += 1 + error.object.count(b"\n", 0, error.start)
            raise HlvError(f"{path}:{number}: is not text in the encoding {encoding}. {remedy}.") from None


def known_encoding(name: str) -> str:
    """Validate the name of an encoding."""
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"'{name}' is no encoding that Python knows, such as cp1252 or gbk") from None
    return name


def nul_error(path: Path, line: int) -> HlvError:
    return HlvError(f"{path}:{line}: holds a NUL character, so the file is damaged or not text. Save it again.")


def _open(path: Path) -> io.BufferedReader:
    return cast(io.BufferedReader, gzip.open(path)) if path.suffix.lower() == ".gz" else path.open("rb")
