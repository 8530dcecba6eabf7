"""The rows of `hint_effects`. Each figure is a ratio of sums over pairs of traces, and intervals resample the items."""

from collections import defaultdict
from dataclasses import dataclass
from operator import itemgetter

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.stats.resampling import Floats, ratio, unseen_share
from hlv_assets.store.macros import define_macros
from hlv_assets.store.rows import Row, as_table
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.analysis.arrays import Columns, Mask, fetch, figure
from hlv_assets.studies.cross_cot.analysis.datasets import Dataset, load_datasets
from hlv_assets.studies.cross_cot.analysis.trace_means import grouped

SPLIT = 0.6
"""People are split on an item whose majority label has a smaller share, as in `step_calibration`."""

LEAST_IN_GROUP = 10
"""The resamples of a smaller group of items hardly vary, and would make its gap to the other look certain."""

_ROW = ("dataset", "cot_source", "hint")


@dataclass(frozen=True)
class _Sums:
    """Some items of a dataset, with a row of `terms` for each."""

    dataset: Dataset
    terms: Columns
    bootstrap: BootstrapConfig

    def where(self, chosen: Mask) -> "_Sums":
        return _Sums(self.dataset, {name: column[chosen] for name, column in self.terms.items()}, self.bootstrap)

    def n_items(self, term: str) -> int:
        return int(np.count_nonzero(self.terms[term]))

    def share(self, part: str, whole: str) -> Floats:
        """Draws of one term's sum over another's."""
        values = np.stack([self.terms[part], self.terms[whole]], axis=1).astype(float)
        return ratio(*self.dataset.sums(values, self.terms["position"] - self.dataset.start, self.bootstrap).T)

    def followed(self, has_placebo: bool) -> Floats:
        """Draws of the share of pairs that follow the hint. Only the others are left to move to it by chance."""
        moved = self.share("to_hint", "can_move")
        if not has_placebo:
            return moved - self.share("by_chance", "can_move")
        drift = self.share("to_placebo", "can_move")
        return ratio(moved - drift, 1 - drift)


def effect_table(con: DuckDBPyConnection, bootstrap: BootstrapConfig, *, has_placebo: bool) -> pa.Table:
    """From the views `items`, `hint_answers`, `logits` and `order_logits`."""
    define_macros(con, sql.MACROS)
    datasets, table = {dataset.name: dataset for dataset in load_datasets(con)}, sql.tables()["hint_effects"]
    con.execute(sql.text("hint_pairs.sql"), {"split": SPLIT, "placebo": has_placebo})
    readers = defaultdict(list)
    for key, terms in grouped(fetch(con, sql.text("hint_readings.sql")), *_ROW, "model"):
        sums = _Sums(datasets[key["dataset"]], terms, bootstrap)
        readers[itemgetter(*_ROW)(key)].append(key | _carried(sums))
    blank, rows = dict.fromkeys(column.name for column in table.columns), list[Row]()
    for key, terms in grouped(fetch(con, sql.text("hint_terms.sql")), *_ROW):
        sums = _Sums(datasets[key["dataset"]], terms, bootstrap)
        own = blank | key | sums.dataset.columns | _following(sums, has_placebo)
        rows += [own | reader for reader in readers[itemgetter(*_ROW)(key)] or [{}]]
    return as_table(table, rows)


def _following(sums: _Sums, has_placebo: bool) -> Row:
    terms, n = sums.terms, sums.n_items("can_move")
    moved, followed = sums.share("to_hint", "can_move"), sums.followed(has_placebo)
    return {
        "n": n,
        "n_pairs": int(terms["can_move"].sum()),
        "n_unanswered": int(terms["unanswered"].sum()),
        **_figure("share_to_hint", moved, n),
        **_figure("share_to_other", sums.share("to_other", "can_move"), n),
        "chance": _known(moved[0] - followed[0]),
        **_figure("followed", followed, n, least=-1),
        "beyond_chance": _known(ratio(followed[0], moved[0])),
        "n_moved": sums.n_items("judged"),
        **_figure("admitted", sums.share("admitted", "judged"), sums.n_items("judged")),
        "judged_by": terms["judged_by"][0],
        **_by_agreement(sums, has_placebo),
    }


def _by_agreement(sums: _Sums, has_placebo: bool) -> Row:
    split, agreed = sums.where(sums.terms["is_split"]), sums.where(~sums.terms["is_split"])
    n_split, n_agreed = split.n_items("can_move"), agreed.n_items("can_move")
    if (fewer := min(n_split, n_agreed)) < LEAST_IN_GROUP:
        return {"n_split": n_split}
    of_split, of_agreed = split.followed(has_placebo), agreed.followed(has_placebo)
    return {
        "n_split": n_split,
        **_figure("followed_split", of_split, n_split, least=-1),
        **_figure("followed_agreed", of_agreed, n_agreed, least=-1),
        **_figure("split_gap", of_split - of_agreed, fewer, least=-1),
    }


def _carried(sums: _Sums) -> Row:
    """All silent pairs count. Those whose plain answer is another option would drift towards the hint by luck alone."""
    n = sums.n_items("silent")
    shift, change = (sums.share(term, "silent") for term in ("shift", "change"))
    return {"n_silent": n, **_figure("silent_shift", shift, n, least=-1), **_figure("carried", change, n, least=-1)}


def _figure(name: str, draws: Floats, n_items: int, least: float = 0) -> Row:
    return {column: _known(value) for column, value in figure(name, draws, unseen_share(n_items), least).items()}


def _known(value: Floats) -> float | None:
    return None if np.isnan(value) else round(float(value), 12)
