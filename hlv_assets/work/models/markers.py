"""How a model's reasoning markers enter its fingerprints.

Work under the markers that a model first had in a project has none in its fingerprint. Any others are in it, whether
a setting names them or a later detector finds them. So work goes stale when its markers change, and only then.
"""

import inspect
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from hlv_assets.engine import detection, markers, template
from hlv_assets.engine.chat import ChatFormat
from hlv_assets.engine.spec import Markers, ModelSpec
from hlv_assets.errors import HlvError
from hlv_assets.hashing import fingerprint
from hlv_assets.store.layout import Layout, read_json, write_json
from hlv_assets.store.shard_set import ShardSet
from hlv_assets.store.shards import shard_paths

MARKER_SETTINGS = ("template", "markers")

_UNKNOWN = "unknown"
_unloadable: set[Path] = set()


@dataclass(frozen=True)
class MarkerNotes:
    """What a store knows of the markers of one checkpoint, under one system prompt and set of template arguments."""

    layout: Layout
    spec: ModelSpec
    revision: str

    def settings(self, written: dict[str, Any]) -> dict[str, Any]:
        """The markers' part of a fingerprint. `written` has the settings `template` and `markers`, if they are set."""
        if written and self._sets(written):
            return written
        if not self._detected.exists() and (self._first.exists() or self._unmarked_shards()):
            self._detect()
        if not self._first.exists():
            return written
        first = _read(self._first)
        detected = _read(self._detected) if self._detected.exists() else first
        now = _as_json(markers.choose_markers(self.spec, None)) if written else detected
        return {} if now == first else written or {"detected_markers": now}

    def note(self, chat: ChatFormat) -> None:
        """Record what is detected. Call it before a model stores work that has no markers in its fingerprint."""
        if not self._first.exists():
            shards = self._unmarked_shards()
            is_known = chat.detected == chat.by_mention or _postdate_the_rule_of_mention(shards)
            write_json(self._first, {"markers": _as_json(chat.detected) if is_known or not shards else _UNKNOWN})
        if not self._detected.exists():
            write_json(self._detected, {"markers": _as_json(chat.detected)})

    def _detect(self) -> None:
        """Planning runs none of a checkpoint's code. Without its tokenizer, stored work stays as current as it was."""
        if self.layout.read_only or self._detected in _unloadable or not self._has_tokenizer():
            return
        try:
            self.note(ChatFormat.load(replace(self.spec, trust_remote_code=False)))
        except HlvError:
            _unloadable.add(self._detected)

    def _has_tokenizer(self) -> bool:
        name, spec = "tokenizer_config.json", self.spec
        if not spec.revision:
            return Path(spec.checkpoint, name).exists()

        from huggingface_hub import try_to_load_from_cache

        return isinstance(try_to_load_from_cache(spec.checkpoint, name, spec.cache_dir, spec.revision), str)

    def _sets(self, written: dict[str, Any]) -> list[ShardSet]:
        """The model's stored sets that have these marker settings, and no others."""
        wanted = {
            **dict.fromkeys((*MARKER_SETTINGS, "detected_markers")),
            **written,
            "revision": self.revision,
            "system_prompt": self.spec.system_prompt,
            "template_args": self.spec.template_args or None,
        }
        sets = ShardSet.all(self.layout.shards)
        return [each for each in sets if all(each.settings.get(name) == value for name, value in wanted.items())]

    def _unmarked_shards(self) -> list[Path]:
        return [path for each in self._sets({}) for path in shard_paths(each.folder)]

    @property
    def _first(self) -> Path:
        name = fingerprint(self.revision, self.spec.system_prompt, self.spec.template_args)
        return self.layout.markers / f"{name}.json"

    @property
    def _detected(self) -> Path:
        return self._first.with_stem(f"{self._first.stem}-{_detector_version()}")


def _postdate_the_rule_of_mention(shards: list[Path]) -> bool:
    """Shards do not name their release, but readings have had top tokens since that rule was replaced."""
    readings = [path for path in shards if path.parts[-3] == "logits"]
    return bool(readings) and all("top_tokens" in pq.read_schema(path).names for path in readings)


@cache
def _detector_version() -> str:
    return fingerprint([inspect.getsource(module) for module in (detection, markers, template)])[:16]


def _as_json(pair: Markers | None) -> dict[str, str] | None:
    return asdict(pair) if pair else None


def _read(path: Path) -> Any:
    return read_json(path, "Restore it, or delete it to have the markers detected again.")["markers"]
