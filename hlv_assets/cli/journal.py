"""What `hlv generate` and `hlv trace` have done so far, kept beside their output until that is written."""

import json
import logging
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import BinaryIO

from hlv_assets.engine.devices import default_dtype
from hlv_assets.engine.drafts import Drafts
from hlv_assets.engine.model import Model
from hlv_assets.engine.spec import ModelSpec
from hlv_assets.files.write import prepare
from hlv_assets.hashing import fingerprint
from hlv_assets.store.rows import Row
from hlv_assets.work.models.checkpoint_files import files_in_use, list_files

log = logging.getLogger(__name__)


@dataclass
class Journal:
    """Results by key, and a model that resumes its unfinished ones."""

    model: Model
    _file: BinaryIO
    _places: dict[str, int]

    def __contains__(self, key: str) -> bool:
        return key in self._places

    def __getitem__(self, key: str) -> Row:
        self._file.seek(self._places[key])
        return json.loads(self._file.readline())["result"]

    def add(self, key: str, result: Row) -> None:
        self._places[key] = self._file.seek(0, 2)
        self._file.write(json.dumps({"key": key, "result": result}).encode() + b"\n")
        self._file.flush()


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
    own = folder / fingerprint(_identity(model.spec), settings)
    own.mkdir(exist_ok=True)
    with (own / "finished.jsonl").open("a+b") as file, Drafts(own) as drafts:
        file.seek(0)
        places, end = {}, 0
        with suppress(ValueError):  # A kill can cut the last line short.
            for line in file:
                if line.endswith(b"\n"):
                    places[json.loads(line)["key"]] = end
                    end += len(line)
        file.truncate(end)
        if places:
            log.info(f"Resuming: {len(places):,} results are already in {folder}.")
        yield Journal(drafts.attach(model), file, places)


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
