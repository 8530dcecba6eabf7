"""Which of another project's models are new to this one, and what says which weights they stand for."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

from hlv_assets.config.variants import BASE
from hlv_assets.planning.project import Project
from hlv_assets.work.data_files import HUB, IDS
from hlv_assets.work.models.identity import Identity, Pins, identify, pin_name, read_pins


@dataclass
class Models:
    """`new` are aliases. `renamed` has those whose model has another alias here. `pins` are new entries."""

    new: list[str] = field(default_factory=list)
    renamed: dict[str, str] = field(default_factory=dict)
    pins: Pins = field(default_factory=dict)
    conflicts: list[str] = field(default_factory=list)


def compare_models(ours: Project, theirs: Project, brought: Project) -> Models:
    """`brought` has their settings as they would stand here, in our folder."""
    found = Models()
    known = {alias: identify(ours, alias) for alias in ours.config.models}
    for alias in theirs.config.models:
        model = identify(theirs, alias)
        if alias in known:
            if names := _differences(known[alias], model):
                found.conflicts.append(
                    f"models.{alias}: is another model in each project; they differ in {', '.join(names)}. "
                    "Give one another alias, which costs no work, or make them agree."
                )
        elif same := [name for name, own in known.items() if not _differences(own, model)]:
            found.renamed[alias] = same[0]
        else:
            found.new.append(alias)
            found.conflicts += _obstacles(identify(brought, alias), model)
    found.pins, conflicts = _new_pins(ours, theirs, brought)
    found.conflicts += conflicts
    return found


def _differences(ours: Identity, theirs: Identity) -> list[str]:
    """The settings that decide results, and differ. What one side has yet to lock is no difference."""
    own, other = ours.settings(), theirs.settings()
    unknown = {name for name in ("revision", "dtype") if None in (own[name], other[name])}
    if not (ours.folder and theirs.folder):
        own["checkpoint"], other["checkpoint"] = ours.config.checkpoint, theirs.config.checkpoint
    names = (name for name in {**own, **other} if name not in unknown and own.get(name) != other.get(name))
    return ["the checkpoint's files" if name == "revision" and ours.folder else name for name in names]


def _obstacles(here: Identity, there: Identity) -> Iterator[str]:
    if here.folder and here.revision != there.revision:
        yield (
            f"models.{here.alias}.checkpoint: '{here.config.checkpoint}' has other files here than in the other "
            "project. Move one of the two folders."
        )


def unsafe_flags(brought: Project, aliases: Collection[str], *, in_variants: bool) -> Iterator[str]:
    """A conflict for each of these models, or in the variants each of theirs, whose server could run their code."""
    names = (BASE, *brought.config.variants) if in_variants else (BASE,)
    found: dict[str, list[str]] = {}
    for name in names:
        for alias, model in brought.variant(name).config.models.items():
            launch = model.server and model.server.launch
            if launch and (in_variants or alias in aliases) and (flags := launch.unknown_flags()):
                found.setdefault(alias, flags)
    for alias, flags in found.items():
        yield (
            f"models.{alias}: its server is told to run code, or may be, by {', '.join(flags)}. If you trust that, "
            "copy the model into hlv.yaml yourself."
        )


def _new_pins(ours: Project, theirs: Project, brought: Project) -> tuple[Pins, list[str]]:
    """The lock entries of their models in all variants and of their data, as far as they add to ours."""
    own, other, new, conflicts = read_pins(ours.layout), read_pins(theirs.layout), Pins(), list[str]()
    for variant in (BASE, *theirs.config.variants):
        there, here = theirs.variant(variant), brought.variant(variant)
        for alias, model in there.config.models.items():
            entry: dict[str, Any] = dict(other.get(pin_name(model), {}))
            if model.dtype == "auto" and (dtype := identify(there, alias, reading=True).dtype):
                entry["dtype"] = dtype
            name = pin_name(here.config.models[alias])
            held = own.get(name, {})
            conflicts += [
                f"hlv.lock: {name} has the {key} {held[key]} here, and {value} in the other project. Set "
                f"`{key}` on the model in one project, or delete this entry to take theirs."
                for key, value in entry.items()
                if held.get(key, value) != value
            ]
            if entry.keys() - held.keys():
                new[name] = entry | held
    for name, entry in other.items():
        if not name.startswith(HUB):
            continue
        if name not in own:
            new[name] = entry
        elif own[name] != entry:
            conflicts.append(
                f"hlv.lock: {name} has another revision in each project. Delete this entry to take theirs."
            )
    new |= {name: entry for name, entry in other.items() if name.startswith(IDS) and name not in own}
    return new, list(dict.fromkeys(conflicts))
