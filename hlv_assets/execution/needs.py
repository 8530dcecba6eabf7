"""What a model needs before it can run, found without loading it: a server's program, access, and GPU memory."""

import json
from pathlib import Path
from typing import NamedTuple

from hlv_assets.errors import HlvError
from hlv_assets.execution.servers import server_command
from hlv_assets.work.models.identity import Identity

HUB_SECONDS = 5
_INDEX, _ONE_FILE = "model.safetensors.index.json", "model.safetensors"


class Needs(NamedTuple):
    """`missing` names the model's settings that are not met. `download` is in bytes, or None if unknown."""

    missing: list[str]
    download: int | None


def needs(model: Identity, root: Path, gpu_bytes: float) -> Needs:
    """`gpu_bytes` is the memory of one GPU."""
    config, missing = model.config, []
    if config.server and config.server.launch:
        try:
            server_command(model, root)
        except HlvError as error:
            missing.append(str(error).removeprefix(f"models.{model.alias}."))
    if not config.uses_devices or config.backend == "llama.cpp":
        return Needs(missing, 0)
    folder = model.folder or _downloaded(model, root)
    weights = sum(path.stat().st_size for path in folder.glob("*.safetensors")) if folder else 0
    download: int | None = 0
    if not (weights or model.folder):
        try:
            download = _size_on_the_hub(model, root)
        except HlvError as error:
            return Needs([*missing, str(error)], None)
    if config.gpus and (size := weights or download or 0) > config.gpus * gpu_bytes:
        missing.append(
            f"gpus: its weights are {size / 1e9:.0f} GB, and {config.gpus} GPU(s) hold "
            f"{config.gpus * gpu_bytes / 1e9:.0f} GB. Raise it, or give your GPUs' size in --gpu-memory."
        )
    return Needs(missing, download)


def _downloaded(model: Identity, root: Path) -> Path | None:
    from huggingface_hub import try_to_load_from_cache
    from huggingface_hub.errors import HFValidationError

    spec = model.spec(root)
    revision = spec.revision or model.config.revision
    try:
        path = try_to_load_from_cache(spec.checkpoint, "config.json", spec.cache_dir, revision)
    except HFValidationError:  # No name on the hub, such as a folder that is not there.
        return None
    return Path(path).parent if isinstance(path, str) else None


def _size_on_the_hub(model: Identity, root: Path) -> int | None:
    """The bytes of a checkpoint's weights. None if the hub cannot be reached, or has them in another format."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub.errors import EntryNotFoundError

    name, revision = model.config.checkpoint, model.revision or model.config.revision
    try:
        try:
            return get_hf_file_metadata(hf_hub_url(name, _ONE_FILE, revision=revision), timeout=HUB_SECONDS).size
        except EntryNotFoundError:
            index = hf_hub_download(name, _INDEX, revision=revision, cache_dir=model.spec(root).cache_dir)
            return int(json.loads(Path(index).read_bytes())["metadata"]["total_size"])
    except Exception as error:  # The hub's client raises OS, value and HTTP errors.
        if getattr(getattr(error, "response", None), "status_code", None) in (401, 403):
            raise HlvError(
                "checkpoint: the hub refuses it. Check the name. If it is gated, accept its terms and set HF_TOKEN."
            ) from None
        return None
