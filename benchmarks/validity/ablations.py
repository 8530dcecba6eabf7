"""The contrasts between variants, and the sentences on variants, letters and estimators."""

from collections.abc import Iterator
from itertools import product

import duckdb
import numpy as np
import pandas as pd
from scipy.special import softmax

from benchmarks.validity import calibration_data
from benchmarks.validity.grids import BOOTSTRAP, Grid, Runs
from benchmarks.validity.populations import SKILL, copying_readers, true_scores
from benchmarks.validity.rates import Kind, Rate, Scenario, covers
from hlv_assets.extensions import Extensions
from hlv_assets.overview.variants import differences
from hlv_assets.planning.graph import all_tables
from hlv_assets.report.robustness import robustness
from hlv_assets.stats.anova import Cell
from hlv_assets.store.sql import connect
from hlv_assets.studies.calibration.analysis.contrasts import budget_contrasts
from hlv_assets.studies.calibration.config import CalibrationConfig
from hlv_assets.studies.cross_cot.analysis.contrasts import cell_contrasts
from hlv_assets.studies.cross_cot.estimates import report as on_estimates
from hlv_assets.studies.cross_cot.estimates.scores import estimate_scores
from hlv_assets.studies.cross_cot.metrics import METRICS
from hlv_assets.studies.cross_cot.options.orders import orders_of, spelled
from hlv_assets.studies.cross_cot.orders import report as on_orders
from hlv_assets.studies.cross_cot.orders.assets import order_tables
from hlv_assets.studies.cross_cot.report.claims import HEADLINES, claims_of
from hlv_assets.studies.cross_cot.report.over_orders import OverOrders
from hlv_assets.studies.cross_cot.report.results import CrossCotResults

_OF_ONE_RUN = "dataset = coalesce(getvariable('run'), dataset)"
_DEPENDS, _HOLDS, _MOVES = (
    "A finding depends on the variant",
    "A finding holds under both",
    "A variant changes a figure",
)


def _as_variant(done: Runs, source: str) -> duckdb.DuckDBPyConnection:
    """The tables of one source of a 1 x 2 grid, under the name that the other has too."""
    con = done.con.cursor()
    for table in ("item_metrics", "metrics", "temperatures"):
        rows = f"SELECT * REPLACE ('s' AS cot_source) FROM memory.{table} WHERE cot_source = '{source}'"
        con.execute(f"CREATE TEMP VIEW {table} AS {rows} AND {_OF_ONE_RUN}")
    con.execute("CREATE TEMP VIEW anova AS FROM memory.anova LIMIT 0")
    return con


