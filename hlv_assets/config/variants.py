"""Variants: named overlays on the settings. The settings without an overlay are the variant `base`."""

from collections.abc import Mapping
from typing import Any, get_args

from pydantic import BaseModel

BASE = "base"


def overlaid(section: BaseModel, overlay: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that are written in a section, with an overlay's in their place.

    Sections, models and datasets are merged key by key. Any other value, such as a list or `budgets`, is replaced
    whole. A null takes a key out, so that it has its default again.
    """
    data = section.model_dump(exclude_unset=True, exclude_none=True)
    for key, new in overlay.items():
        field = type(section).model_fields.get(key)
        if field and isinstance(new, dict) and any(map(_is_section, get_args(field.annotation)[1:])):
            data[key] = _overlaid_entries(getattr(section, key), new)
        else:
            _put(data, key, getattr(section, key) if field else None, new)
    return data


def _overlaid_entries(entries: Mapping[str, BaseModel], overlay: Mapping[str, Any]) -> dict[str, Any]:
    """Lay an overlay on sections that the user names, such as the entries of `models`."""
    data = {name: overlaid(entry, {}) for name, entry in entries.items()}
    for name, new in overlay.items():
        _put(data, str(name), entries.get(str(name)), new)
    return data


def _put(data: dict[str, Any], key: str, old: object, new: object) -> None:
    if new is None and key in data:
        del data[key]
    else:
        data[key] = overlaid(old, new) if isinstance(old, BaseModel) and isinstance(new, dict) else new


def _is_section(annotation: object) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, BaseModel)
