"""A project: a folder, its settings, and the users' code that they name."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hlv_assets.config.loading import load_config
from hlv_assets.config.variants import BASE
from hlv_assets.errors import HlvError, suggestion
from hlv_assets.store.layout import Layout
from hlv_assets.store.upgrade import upgrade
from hlv_assets.studies.listed import ProjectConfig
from hlv_assets.work.workspace import Workspace


@dataclass(frozen=True)
class Project(Workspace):
    """`pinned` settings came from flags, not from `hlv.yaml`. Only the `chosen` variants' work is done, if any are."""

    pinned: bool = False
    chosen: tuple[str, ...] | None = None

    @classmethod
    def open(cls, folder: str | Path | None = None) -> "Project":
        layout = Layout.find(folder)
        if not layout.config.exists():
            raise HlvError(f"{layout.config}: not found. Make a project with `hlv init`, or name one with --project.")
        layout.check()
        config = load_config(layout.config, ProjectConfig)
        upgrade(layout)
        return cls(layout, config)

    def reopened(self) -> "Project":
        """With the settings as they are now: a step can outlive the ones that it started with."""
        return self if self.pinned else replace(self, config=Project.open(self.layout.root).config)

    def variant(self, name: str) -> "Project":
        """The project's folder under one variant's settings."""
        return self if name == BASE else replace(self, config=self.config.variant(name), pinned=True, chosen=None)

    def choosing(self, variants: Sequence[str] | None) -> "Project":
        """With the work limited to that of some variants, or with None to that of all."""
        known = [BASE, *self.config.variants]
        for name in variants or ():
            if name not in known:
                raise HlvError(f"--variants: {self.layout.config} has no variant '{name}'. {suggestion(name, known)}")
        return replace(self, chosen=None if variants is None else tuple(variants))

    def is_chosen(self, variant: str) -> bool:
        return self.chosen is None or variant in self.chosen
