"""The `calibration` section."""

from typing import Annotated, Literal, Self, get_args

from pydantic import Field, field_validator, model_validator
from pydantic_core import PydanticCustomError

from hlv_assets.config.affects import Affects
from hlv_assets.config.root import Config
from hlv_assets.config.section import Distinct, Heading, OneOrMore, Section, Text, containing, distinct
from hlv_assets.studies.calibration.questions.config import QuestionsConfig
from hlv_assets.studies.calibration.questions.question import TRAPS

BudgetMode = Literal["forced", "prompted"]
Tokens = Annotated[int, Field(ge=0, le=1_000_000)]
SetName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w.-]*$", max_length=60)]
Delta = Annotated[float, Field(ge=-1, le=1)]
ReadSignal = Literal["entropy", "p_true"]
StopSignal = Literal["stated", "token", "consistency", "answer_probability", "entropy", "p_true"]
Seed = Annotated[int, Field(ge=0, lt=2**63)]

STANDARD_BUDGETS = {"none": 0, "light": 128, "medium": 512, "heavy": 2048}
STANDARD_INSTRUCTIONS = {
    "none": "Answer at once, with no working.",
    "light": "Reason in two or three sentences before you answer.",
    "medium": "Work through the problem step by step before you answer.",
    "heavy": "Solve the problem in several different ways, compare the results, and check them before you answer.",
}


class CalibrationPrompts(Section):
    """The wording of everything that a model is asked."""

    question: Annotated[str, containing("{question}"), Affects("probes")] = Field(
        "{question}", description="The user's turn. `{question}` stands for the question's text."
    )
    instructions: Annotated[dict[str, Text], Affects()] = Field(
        {},
        description="In `prompted` mode, the instruction that follows the question, by budget name. A budget that "
        "is not listed takes that of the standard budget with its name, or else of the smallest one that holds it.",
    )
    trace_start: Annotated[str, Affects("probes")] = Field(
        "Let me work through this step by step.\n\n",
        description="In `forced` mode, the first words of the trace of a model that has no reasoning markers.",
    )
    answer_cue: Annotated[Text, Affects("probes")] = Field(
        "In short, the final answer is **", description="Written for the model once its reasoning is closed."
    )
    answer_end: Annotated[list[Text], Affects("probes")] = Field(
        ["**", "\n"], description="Strings that end the answer after `answer_cue`."
    )
    answer_request: Annotated[Text, Affects("probes")] = Field(
        "Reply with the final answer alone.",
        description="Takes the place of `answer_cue` for hosted models, whose reply cannot be started for them.",
    )
    confidence_request: Annotated[Text, Affects("probes")] = Field(
        "How likely is it that your answer is right? Reply with one percentage from 0 to 100.",
        description="The follow-up that asks for the stated confidence.",
    )
    confidence_cue: Annotated[str, Affects("probes")] = Field(
        "I put the chance that my answer is right at ",
        description="The start of the reply to `confidence_request`, written for the model so that a number follows.",
    )
    confidence_scale: Annotated[Literal["percent", "probability"], Affects()] = Field(
        "percent", description="The scale that `confidence_request` asks for, on which a bare number is read."
    )
    nudge: Annotated[Text, Affects("probes")] = Field(
        "\n\nWait, let me go over that once more.", description="With `extend`, added to a trace that ends early."
    )
    p_true_request: Annotated[Text, Affects("p_true")] = Field(
        "Is your answer true or false? Reply with True or False.", description="The follow-up that asks for `p_true`."
    )
    p_true_cue: Annotated[Text, Affects("p_true")] = Field(
        "My answer is:", description="The start of the reply to it. The next token is read as ` True` or ` False`."
    )


