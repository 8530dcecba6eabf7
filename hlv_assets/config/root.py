"""The whole of `hlv.yaml`."""

from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from hlv_assets.choices import ProbabilityMode
from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.config.calibration import BudgetMode, CalibrationConfig
from hlv_assets.config.cross_cot import CrossCotConfig
from hlv_assets.config.datasets import DatasetConfig, canonical_name
from hlv_assets.config.models import Alias, ModelConfig
from hlv_assets.config.operations import ExecutorConfig, ScheduleConfig
from hlv_assets.config.section import Section, distinct
from hlv_assets.errors import suggestion


class Config(Section):
    """A project's settings."""

    models: dict[Alias, ModelConfig] = Field({}, description="The models, by alias.")
    datasets: dict[str, DatasetConfig] = Field({}, description="The datasets of the Cross-CoT study, by name.")
    cross_cot: CrossCotConfig | None = Field(None, description="If present, the Cross-CoT study runs.")
    calibration: CalibrationConfig | None = Field(None, description="If present, the calibration study runs.")
    bootstrap: BootstrapConfig = Field(BootstrapConfig.model_validate({}), description="The intervals.")
    schedule: ScheduleConfig | None = Field(None, description="If present, the backfill schedule starts switched on.")
    executor: ExecutorConfig = Field(ExecutorConfig.model_validate({}), description="Where steps run.")

    @field_validator("models", "datasets", "cross_cot", "calibration", "schedule", mode="before")
    @classmethod
    def _an_empty_section_is_present(cls, section: Any) -> Any:
        return {} if section is None else section

    @field_validator("datasets")
    @classmethod
    def _canonical_names(cls, datasets: dict[str, DatasetConfig]) -> dict[str, DatasetConfig]:
        return dict(zip(distinct([canonical_name(name) for name in datasets]), datasets.values(), strict=True))

    @model_validator(mode="after")
    def _roles_name_models(self) -> Self:
        readers = (self.cross_cot and self.cross_cot.readers) or []
        answerers = (self.calibration and self.calibration.models) or []
        for field, aliases in (("cross_cot.readers", readers), ("calibration.models", answerers)):
            for alias in aliases:
                if alias not in self.models:
                    raise ValueError(f"{field}: no model is named '{alias}'. {suggestion(alias, self.models)}")
        for alias in readers:
            if self.models[alias].hosted:
                raise ValueError(f"cross_cot.readers: '{alias}' is a hosted chat API, which cannot read prefixes")
        for alias in answerers:
            if not self.budget_modes(alias):
                raise ValueError(
                    f"calibration.models: '{alias}' is a hosted chat API. Add `prompted` to calibration.budget_modes"
                )
        return self

    @property
    def readers(self) -> list[str]:
        if not self.cross_cot:
            return []
        able = [alias for alias, model in self.models.items() if not model.hosted]
        return able if self.cross_cot.readers is None else self.cross_cot.readers

    @property
    def calibration_models(self) -> list[str]:
        chosen = (self.calibration and self.calibration.models) or self.models
        return [alias for alias in chosen if self.budget_modes(alias)]

    @property
    def probability_mode(self) -> ProbabilityMode:
        return self.cross_cot.probability_mode if self.cross_cot else "linear"

    def budget_modes(self, alias: str) -> list[BudgetMode]:
        """The configured modes that a model can serve."""
        modes = self.calibration.budget_modes if self.calibration else []
        return [mode for mode in modes if mode == "prompted" or not self.models[alias].hosted]
