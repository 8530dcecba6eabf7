"""An extension with a metric, a stopping rule and an asset. List it under `extensions` in hlv.yaml."""

from collections.abc import Sequence
from pathlib import Path

import dagster as dg
import numpy as np

from hlv_assets import Check, ResultsResource, metric, stopping_rule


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
