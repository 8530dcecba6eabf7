"""An archive: a project with its stored work and its data, and without its tables, which `hlv run` makes again."""

import logging
import shutil
import tarfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hlv_assets.config.portable import portable
from hlv_assets.errors import HlvError
from hlv_assets.files.write import atomic, prepare
from hlv_assets.planning.graph import STUDY_OF
from hlv_assets.planning.plan import Plan
from hlv_assets.planning.project import Project
from hlv_assets.sharing.settings_file import as_text, gather_files, is_inside
from hlv_assets.store.layout import Layout
from hlv_assets.store.shards import shard_paths
from hlv_assets.work.model_work import Work

log = logging.getLogger(__name__)

FORMATS = {".zip": "zip", ".tar": "tar", ".tar.gz": "gztar", ".tgz": "gztar"}


def write_archive(project: Project, path: Path) -> None:
    """An archive has the stored work that the settings use, in all variants, and none of earlier settings."""
    layout, kind = project.layout, _format(path)
    with TemporaryDirectory(prefix=".hlv-", dir=prepare(path).parent) as folder, project.tables_lock():
        copy = Layout(Path(folder, "project"))
        copy.create()
        _copy_work(Plan(project), copy)
        settings = portable(project.config, is_own=True)[0]
        files = gather_files(settings, layout.root, is_own=True)
        own = [Path(name) for name in project.config.extensions if name.endswith(".py") and is_inside(Path(name))]
        stored = [layout.lock, *shard_paths(layout.imports), *layout.checkpoint_notes()]
        files |= {place: layout.root / place for place in (*own, *(each.relative_to(layout.root) for each in stored))}
        for place, source in files.items():
            if source.is_file():
                shutil.copyfile(source, prepare(copy.root / place))
        if left := [name for name in project.config.extensions if Path(name) not in own]:
            log.warning(f"The archive lacks the extensions {', '.join(left)}, which lie outside the project.")
        copy.config.write_text(as_text(settings), encoding="utf-8")
        with atomic(path) as temporary:
            shutil.move(shutil.make_archive(str(Path(folder, "archive")), kind, copy.root), temporary)


@contextmanager
def opened(path: Path) -> Iterator[Layout]:
    """A project's folder, or an archive of one, unpacked for as long as the block lasts. Nothing is written to it."""
    if not path.exists():
        raise HlvError(f"{path}: not found. Name a project's folder, or a file from `hlv export --archive`.")
    if path.is_dir():
        yield _project_in(path, path)
        return
    kind = _format(path)
    with TemporaryDirectory(prefix="hlv-") as folder:
        try:
            shutil.unpack_archive(path, folder, kind, **({} if kind == "zip" else {"filter": "data"}))  # type: ignore[arg-type]
        except (shutil.ReadError, tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise HlvError(f"{path}: cannot be unpacked ({error}). Was it copied whole?") from None
        yield _project_in(Path(folder), path)


def works_of(plan: Plan) -> Iterator[Work[Any]]:
    """The model work of all variants. It runs the extensions only where the settings name one of their functions."""
    for variant in plan.variants.values():
        yield from (
            work for asset in STUDY_OF for each in variant.partitions(asset) for work in variant.work(asset, each)
        )


def _copy_work(plan: Plan, copy: Layout) -> None:
    works, used = list(works_of(plan)), defaultdict[str, set[str]](set)
    for work in works:
        used[work.shards.fingerprint].update(work.units)
    for shards in {work.shards.fingerprint: work.shards for work in works if work.shards.notes}.values():
        (target := shards.at(copy.shards)).label(shards.alias)
        by_shard = defaultdict(set)
        for key in used[shards.fingerprint] & shards.shard_of.keys():
            by_shard[shards.shard_of[key]].add(key)
        for shard, keys in by_shard.items():
            target.take_in(shards.folder / shard, keys)
    if unfinished := dict.fromkeys(work.model.alias for work in works if work.left and work.has_model):
        log.warning(
            f"The work of {', '.join(unfinished)} is not finished, so a run of the archive will need the model."
        )


def _format(path: Path) -> str:
    if not (kinds := [kind for suffix, kind in FORMATS.items() if path.name.lower().endswith(suffix)]):
        raise HlvError(f"{path}: an archive's name must end in one of {', '.join(FORMATS)}.")
    return kinds[0]


def _project_in(folder: Path, named: Path) -> Layout:
    """Whoever packs a project's folder by hand puts that folder into the archive."""
    found = list(folder.glob("hlv.yaml")) or (list(folder.glob("*/hlv.yaml")) if folder != named else [])
    if len(found) != 1:
        raise HlvError(f"{named}: holds no project, since it has no hlv.yaml.")
    return Layout(found[0].parent.resolve(), read_only=True)
