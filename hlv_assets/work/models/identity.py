"""Which weights an alias stands for. `hlv.lock` pins them, so that no upstream push starts work unasked."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any

from hlv_assets.config.affects import affecting
from hlv_assets.config.models import ModelConfig, ServerConfig
from hlv_assets.config.secrets import WITHHELD
from hlv_assets.engine.devices import default_dtype, visible_gpus
from hlv_assets.engine.spec import ModelSpec
from hlv_assets.errors import HlvError
from hlv_assets.hashing import fingerprint
from hlv_assets.store.layout import Layout, read_json, write_json
from hlv_assets.store.locks import locked
from hlv_assets.store.shard_set import ShardSet
from hlv_assets.work.models.checkpoint_files import is_weights
from hlv_assets.work.models.folders import Folder
from hlv_assets.work.models.markers import MARKER_SETTINGS, MarkerNotes
from hlv_assets.work.workspace import Workspace

Pins = dict[str, dict[str, str]]
"""The entries of `hlv.lock`: a checkpoint's `revision` and `dtype`, by its name."""

PROMPTING = {"sampling", "system_prompt", "template_args", "template", "markers", "option_token_ids"}
"""Settings that change what a model is given and how it samples, and need no other load of its weights."""


@dataclass(frozen=True)
class Identity:
    """A model's settings, with its revision and dtype resolved. They are None until its first use.

    `missing` are files that its folder has lost. `markers` is their part of a fingerprint, if not as written.
    """

    alias: str
    config: ModelConfig
    folder: Path | None
    revision: str | None
    dtype: str | None
    missing: tuple[str, ...] = ()
    markers: dict[str, Any] | None = None

    @property
    def is_resolved(self) -> bool:
        """Whether its stored work can be found."""
        return self.config.hosted or bool(self.revision and (self.dtype or self.config.server))

    @property
    def load(self) -> str:
        """Variants of a model that are equal in this can take turns on one load of it."""
        return fingerprint(self.config.model_dump(exclude=PROMPTING), self.revision, self.dtype)

    def check_files(self) -> None:
        """Refuse new work if the folder lacks a file that it needs. A server has weights of its own."""
        if not self.folder:
            return
        if "config.json" in self.missing:
            raise _no_folder(self.alias, self.folder)
        spare = (".bin", ".bin.index.json") if any(self.folder.glob("*.safetensors")) else ()
        needed = [n for n in self.missing if not (is_weights(n) and (self.config.server or n.endswith(spare)))]
        if needed:
            raise HlvError(
                f"models.{self.alias}.checkpoint: {self.folder} no longer has {', '.join(needed)}. "
                "Its stored results stay current. For new work, put that back."
            )

    def settings(self, unused: Collection[str] = ()) -> dict[str, Any]:
        """All that decides this model's results in a kind of work that ignores the `unused` settings."""
        server = self.config.server
        excluded = {*unused, *(() if self.markers is None else MARKER_SETTINGS), "server"}
        return affecting(self.config, "any work", excluded) | {
            **(self.markers or {}),
            "checkpoint": None if self.folder else self.config.checkpoint,
            "revision": self.revision,
            "dtype": self.dtype,
            "backend": self.config.backend,
            "served_as": server and server.model,
            **(server.results_rest_on() if server else {}),
        }

    def marker_notes(self, layout: Layout) -> MarkerNotes | None:
        """None for a hosted API, whose template cannot be seen, and before a model's first use."""
        if self.config.hosted or not self.revision:
            return None
        return MarkerNotes(layout, self.spec(layout.root), self.revision)

    def spec(self, root: Path) -> ModelSpec:
        cache_dir = self.config.cache_dir and str(root / Path(self.config.cache_dir).expanduser())
        where = {"checkpoint": str(self.folder), "revision": None} if self.folder else {"revision": self.revision}
        return self.config.spec(dtype=self.dtype or "auto", cache_dir=cache_dir, **where)


NO_MODEL = Identity("no model", ModelConfig.model_validate({"checkpoint": "none"}), None, "none", "none")
"""Stands in for the model of work that plain code does, and that is stored and resumed all the same."""


