"""A user's own class, with a default for each optional member, and the scales that random play shows."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from planner.task.actions import ActionSpace

TRIAL_EPISODES, TRIAL_MOVES = 64, 256


class Mechanics:
    """How a user's task moves, without its rules. States are the user's own, and actions are controls.

    docs/own.md lists the members of the `problem`.
    """

    def __init__(self, problem: Any) -> None:
        self.problem, self.space = problem, ActionSpace.of(problem.actions)
        self.max_moves, self.dt = int(problem.max_moves), float(getattr(problem, "dt", 1))
        self.noises: int = getattr(problem, "noises", 0)
        self.goal: str | None = getattr(problem, "goal", None)
        self.has_cost, self.has_policy, self.has_legal = (
            callable(getattr(problem, name, None)) for name in ("cost", "policy", "legal")
        )
        self.signals = tuple(problem.signals(np.asarray(problem.starts(1, np.random.default_rng(0))[0])))
        """The names of the signals."""

    def step(self, states: NDArray, controls: NDArray, noise: NDArray | None = None) -> NDArray:
        """The next states. Without any `noise` (batch, noises), a task that takes it is given zeros."""
        chance = [np.zeros((len(states), self.noises)) if noise is None else noise] if self.noises else []
        return np.asarray(self.problem.step(states, self.space.as_actions(controls), *chance))

    def samples(self, states: NDArray) -> NDArray:
        """The signals (batch, signals) of `states`."""
        signals, samples = self.problem.signals(states), np.empty((len(states), len(self.signals)))
        for column, name in enumerate(self.signals):
            samples[:, column] = signals[name]
        return samples

    def costs(self, states: NDArray, controls: NDArray) -> NDArray:
        """(batch,): the cost of each move, which is 0 for a task without one."""
        if not self.has_cost:
            return np.zeros(len(states))
        return np.asarray(self.problem.cost(states, self.space.as_actions(controls)), float)

    def legal(self, states: NDArray) -> NDArray | None:
        return np.asarray(self.problem.legal(states), bool) if self.has_legal else None

    def nearest_legal(self, states: NDArray, controls: NDArray) -> tuple[NDArray, NDArray]:
        """The legal controls that are nearest to these, and whether a state has none."""
        if (legal := self.legal(states)) is None:
            return controls, np.zeros(len(states), bool)
        gaps = np.where(legal, np.abs(controls - self.space.menu.T), np.inf)
        return self.space.menu[gaps.argmin(axis=1)], legal.sum(axis=1) == 0

    def policy(self, states: NDArray) -> NDArray:
        """The controls (batch, D) of the task's own policy, or idle ones."""
        if not self.has_policy:
            return np.tile(self.space.idle, (len(states), 1))
        return self.space.as_controls(self.problem.policy(states))


class Survey:
    """The scales of a task, from episodes of random actions that are each held for a while."""

    def __init__(self, mechanics: Mechanics) -> None:
        rng, space = np.random.default_rng(0), mechanics.space
        states = np.asarray(mechanics.problem.starts(TRIAL_EPISODES, rng)[0])
        self.dtype, size = states.dtype, states.shape[1]
        seen, changes, costs = [np.hstack([states, mechanics.samples(states)])], [], [np.zeros(0)]
        # A vector is drawn as it is. Otherwise each action has a liking, and the best legal one is taken.
        draw = space.draw if space.is_vector else lambda count, rng: rng.random((count, len(space.menu)))
        before, drawn = seen[0], draw(len(states), rng)
        for _ in range(min(mechanics.max_moves, TRIAL_MOVES)):
            fickle = rng.random(len(states)) < 0.25
            drawn[fickle] = draw(fickle.sum(), rng)
            legal = mechanics.legal(states)
            if legal is not None:
                free = legal.any(axis=1)
                states, before, drawn, legal = states[free], before[free], drawn[free], legal[free]
            if not len(states):
                break
            likings = drawn if legal is None else drawn + legal
            controls = drawn if space.is_vector else space.menu[likings.argmax(axis=1)]
            costs.append(mechanics.costs(states, controls))
            states = mechanics.step(states, controls, rng.standard_normal((len(states), mechanics.noises)))
            seen.append(np.hstack([states, mechanics.samples(states)]))
            changes.append(np.abs(seen[-1] - before))
            before = seen[-1]
        strides = np.array([typical(column) for column in np.concatenate([0 * seen[0], *changes]).T])
        self.strides = strides[:size]
        """(S,): about how much a move changes each number of a state, when it does."""
        self.rates = dict(zip(mechanics.signals, strides[size:].tolist(), strict=True))
        """The same for each signal."""
        self.states, self.samples = np.hsplit(np.concatenate(seen), [size])
        """(N, S) and (N, signals): all the states that were met, and their signals."""
        self.bounds = np.array([np.nanmin(self.states, axis=0), np.nanmax(self.states, axis=0)])
        paid = np.concatenate(costs)
        self.least_cost = float(paid[np.isfinite(paid)].min(initial=0))
        """The least that a move cost, or 0 if no cost was negative."""
        self.usual_cost = typical(paid - self.least_cost)
        """How much more than that a move may well cost."""
        self.dtype = np.result_type(self.dtype, states.dtype)  # whole starts may lead to fractions
        first_moves = np.concatenate(seen[:4]).astype(np.float32)
        self.fingerprint = hashlib.sha256(first_moves.tobytes()).hexdigest()[:16]
        """A hash that shows if the task has changed. It takes few moves, before rounding errors grow."""


def typical(sizes: NDArray, quantile: float = 0.75) -> float:
    """A quantile of the `sizes` that are positive and finite, or 1 if none is."""
    sizes = sizes[(sizes > 0) & np.isfinite(sizes)]
    return float(np.quantile(sizes, quantile)) if len(sizes) else 1.0
