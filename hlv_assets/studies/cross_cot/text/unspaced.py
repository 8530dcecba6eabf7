"""Scripts that put no spaces between words. Under the method `token`, each of their characters counts as a word."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq

from hlv_assets.errors import HlvError
from hlv_assets.files.write import write_file
from hlv_assets.store.layout import Layout

_SCRIPTS = {
    "Thai and Lao": "\u0e00-\u0eff",
    "Tibetan": "\u0f00-\u0fff",
    "Burmese": "\u1000-\u109f",
    "Khmer": "\u1780-\u17ff",
    "kana": "\u3040-\u30ff\uff66-\uff9f",
    "Chinese": "\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af",
}
_RANGES = "".join(_SCRIPTS.values())
CHARACTER = re.compile(f"[{_RANGES}]")

WORD_BREAK = re.compile(rf"(?<=\S)(?=[{_RANGES}])(?=\w)|(?<=[{_RANGES}])(?=\w)")
"""Where a word ends with no space after it. Vowel signs and punctuation stay with the character before them."""


def stored_counts(layout: Layout, paths: Iterable[Path]) -> Mapping[str, int]:
    """The number of such characters in the stored traces that have any, by the digest of their text.

    Planning reads no trace, so each of these files of traces is searched once, and what it had is cached.
    """
    cache, searched, counts = layout.store / "unspaced.cache", list[str](), dict[str, int]()
    with suppress(OSError, ValueError):
        searched, counts = json.loads(cache.read_bytes())
    known = set(searched)
    if new := [path for path in paths if path.name not in known]:
        for path in new:
            counts |= _counts_in(path)
        if not layout.read_only:
            with suppress(HlvError):  # A store that cannot be written still opens.
                write_file(cache, json.dumps([[*searched, *(path.name for path in new)], counts]))
    return counts


def _counts_in(path: Path) -> dict[str, int]:
    found: dict[str, int] = {}
    with pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
        for batch in file.iter_batches(64, columns=["digest", "reasoning"]):
            other = batch.filter(pc.invert(pc.string_is_ascii(batch["reasoning"])))
            counts = pc.count_substring_regex(other["reasoning"], CHARACTER.pattern).to_pylist()
            found |= {digest: n for digest, n in zip(other["digest"].to_pylist(), counts, strict=True) if n}
    return found
