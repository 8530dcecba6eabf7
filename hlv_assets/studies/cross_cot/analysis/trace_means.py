"""Means of figures that each trace has, over a dataset's items and with intervals."""

from collections.abc import Collection, Iterator, Sequence

import pandas as pd

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.stats.resampling import unseen_share
from hlv_assets.store.rows import Row
from hlv_assets.studies.cross_cot.analysis.arrays import Columns, figure, item_means
from hlv_assets.studies.cross_cot.analysis.cells import is_scored
from hlv_assets.studies.cross_cot.analysis.datasets import Dataset


def trace_means(
    datasets: Sequence[Dataset],
    traces: Columns,
    names: Sequence[str],
    bootstrap: BootstrapConfig,
    shares: Collection[str] = (),
    differences: Collection[str] = (),
) -> Iterator[Row]:
    """A row for each dataset that has such traces. `traces` has their `position`, their `replicate` and the figures.

    An item's replicates are averaged first. `shares` are 0 or 1 for a trace, and `differences` -1, 0 or 1: their
    intervals keep a width where all items agree.
    """
    if not len(traces["position"]):
        return
    values = [traces[name].astype(float) for name in names]
    by_item = item_means(values, (traces["position"],), traces["replicate"], (datasets[-1].rows.stop,))
    for dataset in datasets:
        scored = is_scored(by_item[dataset.rows])
        if n := int(scored.sum()):
            draws = dataset.means(by_item[dataset.rows], scored, bootstrap)
            row: Row = {**dataset.columns, "n": n, "n_excluded": dataset.size - n}
            for name, own in zip(names, draws.T, strict=True):
                unseen = unseen_share(n) if name in (*shares, *differences) else 0
                columns = figure(name, own, unseen, least=-1 if name in differences else 0)
                row |= {column: float(value) for column, value in columns.items()}
            yield row


def grouped(rows: Columns, *keys: str) -> Iterator[tuple[Row, Columns]]:
    """Each combination of some columns' values with its rows."""
    for values, places in pd.DataFrame({key: rows[key] for key in keys}).groupby(list(keys)).indices.items():
        named = dict(zip(keys, values if len(keys) > 1 else [values], strict=True))
        yield named, {name: column[places] for name, column in rows.items()}
