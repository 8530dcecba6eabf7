"""Fetches ChaosNLI once, and trusts a file only by its hash."""

import hashlib
import logging
import os
from pathlib import Path

from hlv_assets.errors import HlvError
from hlv_assets.files.text import MIB, reading
from hlv_assets.files.write import atomic

log = logging.getLogger(__name__)

# A copy of version 1.0 at a fixed commit, because the official link is reported dead.
BASE_URL = (
    "https://raw.githubusercontent.com/jsbaan/calibration-on-disagreement-data/"
    "990e81cacadac5d0268160d1c02bad19d4ddb9a3/data/chaosNLI_v1.0"
)
FILES = {
    "snli": ("chaosNLI_snli.jsonl", "99f9015ddda7d85f66a087452bc30d53974314fe27e7d589e2f41ad44bd509c1"),
    "mnli": ("chaosNLI_mnli_m.jsonl", "8eb49b589488e7b1a9ec95fb8a864bd50f0509b4f808eed0aed3f8167617664d"),
    "anli": ("chaosNLI_alphanli.jsonl", "f55817ecc11a02ba3030cd7d2c567d23843456809020723abad53f4fde024c9e"),
}
MAX_BYTES = 8 * MIB
TERMS = (
    "ChaosNLI (Nie, Zhou and Bansal 2020) is licensed CC BY-NC 4.0: credit its authors, and use it non-commercially."
)


def chaosnli_file(name: str) -> Path:
    """The cached file. One that is missing or damaged is downloaded."""
    filename, digest = FILES[name]
    path = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hlv-assets" / "chaosnli" / filename
    with reading(path):
        if path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == digest:
            return path
    url = f"{(os.environ.get('HLV_CHAOSNLI_URL') or BASE_URL).rstrip('/')}/{filename}"
    advice = f"Get {filename} another way and set `datasets.{name}.path`, or point HLV_CHAOSNLI_URL at a mirror."
    log.warning("Downloading %s to %s. %s", filename, path.parent, TERMS)
    content = _fetch(url, advice)
    if hashlib.sha256(content).hexdigest() != digest:
        raise HlvError(f"{url} is not ChaosNLI 1.0: its SHA-256 is not {digest}. {advice}")
    with atomic(path) as temporary:
        temporary.write_bytes(content)
    return path


def _fetch(url: str, advice: str) -> bytes:
    import httpx

    content = b""
    try:
        with httpx.stream("GET", url, follow_redirects=True, timeout=30) as response:
            if not response.is_success:
                raise HlvError(f"Cannot download {url}: the server answered {response.status_code}. {advice}")
            for block in response.iter_bytes(MIB):
                content += block
                if len(content) > MAX_BYTES:
                    break  # Far longer than any of the files, so the hash refuses it.
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise HlvError(f"Cannot download {url}: {error}. {advice}") from None
    return content
