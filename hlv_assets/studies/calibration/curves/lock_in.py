"""The signatures of hypothesis lock-in. `sql/lock_in.sql` defines them."""

import duckdb
import numpy as np

from hlv_assets.config.bootstrap import BootstrapConfig
from hlv_assets.stats.calibration import Resamples, share_estimate
from hlv_assets.stats.resampling import estimate, ratio
from hlv_assets.store.rows import Row, as_table
from hlv_assets.store.sql import Tables
from hlv_assets.studies.calibration.config import CalibrationConfig
from hlv_assets.studies.calibration.sql import TABLES, query

_KEY = ["model", "budget_mode", "signature", "from_budget", "to_budget"]
_NOT_SHARES = {"lock_in_tokens", "confidence_growth"}


def lock_in_tables(con: duckdb.DuckDBPyConnection, config: CalibrationConfig, bootstrap: BootstrapConfig) -> Tables:
    """`lock_in`: one row per budget mode, signature and span of budgets."""
    rows: list[Row] = []
    for _, of_model in query(con, "lock_in.sql").groupby("model"):
        resamples = Resamples(of_model["question_id"], bootstrap)
        for key, parts in of_model.groupby(_KEY, sort=False, dropna=False):
            weight = resamples.of(parts)
            value = ratio(weight @ parts["total"].to_numpy(), weight @ parts["n"].to_numpy())
            row = dict(zip(_KEY, key, strict=True)) | {"n": parts["n"].sum()}
            n_questions = int((parts["n"] > 0).sum())
            if row["signature"] not in _NOT_SHARES:
                rows.append(row | share_estimate("value", value, n_questions, row["n"]))
            else:
                rows.append(row | estimate("value", value if n_questions > 1 else np.r_[value[0], np.nan]))
    order = {budget: index for index, budget in enumerate(config.budgets)}
    rows.sort(key=lambda row: [order.get(row[name], -1) if name.endswith("_budget") else row[name] for name in _KEY])
    return {"lock_in": as_table(TABLES["lock_in"], rows)}
