"""Populations of three-option items whose truth is known, and that truth. Step 0 has no trace, and step 1 all of it."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar
from scipy.spatial.distance import jensenshannon
from scipy.special import log_softmax, softmax

from benchmarks.validity.grids import Population, Sample
from hlv_assets.stats.resampling import Floats

COPYING = 0.85
SKILL = 2.0


def copying_readers(
    skills: ArrayLike, sharpness: float = 1, n_labels: int = 100, first_skill: float = SKILL
) -> Population:
    """Readers that mostly copy a trace's luck. `skills[reader, source]` is how far logits lean to the truth.

    With no trace they lean by `first_skill`. A cell of that skill is therefore exactly as good at both steps.
    """
    lean = np.asarray(skills, dtype=float)[..., None, None]

    def draw(generator: np.random.Generator, n: int) -> Sample:
        truth, (n_readers, n_sources) = generator.dirichlet(np.ones(3), n), lean.shape[:2]
        before = first_skill * truth + generator.normal(size=(n_readers, 1, n, 3))
        shared, own = (generator.normal(size=(size, n_sources, n, 3)) for size in (1, n_readers))
        after = lean * truth + np.where(generator.random((n_readers, n_sources, n, 1)) < COPYING, shared, own)
        return Sample(
            generator.multinomial(n_labels, truth), np.stack(np.broadcast_arrays(before, sharpness * after), -2)
        )

    return draw


def lone_reader(logits_of: Callable[[Floats], tuple[Floats, Floats]], n_labels: int, lumpy: bool = False) -> Population:
    """One cell, whose logits at both steps follow from the logarithms of the items' true distributions.

    Those are Dirichlet, or if `lumpy` a mix of clear items and split ones that no Dirichlet fits.
    """

    def draw(generator: np.random.Generator, n: int) -> Sample:
        truth = generator.dirichlet([1.5, 1, 0.7], n)
        if lumpy:
            truth = softmax(generator.normal(size=(n, 3)) * generator.choice([0.3, 3], (n, 1)), axis=1)
        return Sample(generator.multinomial(n_labels, truth), np.stack(logits_of(np.log(truth)), -2)[None, None])

    return draw


def true_scores(population: Population, n: int = 200_000) -> dict[str, Floats]:
    """The means of unlimited items, as `[reader, source, step]`, computed without the product."""
    generator, parts = np.random.default_rng(0), []
    for _ in range(n // 10_000):
        counts, logits = population(generator, 10_000)
        labels, predicted = (counts / counts.sum(axis=1, keepdims=True))[:, None], softmax(logits, axis=-1)
        distance = jensenshannon(predicted, labels, base=2, axis=-1)
        entropy = -(predicted * np.log2(predicted)).sum(axis=-1)
        parts.append(np.mean([logits.argmax(axis=-1) == labels.argmax(axis=-1), distance, entropy], axis=3))
    return dict(zip(("accuracy", "jsd", "entropy"), np.mean(parts, axis=0), strict=True))


def true_tempered_distance(population: Population, n: int = 200_000) -> float:
    """The first cell's JS distance after the whole trace, at the temperature that unlimited items would give."""
    counts, logits = population(np.random.default_rng(0), n)
    labels, last = counts / counts.sum(axis=1, keepdims=True), logits[0, 0, :, 1]
    temperature = minimize_scalar(lambda t: -(labels * log_softmax(last / t, axis=1)).sum(), bounds=(0.05, 100)).x
    return float(jensenshannon(softmax(last / temperature, axis=1), labels, base=2, axis=1).mean())


def true_shares(means: Floats) -> dict[str, float]:
    """The percentages of a full `[reader, source]` grid."""
    centred = means - means.mean()
    reader, source = (np.square(centred.mean(axis=axis)).mean() for axis in (1, 0))
    return {"model": 100 * reader / centred.var(), "cot_source": 100 * source / centred.var()}
