"""The data of the item view: a seeded sample of items, with their traces cut at the steps and every reading."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from jinja2.utils import htmlsafe_json_dumps

from hlv_assets.studies.cross_cot.report.results import CrossCotResults

MAX_ITEMS = 30
MAX_BYTES = 8_000_000
MAX_STEP_CHARACTERS = 1200
MAX_PROMPT_CHARACTERS = 6000

# The datasets take turns, and within one the order is that of a hash, which no row order or library version changes.
_SAMPLE = """
    SELECT dataset, uid, prompt, options, label_dist
    FROM items SEMI JOIN logits USING (dataset, uid)
    ORDER BY row_number() OVER (PARTITION BY dataset ORDER BY md5(concat($seed, ':', uid))), dataset
    LIMIT $limit
"""
_SAMPLED = "replicate = 0 AND uid IN (SELECT unnest($uids))"
_CUTS = f"""
    SELECT dataset, uid, cot_source, list(end_offset ORDER BY step) FROM prefixes WHERE {_SAMPLED} GROUP BY ALL
"""
_TRACES = f"SELECT dataset, uid, cot_source, reasoning, truncated FROM traces WHERE {_SAMPLED}"
_READINGS = f"""
    SELECT dataset, uid, cot_source, model, step, probabilities FROM item_metrics
    WHERE probability_mode = $mode AND {_SAMPLED} ORDER BY dataset, uid, cot_source, model, step
"""


@dataclass(frozen=True)
class ItemView:
    """`items` holds one JSON object per item, safe inside a script element."""

    items: list[str]
    seed: int


def item_view(results: CrossCotResults) -> ItemView:
    seed = (results.settings.get("bootstrap") or {}).get("seed", 0)
    datasets = {dataset.name: dataset for dataset in results.datasets}
    items = {
        (dataset, uid): {
            "dataset": datasets[dataset].title,
            "uid": uid,
            "labels": datasets[dataset].labels,
            "note": datasets[dataset].note(results.mode),
            "prompt": _excerpt(prompt or "", MAX_PROMPT_CHARACTERS),
            "options": options,
            "label_dist": _rounded(label_dist),
        }
        for dataset, uid, prompt, options, label_dist in results.rows(_SAMPLE, seed=seed, limit=MAX_ITEMS)
    }
    sources = _sources(results, [uid for _, uid in items]) if items else {}
    kept: dict[tuple[str, str], str] = {}
    room = MAX_BYTES
    for key, item in items.items():
        text = htmlsafe_json_dumps(item | {"sources": list(sources[key].values())}, separators=(",", ":"))
        if (room := room - len(text)) < 0:
            break
        kept[key] = text
    return ItemView([kept[key] for key in sorted(kept)], seed)


def _sources(results: CrossCotResults, uids: list[str]) -> dict[tuple[str, str], dict[str, dict[str, Any]]]:
    """By item and source: each reader's distribution at each step, and the text that each step adds."""
    found: dict[tuple[str, str], dict[str, dict[str, Any]]] = defaultdict(dict)
    for dataset, uid, name, model, step, shares in results.rows(_READINGS, uids=uids, mode=results.mode):
        source = found[dataset, uid].setdefault(name, {"name": name, "readers": [], "texts": None})
        if not source["readers"] or source["readers"][-1]["name"] != model:
            source["readers"].append({"name": model, "steps": {}})
        source["readers"][-1]["steps"][step] = _rounded(shares) if shares else None
    cuts = {(dataset, uid, name): ends for dataset, uid, name, ends in results.rows(_CUTS, uids=uids)}
    traces = results.con.execute(_TRACES, {"uids": uids})
    while trace := traces.fetchone():
        dataset, uid, name, reasoning, truncated = trace
        if name in found[dataset, uid] and (dataset, uid, name) in cuts:
            spans = pairwise([0, *cuts[dataset, uid, name]])
            texts = [_excerpt((reasoning or "")[start:end], MAX_STEP_CHARACTERS) for start, end in spans]
            found[dataset, uid][name] |= {"texts": texts, "truncated": bool(truncated)}
    return found


def _rounded(shares: list[float]) -> list[float]:
    return [round(share, 4) for share in shares]


def _excerpt(text: str, limit: int) -> list[str | int]:
    """The text alone, or its start, the number of characters left out, and its end."""
    half = limit // 2
    return [text] if len(text) <= limit else [text[:half], len(text) - 2 * half, text[-half:]]
