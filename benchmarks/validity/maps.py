"""The verdicts on fitted maps and on groups of annotators."""

from collections.abc import Iterator, Sequence

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import softmax

from benchmarks.validity.grids import BOOTSTRAP
from benchmarks.validity.rates import Kind, Rate, Scenario, covers
from hlv_assets.stats import maps
from hlv_assets.stats.distances import js_distance
from hlv_assets.stats.resampling import Floats
from hlv_assets.store.builds import create_views
from hlv_assets.store.sql import connect
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.choices import MAPS, MapName
from hlv_assets.studies.cross_cot.groups.assets import group_rows
from hlv_assets.studies.cross_cot.groups.report import with_verdicts
from hlv_assets.studies.cross_cot.item import Item, Vote
from hlv_assets.studies.cross_cot.maps.report import reader_matters
from hlv_assets.studies.cross_cot.maps.tables import map_tables

_LIKING = np.array([1.5, 0, -1])


def fitted(labels: Floats, logits: Floats, names: Sequence[MapName] = MAPS) -> dict[str, pd.DataFrame]:
    """The tables of the maps for `[item, option]` counts and `[reader, source, item, option]` logits."""
    options = tuple("ABCDEFGH"[: labels.shape[1]])
    items = [Item("d", f"{n:05}", "", options, tuple(own / own.sum()), tuple(own)) for n, own in enumerate(labels)]
    model, source, item = np.indices(logits.shape[:3]).reshape(3, -1)
    rows = {"model": [f"m{n}" for n in model], "cot_source": [f"s{n}" for n in source]}
    rows |= {"uid": [items[n].uid for n in item], "logits": logits.reshape(-1, len(options)).tolist()}
    with connect() as con:
        create_views(con, [], [sql.tables()["sources"]])
        con.register("items", sql.item_table(items))
        con.register("given", pa.table(rows))
        con.execute("CREATE VIEW logits AS SELECT *, 'd' AS dataset, 0 AS replicate, 1 AS step FROM given")
        return {name: rows.to_pandas() for name, rows in map_tables(con, names, "standard", BOOTSTRAP).items()}


def _sample(random: np.random.Generator, n: int, n_labels: int = 20) -> tuple[Floats, Floats]:
    """Label counts, and two predictors that are too sure and like the first option."""
    truth = random.dirichlet([1.5, 1, 0.7], n)
    return random.multinomial(n_labels, truth), 4 * truth + _LIKING + random.normal(size=(2, 1, n, 3))


def shuffled_labels(runs: int) -> Iterator[Rate]:
    for n_items, n_labels in ((40, 20), (300, 20), (300, 1)):
        random = np.random.default_rng(n_items + n_labels)
        samples = (_sample(random, n_items, n_labels) for _ in range(runs))
        found = [fitted(random.permutation(labels), logits)["maps"]["beats_mean"].any() for labels, logits in samples]
        data = f"2 predictors and their pool, {n_items} items with {n_labels} shuffled label(s) each"
        yield Rate.of(Kind.FALSE_CLAIM, "Any map beats the mean distribution", data, found)


def useful_maps(runs: int) -> Iterator[Rate]:
    random, data = np.random.default_rng(0), "2 predictors that like one option, 200 items"
    rows = pd.concat(fitted(*_sample(random, 200))["maps"].query("model == 'm0'") for _ in range(runs))
    of_bias = rows[rows["map"] == "bias"]
    yield Rate.of(Kind.FOUND, "`bias` beats the mean distribution", data, of_bias["beats_mean"])
    yield Rate.of(Kind.FOUND, "`bias` helps", data, of_bias["effect"] == "helps")
    counts, logits = _sample(random, 200_000)
    x, labels = maps.log_softmax(logits[0, 0]), counts / 20
    for name in MAPS:
        (best,) = maps.fit(name, x, labels, np.ones((1, len(x))))
        truth = js_distance(softmax(maps.mapped_logits(best, x), axis=1), labels).mean()
        yield Rate.of(
            Kind.COVERED, f"`maps`, jsd under `{name}`", data, covers(rows[rows["map"] == name], "jsd", truth)
        )


