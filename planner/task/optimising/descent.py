"""Descent to the nearest minimum of a loss: by iterative LQR, or by random edits where controls are whole.

Each step of iterative LQR (iLQR) is a Gauss-Newton step on a linear model of the whole plan. A Riccati
recursion solves it from the last move back, within the controls' bounds. Z is S + D, as in `drafts`.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.compiled import compiled, inlined
from planner.task.optimising.drafts import Drafter, Drafts, Loss
from planner.task.optimising.leaps import edits

STEP_SIZES = np.array([1, 0.5, 0.2, 0.05])
DAMPING = 0.1
"""At first, the weight of a step's mean square beside the loss. It then follows how well the steps do."""
MOST_STEPS = 40
PROGRESS, PATIENCE = 0.03, 3
"""A descent ends after this many steps in a row that each lower the loss by less than that share."""
BOUND_SWEEPS = 8
"""The passes of the coordinate descent that finds which controls end up on a bound."""


def descend(
    drafter: Drafter, drafts: Drafts, loss: Loss, steps: int = MOST_STEPS, until_kept: bool = False
) -> Drafts:
    """Lower the loss of each draft by itself. With `until_kept`, all stop once any is above the floors."""
    drafts = drafts.take(np.arange(len(drafts.moves)))  # a copy, to change in place
    values = loss.of(drafts)
    # With a cost, the loss is small and most of it cannot be removed, so smaller gains count as progress.
    progress, scales = (PROGRESS / 50, np.abs(values) + 1e-12) if loss.cost_weight else (PROGRESS, 1)
    stalls, dampings = np.zeros(len(values), int), np.full(len(values), DAMPING) * np.minimum(scales, 1)
    for _ in range(steps):
        rows = np.flatnonzero((stalls < PATIENCE) & (values != 0))
        if not len(rows) or (until_kept and loss.is_kept(drafts).any()):
            break
        going = drafter, drafts.take(rows), loss.take(rows)
        is_continuous = drafter.world.mechanics.space.is_continuous
        tried = _newton_steps(*going, dampings[rows]) if is_continuous else edits(*going)
        each = len(tried.moves) // len(rows)
        outcomes = loss.take(rows.repeat(each)).of(tried).reshape(-1, each)
        best, least = outcomes.argmin(axis=1), outcomes.min(axis=1)
        better = least <= values[rows]
        stalls[rows] = (stalls[rows] + 1) * (values[rows] - least < progress * np.abs(values[rows]))
        # Damp less after a full step, more after a short one, and much more after one that failed.
        dampings[rows] *= np.where(better, np.where(best == 0, 0.25, np.minimum(best, 4) ** 2), 32)
        winners = tried.take((np.arange(len(rows)) * each + best)[better])
        for column, new in zip((*drafts, values), (*winners, least[better]), strict=True):
            column[rows[better]] = new
    return drafts


def tracking_gains(drafter: Drafter, draft: Drafts) -> NDArray:
    """The feedback (M, D, S) of an LQR that holds the states to a draft of continuous controls."""
    curvatures = np.tile(1 / drafter.strides**2, (*draft.made.shape, 1))
    room = np.full(draft.controls.shape, np.inf)
    nothing = Residuals.none(draft.states.shape[2])
    return best_step(drafter.jacobians(draft), 0 * curvatures, curvatures, nothing, (-room, room))[1][0]


def _newton_steps(drafter: Drafter, drafts: Drafts, loss: Loss, dampings: NDArray) -> Drafts:
    """Each of the `STEP_SIZES` from each draft, in order, with feedback to stay near the linear model."""
    space, size, (count, moves) = drafter.world.mechanics.space, drafts.states.shape[2], drafts.made.shape
    no_slopes = np.zeros((2, count, moves, size + space.axes))
    gradients, curvatures = loss.cost_weight * drafter.cost_slopes(drafts) if loss.cost_weight else no_slopes
    curvatures[..., size:] += dampings[:, np.newaxis, np.newaxis] / (moves * space.reach**2)
    if route := loss.route:
        gradients[..., :size] += route.pulls * (drafts.states[:, :-1] - route.waypoints)
        curvatures[..., :size] += route.pulls
    room = space.low - drafts.controls, space.high - drafts.controls
    model = drafter.jacobians(drafts), gradients, curvatures, _residuals(drafter, drafts, loss), room
    steps, gains = map(np.nan_to_num, best_step(*model))
    scripts = drafts.controls[:, np.newaxis] + STEP_SIZES[:, np.newaxis, np.newaxis] * steps[:, np.newaxis]
    limits = drafts.moves.repeat(len(STEP_SIZES))
    return drafter.play(scripts.reshape(-1, *steps.shape[1:]), limits, (drafts.states, gains))


def _residuals(drafter: Drafter, drafts: Drafts, loss: Loss) -> Residuals:
    """The misses that count, with their slopes. Signals are nudged only at the samples that have any."""
    misses, counts = loss.counted(drafts)
    rows, moves = np.nonzero(counts.any(axis=2))
    if not len(rows):
        return Residuals.none(drafts.states.shape[2])
    here = drafts.conditions[rows, moves - counts.shape[1]]
    firsts, seconds = drafter.condition_slopes(drafts.states[rows, moves + 1], here)
    which, conditions = terms = np.nonzero(counts[rows, moves])
    # `pace` is the slope of a rounded miss, and `firmness` the second derivative of half its square.
    missed, counted = misses[rows, moves][terms], counts[rows, moves][terms]
    pace = 1 / (1 + np.square(loss.softness / missed))
    weights = np.sqrt(counted * (firmness := pace**2 * (3 - 2 * pace)))
    values, scales = weights * missed * pace / firmness, -(weights / loss.units[conditions])[:, np.newaxis]
    slopes = scales * firsts[terms]
    # To its slope, a distance is flat sideways, so a step would swing wide. A kink must not stop all steps.
    bends = values[:, np.newaxis] * scales * seconds[terms]
    bends = bends.clip(0, 4 * np.square(slopes).sum(axis=1, keepdims=True))
    return Residuals(rows[which], moves[which], values, slopes, bends)


