"""Learn a normal distribution in more dimensions than samples, by keeping what noise cannot explain.

Each departure from the standard normal that is only noise would add to the variance of the weights.
"""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.fft import dct
from scipy.linalg import block_diag
from scipy.signal import lfilter
from scipy.special import ndtri
from scipy.stats import rankdata

from planner.results.failures import FEWEST
from planner.stress.sampling.estimate import effective_count

MOST_AXES = 32
_SIGNALS = np.append(0, 4.0 ** np.arange(7))
"""The variances, over that of the noise, of which the true values are taken to be a mixture."""
_BURSTS = (2, 5, 15)
"""The lengths, in bins, of the bursts of noise that are looked for. A gust builds up as such a burst."""
_DOUBT = 2.0
"""The prior weight of pure noise, as a number of made-up values that join those that are seen."""


class Normal(NamedTuple):
    """A normal distribution that differs from the standard one only along a few orthonormal axes."""

    axes: NDArray
    """(R, D)"""
    centres: NDArray
    """(R,)"""
    spreads: NDArray
    """(R,): standard deviations."""


def fit_normal(samples: NDArray, weights: NDArray, blocks: list[slice], guide: NDArray) -> Normal:
    """Fit to weighted `samples` (N, D). They consist of `blocks`, each of which may be smooth.

    `guide` (D,) is a unit vector, or zero, along which the mean is known to matter.
    """
    weights = weights / weights.sum()
    count, guided = effective_count(weights), guide * (weights @ samples @ guide)
    # Each block is seen in the basis in which the fewest components explain it.
    parts = [(samples - guided)[:, block] for block in blocks]
    views = [
        max((_Moments.of(part, basis, weights) for basis in _bases(part.shape[1])), key=lambda v: v.evidence)
        for part in parts
        if part.size
    ]
    basis = block_diag(*(view.basis for view in views))
    mean, spreads, significance = (np.concatenate([view[part] for view in views]) for part in (1, 2, 3))

    # Only the most significant components get a covariance of their own.
    kept = np.argsort(-significance, kind="stable")[: int(min(MOST_AXES, 1 + count / 4))]
    scaled = samples @ basis[kept].T / spreads[kept]
    variances, turn = np.linalg.eigh(np.atleast_2d(np.cov(scaled.T, aweights=weights, ddof=0)))
    # Marchenko and Pastur: between these, the eigenvalues of a correlation are those of noise.
    reach = (np.sqrt(len(kept)) + 1) / np.sqrt(count)
    variances[(max(1 - reach, 0) ** 2 <= variances) & (variances <= (1 + reach) ** 2)] = 1
    covariance = (turn * variances) @ turn.T * np.outer(spreads[kept], spreads[kept])
    variances, turn = np.linalg.eigh(covariance)
    # Too narrow a fit gives the few samples outside it huge weights, and too wide a one costs little.
    variances = np.where(variances < 1, np.minimum(2 * variances + 1e-12, 1), variances)
    changed = (variances < 1 - 1e-6) | (variances > 1.2)
    axes, mean = turn.T[changed] @ basis[kept], guided + mean @ basis
    rest = mean - axes.T @ (axes @ mean)
    if (length := np.linalg.norm(rest)) > 1e-3:
        axes = np.vstack([axes, rest / length])
    spreads = np.sqrt(np.append(variances[changed], 1.0)[: len(axes)])
    return Normal(axes, np.where(spreads < 1, axes @ (weights @ samples), axes @ mean), spreads)


def steepest_descent(values: NDArray, margins: NDArray) -> NDArray:
    """The unit vector along which `values` (N, D) lower the `margins` (N,), or zero if noise explains that.

    A regression on the nearer half of all episodes tells it far better than the mean of the closest calls.
    """
    ranks = rankdata(np.nan_to_num(margins, nan=np.inf))
    near = (ranks <= len(ranks) / 2) & np.isfinite(margins)
    if near.sum() < 2 * (values.shape[1] + FEWEST) or not values.size or not np.ptp(ranks[near]):
        return np.zeros(values.shape[1])
    centred, scores = values[near] - values[near].mean(axis=0), -ndtri(ranks[near] / len(ranks))
    inverse = np.linalg.inv(centred.T @ centred + np.eye(values.shape[1]))
    slopes = inverse @ (scores @ centred)
    residual = np.var(scores - centred @ slopes)
    errors = np.sqrt(residual * inverse.diagonal() / (1 - values.shape[1] / near.sum()))
    signal, evidence = _shrinkage(slopes / errors)
    return slopes * signal / np.linalg.norm(slopes * signal) if evidence > FEWEST else 0 * slopes


class _Moments(NamedTuple):
    """A block's moments along each row of a basis."""

    basis: NDArray
    means: NDArray
    spreads: NDArray
    significance: NDArray
    evidence: float
    """The log-likelihood that the block is more than noise. It is greatest where few rows tell it all."""

    @classmethod
    def of(cls, samples: NDArray, basis: NDArray, weights: NDArray) -> _Moments:
        along, count = samples @ basis.T, effective_count(weights)
        means = weights @ along
        variances = (weights @ np.square(along - means) * count / max(count - 1, 1)).clip(min=1e-12)
        # Stretches and shifts are standard normal scores where nothing has changed.
        stretches = np.sqrt(max(count - 1, 0) * (variances - 1 - np.log(variances)))
        stretched, for_stretches = _shrinkage(stretches)
        spreads = variances ** (stretched / 2)
        shifts = means * np.sqrt(count) / spreads
        shifted, for_shifts = _shrinkage(shifts)
        significance = shifted * shifts**2 + stretched * stretches**2
        return cls(basis, shifted * means, spreads, significance, for_shifts + for_stretches)


def _shrinkage(scores: NDArray) -> tuple[NDArray, float]:
    """The share of each standard score that is not noise, by empirical Bayes, and the evidence for any."""
    shares = _SIGNALS / (1 + _SIGNALS)
    logs = (np.outer(scores**2, shares) - np.log1p(_SIGNALS)) / 2
    likelihoods = np.exp(logs - logs.max(axis=1, keepdims=True))
    prior, made_up = np.full(len(shares), 1 / len(shares)), _DOUBT * (_SIGNALS == 0)
    for _ in range(30):
        prior = (prior * ((1 / (likelihoods @ prior)) @ likelihoods) + made_up) / (len(scores) + _DOUBT)
    totals = likelihoods @ prior
    return likelihoods @ (prior * shares) / totals, float((np.log(totals) + logs.max(axis=1)).sum())


@cache
def _bases(length: int) -> tuple[NDArray, ...]:
    """Orthonormal rows that suit a change in a few numbers, a slow swell, and bursts that end at column 0."""
    bursts = (_laguerre(length, span)[:, -np.arange(length)] for span in _BURSTS if 2 * span < length)
    return np.eye(length), dct(np.eye(length), norm="ortho", axis=0), *bursts


def _laguerre(length: int, span: float) -> NDArray:
    """The first row decays over `span` columns, and the next few tell how a burst's shape differs from it."""
    pole = np.exp(-1 / span)
    rows = [pole ** np.arange(length)]
    for _ in range(5):
        rows.append(lfilter([-pole, 1], [1, -pole], rows[-1]))
    return np.linalg.qr(np.transpose(rows), "complete")[0].T
