"""Importance sampling by the cross-entropy method: learn where failures lie, and then count them.

Learning draws a round of points, keeps the closest calls, fits a distribution to those, and draws again.
Each way to fail is called a *lead*, and its closest calls are its *elite*. The `Tail` of a lead's margins,
which is how they thin out toward zero, says whether the lead is worth following.

Counting uses fresh episodes alone, so the estimate is unbiased however well or badly the learning went.
"""

from __future__ import annotations

from collections.abc import Callable
from math import exp, log, log1p
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.results.failures import FEWEST
from planner.stress.sampling.estimate import SampledEpisodes, effective_count
from planner.stress.sampling.shrinkage import steepest_descent
from planner.stress.sampling.space import Fly, Space, Trials
from planner.stress.sampling.tilt import Mixture, Tilt, fit_tilts

ROUNDS, SMALLEST_ROUND, LARGEST_ROUND = 20, 100, 2048
"""A budget is spent in about 20 rounds, whose numbers of episodes lie within these limits."""
MOST_NUMBERS = 2**24
"""The most numbers in all the points of one round, which bounds the memory."""
LEARNING_ROUNDS = 16
"""The most rounds whose episodes are kept to learn from."""
SMALLEST_ELITE = 35
COMMON = 0.1
"""From this share of failed episodes on, plain sampling is hard to beat."""
ENOUGH_FAILURES = 10
UNEXPLORED = 0.1
"""Counting waits while other leads predict more than this share of the rate that was found."""

PLAIN_SHARE = 0.2
"""The share of each round that is not steered. It bounds the weights, and meets unforeseen failures."""
LEAST_SHARE = 0.1
"""A lead that deserves less than this share of the best lead's effort gets none."""
WIDER, WIDER_SHARE = 10.0, 0.25
"""Beside each tilt is one for a level that is this much likelier, which catches what the first misses."""
BOLDER = 1.35
"""Until a lead's elite are all failures, some of its draws go this much further than they did."""
LEAST_RATE = 1e-15
"""A lead whose predicted rate is lower is not followed."""


