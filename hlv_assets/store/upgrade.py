"""What has to be done once to a store that an earlier release wrote."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from hlv_assets.config.launch import deciding_args
from hlv_assets.config.secrets import masked
from hlv_assets.errors import HlvError
from hlv_assets.store.layout import Layout, read_json, write_json
from hlv_assets.store.shard_set import ShardSet

_CLEANERS: dict[str, Any] = {"server.launch.args": deciding_args, "server.extra_body": masked}


def as_written_now(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of a stored set, as they are written now."""
    cleaned = {name: _CLEANERS[name](value) if name in _CLEANERS else value for name, value in settings.items()}
    if cleaned.get("backend") == "openai" and "revision" in cleaned:
        cleaned["revision"] = None  # It was that of a local model of the same name.
    return {name: value for name, value in cleaned.items() if value or name not in _CLEANERS}


def upgrade(layout: Layout) -> None:
    """Do the steps that a store has not had yet. Each can be interrupted and repeated."""
    path = layout.store / "upgrades.json"
    done = read_json(path, "Delete it.").get("done", [])
    if not layout.store.exists() or not (left := [name for name in _STEPS if name not in done]):
        return
    for name in left:
        _STEPS[name](layout)
    with suppress(HlvError):  # A store that cannot be written still opens.
        write_json(path, {"done": [*done, *left]})


def _file_anew(layout: Layout) -> None:
    """File anew the work that was stored under an API key, or a value that decides nothing. Old labels go last."""
    for old in ShardSet.all(layout.shards):
        if (settings := as_written_now(old.settings)) != old.settings:
            with old.undisturbed():
                old.move_all(ShardSet(layout.shards, old.kind, settings))


_STEPS = {"remove keys and what decides nothing": _file_anew}
