"""How a budget is spent: learn where failures lie, choose a method, and count with fresh episodes alone."""

from __future__ import annotations

from collections.abc import Callable
from math import log
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.stress.sampling.space import Fly, Space, Trials
from planner.stress.sampling.splitting import CHAIN, Splitting
from planner.stress.sampling.steering import Steering
from planner.stress.sampling.tally import FEWEST, Estimate, Tally
from planner.stress.sampling.tilt import Mixture

ROUNDS, SMALLEST_ROUND, LARGEST_ROUND = 20, 100, 2048
MOST_NUMBERS = 2**24
"""In the points of a round, which bounds the memory."""
LEARNING_ROUNDS = 16
"""The most whose episodes are kept to learn from."""
SMALLEST_ELITE = 35
COMMON = 0.1
"""From this share of failed episodes on, plain sampling is hard to beat."""
ENOUGH_FAILURES = 10
MOST_SPLIT = 2
"""Leads that splitting follows. Its steps are small already, and each costs a round trip to the actors."""
SPLITTING_COST = 25
"""Splitting flies about this many episodes for each effective failure, times the rate's squared logarithm."""
UNEXPLORED = 0.1
"""Counting waits while other leads promise more than this share of the rate that was found."""


class Findings(NamedTuple):
    method: str
    """`plain`, `importance` or `splitting`."""
    tally: Tally
    plain: Tally
    """Of the episodes that were drawn just as a plain run draws them, at any stage."""
    known: pd.Series
    """The weights that the failures met while learning would have had in `tally`. A kind that it has
    missed is heavy, and so widens the interval."""

    def estimate(self, failed: pd.Series) -> Estimate:
        """A few weights say too little of their own spread, so then the upper end is the plain one."""
        estimate = self.tally.estimate(failed, max((self.known * failed).dropna(), default=0.0))
        if self.tally.effective_failures(failed) >= FEWEST:
            return estimate
        plain = self.plain.estimate(failed).high
        return estimate._replace(high=max(estimate.high, plain) if estimate.rate else plain)


def search(
    space: Space,
    fly: Fly,
    budget: int,
    rng: np.random.Generator,
    at_once: int = LARGEST_ROUND,
    suspect: Callable[[str], bool] = lambda _: False,
) -> Findings:
    """Fly at most `budget` episodes, `at_once` at a time. It follows from `rng` and `fly`'s answers alone.

    `suspect` says of a lead whether it is among the likeliest to fail, as far as is known beforehand.
    """
    return _Search(space, fly, budget, rng, at_once, suspect).run()


class _Sample(NamedTuple):
    outlines: NDArray
    points: NDArray
    trials: Trials
    tally: Tally


class _Search:
    def __init__(
        self,
        space: Space,
        fly: Fly,
        budget: int,
        rng: np.random.Generator,
        at_once: int,
        suspect: Callable[[str], bool],
    ) -> None:
        self._space, self._flier, self._left, self._rng = space, fly, budget, rng
        self._largest = min(at_once, max(MOST_NUMBERS // space.width, SMALLEST_ROUND))
        self._round = min(max(budget // ROUNDS, SMALLEST_ROUND), LARGEST_ROUND, self._largest)
        self._steering = Steering(space, max(self._round // 10, SMALLEST_ELITE), suspect)
        self._plain: list[Tally] = []
        self._known = pd.Series(dtype=float)

    def run(self) -> Findings:
        method = self._learn()
        counted = self._steer() if method == "importance" else self._split() if method == "splitting" else []
        while self._left:
            self._sample(Mixture(self._space), self._round)
        plain = Tally.joined(self._plain)
        if not any(len(each.episodes) for each in counted):
            return Findings("plain", plain, plain, self._known[:0])
        return Findings(method, Tally.joined(counted), plain, self._known)

    def _learn(self) -> str:
        """Steer until failures are easy to find, with at most half of the budget. Returns the method."""
        steering, half = self._steering, self._left / 2
        if half < 2 * self._round or len(self._follow().episodes) >= COMMON * self._round:
            return "plain"
        while self._left - self._round >= half and len(steering) < LEARNING_ROUNDS * self._round:
            self._follow()
            found = steering.effective_failures >= max(ENOUGH_FAILURES, self._failures_by_splitting())
            if found and steering.unexplored_rate < UNEXPLORED * steering.failure_rate:
                return "importance"
        if steering.effective_failures >= self._failures_by_splitting():
            return "importance"
        return "splitting" if steering.shares() else "plain"

    def _failures_by_splitting(self) -> float:
        """The effective number that splitting would have found by now."""
        rate = self._steering.failure_rate
        return len(self._steering) / (SPLITTING_COST * log(min(rate, COMMON)) ** 2) if rate else np.inf

    def _steer(self) -> list[Tally]:
        """Each round is unbiased whatever was learned before it, so learning goes on while it can pay."""
        counted = []
        while len(self._steering) < min(self._left, LEARNING_ROUNDS * self._round):
            counted.append(self._follow())
        mixture = self._steering.mixture()
        self._known = self._steering.failures_weighed(mixture)
        while self._left:
            counted.append(self._sample(mixture, self._round).tally)
        return counted

    def _split(self) -> list[Tally]:
        """A small descent shows what one costs. Then the rest goes to few and large ones."""
        counted: list[Tally] = []
        shares = pd.Series(self._steering.shares())
        shares = shares[shares >= shares.max() / 2].nlargest(MOST_SPLIT)
        splitting = Splitting(self._space, self._fly, dict(shares / shares.sum()), self._rng)
        size = max(self._round // 2, SMALLEST_ROUND)
        while self._left >= size >= 4 * CHAIN:
            before = self._left
            roots = self._sample(Mixture(self._space), size)
            counted.append(
                splitting.run(roots.points, roots.trials, self._left if counted else self._left // 3)
            )
            if not len(counted[0].episodes):
                break
            size = min(int(0.9 * size * self._left / (before - self._left)), self._largest)
        return counted

    def _follow(self) -> Tally:
        mixture = self._steering.mixture()
        sample = self._sample(mixture, self._round)
        self._steering.learn(mixture, sample.outlines, sample.trials)
        return sample.tally

    def _sample(self, mixture: Mixture, count: int) -> _Sample:
        outlines, plain = mixture.draw(min(count, self._left), self._rng)
        points, weights = self._space.filled_in(outlines, self._rng), 1 / mixture.odds(outlines)
        trials = self._fly(points, weights)
        self._plain.append(Tally.of(trials.failed[plain]))
        return _Sample(outlines, points, trials, Tally.of(trials.failed, weights))

    def _fly(self, points: NDArray, weights: NDArray) -> Trials:
        self._left -= len(points)
        return self._flier(points, weights)
