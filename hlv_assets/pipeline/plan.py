"""The one planner: it compares the settings with what is stored, for `run`, `status`, the sensor and the schedule."""

import hashlib
from functools import cache, cached_property
from pathlib import Path
from urllib.parse import quote

from hlv_assets.hashing import fingerprint
from hlv_assets.pipeline.calibration_plan import CalibrationPlan
from hlv_assets.pipeline.cross_cot_plan import CrossCotPlan
from hlv_assets.pipeline.graph import ASSETS, WHOLE, Partition
from hlv_assets.pipeline.identity import identify
from hlv_assets.pipeline.project import Project
from hlv_assets.pipeline.sources import ModelSource
from hlv_assets.pipeline.units import Work
from hlv_assets.store.parts import Part, load_part
from hlv_assets.store.sql import sql_folder


@cache
def code_version() -> str:
    """A digest of the code that turns shards into tables. After an upgrade they are rebuilt, with no model."""
    package = Path(__file__).parents[1]
    folders = [package / name for name in ("calibration", "cross_cot", "pipeline", "report")] + [sql_folder()]
    paths = [package / "resampling.py", *(path for folder in folders for path in sorted(folder.rglob("*.*")))]
    code = (path.read_bytes() for path in paths if path.suffix in (".py", ".sql", ".html", ".css", ".js"))
    return hashlib.sha256(b"".join(code)).hexdigest()


class Plan:
    """A snapshot of the shards, which looks only at what it is asked about."""

    def __init__(self, project: Project) -> None:
        self.project = project
        config, identity = project.config, cache(lambda alias: identify(project, alias))
        self.cross_cot = CrossCotPlan(project, config.cross_cot, identity) if config.cross_cot else None
        self.calibration = CalibrationPlan(project, config.calibration, identity) if config.calibration else None
        self.work = cache(self._work)

    def study(self, asset: str) -> CrossCotPlan | CalibrationPlan | None:
        study = ASSETS[asset].study
        return getattr(self, study) if study else None

    def partitions(self, asset: str) -> list[Partition]:
        if asset == "report":
            return [WHOLE]
        study = self.study(asset)
        return study.partitions(ASSETS[asset]) if study else []

    def needs_model(self, asset: str, partition: Partition) -> bool:
        return any(work.missing for work in self.work(asset, partition))

    def lacks_traces(self, asset: str, partition: Partition) -> bool:
        """Whether a partition can do nothing yet, since the model that it takes traces from has written none."""
        source = self.cross_cot.sources[partition.source] if self.cross_cot and partition.source else None
        writes_them = ASSETS[asset].axis == "source" and isinstance(source, ModelSource)
        return bool(source and not writes_them and source.awaited and not source.traces)

    def is_pending(self, asset: str, partition: Partition) -> bool:
        """Whether materializing a partition now, after its inputs from the same stage, would change anything."""
        if self.needs_model(asset, partition) or not self.up_to_date(asset, partition):
            return True
        same_stage = (dep for dep in ASSETS[asset].deps if ASSETS[dep].stage == ASSETS[asset].stage)
        return any(self.is_pending(dep, partition) for dep in same_stage if partition in self.partitions(dep))

    def stored(self, asset: str, partition: Partition) -> Part | None:
        """A partition's stored rows, unless they assume settings that no longer hold."""
        part = load_part(self._folder(asset, partition))
        return part if part and self._facts.issuperset(part.basis) else None

    def up_to_date(self, asset: str, partition: Partition) -> Part | None:
        """A partition's stored rows, if building it again would give the same."""
        if asset == "report" and not self.project.layout.report.exists():
            return None
        part = self.stored(asset, partition)
        return part if part and part.version == self.target(asset, partition).version else None

    def parts(self, *assets: str) -> list[Part]:
        """The stored parts of some assets, or of all, that are right under the current settings."""
        found = (self.stored(asset, partition) for asset in assets or ASSETS for partition in self.partitions(asset))
        return [part for part in found if part]

    def inputs(self, asset: str, partition: Partition) -> list[Part]:
        """The parts that a partition is computed from. Assets that start from files or shards have none."""
        if asset == "report":
            return self.parts(*(name for name in ASSETS if name != asset))
        if asset == "anova":
            return self.parts("traces", "metrics")
        found = () if ASSETS[asset].gpu else (self.stored(dep, partition) for dep in ASSETS[asset].deps)
        return [part for part in found if part]

    def target(self, asset: str, partition: Partition) -> Part:
        """The part that building a partition now would give, without its rows."""
        study, inputs = self.study(asset), self.inputs(asset, partition)
        own = study.basis(asset, partition) if study else []
        basis = sorted({*own, *(fact for part in inputs for fact in part.basis)})
        state = study.state(asset, partition) if study else []
        version = fingerprint(code_version(), basis, state, [part.version for part in inputs])
        return Part(self._folder(asset, partition), version, basis, partition.where)

    def _work(self, asset: str, partition: Partition) -> list[Work]:
        study = self.study(asset)
        return study.work(asset, partition) if study else []

    def _folder(self, asset: str, partition: Partition) -> Path:
        return self.project.layout.tables / asset / (quote(partition.key, safe="") or "all")

    @cached_property
    def _facts(self) -> set[str]:
        facts = {fact for study in (self.cross_cot, self.calibration) if study for fact in study.earlier_facts}
        for asset in ASSETS:
            if study := self.study(asset):
                facts.update(fact for partition in self.partitions(asset) for fact in study.basis(asset, partition))
        return facts
