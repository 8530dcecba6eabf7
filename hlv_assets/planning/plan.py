"""The one planner: it compares the settings with what is stored, for `run`, `status`, the sensor and the schedule."""

from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

from duckdb import DuckDBPyConnection

from hlv_assets.config.variants import BASE
from hlv_assets.hashing import fingerprint
from hlv_assets.planning.code_version import code_version
from hlv_assets.planning.graph import ASSETS, SPANNING, all_tables
from hlv_assets.planning.project import Project
from hlv_assets.planning.variant import Variant, assumption_digests
from hlv_assets.store.builds import Build, create_views, load_build, was_built
from hlv_assets.store.schema import Table
from hlv_assets.work.assets import ModelAsset
from hlv_assets.work.model_work import Work
from hlv_assets.work.models.identity import check_servers
from hlv_assets.work.partitions import WHOLE, Partition
from hlv_assets.work.study import Study
from hlv_assets.work.study_plan import Assumptions, StudyPlan


class AssetPartition(NamedTuple):
    """What one build is made for."""

    asset: str
    partition: Partition
    variant: str = BASE

    def __str__(self) -> str:
        name = f"{self.asset} of {self.partition.key}" if self.partition.key else self.asset
        return name if self.variant == BASE else f"{name} in the variant {self.variant}"


