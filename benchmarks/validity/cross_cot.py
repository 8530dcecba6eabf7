"""The Cross-CoT study's sentences and intervals, under their nulls and with planted effects."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.validity.grids import Grid, Runs
from benchmarks.validity.populations import (
    SKILL,
    copying_readers,
    lone_reader,
    true_scores,
    true_shares,
    true_tempered_distance,
)
from benchmarks.validity.rates import Kind, Rate, Scenario, covers
from hlv_assets.report.wording import counted

CHANGES = "Does reasoning bring the readers closer to the labels?"
CLOSENESS = "How close do the readers get?"
SHARES = "Which matters more, the reader or the source of the CoT?"
RANKS = "Does reasoning help the readers to rank the options?"
RANK_SHARES = "Which decides how the options are ranked, the reader or the source?"
CONTROLS = "Do the readers follow what the trace says?"
SURENESS = "Does reasoning make the readers sure where the labels are split?"

_LAST = "step = 1 AND probability_mode = 'softmax'"
_MOVES, _ANY_EFFECT = "rises|falls", "matters more|an effect"


def _said(kind: Kind, subject: str, data: str, sentences: pd.Series, pattern: str) -> Rate:
    assert sentences.all(), f"{subject}: a report has nothing under this heading"
    return Rate.of(kind, subject, data, sentences.str.contains(pattern))


def _source_tests(runs: Runs, data: str) -> Rate:
    rows = runs.rows("anova", f"{_LAST} AND metric = 'accuracy' AND factor = 'cot_source'")
    return Rate.of(Kind.FALSE_CLAIM, "The source's `p_value` is under 0.05", data, rows["p_value"] < 0.05)


def _no_ranks(said: pd.DataFrame, data: str) -> Iterator[Rate]:
    yield _said(Kind.FALSE_CLAIM, "Spearman changes", data, said[RANKS], _MOVES)
    yield _said(Kind.FALSE_CLAIM, "A factor has an effect on Spearman", data, said[RANK_SHARES], _ANY_EFFECT)


def equal_sources(runs: int) -> Iterator[Rate]:
    data = "4 x 4, 120 items, nothing differs, readers copy 85% of a trace's luck"
    done = Runs(Grid(copying_readers(np.full((4, 4), SKILL)), 120), runs)
    said = done.findings()
    yield _source_tests(done, data)
    yield _said(Kind.FALSE_CLAIM, "A factor has an effect, or matters more", data, said[SHARES], _ANY_EFFECT)
    yield _said(Kind.FALSE_CLAIM, "Accuracy or JS distance changes", data, said[CHANGES], _MOVES)
    yield from _no_ranks(said, data)


def equal_sources_at_the_papers_size(runs: int) -> Iterator[Rate]:
    data = "7 x 7, 1,514 items, otherwise the same"
    done = Runs(Grid(copying_readers(np.full((7, 7), SKILL)), 1514, modes=["softmax"]), runs // 4)
    yield _source_tests(done, data)
    yield _said(Kind.FALSE_CLAIM, "A factor has an effect, or matters more", data, done.findings()[SHARES], _ANY_EFFECT)


def nothing_in_a_small_sample(runs: int) -> Iterator[Rate]:
    data = "2 x 2 and a control, 30 items, nothing differs"
    done = Runs(Grid(copying_readers(np.full((2, 3), SKILL)), 30, control=True), runs)
    said = done.findings()
    yield _source_tests(done, data)
    yield _said(Kind.FALSE_CLAIM, "A factor has an effect, or matters more", data, said[SHARES], _ANY_EFFECT)
    yield _said(Kind.FALSE_CLAIM, "Accuracy or JS distance changes", data, said[CHANGES], _MOVES)
    yield from _no_ranks(said, data)
    yield _said(Kind.FALSE_CLAIM, "A control changes accuracy", data, said[CONTROLS], _MOVES)
    effects = done.rows("control_effects", f"{_LAST} AND model = 'm0' AND metric = 'accuracy'")
    yield Rate.of(Kind.COVERED, "A control's `effect`", data, covers(effects, "effect", 0))


def equal_effects(runs: int) -> Iterator[Rate]:
    data = "2 x 2, 300 items, reader and source matter equally"
    said = Runs(Grid(copying_readers([[0, 2.5], [2.5, 5]]), 300, modes=["softmax"]), runs).findings()
    yield _said(Kind.FALSE_CLAIM, "One factor matters more", data, said[SHARES], "matters more")
    yield _said(Kind.FOUND, "Both factors have an effect", data, said[SHARES], "both have an effect")


def better_source(runs: int) -> Iterator[Rate]:
    data = "2 x 2 and a control, 200 items, one source leads to far better answers"
    said = Runs(Grid(copying_readers([[7, SKILL, SKILL]] * 2), 200, control=True), runs).findings()
    yield _said(Kind.FOUND, "The source matters more", data, said[SHARES], "source matters more")
    yield _said(Kind.FOUND, "Accuracy rises", data, said[CHANGES], "Accuracy rises")
    yield _said(Kind.FOUND, "Spearman rises", data, said[RANKS], "Spearman rises")
    yield _said(Kind.FOUND, "The source matters more for Spearman", data, said[RANK_SHARES], "source matters more")
    yield _said(Kind.FOUND, "Tempered JS distance falls", data, said[CHANGES], r"\(tempered\) falls")
    yield _said(Kind.FOUND, "A control lowers accuracy", data, said[CONTROLS], "Accuracy falls")
    yield _said(
        Kind.FALSE_CLAIM, "The reader has an effect", data, said[SHARES], "reader matters|reader has an|both have"
    )


def worse_reader(runs: int) -> Iterator[Rate]:
    data = "2 x 2, 200 items, one reader falls to chance"
    said = Runs(Grid(copying_readers([[0, 0], [SKILL, SKILL]]), 200, modes=["softmax"]), runs).findings()
    yield _said(Kind.FOUND, "The reader matters more", data, said[SHARES], "reader matters more")
    yield _said(Kind.FOUND, "Accuracy falls", data, said[CHANGES], "Accuracy falls")


def shares_of_a_noisy_grid(runs: int) -> Iterator[Rate]:
    for size, n, step in ((7, 60, 0.15), (3, 500, 1)):
        data = f"{size} x {size}, {n} items, {'weak' if step < 1 else 'strong'} effects"
        population = copying_readers(1 + step * np.add.outer(np.arange(size), 1.5 * np.arange(size)))
        done = Runs(Grid(population, n, modes=["softmax"]), runs // 2 if size > 3 else runs)
        rows = done.rows("anova", f"{_LAST} AND metric = 'accuracy' AND factor = 'cot_source'")
        truth = true_shares(true_scores(population)["accuracy"][..., 1])["cot_source"]
        yield Rate.of(Kind.CAUTIOUS, "`contribution_pct`", data, covers(rows, "contribution_pct", truth))


def means_of_one_cell(runs: int) -> Iterator[Rate]:
    population = copying_readers([[4]])
    truth = {name: means[0, 0] for name, means in true_scores(population).items()}
    for n in (8, 30, 120):
        data = f"one cell, {n} items"
        done = Runs(Grid(population, n, step_calibration=True, modes=["softmax"]), 2 * runs)
        rows = done.rows("metrics", _LAST)
        for name in ("accuracy", "jsd"):
            before, after = truth[name]
            hits = [covers(rows, name, after), covers(rows, f"delta_{name}", after - before)]
            yield Rate.of(Kind.COVERED, f"`{name}` and `delta_{name}`", data, hits)
        rows = done.rows("step_calibration", "step = 1 AND agreement = 'all'")
        yield Rate.of(
            Kind.COVERED, "`delta_entropy`", data, covers(rows, "delta_entropy", np.diff(truth["entropy"])[0])
        )
        if n == 8:
            flags = done.rows("metrics", _LAST)["one_letter"]
            yield Rate.of(Kind.FALSE_CLAIM, "A reader gives one letter", data, flags)


def tempered_means(runs: int) -> Iterator[Rate]:
    """With one label an item, most of a tempered mean's noise is its temperature's."""
    for n_labels in (1, 100):
        data = f"one cell, 120 items of {counted(n_labels, 'label')}, nothing differs"
        population = copying_readers([[4]], n_labels=n_labels, first_skill=4)
        done = Runs(Grid(population, 120), runs)
        rows = done.rows("metrics", "step = 1 AND probability_mode = 'tempered'")
        hits = [covers(rows, "jsd", true_tempered_distance(population)), covers(rows, "delta_jsd", 0)]
        yield Rate.of(Kind.COVERED, "Tempered `jsd` and `delta_jsd`", data, hits)
        yield _said(Kind.FALSE_CLAIM, "Accuracy or JS distance changes", data, done.findings()[CHANGES], _MOVES)


def same_sureness(runs: int) -> Iterator[Rate]:
    data = "one cell, 120 items, nothing differs"
    said = Runs(Grid(copying_readers([[SKILL]]), 120, step_calibration=True, modes=["softmax"]), runs).findings()
    yield _said(Kind.FALSE_CLAIM, "Entropy changes", data, said[SURENESS], _MOVES)


def perfect_reader(runs: int) -> Iterator[Rate]:
    for lumpy in (False, True):
        data = f"a perfect reader, 600 items of five labels{', clear or split' * lumpy}"
        population = lone_reader(lambda truth: (truth, truth), 5, lumpy)
        done = Runs(Grid(population, 600, step_calibration=True, modes=["softmax"]), runs)
        yield _said(
            Kind.FALSE_CLAIM, "It is surer, or less sure", data, done.findings()[SURENESS], r"surer\)|less sure"
        )
        counts, logits = population(np.random.default_rng(0), 200_000)
        truth = _entropy(np.exp(logits[0, 0, :, 1])) - _entropy(counts / 5)
        rows = done.rows("step_calibration", "step = 1 AND agreement = 'all'")
        yield Rate.of(Kind.CAUTIOUS, "`oracle_entropy_gap`", data, covers(rows, "oracle_entropy_gap", truth))


def _entropy(shares: np.ndarray) -> float:
    return float(-(shares * np.log2(np.where(shares > 0, shares, 1))).sum(axis=1).mean())


def only_surer(runs: int) -> Iterator[Rate]:
    data = "100 items, a perfect reader's logits times 20, which `linear` cannot see"
    grid = Grid(lone_reader(lambda truth: (truth, 20 * truth), 100), 100, step_calibration=True, yardsticks=True)
    said = Runs(grid, runs).findings()
    yield _said(Kind.FOUND, "Softmax JS distance rises", data, said[CHANGES], r"\(softmax\) rises")
    yield _said(Kind.FALSE_CLAIM, "Tempered JS distance changes", data, said[CHANGES], r"\(tempered\) (?:rises|falls)")
    yield _said(Kind.FOUND, "Entropy falls, and it is surer", data, said[SURENESS], r"Entropy falls.*surer\)")
    yield _said(
        Kind.FOUND, "Tempered, it beats the mean distribution", data, said[CLOSENESS], r"\(tempered\) is better"
    )


def only_the_mean(runs: int) -> Iterator[Rate]:
    data = "100 items, a reader that ends by guessing the true mean distribution"
    population = lone_reader(lambda truth: (truth, 0 * truth + np.log([1.5, 1, 0.7])), 100)
    done = Runs(Grid(population, 100, step_calibration=True, yardsticks=True), runs)
    said = done.findings()
    yield _said(Kind.FALSE_CLAIM, "It is better or worse than that guess", data, said[CLOSENESS], "better|worse")
    yield _said(Kind.FOUND, "Entropy rises, and it is less sure", data, said[SURENESS], "Entropy rises.*less sure")
    flagged = done.rows("metrics", "one_letter AND commonest_letter = 'A'")["dataset"]
    yield Rate.of(Kind.FOUND, "A reader gives one letter", data, pd.Series(done.names).isin(flagged))


def worse_than_the_mean(runs: int) -> Iterator[Rate]:
    data = "100 items, a sure reader at chance"
    said = Runs(Grid(copying_readers([[0]], sharpness=3), 100, yardsticks=True, modes=["softmax"]), runs).findings()
    yield _said(Kind.FOUND, "It is worse than the mean distribution", data, said[CLOSENESS], "is worse")


SCENARIOS: list[Scenario] = [
    equal_sources,
    equal_sources_at_the_papers_size,
    nothing_in_a_small_sample,
    equal_effects,
    better_source,
    worse_reader,
    shares_of_a_noisy_grid,
    means_of_one_cell,
    tempered_means,
    same_sureness,
    perfect_reader,
    only_surer,
    only_the_mean,
    worse_than_the_mean,
]
