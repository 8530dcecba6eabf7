"""The sections `cross_cot` and `datasets`."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator
from pydantic_core import PydanticCustomError

from hlv_assets.config.root import Config
from hlv_assets.config.section import Section, distinct, present_if_empty
from hlv_assets.engine.spec import ProtocolName
from hlv_assets.studies.cross_cot.choices import Control, Method, ProbabilityMode, StoredReading, resolved
from hlv_assets.studies.cross_cot.datasets.config import DatasetConfig, canonical_name
from hlv_assets.studies.cross_cot.estimators.config import EstimatorsConfig
from hlv_assets.studies.cross_cot.explanations import ExplanationsConfig
from hlv_assets.studies.cross_cot.inside.config import FaithfulnessConfig, RolloutsConfig, SentencesConfig
from hlv_assets.studies.cross_cot.orders.config import OptionOrders

Names = Annotated[list[str], AfterValidator(distinct)]

OLD_REDACTION = (
    "The control `redacted` uses version 1 of its patterns, which lets many answers through. "
    "Remove `cross_cot.redaction` to have the redacted traces read again under version 2."
)

_WRITING = {"max_new_tokens", "seed", "reason_first"}
_READING = {"num_chunks", "method", "protocol", "cue"}
_HARMLESS = {"sources", "readers", "controls", "replicates", "probability_mode", "ece_bins", "redaction"}
_HARMLESS |= {"option_orders", "estimators", "explanations", "sentences", "rollouts", "faithfulness"}
"""Settings that change no stored trace and no stored reading."""

_STORED_READINGS: dict[StoredReading, dict[str, str]] = {
    "first_token": {},
    "through_formatting_1": {"reading": "through_formatting"},
    "through_formatting": {"reading": "through_formatting_2"},
}
"""Each reading's part of a fingerprint."""


