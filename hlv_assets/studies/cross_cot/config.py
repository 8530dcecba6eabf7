"""The sections `cross_cot` and `datasets`."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from hlv_assets.config.root import Config
from hlv_assets.config.section import Section, distinct, present_if_empty
from hlv_assets.engine.spec import ProtocolName
from hlv_assets.studies.cross_cot.choices import Method, ProbabilityMode, ReadingName
from hlv_assets.studies.cross_cot.datasets.config import DatasetConfig, canonical_name

Control = Literal["mismatched", "redacted"]
Names = Annotated[list[str], AfterValidator(distinct)]

OLD_REDACTION = (
    "The control `redacted` uses version 1 of its patterns, which lets many answers through. "
    "Set `cross_cot.redaction: 2` to have the redacted traces read again under version 2."
)

_WRITING = {"max_new_tokens", "seed", "reason_first"}
_READING = {"num_chunks", "method", "protocol", "cue"}
_HARMLESS = {"sources", "readers", "controls", "replicates", "probability_mode", "ece_bins", "redaction"}
"""Settings that change no stored trace and no stored reading."""


class CrossCotConfig(Section):
    """The Cross-CoT study."""

    sources: Names | None = Field(None, description="Whose traces are read. By default every model's and import's.")
    readers: Names | None = Field(None, description="The models that read prefixes. By default all that can.")
    controls: Annotated[list[Control], AfterValidator(distinct)] = Field(
        [], description="Each adds a source named `<source>:<control>` for every source."
    )
    redaction: Literal[1, 2] | None = Field(
        None,
        description="The version of the patterns behind `redacted`. Version 1 lets many answers through. By default "
        "the newest whose readings are stored, or else 2.",
    )
    max_new_tokens: int = Field(32768, ge=1, description="The cap on a trace and its answer.")
    replicates: int = Field(1, ge=1, le=10_000, description="Traces that each source samples per item.")
    seed: int = Field(0, ge=0, description="Together with the item and the replicate, it seeds a trace.")
    reason_first: str = Field(
        "Explain your reasoning step by step first, and only then name the option that you choose.",
        description="Added to the prompt of a source that has no thinking markers. Readers never see it.",
    )
    num_chunks: int = Field(10, ge=1, le=1000, description="A trace is cut into this many steps, after step 0.")
    method: Method = Field("token", description="What steps count: words (`token`), sentences or characters.")
    protocol: ProtocolName = Field("standard", description="`cot-hlv` gives the released code's numbers.")
    cue: str = Field("My answer is option", min_length=1, description="Asks a reader for its answer.")
    probability_mode: ProbabilityMode = Field(
        "linear", description="The mode that summaries and the report show. The tables hold all four."
    )
    ece_bins: int = Field(10, ge=1, le=100, description="Equal-width confidence bins of `step_calibration`.")
    reading: ReadingName = Field(
        "first_token",
        description="`through_formatting` also counts a letter that comes after formatting, such as `**` or `(`.",
    )
    stop_after_reasoning: bool = Field(
        False, description="Stop a trace at its closing marker. No reader sees the answer that would follow."
    )

    def writing_settings(self) -> dict[str, Any]:
        """What decides a trace, besides the item and the model."""
        return self.deciding(always=_WRITING, harmless={*_READING, "reading", *_HARMLESS})

    def reading_settings(self) -> dict[str, Any]:
        """What decides a reading, besides the trace and the model."""
        return self.deciding(always=_READING, harmless={*_WRITING, "stop_after_reasoning", *_HARMLESS})


class CrossCotSettings(Config):
    """A project's settings, with this study's sections."""

    datasets: dict[str, DatasetConfig] = Field({}, description="The datasets of the Cross-CoT study, by name.")
    cross_cot: CrossCotConfig | None = Field(None, description="If present, the Cross-CoT study runs.")

    _cross_cot_sections = field_validator("datasets", "cross_cot", mode="before")(present_if_empty)

    @field_validator("datasets")
    @classmethod
    def _canonical_names(cls, datasets: dict[str, DatasetConfig]) -> dict[str, DatasetConfig]:
        return dict(zip(distinct([canonical_name(name) for name in datasets]), datasets.values(), strict=True))

    @model_validator(mode="after")
    def _readers_can_read(self) -> Self:
        self.check_aliases("cross_cot.readers", self.readers)
        for alias in self.readers:
            if self.models[alias].hosted:
                raise ValueError(f"cross_cot.readers: '{alias}' is a hosted chat API, which cannot read prefixes")
        return self

    @property
    def readers(self) -> list[str]:
        if not self.cross_cot:
            return []
        able = [alias for alias, model in self.models.items() if not model.hosted]
        return able if self.cross_cot.readers is None else self.cross_cot.readers

    @property
    def probability_mode(self) -> ProbabilityMode:
        return self.cross_cot.probability_mode if self.cross_cot else "linear"
