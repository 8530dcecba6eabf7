"""What `hlv generate` and `hlv trace` have done so far, kept beside their output until that is written."""

import json
import logging
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from itertools import islice
from pathlib import Path

import pyarrow as pa

from hlv_assets.engine.devices import default_dtype
from hlv_assets.engine.drafts import Drafts
from hlv_assets.engine.model import Model
from hlv_assets.engine.spec import ModelSpec
from hlv_assets.files.write import prepare
from hlv_assets.store.rows import Row
from hlv_assets.store.shard_set import ShardSet
from hlv_assets.store.shards import ShardWriter
from hlv_assets.work.models.checkpoint_files import files_in_use, list_files

log = logging.getLogger(__name__)


_SCHEMA = pa.schema({"key": pa.string(), "result": pa.large_string()})


@dataclass(frozen=True)
class Journal:
    """The keys of the results that were saved earlier, and a model that resumes its unfinished ones."""

    saved: ShardSet
    model: Model
    writer: ShardWriter

    def __contains__(self, key: str) -> bool:
        return key in self.saved.shard_of

    def add(self, key: str, result: Row) -> None:
        self.writer.add([{"key": key, "result": json.dumps(result)}], 0)

    def results(self, keys: Iterable[str]) -> Iterator[Row]:
        """The result of each key, with only a few shards in memory at a time."""
        self.writer.save()
        shards, keys = self.saved.at(self.saved.folder.parents[1]), iter(keys)
        while some := list(islice(keys, 256)):
            found = {row["key"]: row["result"] for row in shards.rows(some, _SCHEMA).to_pylist()}
            yield from (json.loads(found[key]) for key in some)


@contextmanager
def unfinished(output: Path) -> Iterator[Path]:
    """The folder for an output's work in progress. It is deleted if the block succeeds, or leaves nothing in it."""
    target = prepare(output)
    folder = target.with_name(f"{target.name[:200]}.unfinished")
    folder.mkdir(exist_ok=True)
    try:
        yield folder
        shutil.rmtree(folder)
    finally:
        with suppress(OSError):
            folder.rmdir()


@contextmanager
def open_journal(folder: Path, model: Model, *settings: object) -> Iterator[Journal]:
    """Only work of the same model under the same settings is resumed."""
    saved = ShardSet(folder, "results", {"model": _identity(model.spec), "settings": settings})
    if saved.shard_of:
        log.info(f"Resuming: {len(saved.shard_of):,} results are already in {folder}.")
    drafts = Drafts(saved.drafts)
    with ShardWriter(saved.folder, _SCHEMA, {}, drafts.saving) as writer:
        yield Journal(saved, drafts.attach(model), writer)


def _identity(spec: ModelSpec) -> object:
    """The settings that decide a loaded model's output, and its folder's files or its commit on the hub."""
    from huggingface_hub import try_to_load_from_cache

    settings = {name: value for name, value in asdict(spec).items() if name not in ("device_map", "cache_dir")}
    settings["dtype"] = default_dtype() if spec.dtype == "auto" else spec.dtype
    if files := list_files(Path(spec.checkpoint)):
        stats = {name: files[name].stat() for name in files_in_use(files, code=True, gguf=False)}
        return settings | {"checkpoint": {name: (each.st_size, each.st_mtime_ns) for name, each in stats.items()}}
    config = try_to_load_from_cache(spec.checkpoint, "config.json", spec.cache_dir)
    return settings | {"revision": Path(str(config)).parent.name}
