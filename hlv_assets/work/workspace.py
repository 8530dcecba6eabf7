"""A project's folder under one set of settings: all that a study needs to plan its work."""

from contextlib import AbstractContextManager
from dataclasses import dataclass

from hlv_assets.config.root import Config
from hlv_assets.extensions import Extensions, load_extensions
from hlv_assets.store.layout import Layout
from hlv_assets.store.locks import locked


@dataclass(frozen=True)
class Workspace:
    """With `defer_checksums`, a large checkpoint that is new raises `ChecksumsPendingError` instead of being read."""

    layout: Layout
    config: Config
    defer_checksums: bool = False

    def extensions(self) -> Extensions:
        """Run the users' code, unless this process has already run it as it is now."""
        return load_extensions(self.config.extensions, self.layout.config)

    def tables_lock(self) -> AbstractContextManager[None]:
        """Held while tables are built, published or recorded in Dagster."""
        self.layout.create()
        return locked(self.layout.tables_lock)
