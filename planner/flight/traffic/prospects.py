"""Where scripts of actions lead. Their paths are cheap, so the rules are asked only about the good ones."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.compiled import compiled
from planner.flight import state as s
from planner.flight.dynamics import NO_DRIFT, TRACK_SPAN_S, Motion, Stretch
from planner.flight.world import FlightWorld
from planner.search import Evaluate
from planner.task.planning.plan import POLICY

SLOWLY = POLICY - 1
"""In a script: what POLICY would do, but at the lowest speed."""


class Paths(NamedTuple):
    positions: NDArray
    """(batch, T, 3), a sample a second."""
    now: NDArray
    """(batch,): the sample at which each sets out."""
    seconds: NDArray
    """(batch,): from then to its end."""


class Prospects(NamedTuple):
    stretch: Stretch
    """To the end of each flight, without gusts."""
    outcomes: NDArray
    """(batch,). A departure that leaves the ring counts as LEFT, wherever it does."""
    actions: NDArray
    """(batch,): the first of each."""

    @property
    def paths(self) -> Paths:
        positions, first, counts = self.stretch
        now = np.maximum(first - 1, 0)
        return Paths(positions, now, first + counts - 1 - now)

    def take(self, rows: NDArray) -> Prospects:
        positions, first, counts = self.stretch
        stretch = Stretch(positions[rows, : (first + counts)[rows].max()], first[rows], counts[rows])
        return Prospects(stretch, self.outcomes[rows], self.actions[rows])


def fly_on(world: FlightWorld, policy: Evaluate, states: NDArray, scripts: NDArray) -> Prospects:
    """Fly `scripts` (batch, world.max_moves). Where there is a pilot, POLICY leaves all to them."""
    repertoire, states = world.dynamics.repertoire, states.copy()
    states[:, s.GUST_X : s.GUST_Y + 1] = 0
    if repertoire.habit is None:
        return _steered(world, policy, states, scripts)
    actions = spelt_out(scripts, repertoire.habit, repertoire.slowed)
    stretch, outcomes, _ = world.dynamics.fly(states, actions)
    return Prospects(stretch, outcomes, actions[:, 0])


def _steered(world: FlightWorld, policy: Evaluate, states: NDArray, scripts: NDArray) -> Prospects:
    """Without a pilot a network chooses each move, and it steers by how the rules stand."""
    dynamics, count = world.dynamics, len(states)
    positions = np.empty((count, TRACK_SPAN_S + scripts.shape[1] * dynamics.seconds, 3), np.float32)
    lengths, outcomes, rows = np.zeros(count, int), np.zeros(count, int), np.arange(count)
    first = TRACK_SPAN_S * (states[:, s.ELAPSED] > 0)
    for move, wanted in enumerate(np.ascontiguousarray(scripts.T)):
        actions = spelt_out(wanted[rows], policy(states)[0].argmax(axis=1), dynamics.repertoire.slowed)
        if not move:
            opening = actions
        attempt = world.attempt(states, actions)
        ends, states = attempt.outcomes, world.judge(attempt).states
        if _append(positions, lengths, outcomes, rows, ends, *attempt.stretch):
            rows, states = rows[ends == s.Outcome.FLYING], states[ends == s.Outcome.FLYING]
            if not len(rows):
                break
    return Prospects(Stretch(positions, first, lengths - first), outcomes, opening)


def spelt_out(script: NDArray, liked: NDArray | int, slowed: NDArray) -> NDArray:
    """The actions of a script, where the policy would choose `liked`."""
    return np.where(script >= 0, script, np.where(script == SLOWLY, slowed[liked], liked))


def faults(world: FlightWorld, states: NDArray, prospects: Prospects) -> NDArray:
    """(batch,): the rules that each breaks, and one more if it misses its goal."""
    motion = Motion(prospects.stretch, prospects.outcomes.copy(), states.copy())
    ends = world.judge(world.measure(states, prospects.actions, motion, NO_DRIFT)).states
    return ends[:, s.UNMET] + (ends[:, s.OUTCOME] != s.Outcome.REACHED)


@compiled
def _append(
    paths: NDArray,
    lengths: NDArray,
    outcomes: NDArray,
    rows: NDArray,
    ends: NDArray,
    positions: NDArray,
    first: NDArray,
    counts: NDArray,
) -> bool:
    """Add a move's stretch to the `paths` of `rows`. Returns whether any of them has ended."""
    ended = False
    for index, row in enumerate(rows):
        for sample in range(first[index] if lengths[row] else 0, first[index] + counts[index]):
            for axis in range(3):
                paths[row, lengths[row], axis] = positions[index, sample, axis]
            lengths[row] += 1
        outcomes[row], ended = ends[index], ended or ends[index] != 0
    return ended