class Residuals(NamedTuple):
    """K terms of the loss, each half the square of `value + slopes @ change`, for the change in one state."""

    rows: NDArray
    moves: NDArray
    """(K,) each, in rising order: the plan, and the move that leads to the state."""
    values: NDArray
    """(K,)"""
    slopes: NDArray
    bends: NDArray
    """(K, S) each. These are added to the diagonal of the term's Hessian."""

    @classmethod
    def none(cls, size: int) -> Residuals:
        return cls(np.zeros(0, int), np.zeros(0, int), np.zeros(0), np.zeros((0, size)), np.zeros((0, size)))


def best_step(
    jacobians: NDArray,
    gradients: NDArray,
    curvatures: NDArray,
    residuals: Residuals,
    room: tuple[NDArray, NDArray],
) -> tuple[NDArray, NDArray]:
    """The changes (N, M, D) to the controls of N plans, and their gains (N, M, D, S) on changes of state.

    `jacobians` (N, M, Z, S) say how each next state depends on its point. Besides the `residuals`, the
    loss has `gradients` and diagonal `curvatures` (N, M, Z), which must be positive for the controls.
    `room` is the least and the most (N, M, D) by which each control may change.
    """
    count, moves, width, size = jacobians.shape
    steps, gains = np.zeros((count, moves, width - size)), np.zeros((count, moves, width - size, size))
    scratch = np.empty((3, width + 1, width + 1))
    _sweep_back(jacobians, gradients, curvatures, *residuals, *room, *scratch, steps, gains)
    return steps, gains


@compiled
def _sweep_back(
    jacobians: NDArray,
    gradients: NDArray,
    curvatures: NDArray,
    rows: NDArray,
    leading: NDArray,
    values: NDArray,
    slopes: NDArray,
    bends: NDArray,
    least: NDArray,
    most: NDArray,
    model: NDArray,
    product: NDArray,
    ahead: NDArray,
    steps: NDArray,
    gains: NDArray,
) -> None:
    """`model` is the quadratic loss from a move on: its Hessian (Z, Z), and its gradient in column Z."""
    count, moves, width, size = jacobians.shape
    term = len(rows) - 1
    for row in range(count - 1, -1, -1):
        _clear(model)
        for move in range(moves - 1, -1, -1):
            while term >= 0 and rows[term] == row and leading[term] == move:
                for i in range(size):
                    model[i, i] += bends[term, i]
                    if slopes[term, i] != 0:
                        _add(model[i], slopes[term, i], slopes[term], size)
                        model[i, width] += slopes[term, i] * values[term]
                term -= 1
            _pull_back(model, jacobians[row, move], product, ahead)
            for i in range(width):
                model[i, i] += curvatures[row, move, i]
                model[i, width] += gradients[row, move, i]
            _minimise(model, size, least[row, move], most[row, move], steps[row, move], gains[row, move])


@inlined
def _pull_back(model: NDArray, jacobian: NDArray, product: NDArray, ahead: NDArray) -> None:
    """Turn a `model` of the next state into one of this move's point. Most Jacobians are sparse."""
    width, size = jacobian.shape
    _clear(product)
    for i in range(width):
        for k in range(size):
            if jacobian[i, k] != 0:
                _add(product[i], jacobian[i, k], model[k], size)
                product[i, width] += jacobian[i, k] * model[k, width]
    for k in range(size):
        for i in range(width):
            ahead[k, i] = product[i, k]
    _clear(model)
    for i in range(width):
        model[i, width] = product[i, width]
        for k in range(size):
            if jacobian[i, k] != 0:
                _add(model[i], jacobian[i, k], ahead[k], width)
    for i in range(width):  # or rounding would make it less symmetric at each move
        for k in range(i):
            model[i, k] = model[k, i]


@inlined
def _minimise(model: NDArray, size: int, least: NDArray, most: NDArray, step: NDArray, gain: NDArray) -> None:
    """Minimise the `model` over the control, which leaves it a model of the state alone."""
    axes = len(step)
    width = size + axes
    for _ in range(BOUND_SWEEPS):
        for axis in range(axes):
            pivot = size + axis
            wanted = step[axis] - model[pivot, width] / model[pivot, pivot]
            bounded = min(max(wanted, least[axis]), most[axis])
            for i in range(width):
                model[i, width] += model[pivot, i] * (bounded - step[axis])
            step[axis] = bounded
    # The controls that are not on a bound are then solved for exactly, by Gauss-Jordan elimination.
    for axis in range(axes):
        pivot = size + axis
        if least[axis] < step[axis] < most[axis]:
            for i in range(width):
                if i != pivot and model[i, pivot] != 0:
                    _add(model[i], -model[i, pivot] / model[pivot, pivot], model[pivot], width + 1)
    for axis in range(axes):
        pivot = size + axis
        if least[axis] < step[axis] < most[axis]:
            step[axis] -= model[pivot, width] / model[pivot, pivot]
            for i in range(size):
                gain[axis, i] = -model[pivot, i] / model[pivot, pivot]


@inlined
def _add(row: NDArray, factor: float, other: NDArray, count: int) -> None:
    for i in range(count):
        row[i] += factor * other[i]


@inlined
def _clear(matrix: NDArray) -> None:
    for i in range(matrix.shape[0]):
        for k in range(matrix.shape[1]):
            matrix[i, k] = 0
