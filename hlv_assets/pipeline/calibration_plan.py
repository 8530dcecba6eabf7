"""What the calibration study needs under the current settings."""

from collections.abc import Callable
from dataclasses import astuple
from functools import cached_property

from hlv_assets.calibration.collect import Unit, unit_settings, units
from hlv_assets.calibration.questions import Question, load_questions
from hlv_assets.config.calibration import BudgetMode, CalibrationConfig
from hlv_assets.hashing import fingerprint
from hlv_assets.pipeline.graph import WHOLE, Asset, Partition
from hlv_assets.pipeline.identity import Identity
from hlv_assets.pipeline.project import Project
from hlv_assets.pipeline.units import Work, growth
from hlv_assets.store.shelf import Shelf


class CalibrationPlan:
    def __init__(self, project: Project, config: CalibrationConfig, identity: Callable[[str], Identity]) -> None:
        self.project, self.config, self._identity = project, config, identity

    @cached_property
    def questions(self) -> list[Question]:
        return load_questions(self.config.questions, self.project.layout.root)

    @cached_property
    def units(self) -> dict[BudgetMode, dict[str, Unit]]:
        modes = self.config.budget_modes
        return {mode: {unit.key: unit for unit in units(self.config, self.questions, mode)} for mode in modes}

    def partitions(self, asset: Asset) -> list[Partition]:
        return [WHOLE] if asset.axis == "none" else [Partition(alias) for alias in self._work]

    def work(self, asset: str, partition: Partition) -> list[Work]:
        return self._work[partition.owner] if asset == "responses" else []

    def basis(self, asset: str, partition: Partition) -> list[str]:
        """The facts that a partition's own rows assume."""
        config, bootstrap = self.config, self.project.config.bootstrap.model_dump()
        if asset == "questions":
            return [self._growth[-1], fingerprint(config.model_dump(mode="json"), bootstrap)]
        settings = config.model_dump(exclude={"models", "questions", "seeds", "budget_modes"})
        if asset != "responses":
            return [fingerprint(asset, settings, bootstrap)]
        for analysis_only in (settings, settings["cabstop"]):
            for name in ("ece_bins", "overconfidence_threshold", "delta", "delta_sweep"):
                analysis_only.pop(name, None)
        shelves = (fingerprint(partition, work.shelf.fingerprint) for work in self.work(asset, partition))
        return [self._growth[-1], fingerprint(settings), *(f"seed {seed}" for seed in config.seeds), *shelves]

    def state(self, asset: str, partition: Partition) -> list[str]:
        """Stands for the stored work that a partition's rows are made from."""
        return [work.state for work in self.work(asset, partition)]

    @property
    def earlier_facts(self) -> set[str]:
        """The facts of any shorter list of the questions, whose rows are still right."""
        return set(self._growth)

    @cached_property
    def _growth(self) -> list[str]:
        return growth("questions", map(astuple, self.questions))

    @cached_property
    def _work(self) -> dict[str, list[Work]]:
        config = self.project.config
        return {
            alias: [self._mode_work(alias, mode) for mode in config.budget_modes(alias)]
            for alias in config.calibration_models
        }

    def _mode_work(self, alias: str, mode: BudgetMode) -> Work:
        model = self._identity(alias)
        settings = model.settings({"option_token_ids"}) | unit_settings(self.config, mode) | {"budget_mode": mode}
        return Work(model, Shelf(self.project.layout.shards, "probes", settings), list(self.units[mode]))
