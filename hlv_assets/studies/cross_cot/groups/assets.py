"""The asset `group_comparisons`, and its rows of `contrasts`."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
from duckdb import DuckDBPyConnection

from hlv_assets.hashing import fingerprint
from hlv_assets.stats.resampling import Floats
from hlv_assets.store.rows import Row, as_table
from hlv_assets.store.sql import Tables
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.analysis.tempering import padded
from hlv_assets.studies.cross_cot.choices import JUDGED_MODES
from hlv_assets.studies.cross_cot.groups.pairs import Distances, pairs_of
from hlv_assets.studies.cross_cot.groups.report import report
from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.cross_cot.plan import READ, CrossCotPlan
from hlv_assets.work.assets import table_asset
from hlv_assets.work.partitions import Partition
from hlv_assets.work.study import CONTRAST_TABLES, Part
from hlv_assets.work.study_plan import Assumptions

_KEYS = ["model", "cot_source", "probability_mode", "progress", "step"]
_READINGS = f"""
    SELECT {", ".join(_KEYS)}, place, replicate, probabilities FROM item_metrics JOIN grouped USING (uid)
    WHERE dataset = $dataset AND probability_mode IN {JUDGED_MODES} AND probabilities IS NOT NULL AND {{wanted}}
"""
_HEADLINES = "probability_mode = 'softmax' AND progress IN (0, 1)"


def _grouped(plan: CrossCotPlan) -> dict[str, tuple[list[Item], list[str]]]:
    """The labelled items and the attributes of each dataset that has `groups`."""
    return {
        name: (sorted((item for item in plan.datasets[name] if item.votes), key=lambda item: item.uid), config.groups)
        for name, config in plan.settings.datasets.items()
        if config.groups
    }


def _votes(plan: CrossCotPlan, cell: Partition) -> Assumptions:
    found = _grouped(plan).items()
    return {f"groups of {name}": fingerprint(groups, [item.votes for item in items]) for name, (items, groups) in found}


def _readings(con: DuckDBPyConnection, items: Sequence[Item], wanted: str = "true") -> Iterator[tuple[Row, Floats]]:
    """Each cell's `[item, replicate, option]` probabilities in a mode at a step, NaN where it has none."""
    con.register("grouped", pa.table({"uid": [item.uid for item in items], "place": np.arange(len(items))}))
    rows = con.sql(_READINGS.format(wanted=wanted), params={"dataset": items[0].dataset}).to_arrow_table()
    shares, frame = padded(rows["probabilities"], 0).T, rows.drop_columns("probabilities").to_pandas()
    for keys, own in frame.groupby(_KEYS):
        predicted = np.full((len(items), own["replicate"].max() + 1, shares.shape[1]), np.nan)
        predicted[own["place"], own["replicate"]] = shares[own.index]
        yield {"dataset": items[0].dataset, **dict(zip(_KEYS, keys, strict=True))}, predicted


def group_rows(con: DuckDBPyConnection, items: Sequence[Item], attributes: Sequence[str], seed: int) -> Iterator[Row]:
    """One dataset's rows of `group_comparisons`, from the view `item_metrics`."""
    pairs = list(pairs_of(items, attributes, seed))
    origin = "model" if any(item.label_origin == "model" for item in items) else "human"
    for keys, predicted in _readings(con, items):
        found = (pair.compare(pair.distances(predicted)) for pair in pairs)
        yield from (keys | {"label_origin": origin} | row for row in found if row)


@table_asset(
    READ,
    deps=("metrics",),
    settings=("bootstrap",),
    assumes=_votes,
    only_if=lambda plan, cell: plan.has_logits(cell) and any(each.groups for each in plan.settings.datasets.values()),
    preview="""
        SELECT concat(attribute, ': ', name_a, ' − ', name_b) AS row, difference, p_value, score_a, score_b, n, step
        FROM group_comparisons WHERE probability_mode = 'softmax' ORDER BY step DESC, p_value
    """,
)
def group_comparisons(plan: CrossCotPlan, cell: Partition, con: DuckDBPyConnection) -> Tables:
    """With a dataset's `groups`: a cell's distance to each two groups of annotators, at equal numbers of labels."""
    rows = (row for own in _grouped(plan).values() for row in group_rows(con, *own, plan.bootstrap.seed))
    return {"group_comparisons": as_table(sql.tables()["group_comparisons"], rows)}


def _contrasts(
    base: CrossCotPlan, ours: DuckDBPyConnection, other: CrossCotPlan, theirs: DuckDBPyConnection
) -> pa.Table:
    """How a variant moves the difference between two groups, without reasoning and after the whole trace."""
    rows, schema = list[Row](), CONTRAST_TABLES["contrasts"]
    for name, (items, attributes) in _grouped(base).items():
        options = {item.uid: item.options for item in other.datasets.get(name, ())}
        if alike := [item for item in items if options.get(item.uid) == item.options]:
            rows += _changes(ours, theirs, alike, attributes, base.bootstrap.seed)
    unknown = dict.fromkeys(column.name for column in schema.columns)
    return as_table(schema, (unknown | row for row in rows)).drop_columns(["variant", "study"])


def _changes(
    base: DuckDBPyConnection, variant: DuckDBPyConnection, items: Sequence[Item], attributes: Sequence[str], seed: int
) -> Iterator[Row]:
    pairs = list(pairs_of(items, attributes, seed))
    of_base = {tuple(keys.values())[:-1]: predicted for keys, predicted in _readings(base, items, _HEADLINES)}
    for keys, predicted in _readings(variant, items, _HEADLINES):
        for pair in pairs if (case := tuple(keys.values())[:-1]) in of_base else ():
            before, after = pair.distances(of_base[case]), pair.distances(predicted)
            if found := pair.compare(change := Distances(*map(np.subtract, after, before))):
                gap = np.subtract(*before.to_groups)[~np.isnan(change.to_groups[0])].mean()
                values = {"base_value": gap, "variant_value": gap + found["difference"]}
                about = {"metric": f"jsd gap, {pair.attribute}: {' − '.join(pair.names)}"}
                about |= {"label_origin": items[0].label_origin}
                yield keys | about | values | {"n_excluded": len(items) - found["n"]} | found


PART = Part([group_comparisons], report=report, contrasts={"group_comparisons": _contrasts})
