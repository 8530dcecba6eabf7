"""The main findings once more, on each reading's mean over the orders of the options."""

from collections.abc import Iterator
from functools import cached_property

import pandas as pd

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.report.elements import Statement
from hlv_assets.report.results import where
from hlv_assets.report.robustness import NEGLIGIBLE, robustness
from hlv_assets.report.wording import estimate, share
from hlv_assets.store.sql import connect
from hlv_assets.studies.cross_cot.analysis.contrasts import cell_contrasts
from hlv_assets.studies.cross_cot.analysis.scores import cell_metrics
from hlv_assets.studies.cross_cot.metrics import METRICS
from hlv_assets.studies.cross_cot.report.claims import claims_of
from hlv_assets.studies.cross_cot.report.findings import final_changes
from hlv_assets.studies.cross_cot.report.results import CrossCotResults
from hlv_assets.studies.cross_cot.report.wording import cell_name, line
from hlv_assets.studies.cross_cot.scores.grid import grid_tables

_GIVEN, _AVERAGED = "the order as given", "the mean over the orders"
_CHANGES = {"delta_accuracy": "accuracy", "delta_jsd": "JS distance"}
_AS_READINGS = """
    SELECT
        * REPLACE (progress::INTEGER AS step), 0 AS replicate, 'softmax' AS probability_mode,
        list_position(probabilities, list_max(probabilities)) AS top_option, NULL::DOUBLE AS temperature_pull
    FROM estimates WHERE estimator = 'over_orders' AND progress IN (0, 1)
        AND cot_source NOT IN (SELECT cot_source FROM sources WHERE kind = 'control')
"""


class OverOrders:
    """The estimator `over_orders` goes through the analyses of the logits, as a variant's readings would."""

    def __init__(self, results: CrossCotResults) -> None:
        self.given = results.in_mode("softmax")
        self._bootstrap = BootstrapConfig.model_validate(results.settings.get("bootstrap") or {})

    @cached_property
    def averaged(self) -> CrossCotResults | None:
        if not self.given.has("estimates") or not len(readings := self.given.con.sql(_AS_READINGS).to_arrow_table()):
            return None
        con, empty = connect(), ("temperatures", "traces")
        con.register("item_metrics", readings)
        for name in ("items", "sources", *empty):
            con.register(name, self.given.con.sql(f"FROM {name} WHERE {name not in empty}").to_arrow_table())
        for name, rows in (cell_metrics(con, self._bootstrap) | grid_tables(con, self._bootstrap)).items():
            con.register(name, rows)
        return CrossCotResults(con, "softmax")

    @cached_property
    def changes(self) -> pd.DataFrame:
        """Each cell's changes with the whole trace: as given, and as `averaged_<column>`."""
        given = where(final_changes(self.given)[0], probability_mode="softmax")
        keys = ["dataset", "model", "cot_source"]
        averaged = final_changes(self.averaged)[0] if self.averaged else given.head(0)
        return given.merge(averaged.set_index(keys).add_prefix("averaged_").reset_index(), on=keys)

    def finding(self) -> Statement:
        verdicts = self._verdicts()
        reversed_somewhere = any(self._is_reversed(self.changes, figure).any() for figure in _CHANGES)
        labels = {"depends": "Depends on the order", "unconfirmed": "Not confirmed", "holds": "Holds"}
        lines = [f"{label}. {text}" for name, label in labels.items() for verdict, text in verdicts if verdict == name]
        return Statement(
            "Do the findings hold over the orders of the options?",
            [*lines, *self._figures()],
            "Each reading is averaged over the orders, and judged as a variant is, in softmax probabilities. A finding "
            "depends on the order if the two support opposite ones, or clearly differ in that very figure.",
            ["over_orders"],
            alert=reversed_somewhere or any(verdict != "holds" for verdict, _ in verdicts),
        )

    def _verdicts(self) -> list[tuple[str, str]]:
        if not self.averaged:
            return []
        claims = {_GIVEN: list(claims_of(self.given)), _AVERAGED: list(claims_of(self.averaged))}
        contrasts = cell_contrasts(self.given.con, self.averaged.con, METRICS, self._bootstrap).to_pandas()
        return list(robustness(claims, contrasts.assign(variant=_AVERAGED)))

    def _figures(self) -> Iterator[str]:
        """Said however small the sample is: the cell in which the orders move each change most."""
        for dataset in self.given.datasets:
            if len(cells := where(self.changes, dataset=dataset.name)):
                yield line(dataset, cells["averaged_delta_n"], [self._moved(cells, figure) for figure in _CHANGES])

    def _moved(self, cells: pd.DataFrame, figure: str) -> str:
        turned = cells[self._is_reversed(cells, figure)]
        among = turned if len(turned) else cells
        row = among.iloc[int((among[figure] - among[f"averaged_{figure}"]).abs().argmax())].to_dict()
        given, averaged = (estimate(row, name, signed=True) for name in (figure, f"averaged_{figure}"))
        how = f"has the opposite sign in {share(len(turned), len(cells))} cells"
        cell = cell_name(row["model"], row["cot_source"])
        return (
            f"Over the orders, the change in {_CHANGES[figure]} {how}; for {cell} it goes from {given} to {averaged}."
        )

    @staticmethod
    def _is_reversed(cells: pd.DataFrame, figure: str) -> pd.Series:
        both = cells[[figure, f"averaged_{figure}"]].astype(float)
        return (both.min(axis=1) <= -NEGLIGIBLE) & (both.max(axis=1) >= NEGLIGIBLE)