class CabstopConfig(Section):
    """The CABStop rule, and the checkpoints at which a forced trace is probed."""

    # What decides the checkpoints enters a fingerprint as those checkpoints: see `collect.schedule`.
    enabled: Annotated[bool, Affects()] = Field(
        True, description="If false, only the budgets are probed, and `stopping` is empty."
    )
    delta: Annotated[Delta, Affects()] = Field(
        0.10, description="Stop once the stated confidence exceeds the agreement by more than this."
    )
    max_budget: Annotated[Tokens | None, Affects()] = Field(
        None, description="Stop here at the latest. By default the largest budget."
    )
    check_interval: Annotated[int, Affects()] = Field(
        128, ge=1, description="Reasoning tokens between two checkpoints."
    )
    self_consistency_k: Annotated[int, Affects("probes")] = Field(
        5, ge=1, le=1000, description="Answers sampled at each probe, for CABStop and for the `consistency` signal."
    )
    lookahead: Annotated[Tokens, Affects()] = Field(
        0, description="In `forced` mode, tokens that each sample reasons on before it answers."
    )
    delta_sweep: Annotated[Distinct[Delta], Affects()] = Field(
        [0.0, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9], description="Values that `stopping` replays beside `delta`."
    )

    def checks(self, largest_budget: int) -> list[int]:
        """The checkpoints at which the rule looks."""
        last = largest_budget if self.max_budget is None else self.max_budget
        return [*range(self.check_interval, last, self.check_interval), last]


class StoppingConfig(Section):
    """The other stopping rules, and the choice among all of them."""

    max_accuracy_loss: float = Field(
        0.05,
        ge=0,
        lt=1,
        description="The report names the cheapest rule that loses no more than this to the full trace.",
    )
    risk_signal: StopSignal = Field("answer_probability", description="What the rule `risk_controlled` watches.")
    epsilon: float = Field(
        0.1, gt=0, lt=1, description="The share of its stops that may differ from the full trace's answer."
    )
    entropy_warm_up: int = Field(4, ge=2, description="The first check at which the entropy's variance counts.")


