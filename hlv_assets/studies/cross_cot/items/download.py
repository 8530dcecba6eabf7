"""Fetches ChaosNLI once, and trusts a file only by its hash."""

import logging
import os
from pathlib import Path

from hlv_assets.errors import HlvError
from hlv_assets.store.layout import cache_folder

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
TERMS = (
    "ChaosNLI (Nie, Zhou and Bansal 2020) is licensed CC BY-NC 4.0: credit its authors, and use it non-commercially."
)


def chaosnli_file(name: str) -> Path:
    """The cached file. One that is missing or damaged is downloaded."""
    import pooch

    filename, digest = FILES[name]
    folder = cache_folder() / "chaosnli"
    url = f"{(os.environ.get('HLV_CHAOSNLI_URL') or BASE_URL).rstrip('/')}/{filename}"
    if not (folder / filename).exists():
        log.warning("Downloading %s to %s. %s", filename, folder, TERMS)
    pooch.get_logger().setLevel(logging.WARNING)
    try:
        return Path(pooch.retrieve(url, f"sha256:{digest}", filename, folder))
    except (OSError, ValueError) as error:
        raise HlvError(
            f"Cannot download {url}: {error} Get {filename} another way and set `datasets.{name}.path`, "
            "or point HLV_CHAOSNLI_URL at a mirror."
        ) from None