def _variants(skills: list[float], n_items: int, runs: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """What each run's report says, and the contrasts in accuracy with whether they cover the truth."""
    population = copying_readers([skills])
    done, said = Runs(Grid(population, n_items), runs), []
    sides = {"base": _as_variant(done, "s0"), "v": _as_variant(done, "s1")}
    contrasts = cell_contrasts(sides["base"], sides["v"], METRICS, BOOTSTRAP).to_pandas().assign(variant="v")
    headlines = done.con.from_df(contrasts).filter(HEADLINES).df()
    for name, own in contrasts.groupby("dataset"):
        for con in sides.values():
            con.execute("SET VARIABLE run = ?", [name])
        claims = {variant: list(claims_of(CrossCotResults(con, "softmax"))) for variant, con in sides.items()}
        verdicts = {verdict for verdict, _ in robustness(claims, own)}
        moved = " ".join(differences(headlines[headlines["dataset"] == name]))
        said.append(
            {
                _DEPENDS: "depends" in verdicts,
                _HOLDS: "holds" in verdicts,
                _MOVES: "is higher" in moved or "is lower" in moved,
            }
        )
    truth = np.diff(true_scores(population)["accuracy"][0, :, 1])[0]
    return pd.DataFrame(said), covers(
        headlines.query("metric == 'accuracy' and progress == 1"), "difference", truth
    ).to_frame()


def variants_of_a_cell(runs: int) -> Iterator[Rate]:
    data = "2 variants, 60 items, equal effects near the threshold"
    said, covered = _variants([SKILL + 1.5] * 2, 60, runs)
    yield from (Rate.of(Kind.FALSE_CLAIM, subject, data, said[subject]) for subject in (_DEPENDS, _MOVES))
    yield Rate.of(Kind.COVERED, "`contrasts`, accuracy", data, covered)
    data = "2 variants, 200 items, reasoning helps under one alone"
    said, covered = _variants([7, SKILL], 200, runs)
    yield Rate.of(Kind.FALSE_CLAIM, _HOLDS, data, said[_HOLDS])
    yield from (Rate.of(Kind.FOUND, subject, data, said[subject]) for subject in (_DEPENDS, _MOVES))
    yield Rate.of(Kind.COVERED, "`contrasts`, accuracy", data, covered)
    data = "2 variants, 200 items, reasoning helps under both"
    yield Rate.of(Kind.FOUND, _HOLDS, data, _variants([7, 7], 200, runs)[0][_HOLDS])


def _over_orders(skills: list[float], n_items: int, runs: int) -> pd.Series:
    """What each run's report says, where the second source's readings stand for the mean over the orders."""
    done, said = Runs(Grid(copying_readers([skills]), n_items, modes=["softmax"]), runs), []
    con = _as_variant(done, "s0")
    con.execute(f"CREATE TEMP VIEW items AS FROM memory.items WHERE {_OF_ONE_RUN}")
    con.execute(f"""
        CREATE TEMP VIEW estimates AS
        SELECT * EXCLUDE (replicate, probability_mode, top_option, temperature_pull) REPLACE ('s' AS cot_source),
            'over_orders' AS estimator
        FROM memory.item_metrics WHERE cot_source = 's1' AND {_OF_ONE_RUN}
    """)
    for name in done.names:
        con.execute("SET VARIABLE run = ?", [name])
        said.append(" ".join(OverOrders(CrossCotResults(con, "softmax")).finding().lines))
    return pd.Series(said)


def orders_of_a_cell(runs: int) -> Iterator[Rate]:
    data, said = "orders, 60 items, equal effects near the threshold", _over_orders([SKILL + 1.5] * 2, 60, runs // 2)
    yield Rate.of(Kind.FALSE_CLAIM, "A finding depends on the order", data, said.str.contains("Depends"))
    data, said = "orders, 200 items, reasoning helps as given alone", _over_orders([7, SKILL], 200, runs // 2)
    yield Rate.of(Kind.FALSE_CLAIM, "A finding holds over the orders", data, said.str.contains("Holds"))
    yield Rate.of(Kind.FOUND, "A finding depends on the order", data, said.str.contains("Depends"))


def variants_of_a_budget(runs: int) -> Iterator[Rate]:
    data = "2 variants, 42 questions, gaps of 0.1 and 0.2"
    sample, config, sides = calibration_data.Sample(data, 2 * runs, 1, 42), CalibrationConfig.model_validate({}), []
    for point in (calibration_data.Point(0.5, 0.1), calibration_data.Point(0.45, 0.2)):
        sides.append((sample.analysed([], config, responses=sample.responses([point])).con, config))
    rows = budget_contrasts(sides[0], sides[1], calibration_data.BOOTSTRAP).to_pandas().query("signal == 'stated'")
    for metric, truth in (("accuracy", -0.05), ("overconfidence_gap", 0.1), ("ece", 0.1)):
        kind, own = Kind.CAUTIOUS if metric == "ece" else Kind.COVERED, rows[rows["metric"] == metric]
        yield Rate.of(kind, f"`contrasts`, {metric}", data, covers(own, "difference", truth))


def _instruments(effect: float, n_items: int, runs: int) -> tuple[pd.Series, pd.Series]:
    """Each run's sentences on letters and on estimators. `effect` favours A, and brings `sampled` nearer the labels."""
    rng, con, names = np.random.default_rng(n_items), connect(), [f"run {number}" for number in range(runs)]
    for table in all_tables(Extensions()).values():
        table.create(con)

    def insert(table: str, rows: object) -> None:
        con.register("new_rows", rows)
        con.execute(f"INSERT INTO {table} BY NAME FROM new_rows")

    items = pd.DataFrame(product(names, map(str, range(n_items))), columns=["dataset", "uid"])
    insert("items", items.assign(label_dist=[[1 / 3] * 3] * len(items)))
    cell, size = items.assign(model="m", cot_source="s"), (len(items), 3)
    views, difficulty = rng.normal(0, 2, size), rng.uniform(0.2, 0.5, len(items))
    for step in (0, 1):
        for order in orders_of("rotations", 3):
            logits = views + rng.normal(size=size) + effect * (np.arange(3) == order[0])
            own = {"replicate": 0, "option_order": spelled(order), "probabilities": list(softmax(logits, axis=1))}
            insert("order_logits", cell.assign(step=step, **own))
    for estimator, gain in (("logits", 0), ("sampled", effect / 10)):
        scores = {"accuracy": 1, "jsd": difficulty + rng.normal(0, 0.07, len(items)) - gain, "n_valid": 1, "n_total": 1}
        insert("estimates", cell.assign(step=1, progress=1, estimator=estimator, trace_in="reasoning", **scores))
    found = order_tables(con, Cell("m", "s"), BOOTSTRAP)
    found["estimate_metrics"] = estimate_scores(con, Cell("m", "s"), METRICS, BOOTSTRAP)
    for name, rows in found.items():
        insert(name, rows)
    for name in ("items", *found):
        con.execute(f"CREATE TEMP VIEW {name} AS FROM memory.{name} WHERE {_OF_ONE_RUN}")
    said = []
    for name in names:
        con.execute("SET VARIABLE run = ?", [name])
        results = CrossCotResults(con, "softmax")
        chapters = on_orders.report(results), on_estimates.report(results)
        said.append([" ".join(chapter.findings[-1].lines) for chapter in chapters])
    letters, estimators = zip(*said, strict=True)
    return pd.Series(letters), pd.Series(estimators)


def letters_and_estimators(runs: int) -> Iterator[Rate]:
    data = "3 orders and 2 estimators, 30 items, nothing differs"
    letters, estimators = _instruments(0, 30, runs)
    yield Rate.of(
        Kind.FALSE_CLAIM, "A letter is favoured or shunned", data, letters.str.contains("is favoured|is shunned")
    )
    yield Rate.of(
        Kind.FALSE_CLAIM, "An estimator differs from the logits", data, estimators.str.contains("is above|is below")
    )
    data = "3 orders and 2 estimators, 100 items, 0.5 more on the logit of A, and 0.05 less JS distance"
    letters, estimators = _instruments(0.5, 100, runs)
    yield Rate.of(Kind.FOUND, "The letter A is favoured", data, letters.str.contains("A is favoured"))
    yield Rate.of(Kind.FOUND, "An estimator fits better", data, estimators.str.contains("is below"))


SCENARIOS: list[Scenario] = [variants_of_a_cell, orders_of_a_cell, variants_of_a_budget, letters_and_estimators]
