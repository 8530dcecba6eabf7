"""Where a project keeps things, and the version of their format."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hlv_assets.errors import HlvError
from hlv_assets.files.write import write_file

FORMAT_VERSION = 1


def check_format(version: int, path: Path) -> None:
    if version > FORMAT_VERSION:
        raise HlvError(
            f"{path}: has format version {version}, but this hlv-assets reads up to version {FORMAT_VERSION}. "
            "Upgrade hlv-assets. Nothing was changed."
        )


def cache_folder() -> Path:
    """What all of a user's projects share."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hlv-assets"


def read_json(path: Path, advice: str) -> Any:
    """One of our own JSON files, or an empty mapping if there is none yet."""
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise HlvError(f"{path}: is damaged ({error}). {advice}") from None


def write_json(path: Path, value: object) -> None:
    write_file(path, json.dumps(value, indent=2) + "\n")


@dataclass(frozen=True)
class _Place:
    """An attribute of `Layout` that is a path below its root."""

    below_root: str

    def __get__(self, layout: "Layout", _: type) -> Path:
        return layout.root / self.below_root.format(results=layout.results)


@dataclass(frozen=True)
class Layout:
    """A project's folder. Nothing stored holds this path, so the folder can be moved.

    `results` names the published database. Each database has its own tables, and all share the shards.
    A `read_only` project, such as someone else's, is not even given notes of the checksums that have been taken.
    `trial_shards` takes the place of the stored work, for a trial that stores nothing.
    """

    root: Path
    results: str = "results"
    read_only: bool = False
    trial_shards: Path | None = None

    @classmethod
    def find(cls, folder: str | Path | None = None) -> "Layout":
        """The given folder, else `HLV_PROJECT`, else the working directory."""
        return cls(Path(folder or os.environ.get("HLV_PROJECT") or ".").expanduser().resolve())

    config = _Place("hlv.yaml")
    lock = _Place("hlv.lock")
    database = _Place("{results}.duckdb")
    report = _Place("report.html")
    dagster_home = _Place("dagster_home")
    plots = _Place("dagster_home/plots")
    """The specifications of the plots in Dagster's record."""
    ui_host = _Place("dagster_home/ui_host")
    """Names the machine on which `hlv ui` was last started."""
    store = _Place("store")
    imports = _Place("store/imports")
    folders = _Place("store/folders")
    """What is known of the checkpoints that are folders."""
    markers = _Place("store/markers")
    """The reasoning markers that were detected for the models."""
    trash = _Place("store/trash")
    tables = _Place("store/tables/{results}")
    variant_tables = _Place("store/tables/{results}/variants")
    """Has a folder like `tables` for each variant, with the builds that it shares with no earlier one."""
    unpublished = _Place("store/tables/{results}/unpublished")
    """Exists while the database lacks results that have been computed. Its time is that of the oldest."""
    unrecorded = _Place("store/tables/{results}/unrecorded")
    """Exists while Dagster's record may lack a build."""
    locks = _Place("store/locks")
    tables_lock = _Place("store/locks/tables.lock")
    running = _Place("store/locks/marks")
    """Each launch loop and each step leaves a file here until it ends in order."""
    failures = _Place("store/failures")
    scratch = _Place("store/scratch")
    """For files that are of no use once the process that holds the tables' lock has ended."""

    @property
    def shards(self) -> Path:
        return self.trial_shards or self.store / "shards"

    def checkpoint_notes(self) -> list[Path]:
        """The files that tell which stored work is a model's, without its weights."""
        found = (path for folder in (self.folders, self.markers) for path in folder.rglob("*.json"))
        return sorted(path for path in found if path.is_file())

    def check(self) -> None:
        """Refuse a store that a newer release wrote."""
        path = self.store / "format.json"
        check_format(read_json(path, "Delete it.").get("format_version", FORMAT_VERSION), path)

    def note_new_build(self) -> None:
        self.tables.mkdir(parents=True, exist_ok=True)
        if not self.unpublished.exists():
            self.unpublished.touch()
        self.unrecorded.touch()

    def create(self) -> None:
        if not (path := self.store / "format.json").exists():
            write_json(path, {"format_version": FORMAT_VERSION})
