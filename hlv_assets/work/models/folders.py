"""The revision of a checkpoint in a folder: a digest of the files that decide the model's output.

`store/folders/seen` remembers each folder's files, so that they are read once, and so that results outlive the
weights. `store/folders/revisions` names the revision of each such set of files.
"""

import hashlib
import logging
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import chain, combinations, islice
from pathlib import Path
from typing import Any

from hlv_assets.errors import HlvError
from hlv_assets.hashing import fingerprint
from hlv_assets.store.layout import Layout, read_json, write_json
from hlv_assets.store.locks import locked
from hlv_assets.store.shard_set import ShardSet
from hlv_assets.work.models.checkpoint_files import files_in_use, has_own_code, is_weights, list_files

log = logging.getLogger(__name__)

QUICK_BYTES = 1 << 28
"""As much as can be read for checksums in about a second."""

_GUESSES = 4096

Files = dict[str, str]
"""Checksums by file name."""


class ChecksumsPendingError(Exception):
    """A checkpoint has large files that have not been read yet, and the caller has no time for that."""


@dataclass(frozen=True)
class FolderContent:
    """`missing` are files of the revision that are no longer in the folder."""

    revision: str
    missing: tuple[str, ...]


class Folder:
    """The folder that a `checkpoint` setting may name."""

    def __init__(self, layout: Layout, checkpoint: str, *, gguf: bool = False, defer_checksums: bool = False) -> None:
        self.path = layout.root / Path(checkpoint).expanduser()
        self._layout, self._checkpoint, self._gguf, self._defer_checksums = layout, checkpoint, gguf, defer_checksums
        self._records = layout.folders
        self._record = self._records / "seen" / f"{fingerprint(checkpoint, gguf)}.json"
        real = self.path.resolve()
        self._place = str(real.relative_to(layout.root) if real.is_relative_to(layout.root) else real)

    def content(self) -> FolderContent | None:
        """None if it is not a checkpoint's folder, and never was."""
        paths, seen = list_files(self.path), self._seen()
        present = self._checksums({name: paths[name] for name in self._files_in_use(paths)}, seen)
        if not (files := _with_deleted_weights(present, seen["files"])):
            return None
        if files != seen["files"] and seen["files"]:
            self._revision(seen["files"], {}, seen)  # So that `changed_files` knows both.
        revision = self._revision(files, paths, seen)
        if paths and files.keys() & present.keys() >= set(filter(is_weights, files)):
            seen["files"] = files
        self._save(seen)
        return FolderContent(revision, tuple(sorted(files.keys() - present.keys())))

    def other_names(self) -> list[str]:
        """The `checkpoint` settings under which the same files have been seen."""
        files = _read(self._record).get("files")
        return [seen["checkpoint"] for seen in _read_all(self._records / "seen") if seen["files"] == files]

    def _files_in_use(self, names: Mapping[str, object]) -> list[str]:
        return files_in_use(names, code=has_own_code(self.path), gguf=self._gguf)

    def _seen(self) -> dict[str, Any]:
        """What was last seen of this folder, under this name or another. `stamps` has [size, time, checksum]."""
        seen = _read(self._record)
        if not seen or (seen["place"] != self._place and self.path.exists()):
            same_place = (each for each in _read_all(self._records / "seen") if each["place"] == self._place)
            stamps = {} if seen else _read(self._records / f"{fingerprint(self._checkpoint)}.json")
            seen = next(same_place, {"stamps": stamps, "files": {name: entry[2] for name, entry in stamps.items()}})
            seen["files"] = {name: seen["files"][name] for name in self._files_in_use(seen["files"])}
        return seen | {"checkpoint": self._checkpoint, "place": self._place}

    def _save(self, seen: dict[str, Any]) -> None:
        if seen != _read(self._record):
            self._note(self._record, seen)

    def _note(self, record: Path, value: object) -> None:
        if not self._layout.read_only:
            with suppress(HlvError):  # A store that cannot be written still opens.
                write_json(record, value)

    def _checksums(self, paths: Mapping[str, Path], seen: dict[str, Any]) -> Files:
        stamps = {name: [(status := path.stat()).st_size, status.st_mtime_ns] for name, path in paths.items()}

        def unread() -> list[str]:
            return [name for name, stamp in stamps.items() if seen["stamps"].get(name, [])[:2] != stamp]

        with ExitStack() as stack:
            if slow := sum(stamps[name][0] for name in unread()) > QUICK_BYTES and not self._layout.read_only:
                if self._defer_checksums:
                    raise ChecksumsPendingError(f"The checksums of {self.path} have yet to be taken.")
                with suppress(OSError):
                    stack.enter_context(locked(self._layout.locks / "checksums.lock", "Waiting for checksums"))
                seen["stamps"] |= self._seen()["stamps"]
            for name in unread():
                if stamps[name][0] > QUICK_BYTES:
                    log.info(f"Taking the checksum of {paths[name]}")
                with paths[name].open("rb") as file:
                    seen["stamps"][name] = [*stamps[name], hashlib.file_digest(file, "sha256").hexdigest()]
                if slow:
                    self._save(seen)
        return {name: seen["stamps"][name][2] for name in paths}

    def _revision(self, files: Files, paths: Mapping[str, Path], seen: dict[str, Any]) -> str:
        record = self._records / "revisions" / f"{fingerprint(files)}.json"
        if known := _read(record):
            return known["revision"]
        stored = {s.settings["revision"] for s in ShardSet.all(self._layout.shards) if not s.settings["checkpoint"]}
        stored -= {each["revision"] for each in _read_all(record.parent)}
        earlier = map(fingerprint, self._with_other_files(files, paths, seen)) if stored else ()
        revision = next((each for each in earlier if each in stored), fingerprint(files))
        self._note(record, {"revision": revision, "files": files})
        return revision

    def _with_other_files(self, files: Files, paths: Mapping[str, Path], seen: dict[str, Any]) -> Iterator[Files]:
        """Stores of format 1 hold revisions that cover a folder's other files too, as many as it had at the time."""
        for record in _read_all(self._records):
            checksums = {name: entry[2] for name, entry in record.items()}
            if set(self._files_in_use(checksums)) == files.keys() and files.items() <= checksums.items():
                yield from _with_some_of(files, checksums)
        yield from _with_some_of(files, self._checksums({n: p for n, p in paths.items() if n not in files}, seen))