def needless_maps(runs: int) -> Iterator[Rate]:
    random, found = np.random.default_rng(1), []
    for _ in range(runs):
        truth = random.dirichlet([3, 2, 2], 200)
        found.append(fitted(random.multinomial(20, truth), np.log(truth)[None, None])["maps"]["effect"].notna().any())
    yield Rate.of(Kind.FALSE_CLAIM, "Any map helps or harms", "a predictor that knows the truth, 200 items", found)


def readers_after_bias(runs: int) -> Iterator[Rate]:
    def verdicts(skills: tuple[float, float]) -> Iterator[bool]:
        random = np.random.default_rng(2)
        for _ in range(runs):
            truth = random.dirichlet(np.ones(3), 150)
            logits = np.reshape(skills, (2, 1, 1, 1)) * truth + random.normal(size=(2, 2, 150, 3))
            logits[0] += _LIKING
            yield reader_matters(fitted(random.multinomial(20, truth), logits, ["bias"])["map_anova"], 1)

    subject, data = "The reader still matters after `bias`", "2 x 2, 150 items, the readers differ in their"
    yield Rate.of(Kind.FALSE_CLAIM, subject, f"{data} liking alone", list(verdicts((4, 4))))
    yield Rate.of(Kind.FOUND, subject, f"{data} liking and their skill", list(verdicts((2.5, 5))))


def compared_groups(
    random: np.random.Generator, n_annotators: int, n_items: int, habit: float, lean: float = 0
) -> pd.DataFrame:
    """Ten annotators rate each item from 1 to 5, each with a habit of their own. A fifth of all are the group `few`.

    That group rates higher by `lean`. The predictor follows the items, and rates a little low.
    """
    level, is_few = random.normal(size=n_items), random.permutation(n_annotators) < n_annotators / 5
    habits, items = habit * random.normal(size=n_annotators) + lean * is_few, []
    for n in range(n_items):
        people = random.choice(n_annotators, 10, replace=False)
        ratings = np.eye(5, dtype=int)[
            np.clip(level[n] + habits[people] + random.normal(2, 0.8, 10), 0, 4).round().astype(int)
        ]
        groups = [("few" if is_few[person] else "many",) for person in people]
        votes = tuple(map(Vote, map(str, people), groups, map(tuple, ratings.tolist())))
        items.append(Item("d", str(n), "", tuple("ABCDE"), tuple(ratings.mean(axis=0)), votes=votes))
    predicted = softmax(-np.square(np.arange(5) - 1.5 - level[:, None]) / 2, axis=1)
    with duckdb.connect() as con:
        con.register("given", pa.table({"uid": [item.uid for item in items], "probabilities": predicted.tolist()}))
        cell = "'m' AS model, 's' AS cot_source, 0 AS replicate, 0 AS step, 0.0::DOUBLE AS progress"
        con.execute(
            f"CREATE VIEW item_metrics AS SELECT *, 'd' AS dataset, 'softmax' AS probability_mode, {cell} FROM given"
        )
        return with_verdicts(pd.DataFrame(group_rows(con, items, ["group"], 0)))


def groups_of_annotators(runs: int) -> Iterator[Rate]:
    def closer(n_annotators: int, n_items: int, habit: float, lean: float = 0) -> pd.Series:
        random = np.random.default_rng(3)
        return pd.concat(compared_groups(random, n_annotators, n_items, habit, lean)["closer"] for _ in range(3 * runs))

    for n_annotators, n_items, habit in ((200, 300, 0), (200, 300, 0.7), (20, 300, 0.7), (50, 50, 0.7)):
        data = f"random groups of 4 to 1 among {n_annotators} annotators{' with habits' * bool(habit)}, {n_items} items"
        yield Rate.of(Kind.FALSE_CLAIM, "One is matched better", data, closer(n_annotators, n_items, habit).notna())
    data = "groups of 4 to 1 among 200 annotators with habits, 300 items, the smaller rates higher by 1 of 5"
    yield Rate.of(Kind.FOUND, "The larger is matched better", data, closer(200, 300, 0.7, 1) == "many")


SCENARIOS: list[Scenario] = [shuffled_labels, useful_maps, needless_maps, readers_after_bias, groups_of_annotators]
