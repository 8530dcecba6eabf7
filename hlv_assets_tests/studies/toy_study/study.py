"""A third study, for the tests: how many tokens does a model write about a word?"""

from typing import Annotated

from pydantic import Field

from hlv_assets.config.affects import Affects
from hlv_assets.config.root import Config
from hlv_assets.config.section import Section
from hlv_assets.work.partitions import Partition
from hlv_assets.work.study import Study
from hlv_assets.work.study_plan import StudyPlan


class ToyConfig(Section):
    words: Annotated[list[str], Affects()] = Field(description="What to talk about.")
    tokens: int = Field(4, description="Tokens allowed for each word.")


class ToySettings(Config):
    toy: ToyConfig | None = Field(None, description="If present, the toy study runs.")


class ToyPlan(StudyPlan):
    def partitions(self, stage):
        return [Partition(alias) for alias in self.project.config.models]


STUDY = Study("toy", ["talks"], ToySettings, ToyPlan)
