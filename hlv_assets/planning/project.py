"""A project: a folder, its settings, and the users' code that they name."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

from hlv_assets.config.loading import load_config
from hlv_assets.config.root import Config
from hlv_assets.errors import HlvError
from hlv_assets.extensions import Extensions, load_extensions
from hlv_assets.store.layout import Layout
from hlv_assets.store.locks import locked
from hlv_assets.studies.listed import ProjectConfig


@dataclass(frozen=True)
class Project:
    """`pinned` settings came from flags, not from `hlv.yaml`.

    `in_a_hurry`, as a sensor is, it raises `ChecksumsPendingError` instead of reading a large checkpoint.
    """

    layout: Layout
    config: Config
    pinned: bool = False
    in_a_hurry: bool = False

    @classmethod
    def open(cls, folder: str | Path | None = None) -> "Project":
        layout = Layout.find(folder)
        if not layout.config.exists():
            raise HlvError(f"{layout.config}: not found. Make a project with `hlv init`, or name one with --project.")
        layout.check()
        return cls(layout, load_config(layout.config, ProjectConfig))

    def reopened(self) -> "Project":
        """With the settings as they are now: a step can outlive the ones that it started with."""
        return self if self.pinned else replace(self, config=Project.open(self.layout.root).config)

    def extensions(self) -> Extensions:
        """Run the users' code, unless this process has already run it as it is now."""
        return load_extensions(self.config.extensions, self.layout.config)

    def tables_lock(self) -> AbstractContextManager[None]:
        """Held while tables are built, published or recorded in Dagster."""
        self.layout.create()
        return locked(self.layout.tables_lock)
