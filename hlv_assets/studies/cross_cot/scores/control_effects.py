"""Each control against the source whose traces it alters."""

import logging
from collections.abc import Iterator, Sequence
from functools import partial

import duckdb
import numpy as np

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.stats.anova import Cell
from hlv_assets.studies.cross_cot.analysis.arrays import Block
from hlv_assets.studies.cross_cot.analysis.cells import Scores, is_complete, load_scores, paired
from hlv_assets.studies.cross_cot.analysis.datasets import Dataset
from hlv_assets.studies.cross_cot.metrics import Metric
from hlv_assets.studies.cross_cot.traces.writing import NOT_WRITTEN

log = logging.getLogger(__name__)

_CHANGED = "SELECT dataset, cot_source, count(*), count(*) FILTER (changed) FROM traces GROUP BY ALL"
_WITH_GAPS = f"SELECT DISTINCT cot_source FROM traces WHERE finish_reason IN {NOT_WRITTEN}"


def control_effects(
    con: duckdb.DuckDBPyConnection,
    datasets: Sequence[Dataset],
    cells: Sequence[Cell],
    metrics: Sequence[Metric],
    bootstrap: BootstrapConfig,
) -> Iterator[Block]:
    """The rows of `control_effects`, for each model that has read both a control and its base source."""
    controls = con.execute(
        "SELECT cot_source, control, base_source FROM sources WHERE kind = 'control' ORDER BY cot_source"
    ).fetchall()
    scores_of = partial(load_scores, con, datasets, metrics=[metric.name for metric in metrics])
    changed = {row[:2]: row[2:] for row in con.execute(_CHANGED).fetchall()} if controls else {}
    with_gaps = {name for (name,) in con.execute(_WITH_GAPS).fetchall()} if controls else set()
    for base in cells:
        read = [row for row in controls if row[2] == base.cot_source and Cell(base.model, row[0]) in cells]
        of_all_traces = scores_of(base) if read else {}
        for cot_source, control, base_source in read:
            names = {"model": base.model, "cot_source": cot_source, "control": control, "base_source": base_source}
            base_scores = scores_of(base, paired_with=cot_source) if cot_source in with_gaps else of_all_traces
            for (dataset, mode), scores in scores_of(Cell(base.model, cot_source)).items():
                if (own := base_scores.get((dataset, mode))) is None:
                    continue
                if own.n_steps == scores.n_steps:
                    n_traces, n_changed = changed.get((dataset.name, cot_source), (0, 0))
                    counts = {"probability_mode": mode, "n_traces": n_traces, "n_changed": n_changed}
                    yield {**names, **counts, **_compare(dataset, metrics, own, scores, bootstrap)}
                else:
                    log.warning(
                        "%s reading %s is not compared with %s in %s (%s): their numbers of steps differ.",
                        *(base.model, cot_source, base_source, dataset.name, mode),
                    )


def _compare(
    dataset: Dataset, metrics: Sequence[Metric], own: Scores, altered: Scores, bootstrap: BootstrapConfig
) -> Block:
    noise = altered.fitting_noise(dataset, bootstrap) - own.fitting_noise(dataset, bootstrap)
    common, names = is_complete(own.values) & is_complete(altered.values), ("base_score", "control_score", "effect")
    found = paired(dataset, metrics, (own.values, altered.values), common, bootstrap, names, noise)
    return {"step": np.arange(own.n_steps)[:, None], **found}
