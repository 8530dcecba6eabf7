"""The `hlv.yaml` of a project that goes to someone else or comes from them, and the files that it names."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from ruamel.yaml import YAML

from hlv_assets.files.text import read_text
from hlv_assets.hashing import fingerprint
from hlv_assets.work.data_files import files_in

Settings = dict[str, Any]
"""Settings as `config.portable` gives them."""


def as_text(settings: Settings) -> str:
    return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)


def with_models(path: Path, models: Settings) -> str:
    """The text of a settings file with more models. Its comments stay."""
    editor, text = YAML(), io.StringIO()
    editor.preserve_quotes, editor.width = True, 10_000
    editor.indent(mapping=2, sequence=4, offset=2)
    settings = editor.load(read_text(path)) or {}
    settings["models"] = settings.get("models") or {}
    settings["models"].update(editor.load(as_text(models)))
    editor.dump(settings, text)
    return text.getvalue()


def gather_files(settings: Settings, root: Path, *, is_own: bool) -> dict[Path, Path]:
    """The data files that the settings name, by their place in a copy of the project. It updates their paths.

    Files from outside the project move into `data`. So do all of someone else's, since anywhere else one could pass
    for a Python module or for Dagster's settings.
    """
    files: dict[Path, Path] = {}
    for section in _with_paths(settings):
        source = root / Path(section["path"]).expanduser()
        if source.exists():
            place = Path(section["path"])
            if not is_inside(place):
                place = Path("data", fingerprint(str(place))[:8], place.name)
            elif not is_own and place.parts[:1] != ("data",):
                place = "data" / place
            if place != Path(section["path"]):
                section["path"] = place.as_posix()
            files |= {place / each.relative_to(source): each for each in files_in(source)}
    return files


def point_at_weights(settings: Settings, root: Path) -> None:
    """Name by their whole paths the weights that lie in a project's folder, for use from another project."""
    for holder, key in _weights(settings):
        path = holder.get(key)
        if isinstance(path, str) and not path.startswith(("/", "~")) and (root / path).exists():
            holder[key] = str((root / path).resolve())


def is_inside(path: Path) -> bool:
    """Whether a path from the settings stays within the project's folder."""
    return not path.is_absolute() and ".." not in path.parts and not str(path).startswith("~")


def _weights(settings: Settings) -> Iterator[tuple[Settings, str]]:
    """The mapping and the key of each setting that may name weights."""
    for section in (settings, *settings.get("variants", {}).values()):
        models = section.get("models") or {}
        for alias, model in models.items():
            if isinstance(model, dict):
                yield model, "checkpoint"
                yield (model.get("server") or {}).get("launch") or {}, "weights"
            else:
                yield models, alias


def _with_paths(section: Any) -> Iterator[Settings]:
    if isinstance(section, dict):
        if isinstance(section.get("path"), str):
            yield section
        for key, value in section.items():
            yield from () if key in ("models", "options") else _with_paths(value)
