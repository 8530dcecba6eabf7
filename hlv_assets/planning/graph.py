"""The assets of all studies, their contrasts and the report, as one graph."""

from functools import cache
from graphlib import TopologicalSorter

from hlv_assets.extensions import Extensions
from hlv_assets.overview.contrasts import contrasts_asset
from hlv_assets.overview.report import report_asset
from hlv_assets.planning.provenance import PROVENANCE_TABLES
from hlv_assets.store.schema import Table
from hlv_assets.studies.listed import STUDIES
from hlv_assets.work.assets import TableAsset
from hlv_assets.work.partitions import Stage
from hlv_assets.work.study import CONTRAST_TABLES, Study

STUDY_OF: dict[str, Study] = {asset.name: study for study in STUDIES for asset in study.assets}
"""By asset. `contrasts` and the report belong to no study."""

_STUDY_ASSETS = [asset for study in STUDIES for asset in study.assets]
CONTRASTS = contrasts_asset(STUDIES)
REPORT = report_asset(_STUDY_ASSETS, CONTRASTS)

SPANNING = (CONTRASTS.name, REPORT.name)
"""The assets that read all studies in all variants."""

ASSETS: dict[str, TableAsset] = {asset.name: asset for asset in (*_STUDY_ASSETS, CONTRASTS, REPORT)}
"""In an order in which they can be built."""


def all_tables(extensions: Extensions) -> dict[str, Table]:
    """The schema of the database."""
    own = {name: table for study in STUDIES for name, table in study.tables(extensions).items()}
    return own | CONTRAST_TABLES | PROVENANCE_TABLES


def assets_of(stage: Stage) -> list[TableAsset]:
    return [asset for asset in ASSETS.values() if asset.stage == stage]


def stages_before(stage: Stage) -> list[Stage]:
    """The other stages that hold a dependency of one of this stage's assets."""
    upstream = (ASSETS[name].stage for asset in assets_of(stage) for name in asset.deps)
    return [other for other in dict.fromkeys(upstream) if other != stage]


def reads_many_partitions(asset: str) -> bool:
    """Whether one of its partitions reads the results of many models or sources."""
    own, reads = ASSETS[asset].stage, [ASSETS[name].stage for name in ASSETS[asset].reads]
    return not own.is_partitioned or any(read.sources and not own.sources for read in reads)


@cache
def ancestors(asset: str) -> frozenset[str]:
    """All the assets upstream of one."""
    parents = {*ASSETS[asset].deps, *ASSETS[asset].reads}
    return frozenset(parents.union(*map(ancestors, parents)))


_ORDER = TopologicalSorter({asset.stage: stages_before(asset.stage) for asset in ASSETS.values()})
STAGES: dict[str, Stage] = {stage.name: stage for stage in _ORDER.static_order()}
"""In an order in which they can run."""