def identify(project: Workspace, alias: str, *, reading: bool = False) -> Identity:
    """What is known of a model without the network. With `read_locally`, it is another model when `reading`."""
    written, pins, layout = project.config.models[alias], read_pins(project.layout), project.layout
    config = written.reader if reading else written
    folder = Folder(
        layout, config.checkpoint, gguf=config.backend == "llama.cpp", defer_checksums=project.defer_checksums
    )
    content = None if config.hosted else folder.content()
    pinned = {} if config.hosted else pins.get(pin_name(config), {})
    if content and not config.server and config.dtype == "auto" and "dtype" not in pinned:
        # A folder keeps its dtype when it is moved, or when its path is spelled another way.
        same = (name for name in pins if (layout.root / Path(name).expanduser()).resolve() == folder.path.resolve())
        pinned = next((pins[name] for name in (*same, *folder.other_names()) if "dtype" in pins.get(name, {})), {})
    dtype = None if config.server else pinned.get("dtype") if config.dtype == "auto" else config.dtype
    if content:
        model = Identity(alias, config, folder.path, content.revision, dtype, content.missing)
    else:
        model = Identity(alias, config, None, pinned.get("revision"), dtype)
    if not (notes := model.marker_notes(layout)):
        return model
    return replace(model, markers=notes.settings(config.model_dump(include=set(MARKER_SETTINGS), exclude_none=True)))


def pin(project: Workspace, alias: str, *, runs_here: bool = True) -> Identity:
    """Check that a model is known, and lock what is still open. Its dtype is left to the machine that runs it."""
    known, root = identify(project, alias), project.layout.root
    config, resolved = known.config, {}
    if config.server and config.server.api_key_env and runs_here and not os.environ.get(config.server.api_key_env):
        raise HlvError(f"models.{alias}.server.api_key_env: the environment has no {config.server.api_key_env}.")
    if config.server and WITHHELD in repr((config.server.url, config.server.extra_body, config.server.launch)):
        raise HlvError(
            f"models.{alias}.server: a value that may be a key was left out when this model was shared. For new work, "
            f"put your own in place of '{WITHHELD}...'."
        )
    path = root / Path(config.checkpoint).expanduser()
    if not config.hosted and not known.folder:
        if path.exists() or config.checkpoint.startswith((".", "/", "~")):
            raise _no_folder(alias, path)
        if known.revision is None:
            resolved["revision"] = _hub_commit(known, root)
    if runs_here and not config.reader.server and identify(project, alias, reading=True).dtype is None:
        resolved["dtype"] = default_dtype(use_gpu=config.gpus > 0)
    if resolved:
        add_pins(project.layout, {pin_name(config): resolved})
    return identify(project, alias)


def check_servers(variants: Sequence[Workspace]) -> None:
    """Refuse models on different servers that would share their results, so that one was never called."""
    served = [(each, alias, m.server) for each in variants for alias, m in each.config.models.items() if m.server]
    if len({_whereabouts(server) for *_, server in served}) < 2:
        return
    layout = variants[0].layout
    models = [(identify(project, alias), _whereabouts(server)) for project, alias, server in served]
    for (one, here), (other, there) in combinations(models, 2):
        both_read = not one.config.hosted and one.config.reader.server and other.config.reader.server
        roles = [{"option_token_ids"}, *([{"sampling"}] if both_read else [])]
        if here == there or all(one.settings(role) != other.settings(role) for role in roles):
            continue
        if one.alias == other.alias:
            raise HlvError(
                f"{layout.config}: a variant puts models.{one.alias} on another server, but would show the same "
                "results. Tell them apart with `server.label` in the variant, such as `label: Q4`."
            )
        worked = {shards.alias for shards in ShardSet.all(layout.shards)}
        first, second = sorted((one.alias, other.alias), key=lambda alias: alias not in worked)
        raise HlvError(
            f"{layout.config}: models.{first} and models.{second} name the same model on two servers, so "
            f"they would show the same results. Tell them apart with models.{second}.server.label, such as "
            f"`label: Q4`. Leave {first} as it is, and it keeps any stored results."
        )


def copies(alias: str, model: ModelConfig) -> int:
    """How many of a model's replicas this machine has GPUs for."""
    gpus = len(visible_gpus())
    if not model.uses_devices or not model.gpus or not gpus:
        return 1
    if model.gpus > gpus:
        raise HlvError(f"models.{alias}.gpus: asks for {model.gpus} GPUs, but this machine shows {gpus}.")
    return min(model.replicas, gpus // model.gpus)


def _whereabouts(server: ServerConfig) -> str:
    if server.launch:
        return repr((server.launch.command, server.launch.weights, sorted(server.launch.env.items())))
    return (server.url or "").rstrip("/").removesuffix("/v1")


def _no_folder(alias: str, path: Path) -> HlvError:
    return HlvError(f"models.{alias}.checkpoint: {path} is not a folder with a config.json in it.")


def read_pins(layout: Layout) -> Pins:
    return read_json(layout.lock, "Restore it, or delete it to lock the newest revisions.")


def add_pins(layout: Layout, new: Pins) -> None:
    """Lock what is still open. What is locked stays."""
    with locked(layout.locks / "pins.lock"):
        pins = read_pins(layout)
        write_json(layout.lock, pins | {name: entry | pins.get(name, {}) for name, entry in new.items()})


def pin_name(config: ModelConfig) -> str:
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