class CrossCotConfig(Section):
    """The Cross-CoT study."""

    sources: Names | None = Field(None, description="Whose traces are read. By default every model's and import's.")
    readers: Names | None = Field(
        None, description="The models that read prefixes, and that the estimators ask. By default all that can."
    )
    controls: Annotated[list[Control], AfterValidator(distinct)] = Field(
        [], description="Each adds a source named `<source>:<control>` for every source."
    )
    redaction: Literal[1, 2] = Field(
        2,
        description="The version of the patterns behind `redacted`. Version 1 lets many answers through, and only "
        "opens what was stored under it.",
    )
    max_new_tokens: int = Field(32768, ge=1, description="The cap on a trace and its answer.")
    replicates: int = Field(1, ge=1, le=10_000, description="Traces that each source samples per item.")
    seed: int = Field(0, ge=0, description="Together with the item and the replicate, it seeds a trace.")
    reason_first: str = Field(
        "Explain your reasoning step by step first, and only then name the option that you choose.",
        description="Added to the prompt of a source that has no thinking markers. Readers never see it.",
    )
    num_chunks: int = Field(10, ge=1, le=1000, description="A trace is cut into this many steps, after step 0.")
    method: Method = Field(
        "token",
        description="What steps count: words (`token`), text between spaces in any script (`whitespace`), characters, "
        "sentences by the paper's simple rule (`sentence`), or sentences, list items and lines by a sentence splitter "
        "(`segment`).",
    )
    protocol: ProtocolName = Field("standard", description="`cot-hlv` gives the released code's numbers.")
    cue: str = Field("My answer is option", min_length=1, description="Asks a reader for its answer.")
    probability_mode: ProbabilityMode = Field(
        default_factory=lambda given: "linear" if given.get("protocol") == "cot-hlv" else "softmax",
        description="The mode that summaries and the report show. The tables hold all four. Under `cot-hlv` the "
        "default is `linear`.",
    )
    ece_bins: int = Field(10, ge=1, le=100, description="Equal-width confidence bins of `step_calibration`.")
    reading: StoredReading = Field(
        default_factory=lambda given: "first_token" if given.get("protocol") == "cot-hlv" else "through_formatting",
        description="`through_formatting` also counts a letter that comes after formatting, such as `**` or `(`. "
        "Under `cot-hlv` the default is `first_token`. `through_formatting_1` only opens what was stored under it.",
    )
    stop_after_reasoning: bool = Field(
        False, description="Stop a trace at its closing marker. No reader sees the answer that would follow."
    )
    option_orders: OptionOrders = Field(
        "as_given",
        description="Also write and read each item with its options in other orders. A list such as `[ABC, CBA]` "
        "names the options by their usual letters.",
    )
    estimators: EstimatorsConfig = Field(
        EstimatorsConfig.model_validate({}), description="Other estimates than the logits': a list, or a section."
    )
    explanations: ExplanationsConfig | None = Field(
        None, description="If present, the explanations in VariErr's items are a source."
    )
    sentences: SentencesConfig | None = Field(None, description="If present, `sentence_effects` is built.")
    rollouts: RolloutsConfig | None = Field(None, description="If present, `rollouts` is built. Its cost is large.")
    faithfulness: FaithfulnessConfig | None = Field(
        None, description="If present, or with the control `filler` or `shuffled`, `faithfulness` is built."
    )

    @field_validator("explanations", "sentences", "rollouts", "faithfulness", mode="before")
    @classmethod
    def _true_takes_the_defaults(cls, section: Any) -> Any:
        return {} if section is None or section is True else None if section is False else section

    @model_validator(mode="after")
    def _estimators_steps_exist(self) -> Self:
        for name, estimator in self.estimators.listed.items():
            for step in (step for step in estimator.steps or () if not -self.num_chunks - 1 <= step <= self.num_chunks):
                message = f"there is no step {step}, since `num_chunks` is {self.num_chunks}. The last step is also -1"
                raise PydanticCustomError("no_step", message, {"keys": ["estimators", name, "steps"]})
        return self

    def writing_settings(self) -> dict[str, Any]:
        """What decides a trace, besides the item and the model."""
        return self.deciding(always=_WRITING, harmless={*_READING, "reading", *_HARMLESS})

    def reading_settings(self) -> dict[str, Any]:
        """What decides a reading, besides the trace and the model."""
        settings = self.deciding(always=_READING, harmless={*_WRITING, "stop_after_reasoning", "reading", *_HARMLESS})
        return settings | {"method": self.stored_method} | _STORED_READINGS[self.reading]

    @property
    def stored_method(self) -> Method:
        """`token` and `whitespace` share their work. Where they cut a trace differently, its keys differ."""
        return "token" if self.method == "whitespace" else self.method

    @property
    def splits_unspaced_text(self) -> bool:
        return resolved(self.method, self.protocol) == "token"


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
        if not (study := self.cross_cot):
            return self
        self.check_aliases("cross_cot.readers", study.readers or [])
        for alias in study.readers or ():
            if self.models[alias].hosted and not study.estimators.asked:
                raise ValueError(
                    f"cross_cot.readers: '{alias}' is a hosted chat API, which cannot read prefixes. It can take part "
                    "through the estimators `sampled` and `verbalised`"
                )
        if study.explanations and study.explanations.name in self.models:
            raise ValueError(f"cross_cot.explanations.name: a model is already named '{study.explanations.name}'")
        return self

    @property
    def readers(self) -> list[str]:
        """The models whose logits are read."""
        return [alias for alias in self._chosen_readers if not self.models[alias].hosted]

    @property
    def asked_models(self) -> list[str]:
        """The models that the estimators ask for replies."""
        return self._chosen_readers if self.cross_cot and self.cross_cot.estimators.asked else []

    @property
    def _chosen_readers(self) -> list[str]:
        if not self.cross_cot:
            return []
        return list(self.models) if self.cross_cot.readers is None else self.cross_cot.readers
