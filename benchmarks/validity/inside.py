"""The claims on the inside of a trace, on sentence effects, rollouts and controls whose truth is known."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from benchmarks.validity.calibration_data import BOOTSTRAP
from benchmarks.validity.rates import Kind, Rate, Scenario
from hlv_assets.hashing import seed_for
from hlv_assets.stats.evidence import LEVEL, directions
from hlv_assets.stats.permutation import neighbour_tests
from hlv_assets.store.sql import connect
from hlv_assets.studies.cross_cot import sql
from hlv_assets.studies.cross_cot.faithfulness.rows import faithfulness_tables
from hlv_assets.studies.cross_cot.sentences.effects import compare_readers, summarise_sentences
from hlv_assets.work.partitions import Partition

ITEMS, SENTENCES = 40, 9


def _flagged(data: str, traces: int, samples: int, chances: Sequence[Sequence[float]]) -> np.ndarray:
    """`[trace, cut]`: whether the answers changed there. `chances` has each cut's true distribution."""
    counts = np.random.default_rng(seed_for("validity", data)).multinomial(samples, chances, (traces, len(chances)))
    return np.array([neighbour_tests(list(map(tuple, trace)))[1] <= LEVEL for trace in counts.tolist()])


def rollouts(runs: int) -> Iterator[Rate]:
    for samples, cuts, chances in ((32, 10, (0.5, 0.3, 0.2)), (100, 40, (0.5, 0.5)), (100, 10, (0.9, 0.07, 0.03))):
        data = f"{samples} rollouts from {cuts + 1} cuts, all with the shares {', '.join(map(str, chances))}"
        flagged = _flagged(data, 5 * runs, samples, [chances] * (cuts + 1))
        yield Rate.of(Kind.FALSE_CLAIM, "A trace has a real change", data, flagged.any(axis=1))
    for samples, before, after in ((32, 0.2, 0.7), (100, 0.35, 0.65)):
        data = f"{samples} rollouts from 11 cuts, and one sentence takes an option from {before} to {after}"
        flagged = _flagged(data, runs, samples, [(before, 1 - before)] * 5 + [(after, 1 - after)] * 6)
        yield Rate.of(Kind.FOUND, "That sentence is flagged", data, flagged[:, 4])


def _signs(data: str, runs: int, effect: float) -> dict[str, pd.Series]:
    """Per claim, its direction in each run. A run is a dataset."""
    rng, con = np.random.default_rng(seed_for("validity", data)), connect()
    for table in sql.tables().values():
        table.create(con)

    def insert(table: str, **columns: object) -> None:
        con.register("new_rows", pd.DataFrame(columns))
        con.execute(f"INSERT INTO {table} BY NAME FROM new_rows")

    def keys(*shape: int) -> tuple[dict[str, object], np.ndarray]:
        run, item, *place = np.indices((runs, ITEMS, *shape)).reshape(2 + len(shape), -1)
        return {"dataset": run.astype(str), "uid": item.astype(str)}, np.array(place)

    items, _ = keys()
    insert("items", **items, label_dist=[[0.5, 0.5]] * (runs * ITEMS), label_origin="human")
    rows, (place,) = keys(SENTENCES)
    rows |= {"cot_source": "s", "replicate": 0, "sentence": place + 1, "progress": (place + 1) / SENTENCES}
    for model in "ab":
        shifts = rng.lognormal(effect * place / SENTENCES, 1) / 100
        insert("sentence_effects", **rows, model=model, tvd_shift=shifts, flipped=False)
    pairs = compare_readers(con, BOOTSTRAP).to_pandas()
    con.execute("DELETE FROM sentence_effects WHERE model = 'b'")
    cells = summarise_sentences(con, Partition("a", "s"), BOOTSTRAP).to_pandas()

    insert("sources", cot_source=["s:filler"], kind="control", control="filler", base_source="s")
    insert("traces", **items, cot_source="s:filler", replicate=0, changed=True)
    first, own, chance = rng.integers(2, size=(3, runs * ITEMS))
    altered = np.where(rng.random(len(own)) < effect, own, chance)
    for source, step, tops in (("s", 0, first), ("s", 1, own), ("s:filler", 0, first), ("s:filler", 1, altered)):
        insert(
            "logits", **items, cot_source=source, replicate=0, step=step, progress=step, logits=list(np.eye(2)[tops])
        )
    kept = faithfulness_tables(con, "a", BOOTSTRAP)["faithfulness"].to_pandas().dropna(subset="kept_n")
    return {
        "A trace's last third moves the reader more or less than its first": directions(
            cells, "late_minus_early", "n", 1
        ),
        "Two readers' sentence effects are correlated": directions(pairs, "spearman", "n", 1),
        "A control gives the trace's answer more or less often than no reasoning": directions(
            kept, "kept_gain", "kept_n", 1
        ),
    }


def sentences_and_controls(runs: int) -> Iterator[Rate]:
    data = f"{ITEMS} items of {SENTENCES} sentences, all effects and answers by chance"
    yield from (Rate.of(Kind.FALSE_CLAIM, claim, data, signs != 0) for claim, signs in _signs(data, runs, 0).items())
    data = f"{ITEMS} items, effects that grow sevenfold along a trace, and a control that keeps the answer"
    yield from (Rate.of(Kind.FOUND, claim, data, signs > 0) for claim, signs in _signs(data, runs, 2).items())


SCENARIOS: list[Scenario] = [rollouts, sentences_and_controls]
