"""The plans of a batch in flat arrays, so that following them takes no work for each episode."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from planner.task.planning.intending import Intentions
from planner.task.planning.plan import POLICY, Plan


class Ledger:
    """Each state of each plan that was entered has a number, for good. No plan has the number 0."""

    def __init__(self) -> None:
        self.actions, self._scripts = np.full((2, 1), POLICY)
        self.values = np.ones(1)
        """The return that the plan has left."""
        self.moves_left = np.zeros(1, int)
        self.departs = np.zeros(1, bool)
        """Whether any of those moves is not the policy's."""
        self._prints = np.zeros(1, np.uint64)

    def __len__(self) -> int:
        return len(self.actions)

    def enter(self, plans: Sequence[Plan]) -> NDArray:
        """The number of each plan's first state."""
        sizes = np.array([len(plan.states) for plan in plans])
        ends, first = sizes.cumsum(), len(self)
        lasts = (ends - 1).repeat(sizes)
        moves_left = lasts - np.arange(len(lasts))
        (actions, scripts), prices = np.full((2, len(lasts)), POLICY), np.zeros(len(lasts))
        actions[moves_left > 0] = np.concatenate([plan.actions for plan in plans])
        scripts[moves_left > 0] = np.concatenate([plan.script for plan in plans])
        # Each plan is summed alone, or its rounding would depend on the others.
        prices[moves_left > 0] = np.concatenate([plan.prices[::-1].cumsum()[::-1] for plan in plans])
        departures = scripts != POLICY
        so_far = departures.cumsum()

        self.actions, self.values = np.append(self.actions, actions), np.append(self.values, np.exp(-prices))
        self.moves_left = np.append(self.moves_left, moves_left)
        self._scripts = np.append(self._scripts, scripts)
        self.departs = np.append(self.departs, so_far[lasts] - so_far + departures > 0)
        self._prints = np.append(self._prints, _fingerprints(np.concatenate([plan.states for plan in plans])))
        return first + ends - sizes

    def following(self, numbers: NDArray) -> NDArray:
        return numbers + (self.moves_left[numbers] > 0)

    def intentions(self, numbers: NDArray, moves: int) -> Intentions:
        ahead = (numbers + np.minimum.outer(np.arange(moves), self.moves_left[numbers])).T
        return Intentions(self.actions[ahead], self._scripts[ahead])

    def foresaw(self, numbers: NDArray, states: NDArray) -> NDArray:
        """(batch,): whether each of `states` (batch, S) is the one of that number, and has a move to make."""
        return (self.moves_left[numbers] > 0) & (self._prints[numbers] == _fingerprints(states))


def _fingerprints(states: NDArray) -> NDArray:
    words = np.ascontiguousarray(states).view(np.uint32)
    return np.einsum("bw,w->b", words, _keys(words.shape[1]))


@cache
def _keys(count: int) -> NDArray:
    return np.random.default_rng(0).integers(2**64, size=count, dtype=np.uint64)
