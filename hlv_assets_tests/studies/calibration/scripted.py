"""A model whose tokens are characters and whose words a test writes, and tables made from plain rows."""

import math
import random
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, product

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.engine.markers import THINK
from hlv_assets.engine.model import Model
from hlv_assets.engine.protocol import Generation, Reading, Sampling
from hlv_assets.engine.spec import ModelSpec
from hlv_assets.store.rows import as_table
from hlv_assets.store.sql import connect
from hlv_assets.studies.calibration.config import CalibrationConfig
from hlv_assets.studies.calibration.probes.collect import ask_hosted, attempts, trace_and_probe
from hlv_assets.studies.calibration.probes.responses import grade_probes
from hlv_assets.studies.calibration.questions.question import Question, question_table
from hlv_assets.studies.calibration.signals.measure import measure
from hlv_assets.studies.calibration.signals.work import add_signals
from hlv_assets_tests.projects import TABLES

BOOTSTRAP = BootstrapConfig(resamples=400)


def encode(text):
    return [ord(char) for char in text]


class CharChat:
    markers = THINK
    sampling = Sampling(top_p=0.9)
    encode_text = staticmethod(encode)

    def decode(self, tokens):
        return "".join(map(chr, tokens))

    def reasoning_prompt(self, user):
        return encode(f"{user}<think>")

    def closing(self, cue):
        return encode(f"</think>{cue}")

    def follow_up(self, user, reply_start):
        return encode(f"<user>{user}{reply_start}")

    def reasoning_length(self, tokens):
        return len(self.decode(tokens).partition("</think>")[0])


def run_each(programs, reply):
    for program in programs:
        try:
            requests = next(program)
            while True:
                requests = program.send([reply(request) for request in requests])
        except StopIteration as done:
            yield done.value


@dataclass
class ScriptedEngine:
    """Each part is a function of the reasoning so far and the seed. `trace` gives the text that is still to come."""

    trace: object = lambda reasoning, seed: ("abcdefghij" * 3 + "</think>")[len(reasoning) :]
    answer: object = lambda reasoning, seed: "5**"
    confidence: object = lambda reasoning, seed: " 80%"
    requests: list = field(default_factory=list)
    generated: int = 0

    def run(self, programs):
        return run_each(programs, self._generate)

    def _generate(self, request):
        self.requests.append(request)
        if request.read is not None:
            self.generated += 1
            chance = random.Random(CharChat().decode(request.prompt)).random()
            reading = Reading([math.log(chance), math.log(1 - chance)][: len(request.read)], 0.0)
            return Generation([], "stop", None, reading, chance)
        reasoning, closed, rest = CharChat().decode(request.prompt).partition("<think>")[2].partition("</think>")
        part = self.confidence if "<user>" in rest else self.answer if closed else self.trace
        text = part(reasoning, request.seed)
        finish = "length" if len(text) >= request.max_new_tokens else "stop"
        text = text[: request.max_new_tokens]
        if ends := [text.index(stop) + len(stop) for stop in request.stop if stop in text]:
            text, finish = text[: min(ends)], "marker"
        self.generated += len(text)
        return Generation(encode(text), finish, [-0.5] * len(text) if request.logprobs else None)


def scripted(**parts):
    return Model(ModelSpec("scripted"), CharChat(), ScriptedEngine(**parts))


def erratic():
    """Traces of many lengths, and answers and confidences that vary with the seed and are sometimes unusable."""

    def pick(*choices):
        return lambda reasoning, seed: random.Random(f"{reasoning}{seed}").choice(choices)

    def trace(reasoning, seed):
        return ("x" * random.Random(seed).randrange(50) + ("</think>" if seed % 2 else ""))[len(reasoning) :]

    answer = pick(*["5**"] * 6, "5.0**", "five\n", "10**", "**")
    return scripted(trace=trace, answer=answer, confidence=pick(" 90%", " 70%", " 50%", " 20%", " high"))


def settings(**changes):
    rule = {"check_interval": 8, "self_consistency_k": 5} | changes.pop("cabstop", {})
    return CalibrationConfig(**{"budgets": {"none": 0, "light": 12, "heavy": 40}, "seeds": [1]} | changes, cabstop=rule)


def asked(n):
    return [Question(f"q{i}", "anchor", f"Question {i}?", "5", "10") for i in range(n)]


_DATABASE = connect()
"""Each cursor of it has views of its own, and starts far sooner than a database."""


def views(found):
    con = _DATABASE.cursor()
    for name, rows in found.items():
        con.register(name, rows)
    return con


def collect(model, config, work):
    """The stored rows of each attempt."""
    programs = (trace_and_probe(model.chat, config, each) if model.chat else ask_hosted(config, each) for each in work)
    return [done.rows for done in model.engine.run(programs)]


def study(model, config, questions):
    """The tables `questions`, `responses` and `checkpoints` of a run."""
    work = [unit for mode in config.budget_modes for unit in attempts(config, questions, mode)]
    found = collect(model, config, work)
    probes, read = {rows[0]["key"]: rows for rows in found}, defaultdict(dict)
    for unit, signal in product(work, config.signals):
        rows = probes[unit.key]
        texts = [(rows[-1]["trace"][: row["end_offset"]], row["answer"]) for row in rows]
        (measured,) = model.engine.run([measure(model.chat, config.prompts, signal, unit.question, texts)])
        for row, columns in zip(rows, measured, strict=True):
            read[unit.key, row["checkpoint"]] |= columns
    graded = grade_probes("m", config, questions, chain(*probes.values()), [partial(add_signals, read)])
    return {"questions": question_table(questions)} | {name: as_table(TABLES[name], graded[name]) for name in graded}


def planted(responses=(), checkpoints=()):
    """Views over rows that give only the columns of interest. A question whose id starts with `easy` is a control."""

    def filled(name, rows):
        blank = {column.name: None for column in TABLES[name].columns}
        blank |= {"model": "m", "budget_mode": "forced", "seed": 1, "budget": "none", "budget_tokens": 0}
        return as_table(TABLES[name], [blank | {"valid": row.get("confidence") is not None} | row for row in rows])

    ids = {row["question_id"] for row in (*responses, *checkpoints)}
    questions = [{"question_id": each, "is_control": each.startswith("easy")} for each in ids]
    found = {"questions": questions, "responses": responses, "checkpoints": checkpoints}
    return views({name: filled(name, rows) for name, rows in found.items()})
