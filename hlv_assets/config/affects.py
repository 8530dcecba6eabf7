"""The one recipe for fingerprints: a setting says beside its definition which kinds of model work it affects.

A setting that says nothing affects all the work of its section, once it is changed from its default. So a new setting
is safe, and adding it makes no stored work stale.
"""

from collections.abc import Collection, Mapping
from typing import Any

from pydantic import BaseModel
from pydantic.fields import FieldInfo

_NO_VALUE = object()


class Affects:
    """Marks a setting, as in `cue: Annotated[str, Affects("logits", "rollouts")]`.

    With no kinds, the setting only chooses units, enters their keys or analyses their results. On a section, it has
    the section's own settings looked at one by one.

    assumed:    the value under which work was stored before the setting existed. It stays out of a fingerprint.
    stored_as:  the values that a fingerprint spells in another way.
    name:       what a fingerprint calls the setting. A section without one is merged into its parent.
    """

    def __init__(
        self,
        *kinds: str,
        assumed: object = _NO_VALUE,
        stored_as: Mapping[str, str] | None = None,
        name: str | None = None,
    ) -> None:
        self.kinds, self.assumed, self.stored_as, self.name = kinds, assumed, stored_as, name


def affecting(section: BaseModel, kind: str, unused: Collection[str] = (), prefix: str = "") -> dict[str, Any]:
    """The settings of a section that affect one kind of work, but for those that are `unused` in the case at hand."""
    values, changed = section.model_dump(), section.model_dump(exclude_defaults=True)
    found: dict[str, Any] = {}
    for name, field in type(section).model_fields.items():
        mark, value = _mark_of(field), getattr(section, name)
        if name in unused or (mark and kind not in mark.kinds):
            continue
        if not mark:
            found |= {prefix + name: changed[name]} if name in changed else {}
        elif isinstance(value, BaseModel):
            inner = affecting(value, kind, unused, f"{prefix}{name}.")
            found |= {mark.name: inner} if mark.name else inner
        elif value != mark.assumed:
            found[mark.name or name] = mark.stored_as.get(value, value) if mark.stored_as else values[name]
    return found


def _mark_of(field: FieldInfo) -> Affects | None:
    return next((each for each in field.metadata if isinstance(each, Affects)), None)
