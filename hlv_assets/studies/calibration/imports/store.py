"""Imported responses, as they are stored, and as they join a project's own questions."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import pyarrow as pa

from hlv_assets.hashing import fingerprint
from hlv_assets.store.imports import ImportFile
from hlv_assets.store.layout import Layout
from hlv_assets.store.rows import Row
from hlv_assets.studies.calibration.imports.reading import stem
from hlv_assets.studies.calibration.questions.question import TRAPS, Question

SUFFIX = ".responses.parquet"

SCHEMA = pa.schema(
    dict.fromkeys(("model", "budget", "question_set", "question_id", "question", "stem", "category"), pa.string())
    | {"keys": pa.list_(pa.string()), "budget_tokens": pa.int32(), "seed": pa.int64(), "digest": pa.string()}
    | {"confidence": pa.float64(), "correct": pa.bool_(), "unsure": pa.bool_(), "reasoning_tokens": pa.int32()}
    | {"answer": pa.large_string(), "reasoning": pa.large_string()}
)
"""A row is a response. `correct` is the file's own verdict, if it has one. `digest` covers what was answered."""

_TEXTS = ("answer", "reasoning")
_INDEX = pa.schema(field for field in SCHEMA if field.name not in _TEXTS)

Slot = tuple[str, int, str]
"""A budget, a seed and a question's id."""


class Questions:
    """Tells which question a row is about: within its set, that with the same text, or else that with the same id.

    Harnesses number the same questions from 0 and from 1, so an id never joins two different texts.
    """

    def __init__(self, own: Sequence[Question]) -> None:
        self.by_id = {each.question_id: each for each in own}
        self.added: list[Question] = []
        stems = [(each.question_set, stem(each.question)) for each in own]
        counts = Counter(stems)
        self.by_stem = {key: each for key, each in zip(stems, own, strict=True) if counts[key] == 1}

    def of(self, row: Row) -> Question:
        name, text = row["question_set"], row["question"] or ""
        if row["stem"] and (known := self.by_stem.get((name, row["stem"]))):
            return known
        own_id = row["question_id"]
        if name != TRAPS and not own_id.startswith(f"{name}/"):
            own_id = f"{name}/{own_id}"
        known = self.by_id.get(own_id)
        if known and text and known.question and stem(known.question) != stem(text):
            known = self.by_id.get(own_id := f"{own_id}~{fingerprint(text)[:8]}")
        if not known:
            key, *aliases = row["keys"] or [""]
            known = Question(own_id, row["category"] or name, text, key, question_set=name, aliases=tuple(aliases))
            self.by_id[own_id] = known
            self.added.append(known)
        if row["stem"]:
            self.by_stem[name, row["stem"]] = known
        return known


class ImportedResponses:
    """All imports together. Where two have the same response, the later one counts.

    `slots` has each model's rows, without their texts. A row's `file` and `number` say where those are.
    """

    def __init__(self, layout: Layout, own: Sequence[Question] = ()) -> None:
        self.files, self.questions = ImportFile.all(layout, SUFFIX), Questions(own)
        self.slots: dict[str, dict[Slot, Row]] = defaultdict(dict)
        for file in self.files:
            for row in _index(layout, file, file.path.stat().st_mtime_ns):
                self.slots[row["model"]][self.slot_of(row)] = row
        self.slots = dict(self.slots)

    def slot_of(self, row: Row) -> Slot:
        return row["budget"], row["seed"], self.questions.of(row).question_id

    def origins(self, model: str) -> list[str]:
        """The checksums of the files that a model's responses come from."""
        used = {row["file"] for row in self.slots[model].values()}
        return [file.checksum for file in self.files if file in used]

    def responses(self, model: str, texts: Sequence[str] = _TEXTS) -> Iterator[tuple[Question, Row]]:
        """A model's rows with some of their texts, each with its question, worded and keyed as in its file."""
        for file in self.files:
            own = sorted(
                (row["number"], slot[2], row) for slot, row in self.slots[model].items() if row["file"] == file
            )
            numbers = [number for number, *_ in own]
            columns = [(text for some in file.read(numbers, name) for text in some.to_pylist()) for name in texts]
            for (_, question_id, row), *values in zip(own, *columns, strict=True):
                known, (key, *aliases) = self.questions.by_id[question_id], row["keys"] or [""]
                asked = replace(known, question=row["question"] or "", expected_answer=key, aliases=tuple(aliases))
                yield asked, row | dict(zip(texts, values, strict=True))


@lru_cache(maxsize=256)
def _index(layout: Layout, file: ImportFile, _changed_at: int) -> list[Row]:
    """Remembered, since the sensor plans every few seconds."""
    file.verify(layout)
    return [row | {"file": file, "number": n} for n, row in enumerate(file.columns(_INDEX).to_pylist())]
