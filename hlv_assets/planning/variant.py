"""What one variant's settings call for: partitions, units of model work, and the assumptions behind their rows."""

from functools import cache, cached_property, reduce
from typing import Any

from pydantic_core import to_jsonable_python

from hlv_assets.extensions import Extensions
from hlv_assets.hashing import fingerprint
from hlv_assets.planning.graph import ASSETS, STUDY_OF, all_tables
from hlv_assets.planning.project import Project
from hlv_assets.planning.provenance import study_settings
from hlv_assets.studies.listed import STUDIES
from hlv_assets.work.assets import ModelAsset
from hlv_assets.work.model_work import Work
from hlv_assets.work.partitions import WHOLE, Partition
from hlv_assets.work.study_plan import Assumptions, StudyPlan


class Variant:
    """A variant knows the studies' assets, and nothing of their builds. `project` has the variant's own settings."""

    def __init__(self, project: Project, base: "Variant | None" = None) -> None:
        self.project = project
        self.active_studies = [study for study in STUDIES if getattr(project.config, study.name) is not None]
        self.studies: dict[str, StudyPlan] = {study.name: study.plan(project) for study in self.active_studies}
        for name, study in self.studies.items():
            study.base = base.studies.get(name) if base else None
        self.partitions = cache(self._partitions)
        self.work = cache(self._work)
        self.assumptions = cache(self._assumptions)
        self.digests = cache(self._digests)
        self.digests_behind = cache(self._digests_behind)

    def study(self, asset: str) -> StudyPlan | None:
        """The plan of an asset's study. None if it has none, or if that is switched off."""
        return self.studies.get(STUDY_OF[asset].name) if asset in STUDY_OF else None

    def origin(self, asset: str, partition: Partition) -> Partition:
        study = self.study(asset)
        return study.origin(partition) if study else partition

    def work_behind(self, asset: str, partition: Partition) -> list[Work[Any]]:
        """The work that a partition's rows are made from: its own, or else its origin's."""
        origin = self.origin(asset, partition)
        return self.work(asset, partition) or (self.work(asset, origin) if origin in self.partitions(asset) else [])

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The rows of the table `settings`, by section."""
        return study_settings(self.project.config, self.active_studies)

    @cached_property
    def valid_digests(self) -> set[str]:
        """The digests of all assumptions under which stored rows are still right."""
        earlier = {fingerprint(*pair) for study in self.studies.values() for pair in study.earlier_assumptions()}
        return earlier.union(*(self.digests(asset, p) for asset in STUDY_OF for p in self.partitions(asset)))

    def _partitions(self, asset: str) -> list[Partition]:
        study, definition = self.study(asset), ASSETS[asset]
        if not study:
            return []
        of_stage = study.partitions(definition.stage) if definition.stage.is_partitioned else [WHOLE]
        return [partition for partition in of_stage if definition.only_if(study, partition)]

    def _work(self, asset: str, partition: Partition) -> list[Work[Any]]:
        definition, study = ASSETS[asset], self.study(asset)
        if not study or not isinstance(definition, ModelAsset) or partition not in self.partitions(asset):
            return []
        return [work for kind in definition.kinds for work in study.of(kind).works(partition)]

    def _assumptions(self, asset: str, partition: Partition) -> Assumptions:
        """What a partition's rows assume, besides what the rows that it reads do."""
        definition, study = ASSETS[asset], self.study(asset)
        assert study
        values = {name: reduce(getattr, name.split("."), self.project.config) for name in definition.settings}
        own = definition.assumes(study, partition) if definition.assumes else {}
        of_work = {work.name: dict(work.shards.settings) for work in self.work(asset, partition)}
        return to_jsonable_python(values) | study.assumptions(partition) | of_work | own

    def _digests(self, asset: str, partition: Partition) -> frozenset[str]:
        return assumption_digests(asset, partition, self.assumptions(asset, partition))

    def _digests_behind(self, asset: str, partition: Partition) -> frozenset[str]:
        """The digests of a partition and of all that it reads. Variants that agree in these have the same rows."""
        reads = ((name, p) for name in ASSETS[asset].reads for p in self.partitions(name) if p.overlaps(partition))
        return self.digests(asset, partition).union(*(self.digests_behind(*read) for read in reads))


def assumption_digests(asset: str, partition: Partition, assumptions: Assumptions) -> frozenset[str]:
    """A digest of each assumption, and one which says that the partition is wanted at all."""
    is_wanted = fingerprint(asset, partition, _columns(asset))
    return frozenset([is_wanted, *(fingerprint(*pair) for pair in assumptions.items())])


@cache
def _columns(asset: str) -> str:
    """A digest of our own columns in an asset's tables. Rows from a release that had others cannot be published."""
    tables = all_tables(Extensions())
    names = (name for name in (asset, *ASSETS[asset].also_fills) if name in tables)
    return fingerprint([[column.name for column in tables[name].columns] for name in names])
