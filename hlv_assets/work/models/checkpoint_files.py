"""Which files of a checkpoint's folder decide what the model writes."""

import re
from collections.abc import Iterable
from pathlib import Path

_WEIGHTS = re.compile(r".+\.(safetensors|gguf)|(pytorch|adapter)_model.*\.bin|.+\.(safetensors|bin)\.index\.json")
_SETTINGS = re.compile(
    r"(generation_|adapter_|tokenizer_|.*quant.*_)?config\.json|(tokenizer|tekken|special_tokens_map|added_tokens)\.json"
    r"|(.+-)?(vocab|merges)\.(json|txt)|chat_template\.json|.+\.(jinja|tiktoken|py|model(\.v\d+)?)"
)
_FROM_TRAINING = ("optimizer", "scheduler", "rng_state", "train")
_NEVER_COUNTED = (".", "readme", "license", "licence", "notice", *_FROM_TRAINING)


def list_files(folder: Path) -> dict[str, Path]:
    """A checkpoint's files by name, less those that no revision has ever covered. Empty without a config.json."""
    if not (folder / "config.json").is_file():
        return {}
    paths = (*folder.iterdir(), *folder.glob("additional_chat_templates/*"))
    return {path.name: path for path in paths if path.is_file() and not path.name.lower().startswith(_NEVER_COUNTED)}


def has_own_code(folder: Path) -> bool:
    """Whether the checkpoint's configs name Python files of its own."""
    configs = (folder / name for name in ("config.json", "tokenizer_config.json"))
    return any(path.is_file() and b'"auto_map"' in path.read_bytes() for path in configs)


def files_in_use(names: Iterable[str], *, code: bool, gguf: bool) -> list[str]:
    """Weights, configs, the tokenizer and chat templates. Python and GGUF files count only where they are used."""
    unused = (*(() if code else (".py",)), *(() if gguf else (".gguf",)))
    return [name for name in names if (is_weights(name) or _SETTINGS.fullmatch(name)) and not name.endswith(unused)]


def is_weights(name: str) -> bool:
    return bool(_WEIGHTS.fullmatch(name))
