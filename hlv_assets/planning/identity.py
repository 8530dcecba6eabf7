"""Which weights an alias stands for. `hlv.lock` pins them, so that no upstream push starts work unasked."""

from __future__ import annotations

import hashlib
import logging
import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hlv_assets.config.models import ModelConfig
from hlv_assets.engine.devices import default_dtype, visible_gpus
from hlv_assets.engine.spec import ModelSpec
from hlv_assets.errors import HlvError
from hlv_assets.hashing import fingerprint
from hlv_assets.store.layout import read_json, write_json
from hlv_assets.store.locks import locked

if TYPE_CHECKING:
    from hlv_assets.planning.project import Project

log = logging.getLogger(__name__)

HARMLESS = {"device_map", "gpus", "replicas", "batch_tokens", "batch_size", "cache_dir", "trust_remote_code"}
"""Settings that change no result. Every other one is in the fingerprint, so a new setting is safe by default."""

_NOT_THE_MODEL = ("readme", "license", "licence", "notice", "optimizer", "scheduler", "rng_state", "train")


@dataclass(frozen=True)
class Identity:
    """A model's settings, with its revision and dtype resolved. They are None until its first use."""

    alias: str
    config: ModelConfig
    folder: Path | None
    revision: str | None
    dtype: str | None

    def settings(self, unused: Collection[str] = ()) -> dict[str, Any]:
        """All that decides this model's results in a role that ignores the `unused` settings."""
        server = self.config.server
        return self.config.model_dump(exclude={*HARMLESS, *unused, "server"}, exclude_defaults=True) | {
            "checkpoint": None if self.folder else self.config.checkpoint,
            "revision": self.revision,
            "dtype": self.dtype,
            "backend": self.config.backend,
            "served_as": server and server.model,
        }

    def spec(self, root: Path) -> ModelSpec:
        cache_dir = self.config.cache_dir and str(root / Path(self.config.cache_dir).expanduser())
        where = {"checkpoint": str(self.folder), "revision": None} if self.folder else {"revision": self.revision}
        return self.config.spec(dtype=self.dtype or "auto", cache_dir=cache_dir, **where)


def identify(project: Project, alias: str) -> Identity:
    """What is known of a model without the network."""
    config = project.config.models[alias]
    pinned = _read_pins(project).get(_pin_name(config), {})
    dtype = None if config.server else pinned.get("dtype") if config.dtype == "auto" else config.dtype
    folder = None if config.hosted else project.layout.root / Path(config.checkpoint).expanduser()
    if folder and (digest := _folder_digest(project, config.checkpoint, folder)):
        return Identity(alias, config, folder, digest, dtype)
    return Identity(alias, config, None, pinned.get("revision"), dtype)


def pin(project: Project, alias: str, *, runs_here: bool = True) -> Identity:
    """Check that a model can be had, and lock what is still open. Its dtype is left to the machine that runs it."""
    known, root = identify(project, alias), project.layout.root
    config, resolved = known.config, {}
    if config.server and config.server.api_key_env and runs_here and not os.environ.get(config.server.api_key_env):
        raise HlvError(f"models.{alias}.server.api_key_env: the environment has no {config.server.api_key_env}.")
    path = root / Path(config.checkpoint).expanduser()
    if not config.hosted and (known.folder or path.exists() or config.checkpoint.startswith((".", "/", "~"))):
        if not (path / "config.json").is_file():
            raise HlvError(f"models.{alias}.checkpoint: {path} is not a folder with a config.json in it.")
    elif not config.hosted and known.revision is None:
        resolved["revision"] = _hub_commit(known, root)
    if runs_here and not config.server and known.dtype is None:
        resolved["dtype"] = default_dtype(use_gpu=config.gpus > 0)
    if resolved:
        with locked(project.layout.locks / "pins.lock"):
            pins, name = _read_pins(project), _pin_name(config)
            write_json(root / "hlv.lock", pins | {name: resolved | pins.get(name, {})})
    return identify(project, alias)


def copies(alias: str, model: ModelConfig) -> int:
    """How many of a model's replicas this machine has GPUs for."""
    gpus = len(visible_gpus())
    if model.server or not model.gpus or not gpus:
        return 1
    if model.gpus > gpus:
        raise HlvError(f"models.{alias}.gpus: asks for {model.gpus} GPUs, but this machine shows {gpus}.")
    return min(model.replicas, gpus // model.gpus)


def _read_pins(project: Project) -> dict[str, dict[str, str]]:
    return read_json(project.layout.root / "hlv.lock", "Restore it, or delete it to lock the newest revisions.")


def _pin_name(config: ModelConfig) -> str:
    return f"{config.checkpoint}@{config.revision}" if config.revision else config.checkpoint


def _hub_commit(model: Identity, root: Path) -> str:
    from huggingface_hub import hf_hub_download

    config = model.config
    try:
        cache_dir = model.spec(root).cache_dir
        path = hf_hub_download(config.checkpoint, "config.json", revision=config.revision, cache_dir=cache_dir)
    except Exception as error:  # The hub's client raises OS, value and HTTP errors.
        raise HlvError(
            f"models.{model.alias}.checkpoint: '{config.checkpoint}' is not a folder, and the hub did not give it "
            f"({str(error).strip().splitlines()[0]}). Check the name and the revision; a gated model needs HF_TOKEN."
        ) from None
    return Path(path).parent.name


def _folder_digest(project: Project, checkpoint: str, folder: Path) -> str | None:
    """A digest of a folder's content. A folder that is gone keeps its last one, so that its results stay."""
    cache = project.layout.store / "folders" / f"{fingerprint(checkpoint)}.json"
    files = read_json(cache, "Delete it.")
    if (folder / "config.json").is_file():
        paths = [*folder.iterdir(), *folder.glob("additional_chat_templates/*")]
        paths = [p for p in paths if p.is_file() and not p.name.lower().startswith((".", *_NOT_THE_MODEL))]
        files = {path.name: files[path.name] for path in paths if path.name in files}
        for path in paths:
            stamp = [path.stat().st_size, path.stat().st_mtime_ns]
            if files.get(path.name, [])[:2] != stamp:
                if stamp[0] > 1 << 30:
                    log.info(f"Taking the checksum of {path}")
                with path.open("rb") as file:
                    files[path.name] = [*stamp, hashlib.file_digest(file, "sha256").hexdigest()]
                with suppress(HlvError):
                    write_json(cache, files)
    return fingerprint({name: entry[2] for name, entry in files.items()}) if files else None
