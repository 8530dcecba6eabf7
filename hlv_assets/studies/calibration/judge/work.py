"""A model as the judge where the rules are unsure. Its raw replies are stored, and read in grading."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from textwrap import shorten
from typing import Annotated, NamedTuple, cast

import pyarrow as pa
from pydantic import Field, model_validator

from hlv_assets.config.affects import Affects
from hlv_assets.config.section import Section, containing
from hlv_assets.engine.model import HostedModel, Model
from hlv_assets.hashing import fingerprint
from hlv_assets.store.rows import Row
from hlv_assets.studies.calibration.answers.grading import is_in_doubt, is_open, read_like
from hlv_assets.studies.calibration.config import CalibrationConfig
from hlv_assets.studies.calibration.plan import CalibrationPlan
from hlv_assets.studies.calibration.probes.parsing import written_answer
from hlv_assets.studies.calibration.probes.probe import PROBE_SCHEMA
from hlv_assets.studies.calibration.probes.responses import Revision, as_graded
from hlv_assets.studies.calibration.probes.work import Answering
from hlv_assets.studies.calibration.questions.question import Question
from hlv_assets.work.asking import AnyProgram, ask, run
from hlv_assets.work.model_work import ModelWork, Work
from hlv_assets.work.partitions import Partition
from hlv_assets.work.units import Awaited, Done, Unit

VERDICT_SCHEMA = pa.schema([("key", pa.string()), ("reply", pa.string())])

REPLY_TOKENS = 6
"""For a judge whose reasoning is closed for it, so that it starts with yes or no."""

TOKENS_PER_VERDICT = 130
"""A rough figure for the estimate, with the prompt."""

_ANSWERS = pa.schema(map(PROBE_SCHEMA.field, ("key", "answer", "answer_finish")))


class JudgeConfig(Section):
    """A model that grades the answers of which the rules are unsure."""

    model: Annotated[str, Affects()] = Field(description="The judge: one of `models`.")
    prompt: Annotated[str, containing("{expected}", "{answer}"), Affects("verdicts")] = Field(
        "Question: {question}\nRight answer: {expected}\nGiven answer: {answer}\n\n"
        "Does the given answer mean the same as the right answer? Spelling, wording and further detail do not matter. "
        "An answer that offers several alternatives does not count. Reply with yes or no.",
        description="What the judge is asked. It must reply with yes or no. `{expected}` has the aliases too.",
    )
    max_new_tokens: Annotated[int, Affects("verdicts")] = Field(
        1024, ge=1, description="Tokens allowed to a hosted judge, which may reason first. Any other replies at once."
    )

    @model_validator(mode="before")
    @classmethod
    def _takes_an_alias(cls, data: object) -> object:
        return {"model": data} if isinstance(data, str) else data


class JudgeSettings(CalibrationConfig):
    judge: Annotated[JudgeConfig | None, Affects("verdicts")] = Field(
        None, description="A model that grades where the rules are unsure, or just its alias."
    )

    @property
    def other_models(self) -> dict[str, str]:
        return super().other_models | ({"calibration.judge.model": self.judge.model} if self.judge else {})


class Case(NamedTuple):
    """What the judge is shown. It is not told which model answered."""

    question: str
    expected: str
    answer: str

    @classmethod
    def of(cls, question: Question, answer: str) -> "Case":
        aliases = f" (also right: {'; '.join(question.aliases)})" if question.aliases else ""
        return cls(question.question, question.expected_answer + aliases, answer)

    @property
    def key(self) -> str:
        return fingerprint(*self)

    def prompt(self, template: str) -> str:
        """Filled in one pass, so that braces in an answer stay text."""
        return re.sub(r"\{(question|expected|answer)\}", lambda field: getattr(self, field[1]), template)


class Judging(ModelWork[CalibrationPlan, Case]):
    """A unit is the judge's likeliest reply on one answer. All models share the verdict on the same answer."""

    name, role, activity, unit = "verdicts", "judge", "judging", "verdicts"
    schema = VERDICT_SCHEMA
    worker = "{model} as judge of {owner}"
    unused = ("option_token_ids", "sampling")

    def __init__(self, study: CalibrationPlan) -> None:
        super().__init__(study)
        self.config = cast(JudgeSettings, study.config).judge

    def needed(self, partition: Partition) -> Iterator[Work[Case]]:
        if self.config:
            judge = self.study.identity(self.config.model)
            settings = self.settings(judge, () if judge.config.hosted else ("max_new_tokens",))
            yield self.work(partition, judge, settings, name=f"the judge {judge.alias}")

    def plan(self, work: Work[Case]) -> Iterator[Unit[Case]]:
        """The distinct answers so far of which the rules are unsure. A verdict that was given stands."""
        cases: set[Case] = set()
        for question, answer in self._answers(work.partition):
            case = Case.of(question, answer)
            if case.key in work.shards.shard_of or _needs_judge(question, answer):
                cases.add(case)
        for case in sorted(cases):
            label = f"the answer '{shorten(case.answer, 40)}' to '{shorten(case.question, 80)}'"
            yield Unit(case.key, case, label, TOKENS_PER_VERDICT)

    def awaited(self, work: Work[Case]) -> Awaited:
        probing = self.study.of(Answering).works(work.partition)
        unanswered = (probes.units[key].input.question for probes in probing for key in probes.missing)
        n_open = sum(is_open(self._questions[text][0].expected_answer) for text in unanswered)
        return Awaited(n_open, TOKENS_PER_VERDICT)

    def compute(self, units: Sequence[Unit[Case]], model: Model | HostedModel) -> Iterator[Done]:
        assert self.config
        return run(model, (judge(model, self.config, unit.input) for unit in units))

    compute_hosted = compute

    def revision(self, partition: Partition) -> Revision:
        """Puts the judge's verdicts in the place of the rules' guesses, and gives the rows of `judgements`."""
        works, listed = self.works(partition), set[tuple[str, str]]()
        replies = {row["key"]: row["reply"] for work in works for row in work.rows().to_pylist()}

        def revise(question: Question, probes: list[Row]) -> Iterator[tuple[str, Row]]:
            for probe in probes if replies else ():
                reply = replies.get(Case.of(question, answer := probe["answer"]).key)
                if not probe["reading"] or reply is None:
                    continue
                verdict = read_verdict(reply)
                if (question.question_id, answer) not in listed:
                    listed.add((question.question_id, answer))
                    grades = {"correct": verdict, "correct_by_rules": probe["correct"]}
                    yield "judgements", {"answer": answer, "judge": works[0].model.alias, "reply": reply} | grades
                probe |= {} if verdict is None else {"correct": verdict, "graded_by": "model", "unsure": False}

        return revise

    def _answers(self, partition: Partition) -> Iterator[tuple[Question, str]]:
        """A model's stored answers, or its imported ones that came without a verdict."""
        if partition.owner in self.study.imported.slots:
            imported = self.study.imported.responses(partition.owner, ["answer"])
            yield from ((question, row["answer"].strip()) for question, row in imported if row["correct"] is None)
        for probes in self.study.of(Answering).works(partition):
            rows = probes.shards.rows(probes.units, _ANSWERS).to_pylist()
            given = {(probes.units[row["key"]].input.question, row["answer"], row["answer_finish"]) for row in rows}
            for text, written, finish in given:
                answer = written_answer(written, finish, self.study.config.prompts).strip()
                yield from ((question, answer) for question in self._questions[text])

    @cached_property
    def _questions(self) -> dict[str, list[Question]]:
        """The questions by their text, which sets may share."""
        asked = defaultdict(list)
        for question in self.study.questions:
            asked[question.question].append(question)
        return dict(asked)


def _needs_judge(question: Question, answer: str) -> bool:
    return bool(answer.strip()) and is_in_doubt(question.keys, as_graded(answer, question))


def read_verdict(reply: str) -> bool | None:
    """None if a reply says neither yes nor no, or both."""
    reading = read_like(reply, "yes")
    return reading.key == "yes" if reading and reading.value else None


def judge(model: Model | HostedModel, config: JudgeConfig, case: Case) -> AnyProgram[Done]:
    reply = yield from ask(model, case.prompt(config.prompt), REPLY_TOKENS, config.max_new_tokens)
    return Done([{"key": case.key, "reply": reply.text}], reply.n_tokens)
