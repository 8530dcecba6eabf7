"""The setting `cross_cot.estimators`. An estimator that asks the model says here what it asks, and how that is read."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple, Self, cast

from pydantic import Field, model_validator
from pydantic_core import PydanticCustomError

from hlv_assets.config.affects import Affects
from hlv_assets.config.section import Distinct, Heading, Section, Text, containing, distinct
from hlv_assets.studies.cross_cot.config import CrossCotConfig
from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.cross_cot.options.replies import Reply, chosen_option_of, stated_shares

Steps = Annotated[Distinct[int], Field(min_length=1)]

_STEPS = "The steps at which it is taken. -1 is the last."


class Asking(NamedTuple):
    """All that decides the replies to a prefix. `cue` follows it in the model's own turn, and `request` is a user's."""

    cue: str
    request: str
    n: int
    temperature: float
    max_new_tokens: int


class Estimate(NamedTuple):
    probabilities: list[float] | None
    n_valid: int


class Estimator(Section):
    """Averages the softmax of an item's replicates before it is scored."""

    steps: Steps | None = Field(None, description=f"{_STEPS} By default all.")

    def chosen(self, num_chunks: int) -> list[int] | None:
        """Its steps, counted from 0."""
        return self.steps and sorted({step % (num_chunks + 1) for step in self.steps})


class AskedEstimator(Estimator):
    """An estimator that needs the model's replies."""

    steps: Steps = Field([0, -1], description=_STEPS)

    @abstractmethod
    def asking(self, item: Item, cue: str) -> Asking:
        """What to ask about an item. `cue` is the one that the logits are read after."""

    @abstractmethod
    def estimate(self, replies: Sequence[Reply], item: Item) -> Estimate:
        """What the replies amount to."""


class Sampled(AskedEstimator):
    """The shares of sampled answers, among the valid ones."""

    samples: int = Field(20, ge=1, le=10_000, description="Answers sampled after each prefix and `cross_cot.cue`.")
    temperature: float = Field(1.0, ge=0, description="At 1, answers follow the model's own distribution.")
    max_new_tokens: int = Field(8, ge=1, description="Tokens allowed for an answer.")
    request: Text = Field(
        "Reply with the letter of your answer alone.", description="Takes the place of the cue for hosted models."
    )

    def asking(self, item: Item, cue: str) -> Asking:
        return Asking(cue, self.request, self.samples, self.temperature, self.max_new_tokens)

    def estimate(self, replies: Sequence[Reply], item: Item) -> Estimate:
        chosen = [option for reply in replies if (option := chosen_option_of(item, reply)) is not None]
        shares = [chosen.count(option) / len(chosen) for option in range(len(item.options))] if chosen else None
        return Estimate(shares, len(chosen))


class Verbalised(AskedEstimator):
    """The shares of people that the model says would choose each option."""

    cue: Text = Field(
        "If 100 people answered this question, I estimate that they would split among {letters} as follows "
        "(100% in total):\nShare choosing A:",
        description="Follows the prefix in the model's own turn. `{letters}` lists the options' letters.",
    )
    request: Text = Field(
        "What percentage of people would choose each of the options {letters}? Give one line for each, with its "
        "letter and its percentage. They must add up to 100.",
        description="Takes the place of the cue for hosted models.",
    )
    tokens_per_option: int = Field(16, ge=1, description="The reply may have this many tokens for each option.")
    temperature: float = Field(0.0, ge=0, description="0 takes the model's likeliest reply.")

    def asking(self, item: Item, cue: str) -> Asking:
        letters = f"{', '.join(item.letters[:-1])} and {item.letters[-1]}"
        own_cue, request = (text.replace("{letters}", letters) for text in (self.cue, self.request))
        return Asking(own_cue, request, 1, self.temperature, self.tokens_per_option * len(item.options))

    def estimate(self, replies: Sequence[Reply], item: Item) -> Estimate:
        shares = stated_shares(replies[0], item.options)
        return Estimate(shares, int(shares is not None))


class EstimatorsConfig(Section):
    """Other estimates of a reader's distribution. A list of their names takes each with its defaults."""

    over_traces: Heading[Estimator | None] = Field(None, description="Average the softmax over an item's replicates.")
    sampled: Heading[Sampled | None] = Field(None, description="Count sampled answers.")
    verbalised: Heading[Verbalised | None] = Field(
        None, description="Ask what share of people would choose each option."
    )
    trace_prompt: Annotated[str, containing("{trace}")] = Field(
        "Here is some reasoning about this, which may be unfinished:\n\n{trace}",
        description="How a hosted model is shown another source's prefix, which `{trace}` stands for.",
    )

    @model_validator(mode="before")
    @classmethod
    def _names_take_their_defaults(cls, data: Any) -> Any:
        if not isinstance(data, str | list):
            return data
        entries = [
            each if isinstance(each, dict) else {str(each): {}} for each in ([data] if isinstance(data, str) else data)
        ]
        distinct([name for entry in entries for name in entry])
        return {name: settings for entry in entries for name, settings in entry.items()}

    @property
    def listed(self) -> dict[str, Estimator]:
        return {name: value for name, value in self if isinstance(value, Estimator)}

    @property
    def asked(self) -> dict[str, AskedEstimator]:
        return {name: value for name, value in self if isinstance(value, AskedEstimator)}


class EstimatorSettings(CrossCotConfig):
    estimators: Annotated[EstimatorsConfig, Affects()] = Field(
        EstimatorsConfig.model_validate({}), description="Other estimates than the logits': a list, or a section."
    )

    @model_validator(mode="after")
    def _estimators_steps_exist(self) -> Self:
        for name, estimator in self.estimators.listed.items():
            for step in estimator.steps or ():
                if not -self.num_chunks - 1 <= step <= self.num_chunks:
                    last = "The last step is also -1"
                    message = f"there is no step {step}, since `num_chunks` is {self.num_chunks}. {last}"
                    raise PydanticCustomError("no_step", message, {"keys": ["estimators", name, "steps"]})
        return self

    @model_validator(mode="after")
    def _estimators_can_ask(self) -> Self:
        for name in self.estimators.asked:
            self.refuse_without_replies(f"estimators.{name}")
        return self

    @property
    def asks_for_replies(self) -> bool:
        return bool(self.estimators.asked)


def estimators_of(config: CrossCotConfig) -> EstimatorsConfig:
    return cast(EstimatorSettings, config).estimators
