"""Keeps the ids of a file that has none, and so its sample, while a project's prompts for it change.

`hlv.lock` records how they were first made. Work that was stored under digests of whole prompts keeps those.
"""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress

from hlv_assets.errors import HlvError
from hlv_assets.store.layout import Layout
from hlv_assets.store.shard_set import ShardSet
from hlv_assets.studies.cross_cot.imports.store import Imports
from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.cross_cot.items.build import Naming
from hlv_assets.studies.cross_cot.items.config import DatasetConfig
from hlv_assets.work.data_files import IDS
from hlv_assets.work.models.identity import add_pins, read_pins


def naming_in(layout: Layout, name: str, config: DatasetConfig, load: Callable[[Naming], Sequence[Item]]) -> Naming:
    """How a project names a dataset's items. `load` gives the sample under a naming."""
    naming, locked = Naming("prompt", config.prompt, config.options), read_pins(layout).get(IDS + name)
    if not has_work_on(layout, load(naming)):
        naming = naming._replace(by="fields")
        if locked:
            with suppress(HlvError):  # The file may have lost a field that the first prompt showed.
                load(first := Naming(*json.loads(locked["made from"])))
                return first
    if not locked and layout.config.exists() and not layout.read_only:
        with suppress(HlvError, OSError):  # A project that cannot be written still opens.
            add_pins(layout, {IDS + name: {"made from": json.dumps(naming, ensure_ascii=False)}})
    return naming


def has_work_on(layout: Layout, items: Sequence[Item]) -> bool:
    """Whether any of the items has a stored trace under its present prompt, or an imported row."""
    keys, uids = {item.trace_key(0) for item in items}, {(item.dataset, item.uid) for item in items}
    if any(not keys.isdisjoint(shards.shard_of) for shards in ShardSet.all(layout.shards, "traces")):
        return True
    return any(slot[:2] in uids for slots in Imports(layout).rows.values() for slot in slots)
