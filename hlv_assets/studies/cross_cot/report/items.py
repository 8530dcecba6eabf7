"""The page's catalogue of items: what each is searched by, and its traces with every reading."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

from hlv_assets.report.elements import Catalogue
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.report.results import CrossCotResults

_TEXTS_AT_ONCE = 64
_ASKED = "uid IN (SELECT unnest($uids))"
_TRACE = "dataset, uid, cot_source, replicate"
_READINGS = f"""
    SELECT {_TRACE}, model, probability_mode, list(step ORDER BY step), list(top_option - 1 ORDER BY step),
        list(list_transform(probabilities, lambda p: round(p, 3)) ORDER BY step)
    FROM item_metrics WHERE {_ASKED} GROUP BY ALL HAVING count(probabilities) > 0 ORDER BY ALL
"""
_SENTENCES = f"""
    SELECT {_TRACE}, model, list(
        (end_offset, round(tvd_shift, 3), round(delta_jsd, 3), flipped,
            list_transform(probabilities_before, lambda p: round(p, 3)),
            list_transform(probabilities, lambda p: round(p, 3)))
        ORDER BY sentence
    )
    FROM sentence_effects WHERE {_ASKED} GROUP BY ALL ORDER BY ALL
"""
_CUTS = f"SELECT {_TRACE}, list(end_offset ORDER BY step) FROM prefixes WHERE {_ASKED} GROUP BY ALL"
_TEXTS = f"SELECT {_TRACE}, reasoning, answer, truncated FROM traces WHERE {_ASKED}"


class Items(Catalogue):
    """`telling_items.sql` puts them in order. An entry's `cells` has the figures that the list averages."""

    name, title, files, most = "items", "Items", ("items.js", "items.css"), 300

    def __init__(self, results: CrossCotResults) -> None:
        self._results = results

    @cached_property
    def entries(self) -> list[dict[str, Any]]:  # type: ignore[override]
        seed = (self._results.settings.get("bootstrap") or {}).get("seed", 0)
        return self._results.records(sql.text("telling_items.sql"), seed=seed)

    def context(self, entries: Sequence[dict[str, Any]]) -> dict[str, Any]:
        datasets = self._results.datasets
        return {"datasets": [{"name": each.name, "labels": each.labels, "note": each.note("")} for each in datasets]}

    def details(self, entries: Sequence[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        """Each trace of an item, with its steps' ends, and by reader its readings in each mode and its sentences."""
        uids, rows = [entry["uid"] for entry in entries], self._results.rows
        items: dict[tuple[str, str], dict[tuple[str, int], Any]] = defaultdict(dict)
        for dataset, uid, source, replicate, model, mode, steps, tops, shares in rows(_READINGS, uids=uids):
            trace = items[dataset, uid].setdefault((source, replicate), {"source": source, "replicate": replicate})
            reader = trace.setdefault("readers", {}).setdefault(model, {"name": model, "steps": steps, "modes": {}})
            reader["modes"][mode] = shares
            if mode == "softmax" or "tops" not in reader:
                reader["tops"] = tops
        of_sentences = rows(_SENTENCES, uids=uids) if self._results.has("sentence_effects") else []
        for dataset, uid, source, replicate, model, sentences in of_sentences:
            readers = items[dataset, uid].get((source, replicate), {}).get("readers", {})
            readers.get(model, {})["sentences"] = sentences
        for dataset, uid, source, replicate, ends in rows(_CUTS, uids=uids):
            items[dataset, uid].get((source, replicate), {})["ends"] = ends
        for start in range(0, len(entries), _TEXTS_AT_ONCE):
            yield from self._with_texts(entries[start : start + _TEXTS_AT_ONCE], items)

    def _with_texts(self, entries: Sequence[dict[str, Any]], items: dict[Any, Any]) -> Iterator[dict[str, Any]]:
        found = {row[:4]: row[4:] for row in self._results.rows(_TEXTS, uids=[entry["uid"] for entry in entries])}
        for entry in entries:
            key, traces = (entry["dataset"], entry["uid"]), []
            for name, trace in items.pop(key, {}).items():
                texts = zip(("reasoning", "answer", "truncated"), found.get((*key, *name), ()), strict=False)
                traces.append(trace | dict(texts) | {"readers": list(trace["readers"].values())})
            yield {"traces": traces}
