"""Play scripts of controls on the user's own states, find their slopes, and score them by a loss.

A script that has been played is a *draft*. A *point* is a state of S numbers followed by a control of D, and
Z is S + D. The slopes of all moves come from finite differences, in one batch of the user's code.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from planner.stl.shortfall import HOPELESS, Shortfall
from planner.task.own import OwnWorld

NUDGE = 1e-3
"""The step of a finite difference, as a share of what one move changes."""
MOVE_WORK, PLAY_WORK = 2000, 50_000
"""The overhead of each move and of each call of `Drafter.play`, in the units of `Drafter.work`."""


class Drafts(NamedTuple):
    """N scripts of controls, played out. After its `moves`, each stands still."""

    controls: NDArray
    """(N, M, D), for M moves at most."""
    states: NDArray
    """(N, M + 1, S): the user's own states."""
    moves: NDArray
    """(N,): fewer than M where it reached the goal, or could not go on."""
    conditions: NDArray
    """(N, T, C): the robustness of each condition. Samples from before the plan come first."""
    costs: NDArray
    """(N,): infinite where it could not go on."""

    def take(self, rows: NDArray) -> Drafts:
        return Drafts(*(column[rows] for column in self))

    @property
    def script(self) -> NDArray:
        """The controls (moves, D) of the first."""
        return self.controls[0, : self.moves[0]]

    @property
    def lengths(self) -> NDArray:
        """(N,): how many of the T samples each has."""
        return self.conditions.shape[1] - self.controls.shape[1] + self.moves

    @property
    def made(self) -> NDArray:
        """(N, M): whether each move was made."""
        return np.arange(self.controls.shape[1]) < self.moves[:, np.newaxis]

    @property
    def points(self) -> NDArray:
        """(n, Z): of the moves that were made."""
        return np.hstack([self.states[:, :-1][self.made], self.controls[self.made]]).astype(float)


