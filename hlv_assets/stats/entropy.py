"""The entropy of a distribution that is known only through a few labels."""

import numpy as np

from hlv_assets.stats.resampling import Floats

_CONCENTRATIONS = (1e-3, 1e6)


def dirichlet_posterior(counts: Floats) -> Floats:
    """For `[item, option]` label counts, of which some item has two: the parameters of each true distribution.

    The prior has the items' mean shares, and their rate of disagreement between two labels of one item.
    """
    n = counts.sum(axis=1)
    shares, paired = counts / n[:, None], n > 1
    mean = shares.mean(axis=0)
    within = np.mean((1 - np.square(shares[paired]).sum(axis=1)) * n[paired] / (n[paired] - 1))
    between = 1 - np.square(mean).sum() - within
    return counts + np.clip(within / max(between, 1e-12), *_CONCENTRATIONS) * mean


def missed_entropy(counts: Floats) -> Floats:
    """For `[item, option]` label counts: by how many bits the true entropy should exceed that of the labels' shares.

    Five labels miss about 0.3 bits. The estimate is the mean under `dirichlet_posterior`, so it also holds for items
    that were picked by their labels. It is NaN if no item has two labels.
    """
    from scipy.special import digamma, entr

    n = counts.sum(axis=1)
    if not (n > 1).any():
        return np.full(len(n), np.nan)
    posterior = dirichlet_posterior(counts)
    total = posterior.sum(axis=1)
    expected = digamma(total + 1) - (posterior * digamma(posterior + 1)).sum(axis=1) / total
    return (expected - entr(counts / n[:, None]).sum(axis=1)) / np.log(2)


def prior_allowance(counts: Floats) -> Floats:
    """How far `missed_entropy` may be off if no Dirichlet fits the items: as far as Miller and Madow's correction."""
    return (counts.shape[1] - 1) / (2 * np.log(2) * counts.sum(axis=1))
