"""95% intervals of differences, which stay honest at 100% and when scenarios repeat."""

from __future__ import annotations

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

__all__ = ["Interval", "paired_difference", "unpaired_difference", "wilson_interval"]

_Z = NormalDist().inv_cdf(0.975)


class Interval(NamedTuple):
    value: float
    low: float
    high: float


def wilson_interval(rate: ArrayLike, trials: ArrayLike) -> tuple[NDArray, NDArray]:
    """The 95% interval of a proportion. Unlike the normal one, it has a width at 0% and at 100%."""
    rate, weight = np.asarray(rate), _Z**2 / np.asarray(trials)
    centre = (rate + weight / 2) / (1 + weight)
    reach = np.sqrt(weight * rate * (1 - rate) + weight**2 / 4) / (1 + weight)
    return np.clip(centre - reach, 0, rate), np.clip(centre + reach, rate, 1)


def paired_difference(
    ours: ArrayLike, theirs: ArrayLike, scenarios: ArrayLike | None = None, rate: bool = False
) -> Interval:
    """The mean of `ours - theirs`, both (N,) and row for row from the same scenario.

    Rows with one label in `scenarios` are repeats, which count as one observation. Pairs with a term
    that is not finite are left out. Booleans are compared as rates, and so are shares if `rate` is set.
    """
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    if ours.shape != theirs.shape:
        raise ValueError(f"pairs need equal shapes, not {ours.shape} and {theirs.shape}")
    with np.errstate(invalid="ignore"):
        differences = ours.astype(float) - theirs.astype(float)
    # Bonett and Price: one made-up win and one made-up loss give a width to a run of ties.
    made_up = (1, -1) if rate or ours.dtype == theirs.dtype == bool else ()
    value, centre, reach = _estimate(differences, scenarios, made_up)
    return _around(value, centre, reach, bool(made_up))


def unpaired_difference(
    ours: ArrayLike,
    theirs: ArrayLike,
    our_scenarios: ArrayLike | None = None,
    their_scenarios: ArrayLike | None = None,
    rate: bool = False,
) -> Interval:
    """The difference of two means over unrelated scenarios. The arguments are as for `paired_difference`."""
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    # Agresti and Caffo: one made-up success and one made-up failure on each side.
    made_up = (0, 1) if rate or ours.dtype == theirs.dtype == bool else ()
    first = _estimate(ours.astype(float), our_scenarios, made_up)
    second = _estimate(theirs.astype(float), their_scenarios, made_up)
    reach = float(np.hypot(first[2], second[2]))
    return _around(first[0] - second[0], first[1] - second[1], reach, bool(made_up))


def _estimate(
    values: NDArray, scenarios: ArrayLike | None, made_up: tuple[int, ...]
) -> tuple[float, float, float]:
    """The mean, the interval's centre, and its half-width, by the variance between scenarios."""
    finite = np.isfinite(values)
    if not finite.any():
        return np.nan, np.nan, np.nan
    labels = np.arange(len(values)) if scenarios is None else np.asarray(scenarios)
    labels = np.unique(labels[finite], return_inverse=True)[1]
    sums, sizes = np.bincount(labels, values[finite]), np.bincount(labels).astype(float)
    mean = float(sums.sum() / sizes.sum())
    usual = np.full(len(made_up), sizes.mean())
    sums, sizes = np.append(sums, usual * made_up), np.append(sizes, usual)
    centre, count = sums.sum() / sizes.sum(), len(sizes)
    error = np.sqrt(np.square(sums - centre * sizes).sum()) / sizes.sum()
    if made_up:
        return mean, float(centre), float(_Z * error)
    if count == 1:
        return mean, mean, np.inf
    return mean, mean, float(_student(count - 1) * error * np.sqrt(count / (count - 1)))


def _around(value: float, centre: float, reach: float, rate: bool) -> Interval:
    limit = 1.0 if rate else np.inf
    low, high = np.clip(centre - reach, -limit, value), np.clip(centre + reach, value, limit)
    return Interval(value, float(low), float(high))


def _student(freedom: int) -> float:
    """The 97.5% point of Student's t. From 4 degrees of freedom on, Fisher's series is within 0.3%."""
    terms = (_Z, (_Z**3 + _Z) / 4, (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / 96, 2.556)
    series = sum(term / freedom**power for power, term in enumerate(terms))
    return {1: 12.706, 2: 4.303, 3: 3.182}.get(freedom, series)
