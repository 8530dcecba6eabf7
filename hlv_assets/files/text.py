"""Text files in the encodings that editors and spreadsheets save, plain or compressed with gzip."""

import gzip
import io
import logging
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, cast

from charset_normalizer import from_bytes

from hlv_assets.errors import HlvError

log = logging.getLogger(__name__)

MIB = 2**20
MAX_TEXT_BYTES = 16 * MIB
MAX_LINE_CHARS = 256 * MIB
SAMPLE_BYTES = 32 * MIB
ENCODINGS = {"utf_8": 0, "utf_16": 0, "utf_32": 0, "cp1252": 1, "utf_16_le": 2, "utf_16_be": 2}
"""With their ranks where several fit. Unranked, `£5 or €6` in UTF-8 passes for Windows-1252."""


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
    text = io.StringIO("".join(read_lines(path, encoding_of(path))), newline=None).read()
    if (at := text.find("\0")) >= 0:
        raise nul_error(path, text.count("\n", 0, at) + 1)
    return text


def read_lines(path: Path, encoding: str) -> Iterator[str]:
    """A file's lines with their own ends. A line loses its byte-order mark, which joined files have midway."""
    with reading(path), io.TextIOWrapper(_open(path), encoding, newline="") as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE_CHARS + 1), ""), 1):
            if len(line) > MAX_LINE_CHARS:
                raise HlvError(
                    f"{path}:{number}: the line is longer than the limit of {MAX_LINE_CHARS:,} characters. "
                    "Put each record on a line of its own."
                )
            yield line.lstrip("\ufeff")


def nul_error(path: Path, line: int) -> HlvError:
    return HlvError(f"{path}:{line}: holds a NUL character, so the file is damaged or not text. Save it again.")


def encoding_of(path: Path) -> str:
    """The encoding of the file's start, since a file of traces may not fit in memory."""
    with reading(path), _open(path) as file:
        sample = file.read(SAMPLE_BYTES)
        if rest := file.readline(MAX_LINE_CHARS):  # The sample ends with a line, and on a whole character.
            sample += rest + bytes(-len(rest) % 4)
    decodable = from_bytes(sample, cp_isolation=list(ENCODINGS), threshold=3, preemptive_behaviour=False)
    fitting = (
        each for each in decodable if each.chaos < 1 or each.encoding == "utf_8"
    )  # It is rarely valid by chance.
    if not (found := min(fitting, key=lambda each: ENCODINGS[each.encoding], default=None)):
        raise HlvError(f"{path}: is not text in UTF-8, UTF-16 or Windows-1252. Save the file as UTF-8.")
    if found.encoding != "utf_8" and not found.bom:
        log.warning("%s: not UTF-8, so the file is read as %s. Check its accents.", path, found.encoding)
    return found.encoding


def _open(path: Path) -> IO[bytes]:
    return cast(IO[bytes], gzip.open(path)) if path.suffix.lower() == ".gz" else path.open("rb")
