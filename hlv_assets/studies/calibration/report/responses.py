"""The page's catalogue of responses: each trace with its answers, the confidently wrong ones first."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from hlv_assets.report.elements import Catalogue
from hlv_assets.studies.calibration.report.results import CalibrationResults

_KEYS = ("model", "budget_mode", "seed", "question_id")
_KEY = ", ".join(_KEYS)
_AT_ONCE = 500
_SIZE = "budget_size(budget, budget_tokens) AS size"
# The models take turns, so that a file that cannot hold all traces has some of each.
_ENTRIES = f"""
    SELECT model, budget_mode, seed::VARCHAR AS seed, question_id, responses
    FROM (
        SELECT
            {_KEY}, max(confidence) FILTER (valid AND NOT correct) AS worst,
            list((budget, answer, confidence, correct, size) ORDER BY size, budget) AS responses
        FROM (SELECT *, {_SIZE} FROM responses) GROUP BY ALL
    )
    ORDER BY
        coalesce(worst >= $threshold, false) DESC,
        row_number() OVER (PARTITION BY model ORDER BY worst DESC, question_id, budget_mode, seed), model
"""
_CONFIDENTLY_WRONG = "SELECT count(*) FROM responses WHERE valid AND NOT correct AND confidence >= $threshold"
_QUESTIONS = """
    SELECT question_id, question, expected_answer, tempting_answer, category, question_set FROM questions
    WHERE question_id IN (SELECT unnest($ids)) ORDER BY question_id
"""
_ASKED = """
    question_id IN (SELECT unnest($ids))
    AND to_json([model, budget_mode, seed::VARCHAR, question_id]) IN (SELECT to_json(unnest($keys)))
"""
_MENTIONING = """
    SELECT DISTINCT model, budget_mode, seed::VARCHAR, question_id FROM responses
    WHERE contains(lower(reasoning), $word)
"""
_ANSWER = "answer, confidence, correct, unsure, invalid_reason, consistency_confidence, reasoning_tokens"
_PARTS = {
    "responses": f"{_SIZE}, budget_tokens, budget, {_ANSWER}, reasoning, graded_by FROM responses",
    "checkpoints": f"checkpoint, {_ANSWER}, trace_ended FROM checkpoints",
    "stops": "checkpoint, reason FROM stopping_decisions",
}


class Responses(Catalogue):
    """An entry is one model's work on one question under one seed, with its answer at each budget."""

    name, title, files, most = "responses", "Responses", ("responses.js",), 3000

    def __init__(self, results: CalibrationResults) -> None:
        self._results = results

    @cached_property
    def entries(self) -> list[dict[str, Any]]:  # type: ignore[override]
        return self._results.records(_ENTRIES, threshold=self._results.confident_from)

    def context(self, entries: Sequence[dict[str, Any]]) -> dict[str, Any]:
        threshold = self._results.confident_from
        ((n_wrong,),) = self._results.rows(_CONFIDENTLY_WRONG, threshold=threshold)
        questions = self._results.records(_QUESTIONS, ids=sorted({entry["question_id"] for entry in entries}))
        return {"questions": questions, "threshold": threshold, "confidently_wrong": n_wrong}

    def mentioning(self, word: str) -> list[int]:
        found = set(self._results.rows(_MENTIONING, word=word))
        return [place for place, entry in enumerate(self.entries) if tuple(map(entry.get, _KEYS)) in found]

    def details(self, entries: Sequence[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        for start in range(0, len(entries), _AT_ONCE):
            keys = [[entry[name] for name in _KEYS] for entry in entries[start : start + _AT_ONCE]]
            found: dict[tuple[str, ...], dict[str, list[Any]]] = {tuple(k): {part: [] for part in _PARTS} for k in keys}
            for part, rows in _PARTS.items():
                query = f"SELECT {_KEY}, {rows} WHERE {_ASKED} ORDER BY ALL"
                for row in self._results.records(query, ids=[key[-1] for key in keys], keys=keys):
                    found[tuple(str(row.pop(name)) for name in _KEYS)][part].append(row)
            yield from found.values()