class Drafter:
    """Plays scripts that go on from `past` (moves + 1, S), the world's states so far."""

    def __init__(self, world: OwnWorld, past: NDArray, rng: np.random.Generator) -> None:
        self.world, self.rng = world, rng
        self._mechanics, self._space = world.mechanics, world.mechanics.space
        self._start, self._earlier = world.own(past[-1:]), world.samples(past[:-1])
        self._earlier_conditions, self._size = world.shortfall.conditions(self._earlier), self._start.shape[1]
        self.strides = np.append(world.survey.strides, self._space.reach)
        """(Z,): about how much each number of a point changes in a move."""
        self.work = 0
        """How many numbers have been worked out. It stands for time, but is the same on every machine."""

    def draft(self, script: NDArray) -> Drafts:
        return self.play(script[np.newaxis], np.array([len(script)]))

    def play(
        self, scripts: NDArray, limits: NDArray, feedback: tuple[NDArray, NDArray] | None = None
    ) -> Drafts:
        """Play `scripts` (N, M, D) for `limits` (N,) moves, or to the goal.

        `feedback` is states (n, M + 1, S) and gains (n, M, D, S), each of which steers N / n of the scripts.
        The user's code never meets a state in which an episode would have ended.
        """
        mechanics, (count, longest, axes) = self._mechanics, scripts.shape
        controls, moves, stuck = scripts.copy(), limits.copy(), np.zeros(count, bool)
        states = np.empty((count, longest + 1, self._size), self._start.dtype)
        states[:, 0] = self._start
        rows: NDArray | slice = slice(None)
        ends = set(limits.tolist())  # the moves at which the `rows` that still play must be found anew
        for move in range(longest):
            now, wanted = states[:, move], controls[:, move]
            if feedback:
                errors = now.reshape(len(feedback[0]), -1, self._size) - feedback[0][:, move, np.newaxis]
                wanted += (errors @ feedback[1][:, move].mT).reshape(count, axes)
                wanted[:] = self._space.nearest(wanted)
            if move in ends:
                rows = np.flatnonzero(moves > move)
                if not len(rows):
                    states[:, move + 1 :] = now[:, np.newaxis]
                    break
                states[:, move + 1] = now
                ends.add(move + 1)
            states[rows, move + 1] = after = mechanics.step(now[rows], wanted[rows])
            if mechanics.goal or not np.isfinite(after.sum()):
                playing, sound = np.arange(count)[rows], np.isfinite(after).all(axis=1)
                stuck[playing[~sound]], states[playing[~sound], move + 1] = True, now[playing[~sound]]
                over = ~sound | self.world.at_goal(states[rows, move + 1])
                if over.any():
                    moves[playing[over]] = move + 1
                    ends.add(move + 1)
        self.work += (states[:, 0].size + MOVE_WORK) * int(moves.max()) + PLAY_WORK

        conditions = self.conditions(states)
        if len(self._earlier):
            conditions = np.hstack([np.tile(self._earlier_conditions, (count, 1, 1)), conditions])
        drafts = Drafts(controls, states, moves, conditions, np.where(stuck, np.inf, 0))
        if mechanics.has_cost:
            made = drafts.made
            np.add.at(drafts.costs, made.nonzero()[0], mechanics.costs(states[:, :-1][made], controls[made]))
        return drafts

    def conditions(self, states: NDArray) -> NDArray:
        """The robustness (..., C) of each condition in `states` (..., S)."""
        samples = self._mechanics.samples(states.reshape(-1, self._size))
        return self.world.shortfall.conditions(samples.reshape(*states.shape[:-1], -1))

    def margins(self, draft: Drafts) -> NDArray:
        """(R,): the robustness of each rule on the first draft."""
        samples = self._mechanics.samples(draft.states[0, : draft.moves[0] + 1])
        return self.world.robustness(np.vstack([self._earlier, samples]))

    def jacobians(self, drafts: Drafts) -> NDArray:
        """(N, M, Z, S): how each next state depends on its point."""
        points, size = drafts.points, self._size
        nudges = np.tile(self._nudges(), (len(points), 1))
        nudges[:, size:] *= np.where(self._space.allows(points[:, size:] + nudges[:, size:]), 1, -1)
        after = self._mechanics.step(*self._nudged(points, nudges)).reshape(*points.shape, size)
        changes = after - drafts.states[:, 1:][drafts.made][:, np.newaxis]
        # A nudge that changes a state by a whole stride has met a jump, such as an angle's wrap.
        changes[~(np.abs(changes) < self.strides[:size])] = 0
        jacobians = np.zeros((*drafts.controls.shape[:2], *changes.shape[1:]))
        jacobians[drafts.made] = changes / nudges[..., np.newaxis]
        return jacobians

    def condition_slopes(self, states: NDArray, here: NDArray) -> tuple[NDArray, NDArray]:
        """The first and second derivatives (n, C, S) of conditions that are `here` (n, C) in `states`."""
        nudges = self._nudges()[: self._size]
        nudged = states[:, np.newaxis] + np.diag(nudges) * np.reshape([1, -1], (2, 1, 1, 1))
        self.work += nudged.size
        ahead, behind = self.conditions(nudged).mT - here[..., np.newaxis]
        return _finite(ahead / nudges), _finite((ahead + behind) / nudges**2)

    def cost_slopes(self, drafts: Drafts) -> NDArray:
        """(2, N, M, Z): the first and second derivatives of each move's cost. No second one is negative."""
        points, size, costs = drafts.points, self._size, self._mechanics.costs
        nudges, slopes = 10 * NUDGE * self.strides, np.zeros((2, *drafts.made.shape, len(self.strides)))
        low, high = self._space.low + nudges[size:], self._space.high - nudges[size:]
        points[:, size:] = points[:, size:].clip(low, high)  # so that a nudge stays within the bounds
        here = costs(points[:, :size], points[:, size:])[:, np.newaxis]
        up, down = (costs(*self._nudged(points, way * nudges)).reshape(points.shape) for way in (1, -1))
        slopes[:, drafts.made] = (up - down) / (2 * nudges), np.maximum(up + down - 2 * here, 0) / nudges**2
        return _finite(slopes)

    def _nudges(self) -> NDArray:
        """(Z,). They point either way by chance, so that no kink hides a slope for good."""
        return NUDGE * self.strides * self.rng.choice([-1, 1], len(self.strides))

    def _nudged(self, points: NDArray, nudges: NDArray) -> list[NDArray]:
        """The states and the controls of each point with each of its numbers nudged in turn."""
        width = points.shape[1]
        nudged = points.repeat(width, axis=0)
        nudged.reshape(len(points), -1)[:, :: width + 1] += nudges
        self.work += nudged.size
        return np.hsplit(nudged, [self._size])


