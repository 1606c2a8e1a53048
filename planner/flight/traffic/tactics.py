"""What a pilot can do about traffic, as edits of scripts (batch, M). Each gives (batch, edits, M)."""

from __future__ import annotations

from itertools import product
from math import ceil

import numpy as np
from numpy.typing import NDArray

from planner.flight.dynamics import Dynamics
from planner.flight.legs import is_downwind
from planner.flight.traffic.prospects import SLOWLY, Paths
from planner.task.planning.plan import POLICY

SLOWINGS_S = (0, 50, 150)
EXTENSIONS_S = (0, 20, 30, 40, 50)
EVASIONS_S = (10, 20, 40, 70)
"""The last is a whole circle."""


def courtesies(dynamics: Dynamics, scripts: NDArray, states: NDArray, paths: Paths) -> NDArray:
    """Slow down, extend the downwind, or both."""
    slowings, extensions = _moves(dynamics, list(product(SLOWINGS_S, EXTENSIONS_S))[1:]).T[..., np.newaxis]
    moves = np.arange(scripts.shape[1])
    after_turn = moves - _base_turns(dynamics, states, paths)[:, np.newaxis, np.newaxis]
    extends = (after_turn >= 0) & (after_turn < extensions)
    edited = np.where(extends, dynamics.repertoire.onward, scripts[:, np.newaxis])
    slowed = np.append(dynamics.repertoire.slowed, [SLOWLY, SLOWLY])
    return np.where(moves < slowings, slowed[edited], edited)


def evasions(dynamics: Dynamics, scripts: NDArray, states: NDArray, paths: Paths) -> NDArray:
    """Hold one manoeuvre for a while: turn aside, circle, climb, descend, hurry or go around."""
    held = product(dynamics.repertoire.evasions, _moves(dynamics, EVASIONS_S))
    actions, holds = np.array([*held, *product(dynamics.repertoire.changes, [1])]).T
    lasts = np.arange(scripts.shape[1]) < holds[:, np.newaxis]
    return np.where(lasts, actions[:, np.newaxis], scripts[:, np.newaxis])


def easings(scripts: NDArray) -> NDArray:
    """As they are, without the last manoeuvre, and slow for half as long."""
    last = scripts.shape[1] - 1 - (scripts[:, ::-1] >= 0).argmax(axis=1)
    eased, slow = scripts.copy(), scripts == SLOWLY
    eased[np.arange(len(scripts)), last] = POLICY
    sooner = np.where(slow & (2 * slow.cumsum(axis=1) > slow.sum(axis=1, keepdims=True)), POLICY, scripts)
    return np.stack([scripts, eased, sooner], axis=1)


def _moves(dynamics: Dynamics, seconds: object) -> NDArray:
    return np.vectorize(ceil)(np.array(seconds) / dynamics.seconds)


def _base_turns(dynamics: Dynamics, states: NDArray, paths: Paths) -> NDArray:
    """(batch,): the last move that begins on a downwind heading; or one beyond all, if there is none."""
    positions, seconds = paths.positions, paths.seconds[:, np.newaxis]
    starts = np.arange(0, seconds.max(), dynamics.seconds)
    samples = paths.now[:, np.newaxis] + np.minimum(starts, seconds - 1)
    here, there = (positions[np.arange(len(states))[:, np.newaxis], samples + step] for step in (0, 1))
    downwind = is_downwind(here, there - here, states)
    return np.where(downwind.any(axis=1), len(starts) - 1 - downwind[:, ::-1].argmax(axis=1), 10**4)
