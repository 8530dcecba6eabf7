"""Finds a dataset's file, and takes its seeded sample."""

import logging
from pathlib import Path

from hlv_assets.config.datasets import CHAOSNLI, DatasetConfig, canonical_name
from hlv_assets.cross_cot.datasets.build import build_items, expected_columns
from hlv_assets.cross_cot.datasets.download import chaosnli_file
from hlv_assets.cross_cot.items import Item
from hlv_assets.errors import HlvError
from hlv_assets.files.records import Record, read_records
from hlv_assets.hashing import fingerprint

log = logging.getLogger(__name__)

DEMO_FILE = Path(__file__).parent / "data" / "demo.jsonl"


def load_items(name: str, config: DatasetConfig, root: Path) -> list[Item]:
    """The sample. An item's place depends only on the seed and its id, so a larger limit extends the list."""
    items = sorted(read_items(name, config, root), key=lambda item: fingerprint(config.seed, item.uid))
    return items[: config.limit]


def read_items(name: str, config: DatasetConfig, root: Path) -> list[Item]:
    """Every item, in the file's order."""
    name = canonical_name(name)
    if config.path:
        path = Path(root) / Path(config.path).expanduser()
    elif config.format == "demo" or (name == "demo" and config.format is None):
        path, config = DEMO_FILE, config.model_copy(update={"format": "demo", "label_origin": "model"})
    elif name in CHAOSNLI and config.format in (None, "chaosnli"):
        path = chaosnli_file(name)
    else:
        raise HlvError(f"datasets.{name}: set `path`. Only ChaosNLI's snli, mnli and anli, and demo, come without one.")
    return build_items(name, config, _own_records(name, read_records(path, expected_columns(config))))


def _own_records(name: str, records: list[Record]) -> list[Record]:
    """From a file whose `dataset` field names this dataset among others, only this one's records."""
    own = [record for record in records if canonical_name(str(record.get("dataset") or name)) == name]
    if len(own) == len(records) or not any(record.has("dataset") for record in own):
        return records
    log.info("%s: %d of the file's %d records are of this dataset.", name, len(own), len(records))
    return own
