"""Opens a model for work."""

from collections.abc import Iterator
from contextlib import contextmanager

from hlv_assets.engine.model import HostedModel, Model, open_model
from hlv_assets.planning.identity import Identity
from hlv_assets.planning.project import Project


@contextmanager
def serving(identity: Identity, project: Project) -> Iterator[Model | HostedModel]:
    """The model, ready for work. Call it in a process that sees only the devices leased for the model."""
    yield open_model(identity.spec(project.layout.root))
