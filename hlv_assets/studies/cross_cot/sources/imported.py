"""The traces of an import, as a source."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from hlv_assets.studies.cross_cot.imports.prompts import is_other_prompt
from hlv_assets.studies.cross_cot.imports.store import Imports
from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.cross_cot.sources.source import Loaded, TraceRef, UnspacedCounts


@dataclass
class ImportedSource:
    name: str
    imports: Imports
    items: Sequence[Item]
    unspaced: UnspacedCounts
    kind = "imported"
    control = label = None
    unwritten = declined = ()

    @cached_property
    def settings(self) -> dict[str, Any]:
        return {"imported traces": self.imports.origins(None, self.name)}

    @cached_property
    def traces(self) -> list[TraceRef]:
        places = {(item.dataset, item.uid): place for place, item in enumerate(self.items)}
        rows = self.imports.rows.get((None, self.name), {})
        found = sorted((places[slot[:2]], slot[2], row) for slot, row in rows.items() if slot[:2] in places)
        if not found:
            return []
        digests, words = self.imports.digests, self.imports.n_words
        counts = self.unspaced(file.path for file in self.imports.files)
        return [
            TraceRef(self.items[place], replicate, digests[row], words[row], row).counting(counts)
            for place, replicate, row in found
        ]

    def stream(self, traces: Sequence[TraceRef]) -> Loaded:
        wanted = {trace.address: trace for trace in traces}
        for number, text in self.imports.texts(wanted, "reasoning"):
            trace = wanted[number]
            row = {"reasoning": text, "finish_reason": "imported", "fingerprint": trace.digest, "truncated": None}
            yield trace, row | {"other_prompt": is_other_prompt(self.imports.prompts[number], trace.item)}
