"""The cheapest way for each of some flights to go on among their traffic."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from planner.flight import state as s
from planner.flight.traffic.manners import BROKEN_RULE, MANOEUVRE, QUEUE_JUMPING, RESERVE_S
from planner.flight.traffic.picture import Picture
from planner.flight.traffic.prospects import Prospects, faults, fly_on
from planner.flight.world import FlightWorld
from planner.search import Evaluate

MOST_AT_ONCE = 2048
"""Scripts, whose paths take 8 kB each."""


class Choices:
    """Holds the best script so far of each of the picture's seats, which are in `states`."""

    def __init__(self, world: FlightWorld, policy: Evaluate, picture: Picture, states: NDArray) -> None:
        self._world, self._policy, self._picture, self._states = world, policy, picture, states
        self.scripts = np.zeros((len(states), world.max_moves), np.int16)
        self.actions = np.zeros(len(states), int)
        """The first of each script, as it is flown."""
        self.harms, self.faults, self._prices = np.full((3, len(states)), np.inf)

    def try_edits(self, seats: NDArray, scripts: NDArray, tactic: Callable[..., NDArray]) -> None:
        if len(seats):
            paths = self.fly(seats, scripts).paths
            self.consider(seats, tactic(self._world.dynamics, scripts, self._states[seats], paths))

    def consider(self, seats: NDArray, scripts: NDArray) -> None:
        """Take the best of each seat's `scripts` (batch, options, M), if it is any better."""
        each = max(MOST_AT_ONCE // scripts.shape[1], 1)
        for first in range(0, len(seats), each):
            self._consider(*_distinct(seats[first : first + each], scripts[first : first + each]))

    def _consider(self, seats: NDArray, scripts: NDArray) -> None:
        prospects = self.fly(seats, scripts)
        harms, seconds = self._picture.harm(seats, prospects.paths), prospects.paths.seconds
        spare = s.LONGEST_FLIGHT_S - self._states[seats, s.ELAPSED] - seconds
        late = QUEUE_JUMPING * np.maximum(RESERVE_S - spare, 0)
        prices = seconds + late + MANOEUVRE * (scripts >= 0).sum(axis=1) + harms
        # The rules can only add to a price. So they are asked about the cheapest first, in growing shares.
        unasked, share, broken = np.lexsort([prices, seats]), 1, np.zeros(len(seats))
        while len(unasked := unasked[prices[unasked] < self._prices[seats[unasked]]]):
            cheapest = _places(seats[unasked]) < share
            asked, unasked, share = unasked[cheapest], unasked[~cheapest], 4 * share
            broken[asked] = faults(self._world, self._states[seats[asked]], prospects.take(asked))
            prices[asked] += BROKEN_RULE * broken[asked]
            asked = asked[np.lexsort([prices[asked], seats[asked]])]
            best = asked[(_places(seats[asked]) == 0) & (prices[asked] < self._prices[seats[asked]])]
            self.scripts[seats[best]], self.actions[seats[best]] = scripts[best], prospects.actions[best]
            self.harms[seats[best]], self._prices[seats[best]] = harms[best], prices[best]
            self.faults[seats[best]] = broken[best]

    def fly(self, seats: NDArray, scripts: NDArray) -> Prospects:
        return fly_on(self._world, self._policy, self._states[seats], scripts)


def _distinct(seats: NDArray, scripts: NDArray) -> tuple[NDArray, NDArray]:
    """A row for each option that differs from the one before it."""
    new = np.ones(scripts.shape[:2], bool)
    new[:, 1:] = (scripts[:, 1:] != scripts[:, :-1]).any(axis=2)
    return seats.repeat(new.sum(axis=1)), scripts[new]


def _places(seats: NDArray) -> NDArray:
    """Of each entry among those of its own seat, in sorted `seats`."""
    return np.arange(len(seats)) - seats.searchsorted(seats)
