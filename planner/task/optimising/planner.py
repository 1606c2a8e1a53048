"""The planner of one episode of a user's own task."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from planner.task.optimising.improving import Improver
from planner.task.optimising.under_chance import Choices, Tracker, best_choices, best_tracker
from planner.task.own import OwnWorld
from planner.task.planning import Concession, Planner
from planner.task.planning.planner import Reasoning

MENDING_EFFORT = 1 / 8
"""The share of its effort with which an episode plans again on the way."""


class OwnPlanner(Planner):
    """A plan that merely keeps the rules is not enough here, since the margin, the cost or the time counts.

    Under chance its `plan` holds the next move alone, because each later one answers the draws before it.
    """

    def __init__(self, course: OwnWorld, seed: int, effort: float = 1.0) -> None:
        # With a fixed effort in the search for conflicts, more effort never gives a worse plan.
        super().__init__(course, seed)
        self._world, self._full_effort = course, effort
        self._states = np.zeros(0)
        """The states of the episode so far, and then those that the plan foresees."""
        self._choices: Choices = {}
        self._tracker: Tracker | None = None
        self._moves_lost = 0
        self._concessions: tuple[Concession, ...] = ()

    @property
    def concessions(self) -> tuple[Concession, ...]:
        """The rules that the first plan gave up. One that chance breaks later is not among them."""
        return self._concessions

    def order(self, move: int) -> int | NDArray:
        """What the environment is told to do. A vector's control (D,) need not be on the menu."""
        is_vector = self._world.mechanics.space.is_vector
        return self._world.controls(self.plan.states)[move + 1] if is_vector else super().order(move)

    def begin(self, start: NDArray) -> Reasoning[None]:
        yield from self._go_on(start[np.newaxis])

    def revise(self, state: NDArray) -> Reasoning[None]:
        moves = int(self._world.moves(state[np.newaxis])[0] - self._world.moves(self._states)[0])
        yield from self._go_on(np.vstack([self._states[:moves], state]))

    def _go_on(self, past: NDArray) -> Reasoning[None]:
        """Plan from the last of `past` (moves + 1, S)."""
        world = self._world
        if world.mechanics.noises:
            self.plan = world.follow(past[-1], (yield from self._answer(past)))
        else:
            yield from self._improve(past, None)
        self._states = np.vstack([past, self.plan.states[1:]])

    def _answer(self, past: NDArray) -> Reasoning[NDArray]:
        """The next control (1, D) under chance."""
        world, state, tracker = self._world, past[-1:], self._tracker
        [key], space = world.keys(state).tolist(), world.mechanics.space
        if key not in self._choices and not (tracker or space.is_continuous):
            self._choices = best_choices(world, past[-1])
        if key in self._choices:
            return space.chosen(np.array([self._choices[key]]), world.controls(state))
        # An episode that keeps losing its way plans again after 1, 2, 4... moves.
        self._moves_lost = (self._moves_lost + 1) * (not tracker or tracker.has_lost(state))
        rest = tracker.script[tracker.moves_made(state) :] if tracker else ()
        if not (tracker and len(rest)) or self._moves_lost.bit_count() == 1:
            effort = yield from self._improve(past, np.array(rest))
            tracker = self._tracker = yield from best_tracker(world, past, self.plan, self._seed, effort)
        return tracker.controls(state)

    def _improve(self, past: NDArray, hint: NDArray | None) -> Reasoning[float]:
        """Make `plan` the best one without chance. Returns the effort that this took."""
        effort = self._full_effort * (1 if len(past) == 1 else MENDING_EFFORT)
        improver = Improver(self._world, past, self._seed, self._world.wanted_margin, effort)
        yield from improver.improve(hint)
        self.plan, self.simulations = improver.plan, self.simulations + improver.simulations
        if len(past) == 1 and self.plan.penalty:
            for rule in np.flatnonzero(self.plan.broken).tolist():
                if why := self._world.disprove(past[0], rule):
                    self._concede(rule, why)
            weights = self._weights_without(self._conceded)
            for rule in np.flatnonzero(self.plan.broken * weights).tolist():
                yield from self._find_conflicts(rule, weights)
            self._concessions = super().concessions
        return effort
