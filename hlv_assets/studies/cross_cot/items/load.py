"""Finds a dataset's file, and takes its seeded sample."""

import json
import logging
from functools import lru_cache
from itertools import zip_longest
from pathlib import Path

from hlv_assets.errors import HlvError
from hlv_assets.files.records import Record
from hlv_assets.hashing import fingerprint
from hlv_assets.store.layout import Layout
from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.cross_cot.items.build import NO_PROMPT, Naming, build_items, expected_columns
from hlv_assets.studies.cross_cot.items.config import CHAOSNLI, DatasetConfig, canonical_name
from hlv_assets.studies.cross_cot.items.download import chaosnli_file
from hlv_assets.studies.cross_cot.items.exports import as_table
from hlv_assets.studies.cross_cot.items.ids import naming_in
from hlv_assets.work.data_files import content_of, locate

log = logging.getLogger(__name__)

DEMO_FILE = Path(__file__).parent / "data" / "demo.jsonl"


def load_items(name: str, config: DatasetConfig, root: Path | Layout) -> list[Item]:
    """The sample. An item's place depends only on the seed and its id, so a larger limit extends the list."""
    return _named_sample(name, config, root)[1]


def read_items(name: str, config: DatasetConfig, root: Path | Layout) -> list[Item]:
    """Every item, in the file's order."""
    naming = _named_sample(name, config, root)[0] if isinstance(root, Layout) else None
    return _read(name, *_locate(canonical_name(name), config, root), naming)


def sample(items: list[Item], config: DatasetConfig) -> list[Item]:
    """Labelled items and others are sampled apart and take turns, so adding the latter changes no score."""
    ordered = sorted(items, key=lambda item: fingerprint(config.seed, item.uid))
    kinds = ([item for item in ordered if bool(item.label_dist) == kind][: config.limit] for kind in (True, False))
    return [item for turn in zip_longest(*kinds) for item in turn if item]


def _named_sample(name: str, config: DatasetConfig, root: Path | Layout) -> tuple[Naming | None, list[Item]]:
    """Only a project's `Layout` remembers the ids of a file that has none."""
    path, config = _locate(canonical_name(name), config, root)
    content, settings = content_of(path), config.model_dump_json()

    own = Naming("fields", config.prompt, config.options)

    def load(naming: Naming) -> list[Item]:
        return list(_sample(name, settings, json.dumps(naming), path, content))

    if not ((items := load(own))[0].has_made_id and isinstance(root, Layout)):
        return None, items
    naming = naming_in(root, canonical_name(name), config, load)
    return naming, load(naming)


@lru_cache(maxsize=64)
def _sample(name: str, settings: str, naming: str, path: Path, _content: bytes) -> list[Item]:
    config, named_by = DatasetConfig.model_validate_json(settings), json.loads(naming)
    return sample(_read(name, path, config, Naming(*named_by)), config)


def _locate(name: str, config: DatasetConfig, root: Path | Layout) -> tuple[Path, DatasetConfig]:
    if config.path:
        return locate(config.path, root), config
    if config.format == "demo" or (name == "demo" and config.format is None):
        return DEMO_FILE, config.model_copy(update={"format": "demo", "label_origin": "model"})
    if name in CHAOSNLI and config.format in (None, "chaosnli"):
        return chaosnli_file(name), config
    raise HlvError(f"datasets.{name}: set `path`. Only ChaosNLI's snli, mnli and anli, and demo, come without one.")


def _read(name: str, path: Path, config: DatasetConfig, naming: Naming | None) -> list[Item]:
    name = canonical_name(name)
    records, config = as_table(config.read(path, expected_columns(config)), config)
    return build_items(name, config, _own_records(name, records), naming)


def items_to_score(name: str, records: list[Record], config: DatasetConfig) -> list[Item]:
    """Items that no model will read need no prompt, so their file may hold just ids and labels."""
    records, config = as_table(records, config)
    try:
        return build_items(name, config, records, are_read=False)
    except HlvError:
        return build_items(name, config.model_copy(update={"prompt": NO_PROMPT}), records, are_read=False)


def _own_records(name: str, records: list[Record]) -> list[Record]:
    """From a file whose `dataset` field names this dataset among others, only this one's records."""
    own = [record for record in records if canonical_name(str(record.get("dataset") or name)) == name]
    if len(own) == len(records) or not any(record.has("dataset") for record in own):
        return records
    log.info("%s: %d of the file's %d records are of this dataset.", name, len(own), len(records))
    return own
