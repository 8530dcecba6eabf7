"""What a study needs under the current settings, apart from the work of its experiments."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from typing import Any, Self, TypeAlias, TypeVar

from duckdb import DuckDBPyConnection

from hlv_assets.work.models.identity import identify
from hlv_assets.work.partitions import Partition, Stage
from hlv_assets.work.workspace import Workspace

K = TypeVar("K")

Assumptions: TypeAlias = dict[str, Any]
"""Settings that some rows rest on, as JSON values under names that a user can read.

Stored rows stay published for as long as every one of their assumptions is still made somewhere in the project.
"""


class StudyPlan(ABC):
    """A snapshot, which may cache what it finds. `config` is the study's section, and `kinds` its kinds of model work.

    Each variant has a plan of its own. `base` is then that of the variant `base`, if the study runs there.
    """

    base: "StudyPlan | None" = None

    def __init__(self, project: Workspace, config: Any, kinds: Sequence[Callable[[Any], Any]]) -> None:
        self.project, self.config, self.bootstrap = project, config, project.config.bootstrap
        self.identity = cache(partial(identify, project))
        self.kinds = {kind: kind(self) for kind in kinds}

    @property
    def trace_cap(self) -> int | None:
        """The most tokens in a trace, if the study's traces usually end well before that."""
        return None

    def of(self, kind: Callable[[Self], K]) -> K:
        """This plan's instance of a class of model work."""
        return self.kinds[kind]

    @abstractmethod
    def partitions(self, stage: Stage) -> list[Partition]:
        """The partitions of one of the study's own stages."""

    def assumptions(self, partition: Partition) -> Assumptions:
        """What all of the study's assets assume for a partition, such as the content of its inputs."""
        return {}

    def earlier_assumptions(self) -> Iterable[tuple[str, Any]]:
        """Assumptions under which rows are incomplete but still right, such as a shorter list of the same items."""
        return ()

    def origin(self, partition: Partition) -> Partition:
        """The partition that this one is derived from, and has to wait for. Most are their own."""
        return partition

    def obstacle(self, partition: Partition) -> str | None:
        """Why models have nothing to start from in a partition yet, if that is so."""
        return None

    def add_views(self, con: DuckDBPyConnection) -> None:  # noqa: B027
        """Add the relations that the study's SQL takes from the settings, and not from another asset."""

    def add_check_views(self, con: DuckDBPyConnection) -> None:  # noqa: B027
        """Add the relations that tell the study's checks what the settings call for."""

    def remarks(self) -> list[str]:
        """What a user should know before a run, such as a model that cannot take every role."""
        return []

    def examples(self) -> Iterable[tuple[str, str]]:
        """A name and a text for one input of each file that no model has seen yet, for the user to check."""
        return ()

    def sensitivity(self) -> list[str]:
        """What the planned sample can detect, in sentences that need no results."""
        return []

    def metadata(self) -> dict[str, str]:
        """What the UI shows on every asset of the study."""
        return {}
