"""The sections `cross_cot` and `datasets`."""

from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from hlv_assets.config.affects import Affects
from hlv_assets.config.root import Config
from hlv_assets.config.section import Distinct, Heading, Section, Switch, distinct
from hlv_assets.engine.spec import ProtocolName
from hlv_assets.studies.cross_cot.choices import Method, ProbabilityMode, StoredReading, resolved
from hlv_assets.studies.cross_cot.items.config import DatasetConfig, canonical_name
from hlv_assets.studies.cross_cot.options.orders import OptionOrders
from hlv_assets.studies.cross_cot.sources.explanations import ExplanationsConfig

OLD_REDACTION = (
    "The control `redacted` uses version 1 of its patterns, which lets many answers through. "
    "Remove `cross_cot.redaction` to have the redacted traces read again under version 2."
)

_READING = Affects(
    "logits",
    assumed="first_token",
    stored_as={"through_formatting_1": "through_formatting", "through_formatting": "through_formatting_2"},
)

_METHOD = Affects("logits", "replies", stored_as={"whitespace": "token"})
"""`token` and `whitespace` share their work. Where they cut a trace differently, its keys differ."""


class CrossCotConfig(Section):
    """The Cross-CoT study."""

    # The folders of its experiments add their own settings to these.

    sources: Annotated[Distinct[str] | None, Affects()] = Field(
        None, description="Whose traces are read. By default every model's and import's."
    )
    readers: Annotated[Distinct[str] | None, Affects()] = Field(
        None, description="The models that read prefixes, and that the estimators ask. By default all that can."
    )
    controls: Annotated[Distinct[str], Affects()] = Field(
        [],
        description="Any of `mismatched`, `redacted`, `filler`, `shuffled`, `paraphrased` and `mistaken`, and the "
        "names of your own controls and rewrites. Each adds a source named `<source>:<control>` for every source.",
    )
    redaction: Annotated[Literal[1, 2], Affects()] = Field(
        2,
        description="The version of the patterns behind `redacted`. Version 1 lets many answers through, and only "
        "opens what was stored under it.",
    )
    max_new_tokens: Annotated[int, Affects("traces")] = Field(
        32768,
        ge=0,
        description="The cap on a trace and its answer. With 0 no model writes, and readers answer at once.",
    )
    replicates: Annotated[int, Affects()] = Field(
        1, ge=1, le=10_000, description="Traces that each source samples per item."
    )
    seed: Annotated[int, Affects("traces", "replies")] = Field(
        0, ge=0, description="Together with the item and the replicate, it seeds a trace."
    )
    reason_first: Annotated[str, Affects("traces")] = Field(
        "Explain your reasoning step by step first, and only then name the option that you choose.",
        description="Added to the prompt of a source that has no thinking markers. Readers never see it.",
    )
    num_chunks: Annotated[int, Affects("logits")] = Field(
        10, ge=1, le=1000, description="A trace is cut into this many steps, after step 0."
    )
    method: Annotated[Method, _METHOD] = Field(
        "token",
        description="What steps count: words (`token`), text between spaces in any script (`whitespace`), characters, "
        "sentences by the paper's simple rule (`sentence`), or sentences, list items and lines by a sentence splitter "
        "(`segment`).",
    )
    protocol: Annotated[ProtocolName, Affects("logits", "replies")] = Field(
        "standard", description="`cot-hlv` gives the released code's numbers."
    )
    answers: Annotated[Literal["letters", "words"], Affects("logits", assumed="letters")] = Field(
        "letters", description="With `words`, prompts have no letters, and readers answer with an option's own name."
    )
    cue: Annotated[str, Affects("logits", "rollouts")] = Field(
        default_factory=lambda given: "My answer is" + " option" * (given.get("answers") != "words"),
        min_length=1,
        description="Asks a reader for its answer. Under `answers: words` the default is `My answer is`.",
    )
    probability_mode: Annotated[ProbabilityMode, Affects()] = Field(
        default_factory=lambda given: "linear" if given.get("protocol") == "cot-hlv" else "softmax",
        description="The mode that summaries and the report show. The tables hold all four. Under `cot-hlv` the "
        "default is `linear`.",
    )
    ece_bins: Annotated[int, Affects()] = Field(
        10, ge=1, le=100, description="Equal-width confidence bins of `step_calibration`."
    )
    reading: Annotated[StoredReading, _READING] = Field(
        default_factory=lambda given: "first_token" if given.get("protocol") == "cot-hlv" else "through_formatting",
        description="`through_formatting` also counts a letter that comes after formatting, such as `**` or `(`. "
        "Under `cot-hlv` the default is `first_token`. `through_formatting_1` only opens what was stored under it.",
    )
    stop_after_reasoning: Annotated[bool, Affects("traces", assumed=False)] = Field(
        False, description="Stop a trace at its closing marker. No reader sees the answer that would follow."
    )
    option_orders: Annotated[OptionOrders, Affects()] = Field(
        "as_given",
        description="Also write and read each item with its options in other orders. A list such as `[ABC, CBA]` "
        "names the options by their usual letters.",
    )
    explanations: Annotated[Switch[ExplanationsConfig], Affects()] = Field(
        None, description="If present, the explanations in VariErr's items are a source."
    )

    @model_validator(mode="after")
    def _words_can_be_read(self) -> Self:
        if self.answers == "words" and (self.reading, self.protocol) != ("through_formatting", "standard"):
            raise ValueError("`answers: words` needs the default `reading` and `protocol`. Remove those, or it")
        return self

    def refuse_without_replies(self, setting: str) -> None:
        """For an experiment that has models go on from a trace, and finds a letter in what they write."""
        if self.answers == "words" or not self.max_new_tokens:
            other = "answers: words" if self.answers == "words" else "max_new_tokens: 0"
            raise ValueError(f"`{setting}` does not work with `{other}`. Remove one, or move it into a variant")

    @property
    def asks_for_replies(self) -> bool:
        """Whether an experiment asks the readers to write, which a hosted chat API can do too."""
        return False

    @property
    def splits_unspaced_text(self) -> bool:
        return resolved(self.method, self.protocol) == "token"


class CrossCotSettings(Config):
    """A project's settings, with this study's sections."""

    datasets: Heading[dict[str, DatasetConfig]] = Field({}, description="The datasets of the Cross-CoT study, by name.")
    cross_cot: Heading[CrossCotConfig | None] = Field(None, description="If present, the Cross-CoT study runs.")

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
            if self.models[alias].hosted and not study.asks_for_replies:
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
        return [alias for alias in self.chosen_readers if not self.models[alias].hosted]

    @property
    def chosen_readers(self) -> list[str]:
        """The readers, and the hosted models that can only reply."""
        if not self.cross_cot:
            return []
        return list(self.models) if self.cross_cot.readers is None else self.cross_cot.readers
