"""Text files in the encodings that editors and spreadsheets save."""

import codecs
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from hlv_assets.errors import HlvError

log = logging.getLogger(__name__)

MIB = 2**20
MAX_TEXT_BYTES = 16 * MIB
MAX_LINE_CHARS = 256 * MIB

# UTF-32 comes first, because its little-endian mark starts with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_NOT_TEXT = {
    b"PK\x03\x04": "an Excel workbook or a zip archive. Save the sheet as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. Save the sheet as CSV",
    b"\x1f\x8b": "compressed with gzip. Unpack it",
    b"version https://git-lfs": "a Git LFS pointer. Fetch the real file with `git lfs pull`",
}
# Western text has none of these: a UTF-8 sequence, a run of non-ASCII bytes as other scripts have,
# or a byte that is rare or undefined in Windows-1252 but a common letter in Mac and DOS encodings.
_NOT_WESTERN = re.compile(
    rb"[\xc2-\xc5][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\x80-\xff]{4}|[\x81-\x83\x86-\x8a\x8d-\x90\x9a\x9d\x9f]"
)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn the system's refusal to read a file into a message."""
    try:
        yield
    except FileNotFoundError:
        raise HlvError(f"{path}: no such file. Check the path.") from None
    except OSError as error:
        raise HlvError(f"{path}: cannot be read ({error.strerror or error}).") from None


def check_size(path: Path, max_bytes: int) -> None:
    """Refuse what is not a plain file of a readable size, without opening it."""
    with reading(path):
        size = path.stat().st_size
    if not path.is_file():
        raise HlvError(f"{path}: is {'a folder' if path.is_dir() else 'not a plain file'}. Give the path of a file.")
    if size > max_bytes:
        raise HlvError(f"{path}: is larger than {max_bytes // MIB:,} MiB, the limit for this kind of file. Split it.")


def read_text(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """A file's text, without a byte-order mark and with `\\n` as the line end."""
    path = Path(path)
    check_size(path, max_bytes)
    with reading(path), path.open(encoding=detect_encoding(path)) as file:
        text = file.read().lstrip("\ufeff")
    if (at := text.find("\0")) >= 0:
        raise nul_error(path, text.count("\n", 0, at) + 1)
    return text


def read_lines(path: Path, encoding: str) -> Iterator[str]:
    """A file's lines with their own ends. A line loses its byte-order mark, which joined files have midway."""
    with reading(path), path.open(encoding=encoding, newline="") as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE_CHARS + 1), ""), 1):
            if len(line) > MAX_LINE_CHARS:
                raise HlvError(
                    f"{path}:{number}: the line is longer than the limit of {MAX_LINE_CHARS:,} characters. "
                    "Put each record on a line of its own."
                )
            yield line.lstrip("\ufeff")


def nul_error(path: Path, line: int) -> HlvError:
    return HlvError(f"{path}:{line}: holds a NUL character, so the file is damaged or not text. Save it again.")


def detect_encoding(path: Path) -> str:
    """An encoding in which the whole file can be read."""
    with reading(path):
        with path.open("rb") as file:
            head = file.read(4096)
        for magic, what in _NOT_TEXT.items():
            if head.startswith(magic):
                raise HlvError(f"{path}: is {what}.")
        encoding = _unicode_encoding(head)
        line = _first_undecodable_line(path, encoding)
        if line is None:
            return encoding
        if encoding == "utf-8" and not any(map(_NOT_WESTERN.search, _blocks(path))):
            log.warning("%s:%d: not UTF-8, so the file is read as Windows-1252. Check its accents.", path, line)
            return "cp1252"
    raise HlvError(f"{path}:{line}: is not valid {encoding.upper()} text. Save the file as UTF-8.")


def _unicode_encoding(head: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows in the zero byte that stands on one side of each ASCII character.
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if abs(odd - even) > max(len(head) // 32, min(even, odd), 1):
        return "utf-16-le" if odd > even else "utf-16-be"
    return "utf-8"


def _blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(partial(file.read, MIB), b"")


def _first_undecodable_line(path: Path, encoding: str) -> int | None:
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    try:
        for block in _blocks(path):
            line += decoder.decode(block).count("\n")
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        return line + error.object[: error.start].count(b"\n")
    return None
