"""What a model does for `responses`: it reasons, and is probed on the way."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from textwrap import shorten
from typing import Any

from hlv_assets.engine.model import HostedModel, Model
from hlv_assets.store.rows import Row
from hlv_assets.store.shard_set import ShardSet
from hlv_assets.studies.calibration.config import BudgetMode, CalibrationSettings
from hlv_assets.studies.calibration.plan import ANSWER, CalibrationPlan
from hlv_assets.studies.calibration.probes.collect import (
    Attempt,
    ask_hosted,
    attempts,
    max_tokens,
    schedule,
    trace_and_probe,
)
from hlv_assets.studies.calibration.probes.probe import PROBE_SCHEMA
from hlv_assets.studies.calibration.probes.responses import grade_probes
from hlv_assets.studies.calibration.questions.question import TRAPS
from hlv_assets.work.model_work import ModelWork, Work
from hlv_assets.work.partitions import Partition
from hlv_assets.work.units import Diagnosis, Done, FormerDefault, Unit

LEAST_VALID_SHARE = 0.9
"""As in the check `responses.valid`."""


class Answering(ModelWork[CalibrationPlan, Attempt]):
    """A unit is one trace with its probes."""

    name, role, activity = "probes", "calibration", "answering"
    schema = PROBE_SCHEMA
    tokens_are_caps = True

    def __init__(self, study: CalibrationPlan) -> None:
        super().__init__(study)
        self._units = cache(self._units_of)

    def needed(self, partition: Partition) -> Iterator[Work[Attempt]]:
        """Each budget mode has shards of its own, so that adding one leaves the other's rows."""
        if partition.owner in self.study.imported.slots:
            return
        config, model = self.study.config, self.study.identity(partition.owner)
        for mode in self.study.settings.budget_modes(model.alias):
            unused = ["answer_request" if mode == "forced" else "trace_start", *(() if config.extend else ["nudge"])]
            settings = self.settings(model, unused) | (schedule(config) if mode == "forced" else {})
            name = f"{model.alias} with {mode} budgets"
            yield self.work(partition, model, settings | {"budget_mode": mode}, name=name)

    def plan(self, work: Work[Attempt]) -> Iterable[Unit[Attempt]]:
        return self._units(work.shards.settings["budget_mode"])

    def compute(self, units: Sequence[Unit[Attempt]], model: Model) -> Iterator[Done]:
        return model.engine.run(trace_and_probe(model.chat, self.study.config, unit.input) for unit in units)

    def compute_hosted(self, units: Sequence[Unit[Attempt]], model: HostedModel) -> Iterator[Done]:
        return model.engine.run(ask_hosted(self.study.config, unit.input) for unit in units)

    def examples(self) -> Iterator[tuple[str, str]]:
        works = [work for partition in self.study.partitions(ANSWER) for work in self.works(partition)]
        asked = {
            unit.input.question for work in works for key, unit in work.units.items() if key in work.shards.shard_of
        }
        for name, config in self.study.config.sets.items():
            own = [each for each in self.study.questions if each.question_set == name and not each.form]
            if config.path and asked.isdisjoint(each.question for each in own):
                yield f"question {own[0].question_id}", f"{own[0].question}\n\nKey: {', or '.join(own[0].keys)}"

    def former_defaults(self) -> Iterator[FormerDefault]:
        for name, config in self.study.config.sets.items():
            if config.path and not config.question and ShardSet.all(self.study.project.layout.shards, self.name):
                own = {"question": "question"}
                overlay = {"questions": own} if name == TRAPS else {"question_sets": {name: own}}
                change = f"The questions of {config.path} follow their passages"
                yield FormerDefault({"calibration": overlay}, change, "`question: question`")

    @staticmethod
    def trial_settings(config: CalibrationSettings, alias: str, cap: int) -> dict[str, Any]:
        if not (study := config.calibration):
            return {}
        names = {min(size, cap): name for name, size in reversed(study.budgets.items())}
        longest = study.cabstop.max_budget
        own = {"budgets": {name: size for size, name in names.items()}, "seeds": study.seeds[:1]}
        return {"calibration": own | {"cabstop": {"max_budget": longest and min(longest, cap)}}}

    def diagnose(
        self, units: Sequence[Unit[Attempt]], rows: list[Row], model: Model | HostedModel, cut: bool
    ) -> Diagnosis:
        config = self.study.config
        responses = grade_probes("trial", config, self.study.questions, rows)["responses"]
        reasons = Counter(row["invalid_reason"] for row in responses if not row["valid"])
        n_valid, warnings = len(responses) - reasons.total(), []
        if n_valid < LEAST_VALID_SHARE * len(responses):
            why = ", ".join(f"{reason}: {count}" for reason, count in reasons.most_common())
            advice = "See `calibration.prompts` and `calibration.answer_tokens`."
            warnings.append(f"Many answers are invalid ({why}). {advice}")
        at_cap = any(row["checkpoint"] == config.checkpoints[-1] and not row["trace_ended"] for row in rows)
        return Diagnosis({"valid answers": f"{n_valid} of {len(responses)}"}, warnings, cut and at_cap)

    def _units_of(self, mode: BudgetMode) -> list[Unit[Attempt]]:
        config, units = self.study.config, []
        for each in attempts(config, self.study.questions, mode):
            budget = "" if each.cap is None else f", {each.cap} tokens"
            label = f"the question '{shorten(each.question, 80)}' (seed {each.seed}{budget})"
            units.append(Unit(each.key, each, label, max_tokens(config, each)))
        return units
