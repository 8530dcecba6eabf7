"""The setting `cross_cot.rollouts`."""

from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from hlv_assets.config.affects import Affects
from hlv_assets.config.section import Distinct, Section, Switch
from hlv_assets.studies.cross_cot.config import CrossCotConfig

MOST_CUTS = 1000


class RolloutsConfig(Section):
    """Each source finishes its own traces again, from some cuts."""

    samples: Annotated[int, Affects()] = Field(
        32, ge=2, le=10_000, description="Rollouts from each cut. Raising it keeps the stored ones."
    )
    cuts: Annotated[int | list[int], Affects()] = Field(
        10,
        description="Into how many runs of sentences a trace is cut, or a list of the sentences to cut after, such as "
        "`[3, 4, -2]`. The start and the end of the trace are always cuts.",
    )
    temperature: Annotated[float | None, Affects("rollouts", name="rollouts.temperature")] = Field(
        None, gt=0, description="By default the source's own. One that decodes greedily is sampled at 1."
    )
    sources: Annotated[Distinct[str] | None, Affects()] = Field(
        None, min_length=1, description="Whose traces. By default every source that can go on from a cut."
    )
    limit: Annotated[int | None, Affects()] = Field(
        None, ge=1, description="Only the first so many items of each dataset's sample."
    )
    uids: Annotated[Distinct[str] | None, Affects()] = Field(None, min_length=1, description="Only these items.")

    @field_validator("cuts", mode="before")
    @classmethod
    def _a_count_or_sentences(cls, cuts: Any) -> Any:
        if type(cuts) is int and 1 <= cuts <= MOST_CUTS:
            return cuts
        if isinstance(cuts, list) and 1 <= len(cuts) <= MOST_CUTS and all(type(each) is int for each in cuts):
            return sorted(set(cuts))
        raise ValueError(f"must be a whole number from 1 to {MOST_CUTS}, or a list of sentences' numbers")


class RolloutSettings(CrossCotConfig):
    rollouts: Annotated[Switch[RolloutsConfig], Affects("rollouts")] = Field(
        None, description="If present, `rollouts` is built. Its cost is large."
    )

    @model_validator(mode="after")
    def _rollouts_can_be_made(self) -> Self:
        if self.rollouts:
            self.refuse_without_replies("rollouts")
        return self
