"""Files anew the work that an earlier release stored under settings with a key in them."""

from collections.abc import Mapping
from typing import Any

from hlv_assets.config.launch import shareable_args
from hlv_assets.config.secrets import masked
from hlv_assets.store.layout import Layout
from hlv_assets.store.shard_set import ShardSet

_CLEANERS: dict[str, Any] = {"server.launch.args": shareable_args, "server.extra_body": masked}


def without_keys(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of a stored set, as they are written now."""
    cleaned = {name: _CLEANERS[name](value) if name in _CLEANERS else value for name, value in settings.items()}
    return {name: value for name, value in cleaned.items() if value or name not in _CLEANERS}


def remove_keys(layout: Layout) -> None:
    """It can be interrupted and repeated: a set's old label goes last."""
    for old in ShardSet.all(layout.shards):
        if (settings := without_keys(old.settings)) != old.settings:
            with old.undisturbed():
                old.move_all(ShardSet(layout.shards, old.kind, settings))
