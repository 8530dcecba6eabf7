"""What the assets that span all variants need of the planner."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from duckdb import DuckDBPyConnection

from hlv_assets.work.study import Study
from hlv_assets.work.study_plan import StudyPlan
from hlv_assets.work.workspace import Workspace


class WholePlan(Protocol):
    """`planning.plan.Plan` is one. It cannot be imported here, since it plans these very assets."""

    @property
    def project(self) -> Workspace: ...

    @property
    def settings(self) -> Mapping[str, Any]: ...

    def studies_of(self, variant: str) -> Mapping[Study, StudyPlan]: ...

    def variants_of(self, study: Study) -> Sequence[str]: ...

    def is_built(self, study: Study, variant: str) -> bool: ...

    def tables_of(self, variant: str, con: DuckDBPyConnection) -> DuckDBPyConnection: ...
