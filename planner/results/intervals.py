"""The 95% intervals of rates, means and differences. docs/analysis.md has the method and its coverage.

The flights of one episode share their air, and fail together. So the independent observation is always
the episode, and every variance here is the one between episodes.
"""

from statistics import NormalDist
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import scipy  # its parts load when first used, so a worker does not wait for them
from numpy.typing import ArrayLike, NDArray

TAIL = 0.025
"""The chance that the truth lies beyond each end."""
FAIL_TOGETHER = 4
"""A few failures say little about how they cluster, and none say nothing. So an interval allows for one
more event that involves so many flights of an episode."""
_Z = NormalDist().inv_cdf(1 - TAIL)
_UNBOUNDED = np.full(2, np.inf)


class Interval(NamedTuple):
    value: float
    low: float
    high: float


class Sample(NamedTuple):
    """A measure of flights, added up by episode. Each member has the shape (episodes,)."""

    sums: NDArray
    sizes: NDArray
    """The number of flights in each sum."""
    counts: NDArray
    """How many independent episodes each entry stands for. It is under 1 where episodes are copies."""
    labels: pd.Index | None = None
    """Episodes of two samples that have the same label are a pair."""

    @classmethod
    def of(cls, values: ArrayLike, episodes: ArrayLike, distinct: float = 1.0) -> Self:
        """Gather the finite `values` (flights,) by the labels of their `episodes` (flights,).

        `distinct` is the share of the flights that are no copy of another.
        """
        values = np.asarray(values, float)
        finite = np.isfinite(values)
        codes, labels = pd.factorize(np.asarray(episodes)[finite])
        sums, sizes = np.bincount(codes, values[finite]), np.bincount(codes)
        return cls(sums, sizes, np.full(len(labels), distinct), pd.Index(labels))

    @property
    def episodes(self) -> float:
        return float(self.counts.sum())

    @property
    def flights(self) -> float:
        return float(self.counts @ self.sizes)

    @property
    def mean(self) -> float:
        return float(self.sums @ self.counts / self.flights) if self.flights else np.nan

    def event(self, together: float = FAIL_TOGETHER) -> float:
        """Count the flights of the one unseen failure that is allowed for, if so many can fail `together`."""
        return min(together, self.sizes.max())

    def errors(self) -> NDArray:
        """Each entry's part in the error of the mean. Their squares add up to its variance."""
        residuals = (self.sums - self.mean * self.sizes) / self.flights
        return residuals * np.sqrt(self.counts * self.episodes / (self.episodes - 1))

    def trials(self, together: float = FAIL_TOGETHER) -> float:
        """The number of independent flights that would give a rate as precisely (Korn and Graubard).

        It lies between the number of episodes, as if each failed as a whole, and the number of flights.
        """
        if self.episodes <= 1:
            return 1.0
        flights, rate, event = self.flights, self.mean, self.event(together)
        # Student's t pays for a variance that is known from few episodes.
        seen = np.square(self.errors() * flights * _student(self.episodes - 1) / _Z).sum()
        design_effect = (seen + event**2) / (flights * rate * (1 - rate) + event)
        whole_episodes = flights**2 / (self.counts @ np.square(self.sizes))
        return float(min(max(flights / design_effect, whole_episodes), flights))


def clopper_pearson(rate: float, trials: float) -> Interval:
    """The exact interval of a rate in so many independent trials, which need not be a whole number."""
    hits, misses = rate * trials, (1 - rate) * trials
    low = scipy.special.betaincinv(hits, misses + 1, TAIL) if hits > 0 else 0.0
    high = scipy.special.betaincinv(hits + 1, misses, 1 - TAIL) if misses > 0 else 1.0
    return Interval(float(rate), float(low), float(high))


def rate_interval(sample: Sample, together: float = FAIL_TOGETHER) -> Interval:
    """The share of flights whose value is 1, where the others' is 0."""
    return clopper_pearson(sample.mean, sample.trials(together))


def mean_interval(sample: Sample) -> Interval:
    """The mean of a measure. Its interval is unbounded for a single episode."""
    below, above = _reaches([sample.errors()], sample.counts.mean()) if sample.episodes > 1 else _UNBOUNDED
    return Interval(sample.mean, float(sample.mean - below), float(sample.mean + above))


def difference_interval(a: Sample, b: Sample, events: bool = False) -> Interval:
    """The mean of `b` less that of `a`. The chance that a pair of episodes shares cancels out.

    Set `events` for a rate or a count, whose interval must have a width even where none was seen.
    """
    value, reaches = b.mean - a.mean, _UNBOUNDED
    if min(a.episodes, b.episodes) > 1:
        errors_a, errors_b = pd.Series(a.errors(), a.labels).align(pd.Series(b.errors(), b.labels))
        groups = (errors_b - errors_a, -errors_a[errors_b.isna()], errors_b[errors_a.isna()])
        reaches = _reaches([group.dropna().to_numpy() for group in groups], a.counts.mean())
        if events:  # one more on each side, as Bonett and Price add
            reaches = np.hypot(reaches, _Z * np.hypot(a.event() / a.flights, b.event() / b.flights))
    return Interval(value, float(value - reaches[0]), float(value + reaches[1]))


def difference_of_intervals(a: Interval, b: Interval) -> Interval:
    """`b` less `a`, for two estimates of which only the intervals are known (Zou and Donner)."""
    value = b.value - a.value
    below, above = np.hypot([b.value - b.low, b.high - b.value], [a.high - a.value, a.value - a.low])
    return Interval(value, float(value - below), float(value + above))


def _reaches(groups: list[NDArray], distinct: float) -> NDArray:
    """How far an interval reaches below its value and above it, from independent groups of errors.

    It is Welch's interval, but longer on the side to which the errors are skewed, by Hall's transformation.
    Where a change costs a few episodes much, a sample tends to have too few of those, and then its variance
    is too small as well.
    """
    variances = np.array([np.square(errors).sum() for errors in groups])
    if not (variance := variances.sum()):
        return np.zeros(2)
    freedoms = np.maximum([distinct * len(errors) - 1 for errors in groups], 1)
    student = _student(1 / (np.square(variances / variance) / freedoms).sum())
    skews = np.array([1, -1]) * np.sum((np.concatenate(groups) / np.sqrt(variance)) ** 3) / np.sqrt(distinct)
    shifted = _Z - skews / 6
    roots = np.cbrt(1 + skews * shifted)
    stretches = 3 * shifted / (roots**2 + roots + 1) / _Z
    return student * np.sqrt(variance) * np.maximum(stretches, 1)


def _student(freedom: float) -> float:
    return scipy.special.stdtrit(max(freedom, 1), 1 - TAIL)
