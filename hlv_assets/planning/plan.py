"""The one planner: it compares the settings with what is stored, for `run`, `status`, the sensor and the schedule."""

from functools import cache, cached_property, reduce
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from pydantic_core import to_jsonable_python

from hlv_assets.extensions import Extensions
from hlv_assets.hashing import fingerprint
from hlv_assets.planning.code_version import code_version
from hlv_assets.planning.graph import ASSETS, REPORT, STUDY_OF
from hlv_assets.planning.identity import check_servers
from hlv_assets.planning.project import Project
from hlv_assets.planning.provenance import PROVENANCE_TABLES, study_settings
from hlv_assets.planning.work import Work
from hlv_assets.store.builds import Build, load_build, was_built
from hlv_assets.store.schema import Table
from hlv_assets.studies.base import WHOLE, Assumptions, ModelAsset, Partition, StudyPlan
from hlv_assets.studies.listed import STUDIES


class AssetPartition(NamedTuple):
    asset: str
    partition: Partition

    def __str__(self) -> str:
        return f"{self.asset} of {self.partition.key}" if self.partition.key else self.asset


class Plan:
    """A snapshot of the settings and the shards, which looks only at what it is asked about."""

    def __init__(self, project: Project) -> None:
        check_servers(project)
        self.project = project
        self.active_studies = [study for study in STUDIES if getattr(project.config, study.name) is not None]
        self.studies: dict[str, StudyPlan] = {study.name: study.plan(project) for study in self.active_studies}
        self.partitions = cache(self._partitions)
        self.work = cache(self._work)
        self.assumptions = cache(self._assumptions)
        self._digests = cache(self._assumption_digests)

    def study(self, asset: str) -> StudyPlan | None:
        """The plan of an asset's study. None for the report, and for a study that is switched off."""
        return self.studies.get(STUDY_OF[asset].name) if asset in STUDY_OF else None

    def context(self, asset: str) -> Any:
        """What an asset's functions get as their plan: its study's, or for the report this one."""
        return self.study(asset) or self

    def everything(self) -> list[AssetPartition]:
        return [AssetPartition(asset, partition) for asset in ASSETS for partition in self.partitions(asset)]

    def upstream(self, assets: tuple[str, ...], partition: Partition) -> list[AssetPartition]:
        """The partitions of some assets that one partition of another takes its rows from."""
        return [AssetPartition(a, p) for a in assets for p in self.partitions(a) if p.overlaps(partition)]

    def origin(self, asset: str, partition: Partition) -> Partition:
        study = self.study(asset)
        return study.origin(partition) if study else partition

    @cached_property
    def tables(self) -> dict[str, Table]:
        """The schema of the database. It has every study's tables, even if they stay empty."""
        extensions = self.project.extensions()
        own = {name: table for study in STUDIES for name, table in study.tables(extensions).items()}
        return own | PROVENANCE_TABLES

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The rows of the table `settings`, by section."""
        return study_settings(self.project.config, self.active_studies)

    def needs_model(self, asset: str, partition: Partition) -> bool:
        return any(work.missing for work in self.work(asset, partition))

    def obstacle(self, asset: str, partition: Partition) -> str | None:
        """Why a model can do nothing for a partition yet, if that is so."""
        definition = ASSETS[asset]
        return definition.work.obstacle(self.study(asset), partition) if isinstance(definition, ModelAsset) else None

    def is_pending(self, asset: str, partition: Partition) -> bool:
        """Whether materializing a partition now, after its inputs from the same stage, would change anything."""
        if self.needs_model(asset, partition) or not self.up_to_date(asset, partition):
            return True
        same_stage = tuple(dep for dep in ASSETS[asset].deps if ASSETS[dep].stage == ASSETS[asset].stage)
        return any(self.is_pending(*dep) for dep in self.upstream(same_stage, partition))

    def was_built(self, asset: str, partition: Partition) -> bool:
        """Whether a partition has ever been built, under whatever settings."""
        return was_built(self._folder(asset, partition.key))

    def stored(self, asset: str, partition: Partition) -> Build | None:
        """A partition's last build, unless it assumes settings that no longer hold."""
        build = load_build(self._folder(asset, partition.key))
        return build if build and self._holding.issuperset(build.assumptions) else None

    def up_to_date(self, asset: str, partition: Partition) -> Build | None:
        """A partition's last build, if building it again would give the same."""
        if (file := ASSETS[asset].file) and not file(self.project.layout).exists():
            return None
        build = self.stored(asset, partition)
        return build if build and build.version == self.target(asset, partition).version else None

    def builds(self, *assets: str) -> list[Build]:
        """The stored builds of some assets, or of all, that are right under the current settings."""
        found = [self.stored(asset, partition) for asset in assets or ASSETS for partition in self.partitions(asset)]
        return [build for build in (*found, None if assets else self.stored_settings()) if build]

    def inputs(self, asset: str, partition: Partition) -> list[Build]:
        """The builds that a partition is computed from. Assets that start from files or shards have none."""
        found = (self.stored(*read) for read in self.upstream(ASSETS[asset].reads, partition))
        return [build for build in found if build]

    def target(self, asset: str, partition: Partition) -> Build:
        """The build that a partition would get now, without its rows."""
        inputs = self.inputs(asset, partition)
        assumptions = sorted(self._digests(asset, partition).union(*(build.assumptions for build in inputs)))
        stored_work = [work.state for work in self._work_behind(asset, partition)]
        version = fingerprint(code_version(asset), assumptions, stored_work, [build.version for build in inputs])
        return Build(self._folder(asset, partition.key), version, assumptions, partition.where)

    def settings_target(self) -> Build:
        """The build that holds the table `settings`. It is no asset: every publication brings it up to date."""
        return Build(self._folder("settings", ""), fingerprint(self.settings), [], {})

    def stored_settings(self) -> Build | None:
        target = self.settings_target()
        build = load_build(target.folder)
        return build if build and build.version == target.version else None

    def _partitions(self, asset: str) -> list[Partition]:
        study, stage = self.study(asset), ASSETS[asset].stage
        if study and stage.is_partitioned:
            return study.partitions(stage)
        return [WHOLE] if study or asset == REPORT.name else []

    def _work(self, asset: str, partition: Partition) -> list[Work]:
        definition = ASSETS[asset]
        return definition.work.units(self.study(asset), partition) if isinstance(definition, ModelAsset) else []

    def _work_behind(self, asset: str, partition: Partition) -> list[Work]:
        """The work that a partition's rows are made from: its own, or else its origin's."""
        origin = self.origin(asset, partition)
        return self.work(asset, partition) or (self.work(asset, origin) if origin in self.partitions(asset) else [])

    def _assumptions(self, asset: str, partition: Partition) -> Assumptions:
        """What a partition's rows assume, besides what the rows that it reads do."""
        definition, study = ASSETS[asset], self.study(asset)
        values = {name: reduce(getattr, name.split("."), self.project.config) for name in definition.settings}
        common = study.assumptions(partition) if study else {}
        own = definition.assumes(self.context(asset), partition) if definition.assumes else {}
        return to_jsonable_python(values) | common | own

    def _assumption_digests(self, asset: str, partition: Partition) -> frozenset[str]:
        is_wanted = fingerprint(asset, partition, _columns(asset))
        return frozenset([is_wanted, *(fingerprint(*pair) for pair in self.assumptions(asset, partition).items())])

    @cached_property
    def _holding(self) -> set[str]:
        """The digests of all assumptions under which stored rows are still right."""
        earlier = {fingerprint(*pair) for study in self.studies.values() for pair in study.earlier_assumptions()}
        return earlier.union(*(self._digests(*each) for each in self.everything()))

    def _folder(self, name: str, key: str) -> Path:
        return self.project.layout.tables / name / (quote(key, safe="") or "all")


@cache
def _columns(asset: str) -> str:
    """A digest of our own columns in an asset's tables. Rows from a release that had others cannot be published."""
    tables = STUDY_OF[asset].tables(Extensions()) if asset in STUDY_OF else {}
    names = (name for name in (asset, *ASSETS[asset].also_fills) if name in tables)
    return fingerprint([[column.name for column in tables[name].columns] for name in names])