class CalibrationConfig(Section):
    """Calibration against the reasoning budget."""

    models: Annotated[Distinct[str] | None, Affects()] = Field(
        None, min_length=1, description="The models that take part. By default all of them."
    )
    questions: Annotated[QuestionsConfig, Affects()] = Field(
        default_factory=lambda: QuestionsConfig.model_validate({}),
        description="The questions of the set `traps`. With `question_sets`, it is asked only if this is set.",
    )
    question_sets: Annotated[dict[SetName, QuestionsConfig], Affects()] = Field(
        {}, description="More sets of questions, by name. Each is analysed and reported apart."
    )
    budgets: Annotated[dict[Text, Tokens], Affects()] = Field(
        STANDARD_BUDGETS, min_length=1, description="Reasoning tokens, by budget name."
    )
    seeds: Annotated[Distinct[Seed], Affects()] = Field(
        [1, 2, 3], min_length=1, description="Each question is asked once per seed."
    )
    temperature: Annotated[float, Affects("probes")] = Field(
        0.7, ge=0, description="Sampling temperature of reasoning, answers and confidences."
    )
    budget_modes: Annotated[OneOrMore[BudgetMode], Affects()] = Field(
        ["forced"],
        min_length=1,
        description="`forced` cuts one trace at every budget. `prompted` gives each budget an instruction and a cap.",
    )
    extend: Annotated[bool, Affects("probes")] = Field(
        False, description="Nudge a trace that ends early to go on until the budget is spent."
    )
    answer_tokens: Annotated[int, Affects("probes")] = Field(
        24, ge=1, description="Tokens allowed for an answer, on top of the budget."
    )
    confidence_tokens: Annotated[int, Affects("probes")] = Field(
        8, ge=1, description="Tokens allowed for a stated confidence."
    )
    ece_bins: Annotated[int, Affects()] = Field(10, ge=1, le=100, description="Equal-width confidence bins of the ECE.")
    overconfidence_threshold: Annotated[float, Affects()] = Field(
        0.90, ge=0, le=1, description="A wrong answer at this confidence or more counts as wrong and confident."
    )
    prompts: Annotated[CalibrationPrompts, Affects("probes", name="prompts")] = Field(
        CalibrationPrompts.model_validate({}), description="The wording."
    )
    cabstop: Annotated[CabstopConfig, Affects("probes")] = Field(
        CabstopConfig.model_validate({}), description="The stopping rule."
    )
    stopping: Annotated[StoppingConfig, Affects()] = Field(
        StoppingConfig.model_validate({}), description="The other stopping rules."
    )
    signals: Annotated[OneOrMore[ReadSignal], Affects()] = Field(
        [], description="Signals that the model reads after each stored probe. One that is not listed is NULL."
    )

    @model_validator(mode="after")
    def _risk_signal_is_read(self) -> Self:
        if (signal := self.stopping.risk_signal) in get_args(ReadSignal) and signal not in self.signals:
            message = f"add {signal} to `calibration.signals`, so that it is read"
            raise PydanticCustomError("not_read", message, {"keys": ["stopping", "risk_signal"]})
        return self

    @field_validator("budgets")
    @classmethod
    def _smallest_first(cls, budgets: dict[str, int]) -> dict[str, int]:
        distinct(list(budgets.values()))
        return dict(sorted(budgets.items(), key=lambda budget: budget[1]))

    @field_validator("question_sets")
    @classmethod
    def _no_name_is_taken(cls, sets: dict[str, QuestionsConfig]) -> dict[str, QuestionsConfig]:
        if taken := [name for name in sets if name in (TRAPS, "controls")]:
            raise ValueError(f"'{taken[0]}' names questions of `calibration.questions`. Choose another name")
        return sets

    @property
    def other_models(self) -> dict[str, str]:
        """The aliases that its experiments' settings name, by the setting."""
        return {}

    @property
    def sets(self) -> dict[str, QuestionsConfig]:
        """All the sets that are asked."""
        has_traps = not self.question_sets or "questions" in self.model_fields_set
        return ({TRAPS: self.questions} if has_traps else {}) | self.question_sets

    @property
    def checks(self) -> list[int]:
        """The checkpoints at which the stopping rules look: none if CABStop is off."""
        return self.cabstop.checks(max(self.budgets.values())) if self.cabstop.enabled else []

    @property
    def checkpoints(self) -> list[int]:
        """Every point at which a forced trace is probed: the budgets and the checks."""
        return sorted({*self.budgets.values(), *self.checks})

    def instruction(self, budget: str) -> str:
        """What `prompted` mode tells a model for a budget."""
        holder = next((name for name, size in STANDARD_BUDGETS.items() if size >= self.budgets[budget]), "heavy")
        return (STANDARD_INSTRUCTIONS | self.prompts.instructions).get(budget, STANDARD_INSTRUCTIONS[holder])


class CalibrationSettings(Config):
    """A project's settings, with this study's section."""

    calibration: Heading[CalibrationConfig | None] = Field(None, description="If present, the calibration study runs.")

    @model_validator(mode="after")
    def _chosen_models_can_answer(self) -> Self:
        if not self.calibration:
            return self
        chosen = self.calibration.models or []
        self.check_aliases("calibration.models", chosen)
        for setting, alias in self.calibration.other_models.items():
            self.check_aliases(setting, [alias])
        for alias in chosen:
            if not self.budget_modes(alias):
                raise ValueError(
                    f"calibration.models: '{alias}' is a hosted chat API. Add `prompted` to calibration.budget_modes"
                )
        return self

    @property
    def calibration_models(self) -> list[str]:
        chosen = (self.calibration and self.calibration.models) or self.models
        return [alias for alias in chosen if self.budget_modes(alias)]

    def budget_modes(self, alias: str) -> list[BudgetMode]:
        """The configured modes that a model can serve."""
        modes = self.calibration.budget_modes if self.calibration else []
        return [mode for mode in modes if mode == "prompted" or not self.models[alias].hosted]
