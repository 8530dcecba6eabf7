"""Takes another project's stored work into this one. It only adds, and a repeated merge finds nothing to add."""

import filecmp
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from hlv_assets.config.loading import parse_config
from hlv_assets.config.portable import portable
from hlv_assets.errors import HlvError
from hlv_assets.files.write import copy_file, write_file
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.project import Project
from hlv_assets.planning.staleness import what_changed
from hlv_assets.sharing import settings_file
from hlv_assets.sharing.archive import works_of
from hlv_assets.sharing.models import Models, compare_models, unsafe_flags
from hlv_assets.store.layout import Layout
from hlv_assets.store.shard_set import ShardSet
from hlv_assets.store.shards import DamagedShardError, open_shard, shard_paths
from hlv_assets.store.upgrade import as_written_now
from hlv_assets.studies.listed import STUDIES, ProjectConfig
from hlv_assets.work.models.identity import add_pins

_KINDS = {kind.name for study in STUDIES for kind in study.kinds}


@dataclass
class NewWork:
    """The units of one of their sets that we lack, by the shard that holds them.

    `differing` counts the traces that both projects have written, with other texts. Ours are kept.
    """

    alias: str
    target: ShardSet
    keys: dict[Path, set[str]] = field(default_factory=dict)
    differing: int = 0

    @property
    def count(self) -> int:
        return sum(map(len, self.keys.values()))


@dataclass(frozen=True)
class Merge:
    """What a merge would add. `settings` is the new text of `hlv.yaml`, and `files` are to be copied, by their target.

    `left_out` names those of their settings that describe their machine, or would run code or send a key.
    """

    layout: Layout
    models: Models
    work: Sequence[NewWork]
    settings: str | None
    left_out: Sequence[str]
    files: dict[Path, Path]

    @property
    def is_empty(self) -> bool:
        return not (self.settings or self.models.pins or self.files or any(each.count for each in self.work))

    def apply(self) -> None:
        """The settings come last, so an interrupted merge is finished by repeating it."""
        self.layout.create()
        if self.models.pins:
            add_pins(self.layout, self.models.pins)
        for place, source in self.files.items():
            copy_file(source, place)
        for each in self.work:
            if not each.count:
                continue
            with (target := each.target.at(self.layout.shards)).undisturbed():
                if not target.alias:
                    target.label(each.alias)
                there = target.shard_of.keys()
                for path, keys in each.keys.items():
                    target.take_in(path, keys - there)
        if self.settings:
            write_file(self.layout.config, self.settings)


def plan_merge(layout: Layout, theirs: Project, *, is_unpacked: bool) -> Merge:
    """A folder that is no project yet gets their settings and data too. Otherwise only new models are written in.

    A project that `is_unpacked` from an archive will be gone afterwards, so nothing may point into it.
    """
    other, is_new = theirs.layout, not layout.config.exists()
    if layout.root == other.root:
        raise HlvError(f"{other.root}: is this very project. Name the other one, and this one with --project.")
    layout.check()
    written, left_out = portable(theirs.config, is_own=False)
    if not is_unpacked:
        settings_file.point_at_weights(written, other.root)
    data = settings_file.gather_files(written, other.root, is_own=False) if is_new else {}
    unchanged = replace(layout, read_only=True)
    brought = Project(unchanged, parse_config(settings_file.as_text(written), other.config, ProjectConfig))
    config = ProjectConfig.model_validate({}) if is_new else Project.open(layout.root).config
    models = compare_models(Project(unchanged, config), theirs, brought)
    models.conflicts += unsafe_flags(brought, models.new, in_variants=is_new)

    files = {layout.root / place: source for place, source in data.items()}
    files |= {layout.markers / path.name: path for path in sorted(other.markers.glob("*.json"))}
    models.conflicts += [
        f"{path}: is here already, with other content." for path in files if _differs(path, files[path])
    ]
    files |= {layout.root / path.relative_to(other.root): path for path in other.checkpoint_notes()}
    settings = settings_file.as_text(written) if is_new else _with_models(layout, written, models.new)
    if not is_new:
        left_out = [name for name in left_out if any(name.startswith(f"models.{a}.") for a in models.new)]
    lacking = {target: source for target, source in files.items() if not target.exists()}
    return Merge(layout, models, list(_new_work(layout, other)), settings, left_out, lacking)


def unused(project: Project, work: Sequence[NewWork]) -> Iterator[tuple[NewWork, int, str]]:
    """How many merged units of each set the project's settings do not use, and why."""
    works, used = list(works_of(Plan(project))), defaultdict[str, set[str]](set)
    for own in works:
        used[own.shards.fingerprint].update(own.units)
    for each in work:
        if count := sum(len(keys - used.get(each.target.fingerprint, set())) for keys in each.keys.values()):
            rivals = [
                own.shards for own in works if (own.model.alias, own.shards.kind) == (each.alias, each.target.kind)
            ]
            if each.target.fingerprint in used:
                yield each, count, "for other items, questions or traces"
            else:
                yield (
                    each,
                    count,
                    what_changed(Plan(project), each.target, rivals[0]) if rivals else "no model has this role",
                )


def _with_models(layout: Layout, theirs: settings_file.Settings, aliases: Sequence[str]) -> str | None:
    if not aliases:
        return None
    text = settings_file.with_models(layout.config, {alias: theirs["models"][alias] for alias in aliases})
    new, old = parse_config(text, layout.config, ProjectConfig), Project.open(layout.root).config
    if new.model_dump(exclude={"models": set(aliases)}) != old.model_dump():
        raise HlvError(f"{layout.config}: cannot be edited safely. Copy in the models {', '.join(aliases)} yourself.")
    return text


def _new_work(layout: Layout, other: Layout) -> Iterator[NewWork]:
    for theirs in sorted(ShardSet.all(other.shards), key=lambda shards: (shards.alias, shards.kind)):
        if theirs.kind not in _KINDS:
            raise HlvError(
                f"{other.shards}: holds work of the kind '{theirs.kind}', which is unknown. Upgrade hlv-assets."
            )
        found = NewWork(theirs.alias, target := ShardSet(layout.shards, theirs.kind, as_written_now(theirs.settings)))
        seen: set[str] = set()
        for path in shard_paths(theirs.folder):
            try:
                file = open_shard(path)[0]
            except DamagedShardError:
                raise HlvError(
                    f"{path}: this shard is damaged. Copy it again, or delete it. Nothing was merged."
                ) from None
            rows = file.read([name for name in ("key", "digest") if name in file.schema_arrow.names]).to_pydict()
            keys = set(rows["key"]) - seen
            found.keys[path], seen = keys - target.shard_of.keys(), seen | keys
            if "digest" in rows and len(found.keys[path]) < len(keys):
                ours = target.column("digest")
                found.differing += sum(
                    ours.get(k, d) != d for k, d in zip(rows["key"], rows["digest"], strict=True) if k in keys
                )
        yield found


def _differs(target: Path, source: Path) -> bool:
    return target.exists() and not filecmp.cmp(target, source, shallow=False)
