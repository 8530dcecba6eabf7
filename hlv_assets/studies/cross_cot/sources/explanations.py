"""The explanations that VariErr's annotators gave for their labels, as the traces of a source."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from pydantic import Field

from hlv_assets.config.models import Alias
from hlv_assets.config.section import Section
from hlv_assets.errors import HlvError
from hlv_assets.files.values import is_blank, parse_nested
from hlv_assets.hashing import fingerprint
from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.cross_cot.options.names import NLI
from hlv_assets.studies.cross_cot.sources.source import Loaded, TraceRef
from hlv_assets.studies.cross_cot.text.unspaced import CHARACTER


class ExplanationsConfig(Section):
    """People's explanations as a source of traces, for the datasets in VariErr's format."""

    name: Alias = Field("explanations", description="The name of the source.")
    form: Literal["joined", "apart"] = Field(
        "joined", description="`joined` makes one trace of an item's explanations, and `apart` a replicate of each."
    )
    withdrawn: bool = Field(False, description="Also take those that their own annotator later judged an error.")

    def traces(self, item: Item) -> list[str]:
        """An item's traces. A seeded order keeps the steps from running through the labels one after another."""
        given = (each for label in NLI for each in _listed(item, label))
        kept = (each for each in given if self.withdrawn or not each.get("self_corrected"))
        texts = [text for each in kept if (text := str(each["reason"] or "").strip())]
        texts.sort(key=lambda text: fingerprint(item.uid, text))
        return ["\n".join(texts)] if texts and self.form == "joined" else texts


def _listed(item: Item, label: str) -> list[dict[str, Any]]:
    """The explanations for one label. Other datasets may have a count or a share under the label's name."""
    value = item.fields.get(label)
    if is_blank(value) or not (isinstance(value, list) or str(value).lstrip().startswith("[")):
        return []
    try:
        listed = parse_nested(value)
    except ValueError:
        listed = None
    if not isinstance(listed, list) or not all(isinstance(each, dict) and "reason" in each for each in listed):
        raise HlvError(
            f"datasets.{item.dataset}: the field '{label}' of the item '{item.uid}' is no list of explanations, each "
            "with a `reason`. Mend it, or remove `cross_cot.explanations`."
        )
    return listed


@dataclass
class ExplanationSource:
    """People's explanations name no letters, so they are read under every order of the options."""

    config: ExplanationsConfig
    items: Sequence[Item]
    counts_unspaced: bool = True
    kind = "human"
    control = label = None
    unwritten = declined = ()

    @property
    def name(self) -> str:
        return self.config.name

    @cached_property
    def settings(self) -> dict[str, Any]:
        return {"explanations": fingerprint([(t.item.uid, t.digest) for t in self.traces if not t.item.order])}

    @cached_property
    def traces(self) -> list[TraceRef]:
        texts = [(item, *numbered) for item in self.items for numbered in enumerate(self.config.traces(item))]
        counts = {fingerprint(text): len(CHARACTER.findall(text)) for *_, text in texts if self.counts_unspaced}
        return [
            TraceRef(item, n, fingerprint(text), len(text.split()), (item, n)).counting(counts)
            for item, n, text in texts
        ]

    def stream(self, traces: Sequence[TraceRef]) -> Loaded:
        for trace in traces:
            row = {"reasoning": self.config.traces(trace.item)[trace.replicate], "finish_reason": "imported"}
            yield trace, row | {"fingerprint": trace.digest, "truncated": False, "other_prompt": False}
