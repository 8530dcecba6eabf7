"""The assets, how they are partitioned, and the stages in which they run."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

Axis = Literal["none", "source", "cell", "model"]
Study = Literal["cross_cot", "calibration"]


class Partition(NamedTuple):
    model: str | None = None
    source: str | None = None

    @property
    def key(self) -> str:
        """Dagster's key, which joins a cell's dimensions in the order of their names."""
        return "|".join(name for name in self if name)

    @property
    def owner(self) -> str:
        """The model, or else the source, whose work this is."""
        return self.model or self.source or ""

    @property
    def where(self) -> dict[str, str]:
        return {column: name for column, name in zip(("model", "cot_source"), self, strict=True) if name}


WHOLE = Partition()


@dataclass(frozen=True)
class Asset:
    """An asset fills the table of its name, and perhaps others. `gpu` assets are the ones that can load a model."""

    name: str
    study: Study | None
    stage: str
    deps: tuple[str, ...] = ()
    gpu: bool = False

    @property
    def axis(self) -> Axis:
        return STAGES[self.stage]

    def partition(self, key: str) -> Partition:
        return Partition(source=key) if self.axis == "source" else Partition(*key.split("|"))


STAGES: dict[str, Axis] = {
    "load_inputs": "none",
    "write_traces": "source",
    "read_traces": "cell",
    "answer_questions": "model",
    "summarize": "none",
}
"""A stage is a Dagster job: assets that share their partitions, and so can run together."""

ASSETS = {
    asset.name: asset
    for asset in (
        Asset("items", "cross_cot", "load_inputs"),
        Asset("questions", "calibration", "load_inputs"),
        Asset("traces", "cross_cot", "write_traces", ("items",), gpu=True),
        Asset("prefixes", "cross_cot", "write_traces", ("traces",)),
        Asset("logits", "cross_cot", "read_traces", ("prefixes",), gpu=True),
        Asset("metrics", "cross_cot", "read_traces", ("logits",)),
        Asset("step_calibration", "cross_cot", "read_traces", ("logits",)),
        Asset("responses", "calibration", "answer_questions", ("questions",), gpu=True),
        Asset("calibration", "calibration", "answer_questions", ("responses",)),
        Asset("drift", "calibration", "answer_questions", ("responses",)),
        Asset("lock_in", "calibration", "answer_questions", ("responses",)),
        Asset("stopping", "calibration", "answer_questions", ("responses",)),
        Asset("anova", "cross_cot", "summarize", ("metrics",)),
        Asset(
            "report", None, "summarize", ("anova", "step_calibration", "calibration", "drift", "lock_in", "stopping")
        ),
    )
}
"""In an order in which they can be built."""


def assets_of(stage: str) -> list[Asset]:
    return [asset for asset in ASSETS.values() if asset.stage == stage]