def changed_files(layout: Layout, old: str | None, new: str | None) -> list[str]:
    """The files in which two revisions of folders differ, if both are known."""
    files = {each["revision"]: each["files"] for each in _read_all(layout.folders / "revisions")}
    return sorted(dict(files[old].items() ^ files[new].items())) if old in files and new in files else []


def _with_deleted_weights(present: Files, last: Files) -> Files:
    """Deleting weights to free space makes no other model. Replacing them, or removing an adapter, does."""
    gone, has_weights = last.keys() - present.keys(), any(map(is_weights, present))
    emptied = not present or (not has_weights and any(map(is_weights, last)))
    if present.items() <= last.items() and (emptied or all(map(is_weights, gone))):
        return last
    return present if has_weights else present | {name: last[name] for name in filter(is_weights, last)}


def _with_some_of(files: Files, every: Files) -> Iterator[Files]:
    others = sorted(every.keys() - files.keys())
    subsets = chain.from_iterable(combinations(others, size) for size in range(len(others), 0, -1))
    return (files | {name: every[name] for name in subset} for subset in chain(islice(subsets, _GUESSES), [()]))


def _read(path: Path) -> dict[str, Any]:
    return read_json(path, "Delete it.")


def _read_all(folder: Path) -> list[dict[str, Any]]:
    return [_read(path) for path in sorted(folder.glob("*.json"))]
