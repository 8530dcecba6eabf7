"""An extension with one of each thing that you can add. List it under `extensions` in hlv.yaml.

The control and the rewrite run once `cross_cot.controls` lists them, as `[first_half, summarised]`.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from random import Random

import dagster as dg
import numpy as np

from hlv_assets import Check, Item, ResultsResource, control, metric, rewrite, stopping_rule


@control(label="first half only")
def first_half(trace: str, item: Item, random: Random) -> str:
    """Does the start of a trace already decide the reader's answer?"""
    words = trace.split(" ")
    return " ".join(words[: len(words) // 2])


@rewrite(label="summed up in a sentence")
def summarised(trace: str, item: Item, ask: Callable[[str], str]) -> str:
    """Does the gist do as well as the whole argument? It asks the model `cross_cot.editor`."""
    return ask(f"Sum up this reasoning in one sentence.\n\n{trace}")


@metric(label="Hellinger distance", better="lower")
def hellinger(predicted: np.ndarray, human: np.ndarray) -> float:
    """Hellinger distance to the human distribution."""
    return float(np.linalg.norm(np.sqrt(predicted) - np.sqrt(human)) / np.sqrt(2))


@stopping_rule(parameters=[0.6, 0.8, 1.0], uses=["samples"], label="sample consensus")
def consensus(seen: Sequence[Check], share: float) -> bool:
    """Stop once this share of the sampled answers agrees with the answer."""
    return (seen[-1].consistency_confidence or 0) >= share


@dg.asset(deps=["metrics"])
def hardest_items(results: ResultsResource) -> dg.MaterializeResult:
    """The items on which the readers end furthest from the humans."""
    rows = results.sql("""
        SELECT dataset, uid, avg(hellinger) AS distance FROM item_metrics
        WHERE probability_mode = 'softmax' AND step = (SELECT max(step) FROM item_metrics)
        GROUP BY ALL ORDER BY distance DESC LIMIT 20
    """)
    path = Path(results.folder) / "hardest_items.csv"
    rows.to_csv(path, index=False)
    return dg.MaterializeResult(metadata={"path": dg.MetadataValue.path(path), "rows": len(rows)})
