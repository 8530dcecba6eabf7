"""The page's catalogue of items: what each is searched by, and its traces with every reading."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from typing import Any

from hlv_assets.report.elements import Catalogue
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.report.results import CrossCotResults

_ITEMS_AT_ONCE = 64
_ASKED = "uid IN (SELECT unnest($uids))"
_TRACE = "dataset, uid, cot_source, replicate"
_READINGS = f"""
    SELECT dataset, uid, '[' || string_agg(reading, ',' ORDER BY cot_source, replicate, model, probability_mode) || ']'
    FROM (
        SELECT {_TRACE}, model, probability_mode, json_array(
            cot_source, replicate, model, probability_mode,
            list(step ORDER BY step), list(top_option - 1 ORDER BY step),
            list(list_transform(probabilities, lambda p: round(p, 3)) ORDER BY step)
        ) AS reading
        FROM item_metrics WHERE {_ASKED} GROUP BY {_TRACE}, model, probability_mode HAVING count(probabilities) > 0
    )
    GROUP BY dataset, uid
"""
"""As JSON, which takes a fraction of the time and the memory of as many Python lists."""

_SENTENCES = f"""
    SELECT {_TRACE}, model, list(
        (end_offset, round(tvd_shift, 3), round(delta_jsd, 3), flipped,
            list_transform(probabilities_before, lambda p: round(p, 3)),
            list_transform(probabilities, lambda p: round(p, 3)), n_joined)
        ORDER BY sentence
    )
    FROM sentence_effects WHERE {_ASKED} GROUP BY ALL ORDER BY ALL
"""
_CUTS = f"SELECT {_TRACE}, list(end_offset ORDER BY step) FROM prefixes WHERE {_ASKED} GROUP BY ALL"
_MENTIONING = """
    SELECT DISTINCT dataset, uid FROM traces
    WHERE contains(lower(reasoning), $word)
        AND cot_source NOT IN (SELECT cot_source FROM sources WHERE kind = 'control')
"""
_TEXTS = f"SELECT {_TRACE}, reasoning, answer, truncated, alteration FROM traces WHERE {_ASKED}"


class Items(Catalogue):
    """`telling_items.sql` puts them in order. An entry's `cells` has the figures that the list averages."""

    name, title, files, most = "items", "Items", ("changes.js", "items.js", "items.css"), 300

    def __init__(self, results: CrossCotResults) -> None:
        self._results = results

    @cached_property
    def entries(self) -> list[dict[str, Any]]:  # type: ignore[override]
        seed = (self._results.settings.get("bootstrap") or {}).get("seed", 0)
        return self._results.records(sql.text("telling_items.sql"), seed=seed)

    def context(self, entries: Sequence[dict[str, Any]]) -> dict[str, Any]:
        datasets = self._results.datasets
        about = [
            {"name": each.name, "labels": each.labels, "note": each.note(""), "has_traces": each.has_traces}
            for each in datasets
        ]
        controls = self._results.rows("SELECT cot_source, base_source, control FROM sources WHERE kind = 'control'")
        labels = self._results.control_labels
        explained = {name: {"base": base, "label": labels[control]} for name, base, control in sorted(controls)}
        return {"datasets": about, "controls": explained}

    def mentioning(self, word: str) -> list[int]:
        found = set(self._results.rows(_MENTIONING, word=word))
        return [place for place, entry in enumerate(self.entries) if (entry["dataset"], entry["uid"]) in found]

    def details(self, entries: Sequence[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        for start in range(0, len(entries), _ITEMS_AT_ONCE):
            yield from self._details(entries[start : start + _ITEMS_AT_ONCE])

    def _details(self, entries: Sequence[dict[str, Any]]) -> Iterator[dict[str, Any]]:
        """Each trace of an item, with its steps' ends, and by reader its readings in each mode and its sentences."""
        rows = partial(self._results.rows, uids=[entry["uid"] for entry in entries])
        readings = {(dataset, uid): text for dataset, uid, text in rows(_READINGS)}
        ends = {row[:4]: row[4] for row in rows(_CUTS)}
        sentences = {row[:5]: row[5] for row in rows(_SENTENCES)} if self._results.has("sentence_effects") else {}
        texts = {row[:4]: row[4:] for row in rows(_TEXTS)}
        for entry in entries:
            item, traces = (entry["dataset"], entry["uid"]), []
            for trace, readers in _by_trace(json.loads(readings.pop(item, "[]"))).items():
                for reader in readers:
                    if found := sentences.get((*item, *trace, reader["name"])):
                        reader["sentences"] = found
                about = {"source": trace[0], "replicate": trace[1], "readers": readers}
                about |= {"ends": ends[key]} if (key := (*item, *trace)) in ends else {}
                written = zip(("reasoning", "answer", "truncated", "alteration"), texts.get(key, ()), strict=False)
                traces.append(about | dict(written))
            yield {"traces": traces}


def _by_trace(readings: list[list[Any]]) -> dict[tuple[str, int], list[dict[str, Any]]]:
    """One item's readers of each trace, each with its probabilities in every mode."""
    traces: dict[tuple[str, int], dict[str, Any]] = defaultdict(dict)
    for source, replicate, model, mode, steps, tops, shares in readings:
        reader = traces[source, replicate].setdefault(model, {"name": model, "steps": steps, "modes": {}})
        reader["modes"][mode] = shares
        if mode == "softmax" or "tops" not in reader:
            reader["tops"] = tops
    return {trace: list(readers.values()) for trace, readers in traces.items()}
