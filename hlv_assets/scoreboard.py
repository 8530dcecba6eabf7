"""Scores predictors without a project: in memory, by the very analyses that fill a project's tables."""

from collections.abc import Sequence
from functools import cached_property

import duckdb
import pandas as pd
import pyarrow as pa

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.errors import HlvError
from hlv_assets.store.builds import create_views
from hlv_assets.store.sql import Tables, connect
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.analysis.scores import cell_metrics, item_metrics
from hlv_assets.studies.cross_cot.choices import MAPS, MapName
from hlv_assets.studies.cross_cot.imports.store import NO_TRACE
from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.cross_cot.items.yardsticks import yardsticks
from hlv_assets.studies.cross_cot.maps.tables import map_tables
from hlv_assets.studies.cross_cot.metrics import METRICS
from hlv_assets.studies.cross_cot.predictions.predictors import Predictors
from hlv_assets.studies.cross_cot.scores.comparisons import comparisons
from hlv_assets.studies.cross_cot.scores.step_calibration import calibrate_steps

BOOTSTRAP = BootstrapConfig.model_validate({})

_FIGURES = ", ".join(metric.name + end for metric in METRICS for end in ("", "_lo", "_hi"))
_PAIR = "metric, name_a, name_b, n, score_a, score_b, difference, difference_lo, difference_hi, better"
_PROTOCOL = "standard"


class Scoreboard:
    """The study's tables for some predictors, in some probability `modes`. `softmax` is a prediction as given."""

    def __init__(
        self,
        items: Sequence[Item],
        predictors: Predictors,
        modes: Sequence[str] = ("softmax",),
        maps: Sequence[MapName] = (),
    ) -> None:
        self.con, self._names, self._modes, self._maps = connect(), list(predictors), modes, maps
        create_views(self.con, [], sql.tables().values())
        readings = [(name, each) for name, own in predictors.items() for each in own]
        columns = {
            "dataset": [each.item.dataset for _, each in readings],
            "uid": [each.item.uid for _, each in readings],
            "model": [name for name, _ in readings],
            "logits": [each.logits for _, each in readings],
        }
        self.con.register("given", pa.table(columns))
        about = f"'{NO_TRACE}' AS cot_source, 0 AS replicate, 0 AS step, 0.0 AS progress, true AS raw_logits"
        logits = self.con.sql(f"FROM logits UNION ALL BY NAME SELECT *, {about}, 'ok' AS status FROM given")
        self._add({"items": sql.item_table(items), "logits": logits.to_arrow_table()})
        self._add(item_metrics(self.con, _PROTOCOL, modes=modes))
        self._add(cell_metrics(self.con, BOOTSTRAP))
        if maps:
            self._add(map_tables(self.con, maps, _PROTOCOL, BOOTSTRAP))

    @property
    def scores(self) -> pd.DataFrame:
        """A row per predictor and map, in the order given."""
        columns = f"model AS predictor, n, {_FIGURES}"
        rows = f"""
            SELECT {columns}, 'none' AS map FROM metrics WHERE probability_mode = 'softmax'
            UNION ALL SELECT {columns}, map FROM maps WHERE map <> 'none'
        """
        order = "list_position(?, predictor) NULLS LAST, list_position(?, map) NULLS FIRST"
        return self.con.execute(f"FROM ({rows}) ORDER BY {order}", [self._names, list(MAPS)]).df()

    @property
    def learning_curves(self) -> pd.DataFrame:
        if not self._maps:
            raise HlvError("learning curves are those of fitted maps. Add --maps.")
        rows = "SELECT model AS predictor, * EXCLUDE (dataset, model, cot_source) FROM learning_curves"
        return self.con.execute(f"{rows} ORDER BY predictor, map DESC, n_fitted").df()

    @property
    def constant(self) -> list[tuple[str, str]]:
        """The predictors that give nearly every item the same top option, each with its letter."""
        return self.con.execute(
            "SELECT DISTINCT model, commonest_letter FROM metrics WHERE one_letter ORDER BY 1"
        ).fetchall()

    @cached_property
    def yardsticks(self) -> pd.DataFrame:
        self._add(yardsticks(self.con, _PROTOCOL, BOOTSTRAP))
        return self.con.execute(f"SELECT yardstick, n, {_FIGURES} FROM yardsticks ORDER BY jsd DESC").df()

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        self._add({"comparisons": comparisons(self.con, BOOTSTRAP, METRICS, self._modes)})
        rows = f"SELECT {_PAIR} FROM comparisons WHERE probability_mode = 'softmax'"
        order = [metric.name for metric in METRICS]
        return self.con.execute(f"{rows} ORDER BY list_position(?, metric), name_a, name_b", [order]).df()

    def all_tables(self, dataset: str, ece_bins: int) -> duckdb.DuckDBPyConnection:
        """The connection, with all that the report shows, under a name for the dataset."""
        _ = self.yardsticks, self.comparisons
        logits, parts = self.con.table("logits").to_arrow_table(), []
        for name in self._names:
            self._add({"logits": logits.filter(pa.compute.field("model") == name)})
            parts.append(calibrate_steps(self.con, ece_bins, BOOTSTRAP)["step_calibration"])
        self._add({"logits": logits, "step_calibration": pa.concat_tables(parts, promote_options="permissive")})
        for name, table in sql.tables().items():
            if table.columns[0].name == "dataset":
                rows = self.con.sql(f"SELECT * REPLACE (? AS dataset) FROM {name}", params=[dataset])
                self._add({name: rows.to_arrow_table()})
        return self.con

    def _add(self, tables: Tables) -> None:
        for name, rows in tables.items():
            self.con.execute(f"DROP VIEW IF EXISTS {name}")
            self.con.register(name, rows)
