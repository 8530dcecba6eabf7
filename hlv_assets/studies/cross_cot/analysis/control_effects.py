"""Each control against the source whose traces it alters."""

import logging
from collections.abc import Iterator, Sequence

import duckdb
import numpy as np

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.stats.anova import Cell
from hlv_assets.stats.resampling import Floats
from hlv_assets.studies.cross_cot.analysis.arrays import Block, figure, rounded
from hlv_assets.studies.cross_cot.analysis.cells import is_complete, load_scores
from hlv_assets.studies.cross_cot.analysis.datasets import Dataset

log = logging.getLogger(__name__)


def control_effects(
    con: duckdb.DuckDBPyConnection,
    datasets: Sequence[Dataset],
    cells: Sequence[Cell],
    metrics: Sequence[str],
    bootstrap: BootstrapConfig,
) -> Iterator[Block]:
    """The rows of `control_effects`, for each model that has read both a control and its base source."""
    controls = con.execute(
        "SELECT cot_source, control, base_source FROM sources WHERE kind = 'control' ORDER BY cot_source"
    ).fetchall()
    for base in cells:
        read = [row for row in controls if row[2] == base.cot_source and Cell(base.model, row[0]) in cells]
        base_scores = load_scores(con, datasets, base, metrics) if read else {}
        for cot_source, control, base_source in read:
            names = {"model": base.model, "cot_source": cot_source, "control": control, "base_source": base_source}
            for (dataset, mode), scores in load_scores(con, datasets, Cell(base.model, cot_source), metrics).items():
                if (own := base_scores.get((dataset, mode))) is None:
                    continue
                if own.shape == scores.shape:
                    yield names | {
                        "probability_mode": mode,
                        "metric": metrics,
                        **_compare(dataset, own, scores, bootstrap),
                    }
                else:
                    log.warning(
                        "%s reading %s is not compared with %s in %s (%s): their numbers of steps differ.",
                        *(base.model, cot_source, base_source, dataset.name, mode),
                    )


def _compare(dataset: Dataset, base: Floats, control: Floats, bootstrap: BootstrapConfig) -> Block:
    common = is_complete(base) & is_complete(control)
    n = common.sum()
    base_score, control_score = (scores[common[:, 0]].sum(axis=0) / (n or np.nan) for scores in (base, control))
    return {
        **dataset.columns,
        "step": np.arange(base.shape[1])[:, None],
        "n": n,
        "n_excluded": dataset.size - n,
        "base_score": rounded(base_score),
        "control_score": rounded(control_score),
        **figure("effect", dataset.means(control - base, common, bootstrap)),
    }