class Sampler:
    """Flies `budget` episodes, at most `at_once` at a time. It follows from `rng` and `fly`'s answers alone.

    `suspect` says of a lead whether it is among the likeliest to fail, as far as is known beforehand.
    """

    def __init__(
        self,
        space: Space,
        fly: Fly,
        budget: int,
        rng: np.random.Generator,
        at_once: int = LARGEST_ROUND,
        suspect: Callable[[str], bool] = lambda _: False,
    ) -> None:
        self._space, self._fly, self._left, self._rng = space, fly, budget, rng
        largest = min(at_once, max(MOST_NUMBERS // space.width, SMALLEST_ROUND), LARGEST_ROUND)
        self._round = min(max(budget // ROUNDS, SMALLEST_ROUND), largest)
        self._learner = CrossEntropy(space, max(self._round // 10, SMALLEST_ELITE), suspect)
        self._flown: list[pd.DataFrame] = []

    def run(self) -> SampledEpisodes:
        learner, steers = self._learner, self._learn()
        # Each round is unbiased whatever was learned before it, so learning goes on while it can pay.
        while steers and len(learner) < min(self._left, LEARNING_ROUNDS * self._round):
            self._sample_and_learn(counted=True)
        mixture = learner.mixture() if steers else Mixture(self._space)
        while self._left:
            self._sample(mixture, counted=steers)
        episodes = pd.concat(self._flown)
        if steers:  # the interval must allow for a kind of failure that learning met and counting missed
            weights = learner.failures_weighed(mixture).reindex(episodes.index)
            episodes["weight"] = episodes["weight"].where(episodes["counted"], weights.fillna(0))
        return SampledEpisodes(episodes)

    def _learn(self) -> bool:
        """Steer until failures are easy to find, with at most half the budget. Returns whether that pays."""
        learner, half = self._learner, self._left / 2
        if half < 2 * self._round or (self._sample_and_learn(counted=False).failed > 0).mean() >= COMMON:
            return False
        while self._left - self._round >= half and len(learner) < LEARNING_ROUNDS * self._round:
            self._sample_and_learn(counted=False)
            explored = learner.unexplored_rate < UNEXPLORED * learner.failure_rate
            if explored and learner.effective_failures >= ENOUGH_FAILURES:
                break
        return learner.failure_rate > 0

    def _sample_and_learn(self, counted: bool) -> Trials:
        mixture = self._learner.mixture()
        outlines, trials = self._sample(mixture, counted)
        self._learner.learn(mixture, outlines, trials)
        return trials

    def _sample(self, mixture: Mixture, counted: bool) -> tuple[NDArray, Trials]:
        """Fly one round, and return the outlines of its points with what became of them."""
        outlines, plain = mixture.draw(min(self._round, self._left), self._rng)
        points, weights = self._space.filled_in(outlines, self._rng), 1 / mixture.density_ratio(outlines)
        self._left -= len(points)
        trials = self._fly(points, weights)
        columns = {"plain": plain, "counted": counted, "weight": weights, "flights": 1, "share": 1.0}
        self._flown.append(pd.DataFrame(columns, trials.failed.index))
        return outlines, trials


class Tail:
    """The distribution of one margin in a plain run, from samples whose `weights` add up to about 1."""

    def __init__(self, margins: NDArray, weights: NDArray) -> None:
        known = np.isfinite(margins) | (margins < 0)
        # All failures are one level. To go further would be to seek the worst, and not the likeliest.
        self._levels, at = np.unique(np.where(margins < 0, -1.0, margins)[known], return_inverse=True)
        self._chances = np.bincount(at, weights[known]).cumsum()
        self._counts = self._chances**2 / np.bincount(at, weights[known] ** 2).cumsum()
        self.failure_rate = float(weights[margins < 0].sum())

    def level(self, count: float) -> MarginLevel | None:
        """The lowest margin that about `count` effective samples reach, or None if there are too few."""
        if not len(self._levels) or self._counts.max() < FEWEST:
            return None
        at = int(np.argmax(self._counts >= min(count, self._counts.max())))
        # Stop short of a margin that many share, such as the largest possible one: it teaches nothing.
        if at and self._counts[at - 1] >= FEWEST and self._chances[at] > 2 * self._chances[at - 1]:
            at -= 1
        return self._level(at)

    def wider(self, level: MarginLevel, factor: float) -> MarginLevel:
        """The level that is reached so many times as often."""
        at = int(np.searchsorted(self._chances, factor * level.chance))
        return self._level(min(at, len(self._levels) - 1))

    def predicted_rate(self, count: float) -> float:
        """The rate of failure that was seen, or else one that is extrapolated by a power law.

        Few tails are so heavy, so the guess is hopeful. It falls quickly as a thin one is followed further.
        """
        near, far = self.level(FEWEST), self.level(count)
        if near is None or far is None or near.margin < 0:
            return self.failure_rate
        far = self.wider(near, max(far.chance / near.chance, 3))
        if far.margin == near.margin:
            return self.failure_rate
        step = far.margin - near.margin
        usual = max(self._levels[np.searchsorted(self._chances, self._chances[-1] / 2)], far.margin + step)
        power = log(far.chance / near.chance) / log1p(step / (usual - far.margin))
        share = (1 - near.margin / usual) ** power
        if self.failure_rate:
            return max(near.chance * share, self.failure_rate)
        # If some of the nearest should have failed by that law, and none has, something holds them back.
        return near.chance * share * exp(-near.samples * share)

    def _level(self, at: int) -> MarginLevel:
        return MarginLevel(float(self._levels[at]), float(self._chances[at]), float(self._counts[at]))


class MarginLevel(NamedTuple):
    margin: float
    """-1 for failure."""
    chance: float
    """The chance that a plain episode's margin is no greater."""
    samples: float
    """The effective samples whose margin is no greater."""

    def holds(self, margins: NDArray) -> NDArray:
        return (margins <= self.margin) | (margins < 0)


class CrossEntropy:
    """Learns the mixture to draw from. It weighs all rounds as if they came from their joint mixture."""

    def __init__(self, space: Space, elite: int, suspect: Callable[[str], bool]) -> None:
        """Each tilt is fitted to an `elite` of so many effective samples, or to all failures."""
        self._space, self._elite, self._suspect = space, elite, suspect
        self._rounds: list[tuple[Mixture, int]] = []
        self._outlines = np.empty((0, space.blocks[-1].stop), np.float32)
        self._density = np.empty(0)
        """For each episode, the joint mixture's density ratio times the number of episodes."""
        self._trials = Trials(pd.Series(dtype=float), pd.DataFrame(), pd.DataFrame())
        self._tails: dict[str, Tail] = {}

    def __len__(self) -> int:
        return len(self._density)

    def learn(self, mixture: Mixture, outlines: NDArray, trials: Trials) -> None:
        self._density += len(outlines) * mixture.density_ratio(self._outlines)
        self._rounds.append((mixture, len(outlines)))
        self._density = np.append(
            self._density, sum(size * each.density_ratio(outlines) for each, size in self._rounds)
        )
        self._outlines = np.vstack([self._outlines, outlines])
        known = len(self._trials.failed)
        self._trials = Trials(*map(pd.concat, zip(self._trials, trials, strict=True))) if known else trials
        self._tails = {
            lead: Tail(each.to_numpy(), 1 / self._density) for lead, each in self._trials.margins.items()
        }

    @property
    def failure_rate(self) -> float:
        """A rough rate, only to steer by: the mixtures were fitted to the very samples that they weigh."""
        return float((self._trials.failed / self._density).sum())

    @property
    def effective_failures(self) -> float:
        return effective_count(self._trials.failed.to_numpy() / self._density)

    @property
    def unexplored_rate(self) -> float:
        """The rate that the leads predict beyond the failures that they have shown."""
        predicted = self._predicted_rates()
        return sum(max(rate - self._tails[lead].failure_rate, 0) for lead, rate in predicted.items())

    def shares(self) -> dict[str, float]:
        """Each lead's share of the effort. Predicted rates are rough, so their square roots are used.

        Suspects and leads that have failed get at least half, however many others may yet fail.
        """
        rates = pd.Series(self._predicted_rates(), dtype=float)
        rates = rates[rates > LEAST_RATE]
        failed = self._trials.margins[rates.index] < 0
        known = failed.any() | np.array(list(map(self._suspect, rates.index)), bool)
        # An episode that fails in several leads counts only in part for each.
        found = failed.mul(1 / self._density, axis=0)
        own = (found.div(failed.sum(axis=1).clip(lower=1), axis=0).sum() / found.sum()).fillna(1)
        sure, hoped = ((rates * own)[group].sum() for group in (known, ~known))
        shares = pd.Series(0.0, rates.index)
        for group, effort in ((known, sure), (~known, min(hoped, sure or hoped))):
            roots = rates[group] ** 0.5
            roots = (roots * own[group])[roots >= LEAST_SHARE * roots.max()]
            shares[roots.index] = effort * roots / roots.sum()
        shares = shares[shares >= LEAST_SHARE**2 * shares.sum()]
        return dict(shares / shares.sum())

    def mixture(self) -> Mixture:
        """The distribution for the next round. The share of a lead that gives no warning stays plain."""
        parts = [
            (tilt, (1 - PLAIN_SHARE) * share * part)
            for lead, share in self.shares().items()
            if self._outlines.size and (level := self._elite_level(lead))
            for tilt, part in self._tilts(lead, level)
        ]
        return Mixture(self._space, parts)

    def failures_weighed(self, mixture: Mixture) -> pd.Series:
        """By episode, the weight that each failure so far would have if `mixture` drew it.

        It is never more than the one that it had, or a failure too outlandish to matter would count.
        """
        failed = self._trials.failed > 0
        odds = np.maximum(mixture.density_ratio(self._outlines[failed]), self._density[failed] / len(self))
        return pd.Series(1 / odds, failed.index[failed])

    def _elite_level(self, lead: str) -> MarginLevel | None:
        """The level of a lead's elite. It is None if most episodes tie there, so that it gives no warning."""
        level = self._tails[lead].level(self._elite)
        return level if level and level.chance < 0.5 else None

    def _predicted_rates(self) -> dict[str, float]:
        """By lead. One that gives no warning gets only the failures that no other lead warned of."""
        failed, warning = self._trials.margins < 0, list(filter(self._elite_level, self._tails))
        unwarned = ~failed[warning].any(axis=1) / self._density
        rates = dict(zip(failed, (unwarned.to_numpy() @ failed.to_numpy()).tolist(), strict=True))
        for lead, tail in self._tails.items():
            if lead in warning or not tail.failure_rate:
                rates[lead] = tail.predicted_rate(self._elite)
        return rates

    def _tilts(self, lead: str, level: MarginLevel) -> list[tuple[Tilt, float]]:
        """The tilts that follow one lead, with their shares of its effort."""
        space, outlines, tail = self._space, self._outlines, self._tails[lead]
        margins, steps = self._trials.margins[lead].to_numpy(), self._trials.moments[lead].to_numpy()
        descent = steepest_descent(outlines[:, : space.fixed], margins)
        guide = np.pad(descent, (0, outlines.shape[1] - space.fixed))
        near, wide = (
            fit_tilts(space, outlines[elite], steps[elite], 1 / self._density[elite], guide)
            for elite in (level.holds(margins), tail.wider(level, WIDER).holds(margins))
        )
        if level.margin >= 0:
            kinds = [([tilt, *tilt.bolder(BOLDER)], share) for tilt, share in near]
            near = [(tilt, share / len(kind)) for kind, share in kinds for tilt in kind]
        return [(t, (1 - WIDER_SHARE) * s) for t, s in near] + [(t, WIDER_SHARE * s) for t, s in wide]