class Plan:
    """A snapshot of the settings and the shards, which looks only at what it is asked about.

    Variants that agree in all the settings behind a partition share its build, which goes by the first one's name.
    The assets that span all variants go by the name of `base`.
    """

    def __init__(self, project: Project) -> None:
        self.project, base = project, Variant(project)
        self.variants = {BASE: base} | {name: Variant(project.variant(name), base) for name in project.config.variants}
        check_servers([variant.project for variant in self.variants.values()])
        self.studies = base.studies
        self.aliases = project.config.aliases
        self.partitions = cache(self._partitions)
        self.shared = cache(self._shared)

    def study(self, asset: str, variant: str = BASE) -> StudyPlan | None:
        return self.variants[variant].study(asset)

    def studies_of(self, variant: str) -> dict[Study, StudyPlan]:
        """The studies that are switched on in a variant, each with its plan."""
        own = self.variants[variant]
        return {study: own.studies[study.name] for study in own.active_studies}

    @property
    def settings(self) -> dict[str, Any]:
        """The studies' settings in `base`, by section."""
        return self.variants[BASE].settings

    def context(self, asset: str, variant: str = BASE) -> Any:
        """What an asset's functions get as their plan: its study's, or this one if it spans the studies."""
        return self.study(asset, variant) or self

    def everything(self) -> list[AssetPartition]:
        return [each for asset in ASSETS for each in self.wanted(asset, self.partitions(asset))]

    def wanted(self, asset: str, partitions: Sequence[Partition]) -> list[AssetPartition]:
        """The builds that the chosen variants call for in some partitions, each once, and those of `base` first."""
        names = [BASE] if asset in SPANNING else [name for name in self.variants if self.project.is_chosen(name)]
        asked = set(partitions)
        return self._distinct(each for name in names for each in self._of(name, asset) if each.partition in asked)

    def upstream(self, assets: Sequence[str], below: AssetPartition) -> list[AssetPartition]:
        """The partitions of some assets that one partition of another takes its rows from."""
        return self._distinct(self._upstream(assets, below))

    @cached_property
    def tables(self) -> dict[str, Table]:
        """The schema of the database. It has every study's tables, even if they stay empty."""
        return all_tables(self.project.extensions())

    def variants_of(self, study: Study) -> list[str]:
        """The variants in which a study runs, but for those that leave all its settings as an earlier one has them."""
        first: dict[tuple[AssetPartition, ...], str] = {}
        for name, variant in self.variants.items():
            if study.name in variant.studies:
                first.setdefault(tuple(self._distinct(e for a in study.assets for e in self._of(name, a.name))), name)
        return list(first.values())

    def is_built(self, study: Study, variant: str) -> bool:
        """Whether all of a study's tables are up to date in a variant."""
        wanted = (each for asset in study.assets for each in self._of(variant, asset.name))
        return all(self.up_to_date(*each) and not self.needs_model(*each) for each in wanted)

    def unfinished(self, study: Study | None = None) -> list[str]:
        """The models that have work left in the chosen variants, in one study or in any."""
        assets = [asset.name for asset in study.assets] if study else ASSETS
        works = (work for asset in assets for work in self.all_work(asset, self.partitions(asset)))
        return sorted({work.model.alias for work in works if work.missing and work.has_model})

    def work(self, asset: str, partition: Partition, variant: str = BASE) -> list[Work[Any]]:
        return self.variants[variant].work(asset, partition)

    def all_work(self, asset: str, partitions: Sequence[Partition]) -> list[Work[Any]]:
        """The work of some partitions in all the chosen variants."""
        return [work for each in self.wanted(asset, partitions) for work in self.work(*each)]

    def assumptions(self, asset: str, partition: Partition, variant: str = BASE) -> Assumptions:
        """What a partition's rows assume, besides what the rows that it reads do."""
        if asset not in SPANNING:
            return self.variants[variant].assumptions(asset, partition)
        assumes = ASSETS[asset].assumes
        return assumes(self, partition) if assumes else {}

    def origin(self, asset: str, partition: Partition, variant: str = BASE) -> Partition | None:
        """Another owner's partition that this one is made from, and has to wait for."""
        origin = self.variants[variant].origin(asset, partition)
        return None if origin.owner == partition.owner else origin

    def needs_model(self, asset: str, partition: Partition, variant: str = BASE) -> bool:
        return any(work.missing for work in self.work(asset, partition, variant))

    def obstacle(self, asset: str, partition: Partition, variant: str = BASE) -> str | None:
        """Why a model can do nothing for a partition yet, if that is so."""
        study = self.study(asset, variant)
        reason = study.obstacle(partition) if study and isinstance(ASSETS[asset], ModelAsset) else None
        return None if not reason or self.needs_model(asset, partition, variant) else reason

    def is_pending(self, asset: str, partition: Partition, variant: str = BASE) -> bool:
        """Whether materializing a partition now, after its inputs from the same stage, would change anything."""
        each = AssetPartition(asset, partition, variant)
        if self.needs_model(*each) or not self.up_to_date(*each):
            return True
        same_stage = [dep for dep in ASSETS[asset].deps if ASSETS[dep].stage == ASSETS[asset].stage]
        return any(self.is_pending(*dep) for dep in self.upstream(same_stage, each))

    def was_built(self, asset: str, partition: Partition, variant: str = BASE) -> bool:
        """Whether a partition has ever been built, under whatever settings."""
        return was_built(self._folder(*self.shared(asset, partition, variant)))

    def stored(self, asset: str, partition: Partition, variant: str = BASE) -> Build | None:
        """A partition's last build, unless it assumes settings that no longer hold."""
        each = self.shared(asset, partition, variant)
        build = load_build(self._folder(*each))
        return build if build and self._holds(each, build) else None

    def up_to_date(self, asset: str, partition: Partition, variant: str = BASE) -> Build | None:
        """A partition's last build, if building it again would give the same."""
        if (file := ASSETS[asset].file) and not file(self.project.layout).exists():
            return None
        build = self.stored(asset, partition, variant)
        return build if build and build.version == self.target(asset, partition, variant).version else None

    def builds(self, *assets: str, variant: str = BASE) -> list[Build]:
        """A variant's stored builds of some assets, or of all, that are right under the current settings."""
        found = [self.stored(*each) for asset in assets or ASSETS for each in self._of(variant, asset)]
        return [build for build in (*found, None if assets else self.stored_settings(variant)) if build]

    def inputs(self, asset: str, partition: Partition, variant: str = BASE) -> list[Build]:
        """The builds that a partition is computed from. Assets that start from files or shards have none."""
        reads = self.upstream(ASSETS[asset].reads, AssetPartition(asset, partition, variant))
        return [build for read in reads if (build := self.stored(*read))]

    def target(self, asset: str, partition: Partition, variant: str = BASE) -> Build:
        """The build that a partition would get now, without its rows."""
        each, versions = self.shared(asset, partition, variant), []
        own = self.variants[each.variant]
        digests = set(self._spanning_digests[asset] if asset in SPANNING else own.digests(asset, partition))
        for read in self._upstream(ASSETS[asset].reads, each):
            if build := self.stored(*read):
                whose = f"{read.variant}:" if asset in SPANNING and read.asset not in SPANNING else ""
                digests.update(whose + digest for digest in build.assumptions)
                versions.append(build.version)
        assumptions, stored_work = sorted(digests), [work.state for work in own.work_behind(asset, partition)]
        version = fingerprint(code_version(asset), assumptions, stored_work, versions)
        return Build(self._folder(*each), version, assumptions, partition.where)

    def settings_target(self, variant: str = BASE) -> Build:
        """The build that holds the table `settings`. It is no asset: every publication brings it up to date."""
        return Build(self._folder("settings", WHOLE, variant), fingerprint(self.variants[variant].settings), [], {})

    def stored_settings(self, variant: str = BASE) -> Build | None:
        target = self.settings_target(variant)
        build = load_build(target.folder)
        return build if build and build.version == target.version else None

    def tables_of(self, variant: str, con: DuckDBPyConnection) -> DuckDBPyConnection:
        """A cursor of `con` on which all tables hold one variant's rows. The caller holds the tables' lock."""
        cursor = con.cursor()
        create_views(cursor, self.builds(variant=variant), self.tables.values())
        for study in self.variants[variant].studies.values():
            study.add_views(cursor)
        return cursor

    def _partitions(self, asset: str) -> list[Partition]:
        """The partitions that any variant calls for, chosen or not."""
        return list(dict.fromkeys(each.partition for name in self.variants for each in self._of(name, asset)))

    def _of(self, variant: str, asset: str) -> list[AssetPartition]:
        if asset in SPANNING:
            return [AssetPartition(asset, WHOLE)] if variant == BASE and ASSETS[asset].only_if(self, WHOLE) else []
        return [AssetPartition(asset, partition, variant) for partition in self.variants[variant].partitions(asset)]

    def _upstream(self, assets: Sequence[str], below: AssetPartition) -> list[AssetPartition]:
        names = self.variants if below.asset in SPANNING else [below.variant]
        found = (each for name in names for asset in assets for each in self._of(name, asset))
        return [each for each in found if each.partition.overlaps(below.partition)]

    def _shared(self, asset: str, partition: Partition, variant: str) -> AssetPartition:
        """A partition as it goes by the first variant that has equal rows there."""
        if variant == BASE:
            return AssetPartition(asset, partition)
        digests = self.variants[variant].digests_behind(asset, partition)
        having = ((name, each) for name, each in self.variants.items() if partition in each.partitions(asset))
        first = next(name for name, each in having if each.digests_behind(asset, partition) == digests)
        return AssetPartition(asset, partition, first)

    def _distinct(self, partitions: Iterable[AssetPartition]) -> list[AssetPartition]:
        return list(dict.fromkeys(self.shared(*each) for each in partitions))

    @cached_property
    def _spanning_digests(self) -> dict[str, frozenset[str]]:
        return {asset: assumption_digests(asset, WHOLE, self.assumptions(asset, WHOLE)) for asset in SPANNING}

    def _holds(self, each: AssetPartition, build: Build) -> bool:
        """A build that spans the variants has each of its inputs' assumptions as `<variant>:<digest>`."""
        if each.asset not in SPANNING:
            return self.variants[each.variant].valid_digests.issuperset(build.assumptions)
        taken = set(build.assumptions).difference(*self._spanning_digests.values())
        pairs = (assumption.partition(":") for assumption in taken)
        return all(name in self.variants and digest in self.variants[name].valid_digests for name, _, digest in pairs)

    def _folder(self, name: str, partition: Partition, variant: str) -> Path:
        layout = self.project.layout
        tables = layout.tables if variant == BASE else layout.variant_tables / variant
        return tables / name / (quote(partition.key, safe="") or "all")
