"""The episodes that a search flew, and the rate with its two 95% intervals that they give."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import betaincinv

from planner.results.failures import FEWEST
from planner.results.intervals import TAIL, Interval, Sample, clopper_pearson, rate_interval


class RateEstimate(NamedTuple):
    rate: float
    low: float
    high: float
    """The interval that assumes nothing, as it rests on the episodes that were not steered."""
    steered_low: float
    steered_high: float
    """The narrower one, which takes a cause that was never found to be as rare as its margins suggest."""


@dataclass(frozen=True)
class SampledEpisodes:
    episodes: pd.DataFrame
    """A row for each that was flown, by its number.

    - `flights` is how many it has, and `share` how much each of them counts toward a rate.
    - `plain` says that it was drawn just as a plain run draws it.
    - `counted` says that it is in the steered estimate, and did not only serve to learn from.
    - `weight` is how much likelier a plain run is to draw it than the counting was.
    """

    def with_sizes(self, sizes: pd.DataFrame) -> SampledEpisodes:
        """A copy with these columns `flights` and `share`, which the sampler sets to 1."""
        return SampledEpisodes(self.episodes.assign(**sizes))

    @property
    def method(self) -> str:
        return "importance" if self.episodes["counted"].any() else "plain"

    def estimate(self, failed: pd.Series, causes: Iterable[pd.Series] | None = None) -> RateEstimate:
        """The share of a plain run's flights that fail.

        `failed` counts the flights that did, by episode, and may leave out the zeros. `causes` holds such a
        count for each cause of failure. By default all failures have one cause.
        """
        plain = self._unsteered(failed)
        unaided = RateEstimate(plain.value, plain.low, plain.high, plain.low, plain.high)
        if self.method == "plain":
            return unaided
        rate, low, high = self._steered(failed)
        # Steering toward one cause may meet another by chance, with weights that say nothing of that one.
        # Its share of all the episodes that were flown is then the only bound on it, and is added.
        strays = [each for each in ([failed] if causes is None else causes) if not self._was_steered_to(each)]
        if strays:
            high = min(high + self._share_of_episodes(pd.concat(strays), self.episodes.index).high, 1.0)
        if high - low >= plain.high - plain.low:
            return unaided
        return RateEstimate(rate, min(plain.low, low), max(plain.high, high), low, high)

    def _unsteered(self, failed: pd.Series) -> Interval:
        """The rate among unsteered episodes. Its interval allows for an episode that fails as a whole."""
        flights = self.episodes.loc[self.episodes["plain"], "flights"]
        sums = failed.reindex(flights.index, fill_value=0)
        return rate_interval(Sample(sums.to_numpy(), flights.to_numpy(), np.ones(len(flights))), together=inf)

    def _steered(self, failed: pd.Series) -> Interval:
        """Clopper and Pearson's interval, for the number of plain episodes that would be as precise.

        Its upper end allows for one more failure as heavy as the heaviest that was met at any stage (Fay
        and Feuer), because it is the heavy ones that a sample tends to miss.
        """
        counted, heaviest = self._weighted(failed), self._weighted(failed, only_counted=False).max(initial=0)
        rate, trials = _rate_and_trials(counted)
        more, more_trials = _rate_and_trials(np.append(counted, heaviest))
        high = betaincinv(more * more_trials, (1 - more) * more_trials, 1 - TAIL) if 0 < more < 1 else 1.0
        return Interval(rate, clopper_pearson(rate, trials).low, max(float(high), rate))

    def _was_steered_to(self, cause: pd.Series) -> bool:
        """Whether steering made this cause commoner than it can be unsteered, and found enough of it."""
        plain, numbers = self.episodes["plain"], self.episodes.index
        steered, unsteered = (self._share_of_episodes(cause, numbers[rows]) for rows in (~plain, plain))
        return steered.low > unsteered.high and effective_count(self._weighted(cause)) >= FEWEST

    def _weighted(self, failed: pd.Series, only_counted: bool = True) -> NDArray:
        rows = self.episodes[self.episodes["counted"]] if only_counted else self.episodes
        return (rows["weight"] * rows["share"] * failed.reindex(rows.index, fill_value=0)).to_numpy(float)

    @staticmethod
    def _share_of_episodes(failed: pd.Series, episodes: pd.Index) -> Interval:
        hits = episodes.isin(failed.index[failed > 0]).sum()
        return clopper_pearson(hits / max(len(episodes), 1), len(episodes))


def effective_count(weights: NDArray) -> float:
    """How many equal weights would give a mean as precise."""
    return float(weights.sum() ** 2 / np.square(weights).sum()) if weights.any() else 0.0


def _rate_and_trials(values: NDArray) -> tuple[float, float]:
    """The mean of independent `values`, and the number of plain episodes that would be as precise."""
    rate, variance = min(float(values.mean()), 1.0), values.var() / len(values)
    return rate, rate * (1 - rate) / variance if 0 < rate < 1 and variance else len(values)
