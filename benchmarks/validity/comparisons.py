"""The verdicts on which predictor, reader, source or model is better, and the refusal of a list's order."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.special import softmax

from benchmarks.validity import calibration_data
from benchmarks.validity.grids import BOOTSTRAP, Grid, Runs
from benchmarks.validity.populations import SKILL, copying_readers, true_scores
from benchmarks.validity.rates import Kind, Rate, Scenario, covers
from hlv_assets.files.record import Record
from hlv_assets.scoreboard import Scoreboard
from hlv_assets.stats.evidence import better_of
from hlv_assets.studies.calibration.config import CalibrationConfig
from hlv_assets.studies.calibration.curves.comparisons import comparison_tables
from hlv_assets.studies.cross_cot.item import Item
from hlv_assets.studies.cross_cot.metrics import METRICS
from hlv_assets.studies.cross_cot.predictions.order import misfit
from hlv_assets.studies.cross_cot.predictions.predictors import Prediction
from hlv_assets.studies.cross_cot.scores.comparisons import comparisons

_ANY = "Any difference holds, in any metric"


def _predictors(skills: Sequence[float], n_items: int, runs: int) -> tuple[list[pd.DataFrame], float]:
    """Each run's paired differences as `hlv score` gives them, and the true one of the first two in JS distance."""
    population, random = copying_readers(np.array(skills)[:, None]), np.random.default_rng(n_items)
    found, nowhere = [], Record({}, "")
    for _ in range(runs):
        counts, logits = population(random, n_items)
        items = [Item("d", str(n), "", tuple("ABC"), tuple(own / own.sum())) for n, own in enumerate(counts)]
        predictors = {
            f"p{n}": [Prediction(item, nowhere, [], True, row) for item, row in zip(items, own.tolist(), strict=True)]
            for n, own in enumerate(logits[:, 0, :, -1])
        }
        found.append(Scoreboard(items, predictors).comparisons)
    truth = true_scores(population)["jsd"][:, 0, -1]
    return found, truth[0] - truth[1]


def equal_predictors(runs: int) -> Iterator[Rate]:
    for n_items in (40, 300):
        found, data = _predictors([SKILL] * 10, n_items, runs)[0], f"10 equal predictors, {n_items} items"
        yield Rate.of(Kind.FALSE_CLAIM, _ANY, data, [pairs["better"].notna().any() for pairs in found])


def one_better_predictor(runs: int) -> Iterator[Rate]:
    for n_predictors, n_items in ((2, 300), (10, 600)):
        found, truth = _predictors([SKILL + 0.7, *[SKILL] * (n_predictors - 1)], n_items, runs)
        first = pd.concat(pairs.query("metric == 'jsd' and name_b == 'p1'") for pairs in found)
        data = f"{n_predictors} predictors, {n_items} items, one's JS distance is lower by {-truth:.3f}"
        yield Rate.of(Kind.FOUND, "It beats a given other one", data, first["better"] == "p0")
        yield Rate.of(Kind.COVERED, "`comparisons`, jsd", data, covers(first, "difference", truth))


def readers_and_sources(runs: int) -> Iterator[Rate]:
    def verdicts(skills: list[list[float]], n_items: int) -> pd.DataFrame:
        """A report allows for all of its datasets, and here each is a run of its own."""
        done = Runs(Grid(copying_readers(skills), n_items), runs)
        rows = comparisons(done.con, BOOTSTRAP, METRICS, done.grid.modes).to_pandas()
        sides = {metric.name: metric.better for metric in METRICS}
        by_run = rows.groupby(["dataset", "probability_mode"])
        return rows.assign(better=pd.concat(better_of(own, sides) for _, own in by_run))

    rows, data = verdicts([[SKILL] * 3] * 3, 100), "3 x 3, 100 items, nothing differs"
    for mode, own in rows.groupby("probability_mode"):
        yield Rate.of(Kind.FALSE_CLAIM, f"{_ANY} ({mode})", data, own.groupby("dataset")["better"].count() > 0)
    rows, data = verdicts([[7, SKILL]] * 2, 200), "2 x 2, 200 items, one source leads to far better answers"
    rows = rows[rows["probability_mode"] == "softmax"]
    of_readers = rows[rows["factor"] == "model"].groupby("dataset")["better"].count() > 0
    yield Rate.of(Kind.FALSE_CLAIM, "A reader beats the other", data, of_readers)
    of_sources = rows.query("factor == 'cot_source' and metric == 'accuracy'")["better"] == "s0"
    yield Rate.of(Kind.FOUND, "That source beats the other", data, of_sources)


def _models(points: Sequence[calibration_data.Point], n_questions: int, runs: int) -> Iterator[pd.DataFrame]:
    """Each run's `calibration_comparisons`. The budgets of one simulated model stand for models."""
    config = CalibrationConfig.model_validate({})
    for run in range(runs):
        sample = calibration_data.Sample(f"{points} {run}", 1, 1, n_questions)
        rows = sample.responses(points)
        rows = rows.assign(model=rows["budget"], budget="b", budget_tokens=0)
        yield sample.analysed([comparison_tables], config, responses=rows).frame("FROM calibration_comparisons")


def calibrated_models(runs: int) -> Iterator[Rate]:
    found = _models([calibration_data.Point(0.5, 0.1)] * 4, 60, runs)
    yield Rate.of(Kind.FALSE_CLAIM, _ANY, "4 equal models, 60 questions", [r["better"].notna().any() for r in found])
    data = "2 models, 210 questions, accuracy 0.65 and 0.45, and ECE 0.05 and 0.35"
    rows = pd.concat(_models([calibration_data.Point(0.65, 0.05), calibration_data.Point(0.45, 0.35)], 210, runs))
    for metric, subject in (("accuracy", "One is more accurate"), ("ece", "One is better calibrated")):
        yield Rate.of(Kind.FOUND, subject, data, rows.loc[rows["metric"] == metric, "better"] == "b0")


def orders_of_lists(runs: int) -> Iterator[Rate]:
    def refusals(skill: float, n_items: int, order: list[int]) -> list[bool]:
        random, population = np.random.default_rng(n_items), copying_readers([[skill]])
        samples = (population(random, n_items) for _ in range(runs))
        found = (misfit(softmax(logits[0, 0, :, -1], axis=1)[:, order], counts / 100) for counts, logits in samples)
        return [each is not None and (not skill or each.order == order) for each in found]

    data = "a predictor that knows nothing, 30 items"
    yield Rate.of(Kind.FALSE_CLAIM, "Its lists are in another order", data, refusals(0, 30, [0, 1, 2]))
    data = "a good predictor with two options swapped, 100 items"
    yield Rate.of(Kind.FOUND, "Its lists are in that order", data, refusals(3.5, 100, [0, 2, 1]))


SCENARIOS: list[Scenario] = [equal_predictors, one_better_predictor, readers_and_sources, calibrated_models]
SCENARIOS += [orders_of_lists]
