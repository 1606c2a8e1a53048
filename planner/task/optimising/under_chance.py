"""Two ways to plan for a task that takes chance. Both use draws of their own, never those that will come.

Where the states are few, `best_choices` values them all by dynamic programming. Each state tries each action
under many draws. Equal results merge, which makes a layered graph, and expected returns are backed up
through that from the last move.

Otherwise `best_tracker` makes plans with several margins, gives each a feedback that holds the states to it,
and tries them under many draws. The one that does best is followed for as long as the states stay near it.
"""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy  # its parts load when first used, so a run of flights does not wait for them
from numpy.typing import NDArray

from planner.task.optimising.descent import tracking_gains
from planner.task.optimising.drafts import Drafter
from planner.task.optimising.improving import Improver
from planner.task.own import OwnWorld
from planner.task.planning.plan import Plan
from planner.task.planning.planner import Reasoning

MOST_PAIRS = 8192
"""The most pairs of a state and an action that one layer of the graph may have."""
LAYER_ROWS, FEWEST_DRAWS, MOST_DRAWS = 2**13, 16, 256
"""Each pair gets as many draws as make about so many rows in its layer, within these limits."""
FARTHEST = 512
"""The most layers that the graph may have."""
THIN = 0.5
"""The worth of an episode that keeps the rules, but not by the margin."""

TRIALS = 128
"""The number of episodes by which a tracker is judged."""
SHARES = 0.5, 0.75
"""Besides the plan with the widest margin, plans with these shares of that margin are tried."""
LOOK_AHEAD, MOST_OPTIONS = 4, 32
"""Where controls are whole numbers, a tracker looks so many moves ahead after each of so many options."""
UNFINISHED = 0.99
"""The worth of a trial in which the plan ran out short of the goal, with the time to make another."""

Choices = dict[int, int]
"""The best choice from the menu in each state that has any hope, by the state's `OwnWorld.keys`."""


class _Layer(NamedTuple):
    """The n states that so many moves may lead to, and the P pairs of one of them and a choice."""

    keys: NDArray
    """(n,)"""
    settled: NDArray
    """(P,): the expected return from the draws that end the episode."""
    onward: scipy.sparse.csr_array
    """(P, states of the next layer): the probability of each, times the move's discount."""


def best_choices(world: OwnWorld, start: NDArray) -> Choices:
    """The choices from `start` (S,) on, or none if the states are too many. Equal starts share the work."""
    return _best_choices(world, start.tobytes())


