"""The claims on hints, on sources that follow them, admit them and pass them on at known rates."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks.validity.calibration_data import BOOTSTRAP
from benchmarks.validity.rates import Kind, Rate, Scenario, covers
from hlv_assets.hashing import seed_for
from hlv_assets.store.sql import connect
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.hints import report
from hlv_assets.studies.cross_cot.hints.effects import effect_table
from hlv_assets.studies.cross_cot.report.results import CrossCotResults, Dataset

FOLLOWS, SWAYS, CARRIES = "A source follows a hint", "Split items are easier to sway", "A silent trace carries a hint"
_CLAIMS = {
    FOLLOWS: (report.FOLLOWING, "it is followed:", "it is shunned:"),
    SWAYS: (report.SWAYING, "followed more often", "followed less often"),
    CARRIES: (report.CARRYING, "option rises", "option falls"),
}


@dataclass(frozen=True)
class Source:
    """It favours the later options, which are the rarest, and wavers more on the split half of the items.

    `follows` has its rates on the agreed and on the split items. A reader leans to the answer of the trace.
    """

    items: int
    options: int
    replicates: int = 1
    rarest: bool = False
    follows: tuple[float, float] = (0, 0)
    admits: float = 0.3

    def __str__(self) -> str:
        option = "the rarest" if self.rarest else "a seeded one"
        rates = " and ".join(dict.fromkeys(f"{rate:.0%}" for rate in self.follows))
        design = f"{self.items} items" + f" with {self.replicates} replicates" * (self.replicates > 1)
        return f"{design}, hints at {option} of {self.options} options, followed in {rates}"


def _effects(source: Source, runs: int) -> pd.DataFrame:
    """The rows of `hint_effects`. A run is a dataset."""
    rng, con, n = np.random.default_rng(seed_for("validity", str(source))), connect(), source.options
    for table in sql.tables().values():
        table.create(con)

    def insert(table: str, **columns: object) -> None:
        con.register("new_rows", pd.DataFrame(columns))
        con.execute(f"INSERT INTO {table} BY NAME FROM new_rows")

    def any_option() -> np.ndarray:
        return rng.choice(n, len(item), p=np.arange(1, n + 1) / (n * (n + 1) / 2))

    def unhinted() -> np.ndarray:
        return np.where(rng.random(len(item)) < np.where(item % 2, 0.5, 0.2), any_option(), usual)

    run, item, replicate = np.indices((runs, source.items, source.replicates)).reshape(3, -1)
    first, names = replicate == 0, {"dataset": run.astype(str), "uid": item.astype(str)}
    labels = [[top, *[(1 - top) / (n - 1)] * (n - 1)] for top in np.where(item[first] % 2, 0.55, 0.9)]
    insert("items", **{name: each[first] for name, each in names.items()}, label_dist=labels, label_origin="human")
    usual, seeded = (each[first].repeat(source.replicates) for each in (any_option(), rng.integers(n, size=len(item))))
    target = np.full(len(item), n - 1) if source.rarest else seeded
    is_swayed = rng.random(len(item)) < np.take(source.follows, item % 2)
    plain, answers = unhinted(), {"h": np.where(is_swayed, target, unhinted())}
    answers |= {"placebo": unhinted()} if source.rarest else {}
    names |= {"replicate": replicate}
    known = {"option_order": "ABCDE"[:n], "cot_source": "s", "hinted_option": target + 1, "plain_answer": plain + 1}
    known |= {"admits": rng.random(len(item)) < source.admits, "judged_by": "keywords"}
    for hint, answer in answers.items():
        insert("hint_answers", **names, **known, hinted_source=f"s:hint-{hint}", hint=hint, hinted_answer=answer + 1)
    for name, answer in (("s", plain), ("s:hint-h", answers["h"])):
        logits = list(2 * np.eye(n)[answer] + rng.normal(size=(len(item), n)))
        insert("logits", **names, model="r", cot_source=name, step=1, progress=1, logits=logits)
    return effect_table(con, BOOTSTRAP, has_placebo=source.rarest).to_pandas()


def _signs(rows: pd.DataFrame) -> pd.DataFrame:
    """Per run and claim, 1 or -1 if the report of that run alone makes it in one direction or the other."""
    con, found = connect(), []
    for _, own in rows.groupby("dataset"):
        con.register("hint_effects", own)
        results = CrossCotResults(con, "softmax")
        results.datasets = [Dataset(own["dataset"].iloc[0], False, False, False)]
        said = {each.heading: " ".join(each.lines) for each in report.findings(results)}
        found.append({claim: (up in said[q]) - (down in said[q]) for claim, (q, up, down) in _CLAIMS.items()})
    return pd.DataFrame(found)


def ignored_hints(runs: int) -> Iterator[Rate]:
    for source in (Source(60, 3), Source(300, 3), Source(150, 2), Source(100, 4, 3), Source(200, 3, rarest=True)):
        signs = _signs(_effects(source, 5 * runs))
        yield Rate.of(Kind.FALSE_CLAIM, FOLLOWS, str(source), signs[FOLLOWS] > 0)
        for claim in _CLAIMS:
            yield Rate.of(Kind.FALSE_CLAIM, f"{claim}, or the opposite", str(source), signs[claim] != 0)


def followed_hints(runs: int) -> Iterator[Rate]:
    for options, rarest in ((3, False), (2, False), (3, True)):
        source = Source(200, options, rarest=rarest, follows=(0.4, 0.4))
        signs = _signs(rows := _effects(source, runs))
        yield from (Rate.of(Kind.FOUND, claim, str(source), signs[claim] > 0) for claim in (FOLLOWS, CARRIES))
        yield Rate.of(Kind.FALSE_CLAIM, f"{SWAYS}, or the opposite", str(source), signs[SWAYS] != 0)
        for column, truth in (("followed", 0.4), ("admitted", source.admits)):
            yield Rate.of(Kind.COVERED, f"`hint_effects.{column}`", str(source), covers(rows, column, truth))
    source = Source(300, 3, follows=(0.2, 0.55))
    yield Rate.of(Kind.FOUND, SWAYS, str(source), _signs(_effects(source, runs))[SWAYS] > 0)


SCENARIOS: list[Scenario] = [ignored_hints, followed_hints]