def resampled(script: NDArray, moves: int) -> NDArray:
    """The same controls, stretched or squeezed to so many `moves`."""
    return script[((np.arange(moves) + 0.5) * len(script) / moves).astype(int)]


def _finite(values: NDArray) -> NDArray:
    return np.where(np.isfinite(values), values, 0)


class Route(NamedTuple):
    """Where and when N drafts must go, for a while, in order to leave a local minimum."""

    schedules: NDArray
    """(N, V): when each of the shortfall's visits is due."""
    waypoints: NDArray
    pulls: NDArray
    """(N, M, S) each: the state before each move, and the weight of each number's square distance from it."""


class Loss(NamedTuple):
    """What the local search lowers. A condition's *miss* is how far its robustness lies below its floor.

    The loss is half the squares of the misses and of the distances from a route, plus the weighted cost.
    """

    shortfall: Shortfall
    floors: NDArray
    """(C,): the robustness that each condition must have."""
    units: NDArray
    """(C,): the unit in which each condition's miss is measured."""
    slack: float
    """In those units, how far above its floor each condition aims. Without it, a descent only approaches."""
    cost_weight: float = 0.0
    softness: float = 0.0
    """In those units, how far the corner of a miss is rounded off, so that a step feels a limit coming."""
    route: Route | None = None

    def take(self, rows: NDArray) -> Loss:
        """The same for some of the drafts."""
        return self._replace(route=Route(*(column[rows] for column in self.route))) if self.route else self

    def of(self, drafts: Drafts) -> NDArray:
        """(N,): the loss of each draft."""
        squares = self.shortfall.total(np.square(self.misses(drafts)), drafts.lengths, self._schedules)
        if route := self.route:
            squares += (route.pulls * np.square(drafts.states[:, :-1] - route.waypoints)).sum(axis=(1, 2))
        sound = np.isfinite(drafts.costs)
        losses = squares / 2 + self.cost_weight * np.where(sound, drafts.costs, 0)
        return np.where(sound, losses, 2 * HOPELESS)

    def is_kept(self, drafts: Drafts) -> NDArray:
        """(N,): whether each is above the floors."""
        return Loss(self.shortfall, self.floors, self.units, 0).of(drafts) == 0

    def misses(self, drafts: Drafts) -> NDArray:
        """(N, T, C). A condition that is NaN misses by much, and one without a floor by nothing."""
        misses = (self.floors - drafts.conditions) / self.units + self.slack
        if self.softness:
            misses = (misses.clip(-1e3) + np.hypot(misses.clip(-1e3), 2 * self.softness)) / 2
        return np.fmin(np.maximum(misses, 0), np.where(self.floors > -np.inf, 1e3, 0))

    def counted(self, drafts: Drafts) -> tuple[NDArray, NDArray]:
        """(N, M, C) each: the misses after each move, and how often the loss counts those that are not 0."""
        misses, moves = self.misses(drafts), drafts.controls.shape[1]
        counts = self.shortfall.counts(np.square(misses), drafts.lengths, self._schedules)
        return misses[:, -moves:], (counts * (misses > 0))[:, -moves:]

    def blame(self, drafts: Drafts) -> NDArray:
        """(N, M, C): the part of the shortfall that is due to each condition after each move."""
        misses, counts = self.counted(drafts)
        return counts * np.square(misses)

    @property
    def _schedules(self) -> NDArray | None:
        return self.route.schedules if self.route else None