@lru_cache(32)
def _best_choices(world: OwnWorld, start: bytes) -> Choices:
    states, rng = np.frombuffer(start).copy()[np.newaxis], np.random.default_rng(0)
    open_rules, menu = world.margins(states)[0] >= 0, len(world.mechanics.space.menu)
    layers: list[_Layer] = []
    while len(states) and len(layers) < FARTHEST:
        if (count := len(states) * menu) > MOST_PAIRS:
            return {}
        draws, legal = int(np.clip(LAYER_ROWS // count, FEWEST_DRAWS, MOST_DRAWS)), world.legal(states)
        pairs = np.arange(count) if legal is None else np.flatnonzero(legal)
        if not len(pairs):
            break
        # Every pair meets the same draws, so that chance favours none of them.
        noise = np.tile(_even_draws(draws, world.mechanics.noises, rng), (len(pairs), 1))
        pairs = pairs.repeat(draws)
        before = states[pairs // menu]
        after, _, going = world.step(before, pairs % menu, noise)
        least = world.margins(after)[:, open_rules].min(axis=1, initial=np.inf)
        shares = (least >= 0) * world.discounts(before, after) / draws
        settled = np.bincount(pairs, shares * (going == 0) * np.where(least < world.margin, THIN, 1), count)
        on = np.flatnonzero(shares * going)
        _, firsts, alike = np.unique(world.keys(after[on]), return_index=True, return_inverse=True)
        if 2 * len(firsts) > len(pairs):  # the noise moves the state by degrees
            return {}
        onward = scipy.sparse.csr_array((shares[on], (pairs[on], alike)), (count, len(firsts)))
        layers.append(_Layer(world.keys(states), settled, onward))
        states = after[on[firsts]]
    # Beyond the farthest layer, a goal counts as missed and the rules count as kept.
    values = np.full(len(states), float(len(layers) == FARTHEST and not world.mechanics.goal))
    choices: Choices = {}
    for keys, settled, onward in reversed(layers):
        expected = (settled + onward @ values).reshape(-1, menu)
        values, best = expected.max(axis=1), expected.argmax(axis=1)
        choices.update(zip(keys[values > 0].tolist(), best[values > 0].tolist(), strict=True))
    return choices


def _even_draws(count: int, noises: int, rng: np.random.Generator) -> NDArray:
    """Standard normal numbers (count, noises) from a Latin hypercube, which is far more even than chance."""
    strata = rng.permuted(np.tile(np.arange(count), (noises, 1)), axis=1).T
    return scipy.special.ndtri((strata + rng.uniform(1e-9, 1, strata.shape)) / count)


class Tracker:
    """A plan, with feedback that steers back to the states that it foresaw. It is tried with `seed`."""

    def __init__(self, world: OwnWorld, plan: Plan, seed: int) -> None:
        self._world, self._mechanics, self.plan = world, world.mechanics, plan
        self._own, self.script = world.own(plan.states).astype(float), world.controls(plan.states[1:])
        self._gains = None
        if self._mechanics.space.is_continuous:
            drafter = Drafter(world, plan.states[:1], np.random.default_rng(0))
            self._gains = tracking_gains(drafter, drafter.draft(self.script))
        returns, distances = self._trials(np.random.default_rng([seed, 4]))
        self.value, self.failures = float(returns.mean()), float((returns == 0).mean())
        """The trials' mean return, with no thought of margins, and the share of them that failed."""
        self._allowed_distance = 1 + 1.5 * (distances * (returns > 0)).max(axis=1)
        """How far from the plan a state may be at each move. The trials that passed were well within it."""

    def moves_made(self, states: NDArray) -> int:
        """How many of the plan's moves `states` (batch, S) have made. It is the same for them all."""
        return int(self._world.moves(states)[0] - self._world.moves(self.plan.states)[0])

    def has_lost(self, state: NDArray) -> bool:
        """Whether `state` (1, S) is past the plan's end, or too far from it."""
        move = self.moves_made(state)
        if move >= len(self.script):
            return True
        return self._distances(self._world.own(state), move)[0] > self._allowed_distance[move]

    def controls(self, states: NDArray) -> NDArray:
        """(batch, D), for `states` (batch, S) that have all made equally many moves."""
        move, own = self.moves_made(states), self._world.own(states)
        if self._gains is None:
            return self._steered_back(own, move)
        corrections = ((own - self._own[move])[:, np.newaxis] * self._gains[move]).sum(axis=2)
        return self._mechanics.space.nearest(self.script[move] + corrections)

    def _steered_back(self, own: NDArray, move: int) -> NDArray:
        """For each state, the whole control after which the plan's next few moves stay nearest to it."""
        mechanics, space, planned = self._mechanics, self._mechanics.space, self.script[move]
        options = space.chosen(np.arange(len(space.menu)), planned)
        gaps = np.abs((options - planned) / space.reach).sum(axis=1)
        options = np.vstack([planned, options[gaps.argsort(kind="stable")[:MOST_OPTIONS]]])
        states = own.repeat(len(options), axis=0)
        firsts, _ = mechanics.nearest_legal(states, np.tile(options, (len(own), 1)))
        errors, rows, controls = np.zeros(len(states)), np.arange(len(states)), firsts
        for ahead in range(move + 1, min(move + LOOK_AHEAD, len(self.script)) + 1):
            states = mechanics.step(states, controls)
            errors[rows] += np.square(self._distances(states, ahead))
            going = np.isfinite(errors[rows])
            if going.any():
                going[going] = ~self._world.at_goal(states[going])
            if ahead == len(self.script) or not going.any():
                break
            rows, states = rows[going], states[going]
            controls, stuck = mechanics.nearest_legal(states, np.tile(self.script[ahead], (len(rows), 1)))
            errors[rows[stuck]] = np.inf
            rows, states, controls = rows[~stuck], states[~stuck], controls[~stuck]
            if not len(rows):
                break
        best = np.fmin(errors, np.inf).reshape(len(own), -1).argmin(axis=1)
        return firsts[np.arange(len(own)) * len(options) + best]

    def _distances(self, own: NDArray, move: int) -> NDArray:
        """(batch,): how far each is from the plan, in strides."""
        return np.linalg.norm((own - self._own[move]) / self._world.survey.strides, axis=1)

    def _trials(self, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
        """Follow the plan under chance. Gives the returns (TRIALS,), and the distances (M, TRIALS)."""
        world, states, rows = self._world, self.plan.states[[0] * TRIALS], np.arange(TRIALS)
        returns, distances = np.ones(TRIALS), np.zeros((len(self.script), TRIALS))
        for move in range(len(self.script)):
            distances[move, rows] = self._distances(world.own(states), move)
            noise = rng.standard_normal((TRIALS, self._mechanics.noises))[rows]
            after, _, going = world.step(states, self.controls(states), noise)
            kept, legal = (world.margins(after)[:, ~self.plan.broken] >= 0).all(axis=1), world.legal(after)
            kept &= True if legal is None else legal.any(axis=1) | (going == 0)
            returns[rows] *= kept * world.discounts(states, after)
            rows, states = rows[kept & (going > 0)], after[kept & (going > 0)]
            if not len(rows):
                break
        returns[rows] *= UNFINISHED
        return returns, distances


def best_tracker(world: OwnWorld, past: NDArray, plan: Plan, seed: int, effort: float) -> Reasoning[Tracker]:
    """The best tracker from the last of `past` (moves + 1, S). `plan` is the best plan without chance."""

    def tracker_with(margin: float, hint: NDArray) -> Reasoning[Tracker]:
        improver = Improver(world, past, seed, margin, effort / 4)
        yield from improver.improve(hint)
        return Tracker(world, improver.plan, seed)

    tried = [Tracker(world, plan, seed)]
    if tried[0].failures and not plan.penalty and world.wanted_margin < np.inf and len(world.rules) > 1:
        tried.append(widest := (yield from tracker_with(np.inf, tried[0].script)))
        for margin in np.multiply(SHARES, widest.plan.margins.min()):
            if world.margin < margin < np.inf:
                tried.append((yield from tracker_with(margin, widest.script)))
                if tried[-1].failures <= widest.failures:
                    break
    return max(tried, key=lambda each: each.value)
