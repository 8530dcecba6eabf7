"""The metrics that compare a reader's distribution with the humans'. Columns and plots follow from this list."""

import inspect
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Literal, TypeAlias, overload

import numpy as np

from hlv_assets.errors import HlvError
from hlv_assets.extensions import Extensions, explain_failure
from hlv_assets.stats.resampling import Floats

Function: TypeAlias = Callable[[Floats, Floats], float]
Direction: TypeAlias = Literal["higher", "lower"]

_PREFIXES = ("delta_", "difference_")


@dataclass(frozen=True)
class Metric:
    """A score of one reading. It has either `sql`, over the columns of `predictions.sql`, or a Python `function`.

    `undefined` says why it can be NULL for a reading that has the other scores.
    """

    name: str
    label: str
    better: Direction | None
    description: str
    sql: str | None = None
    function: Function | None = None
    plotted: bool = True
    is_binary: bool = False
    undefined: str | None = None

    @property
    def heading(self) -> str:
        """Its label, with an arrow that points to the better side, if that is known."""
        return self.label + {"higher": " ↑", "lower": " ↓", None: ""}[self.better]

    def __call__(self, predicted: Floats, human: Floats) -> float:
        """Score one reading with `function`."""
        assert self.function
        path = Path(inspect.getsourcefile(self.function) or "")
        try:
            score = self.function(predicted, human)
        except Exception as error:
            raise explain_failure(error, path) from None
        if not isinstance(score, Real | np.bool_) or not math.isfinite(score):
            raise HlvError(
                f"{path}: the metric `{self.name}` gave {score} for the prediction {list(map(float, predicted))} and "
                f"the labels {list(map(float, human))}. It must give a finite number, also where a probability is 0."
            )
        return float(score)


INFINITE_KL = "KL divergence is infinite: an option that has labels gets probability 0"

METRICS = (
    Metric(
        "accuracy",
        "Accuracy",
        "higher",
        "1 if the top option is the humans' top option, else 0.",
        "if(p IS NULL, NULL, (top_option = human_top_option)::DOUBLE)",
        is_binary=True,
    ),
    Metric(
        "jsd",
        "JS distance",
        "lower",
        "Jensen-Shannon distance to the human distribution, base 2.",
        "js_distance(divergence)",
    ),
    # These two measure nearly the same as `jsd`, so only tables show them.
    Metric(
        "js_divergence", "JS divergence", "lower", "Jensen-Shannon divergence, in nats.", "divergence", plotted=False
    ),
    Metric("tvd", "TV distance", "lower", "Total variation distance.", "tvd(p, q)", plotted=False),
    Metric(
        "spearman",
        "Spearman",
        "higher",
        "Rank correlation with the human distribution. 0 where either side is constant.",
        "CASE WHEN p IS NULL OR (protocol = 'cot-hlv' AND len(p) = 2) THEN accuracy ELSE rho END",
    ),
    Metric(
        "kl",
        "KL divergence",
        "lower",
        "KL divergence from the human distribution, in nats. NULL where it is infinite, as is usual under `linear`.",
        "kl(p, q)",
        plotted=False,
        undefined=INFINITE_KL,
    ),
    Metric(
        "entce",
        "EntCE",
        "lower",
        "Absolute difference from the entropy of the human distribution, in nats.",
        "abs(entropy_bits(p) - human_entropy) * ln(2)",
        plotted=False,
    ),
    Metric(
        "rank_match",
        "Rank match",
        "higher",
        "1 if all options are in the humans' order, else 0. Of two tied options, the later one ranks higher.",
        "if(p IS NULL, NULL, same_order)",
        plotted=False,
        is_binary=True,
    ),
    Metric(
        "wasserstein",
        "Wasserstein",
        "lower",
        "Wasserstein distance, in points of the scale. NULL unless the dataset is `ordinal`.",
        "if(scale_order IS NULL, NULL, wasserstein(list_select(p, scale_order), list_select(q, scale_order)))",
        plotted=False,
        undefined="the dataset is not ordinal",
    ),
)


@overload
def metric(function: Function, /) -> Metric: ...
@overload
def metric(*, label: str | None = None, better: Direction = "lower") -> Callable[[Function], Metric]: ...
def metric(
    function: Function | None = None, /, *, label: str | None = None, better: Direction = "lower"
) -> Metric | Callable[[Function], Metric]:
    """In an extension, make a function a Cross-CoT metric, with columns of its name, intervals, an ANOVA and plots.

    It takes the reader's and the humans' probabilities of the options, as two arrays, and returns a finite number.
    `better` says which side is the good one. The docstring describes the columns.
    """
    if better not in ("higher", "lower"):
        raise HlvError(f"a metric's `better` is 'higher' or 'lower', not {better!r}.")

    def define(function: Function) -> Metric:
        name = function.__name__
        if not re.fullmatch(r"[a-z][a-z0-9_]*", name) or name.endswith(("_lo", "_hi")) or name.startswith(_PREFIXES):
            raise HlvError(
                f"'{name}' cannot name a metric. Use small letters, digits and '_', without 'delta_' or 'difference_' "
                "in front, and without '_lo' or '_hi' at the end."
            )
        description = " ".join((inspect.getdoc(function) or "A metric from an extension.").split())
        return Metric(name, label or name, better, description, function=function)

    return define(function) if function else define


def all_metrics(extensions: Extensions, taken: Sequence[str] = ()) -> tuple[Metric, ...]:
    """Ours, then the extensions'. No two share a name, and none has one of the `taken` ones."""
    metrics = {each.name: each for each in METRICS}
    for defined in extensions.find(Metric):
        if (name := defined.value.name) in metrics or name in taken:
            raise HlvError(f"{defined.path}: a metric or a column is already named '{name}'. Choose another name.")
        metrics[name] = defined.value
    return tuple(metrics.values())
