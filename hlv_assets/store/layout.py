"""Where a project keeps things, and the version of their format."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hlv_assets.errors import HlvError
from hlv_assets.files.write import atomic

FORMAT_VERSION = 1


def check_format(version: int, path: Path) -> None:
    if version > FORMAT_VERSION:
        raise HlvError(
            f"{path}: has format version {version}, but this hlv-assets reads up to version {FORMAT_VERSION}. "
            "Upgrade hlv-assets. Nothing was changed."
        )


def read_json(path: Path, advice: str) -> Any:
    """One of our own JSON files, or an empty mapping if there is none yet."""
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError:
        return {}
    except ValueError as error:
        raise HlvError(f"{path}: is damaged ({error}). {advice}") from None


def write_json(path: Path, value: object) -> None:
    with atomic(path) as temporary:
        temporary.write_text(json.dumps(value, indent=2) + "\n", encoding="utf-8")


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

    @property
    def config(self) -> Path:
        return self.root / "hlv.yaml"

    @property
    def lock(self) -> Path:
        return self.root / "hlv.lock"

    @property
    def database(self) -> Path:
        return self.root / f"{self.results}.duckdb"

    @property
    def report(self) -> Path:
        return self.root / "report.html"

    @property
    def dagster_home(self) -> Path:
        return self.root / "dagster_home"

    @property
    def plots(self) -> Path:
        """The specifications of the plots in Dagster's record."""
        return self.dagster_home / "plots"

    @property
    def ui_host(self) -> Path:
        """Names the machine on which `hlv ui` was last started."""
        return self.dagster_home / "ui_host"

    @property
    def store(self) -> Path:
        return self.root / "store"

    @property
    def shards(self) -> Path:
        return self.trial_shards or self.store / "shards"

    @property
    def imports(self) -> Path:
        return self.store / "imports"

    @property
    def folders(self) -> Path:
        """What is known of the checkpoints that are folders."""
        return self.store / "folders"

    @property
    def markers(self) -> Path:
        """The reasoning markers that were detected for the models."""
        return self.store / "markers"

    def checkpoint_notes(self) -> list[Path]:
        """The files that tell which stored work is a model's, without its weights."""
        found = (path for folder in (self.folders, self.markers) for path in folder.rglob("*.json"))
        return sorted(path for path in found if path.is_file())

    @property
    def trash(self) -> Path:
        return self.store / "trash"

    @property
    def tables(self) -> Path:
        return self.store / "tables" / self.results

    @property
    def variant_tables(self) -> Path:
        """Has a folder like `tables` for each variant, with the builds that it shares with no earlier one."""
        return self.tables / "variants"

    @property
    def unpublished(self) -> Path:
        """Exists while the database lacks results that have been computed. Its time is that of the oldest."""
        return self.tables / "unpublished"

    @property
    def unrecorded(self) -> Path:
        """Exists while Dagster's record may lack a build."""
        return self.tables / "unrecorded"

    @property
    def locks(self) -> Path:
        return self.store / "locks"

    @property
    def tables_lock(self) -> Path:
        return self.locks / "tables.lock"

    @property
    def running(self) -> Path:
        """Each launch loop and each step leaves a file here until it ends in order."""
        return self.locks / "marks"

    @property
    def failures(self) -> Path:
        return self.store / "failures"

    @property
    def scratch(self) -> Path:
        """For files that are of no use once the process that holds the tables' lock has ended."""
        return self.store / "scratch"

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
