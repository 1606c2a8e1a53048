"""Where pilots fly: a table of how usual each position, height and track is at each stage of a flight."""

from __future__ import annotations

import numpy as np
from numba import njit
from numpy.typing import NDArray

from planner.flight import signals as sig
from planner.flight import state as s

ARRIVAL_STAGES, DEPARTURE_STAGES = 4, 2
CELL_KM, CELLS = 0.2, 48
LEVEL_KM, LEVELS = 0.06, 9
DIRECTIONS = 12
SHAPE = (ARRIVAL_STAGES + DEPARTURE_STAGES, CELLS, CELLS, LEVELS, DIRECTIONS)

CENTRE_U_KM = 0.7
REACH_KM = 4.6
"""Recordings end about here, so a point further out is judged where its bearing crosses this circle."""
_BLUR_CELLS = (1.0, 1.0, 0.7, 0.6)


def fit_habits(states: NDArray) -> NDArray[np.uint8]:
    """The table, from the states (N, S) of recorded flights.

    A cell holds the share of its stage's samples that lie in air less used than its own, out of 255.
    """
    counts = np.zeros(SHAPE)
    np.add.at(counts, tuple(_cells(states, sig.signals_now(states)).T), 1)
    density = counts
    for axis, sigma in enumerate(_BLUR_CELLS, start=1):
        apart = np.abs(np.subtract.outer(*[np.arange(SHAPE[axis])] * 2))
        apart = np.minimum(apart, DIRECTIONS - apart) if axis == len(_BLUR_CELLS) else apart
        density = np.moveaxis(np.tensordot(np.exp(-0.5 * (apart / sigma) ** 2), density, (1, axis)), 0, axis)
    table = np.zeros(SHAPE, np.uint8)
    for stage in np.flatnonzero(counts.sum(axis=(1, 2, 3, 4))):
        used = counts[stage] > 0
        at_samples = np.sort(np.repeat(density[stage][used], counts[stage][used].astype(int)))
        table[stage] = np.round(255 * np.searchsorted(at_samples, density[stage]) / len(at_samples))
    return table


@njit(cache=True)
def usualness(table: NDArray, states: NDArray, signals: NDArray) -> NDArray:
    """From 0 to 1 (batch,), at `signals` (batch, signals) in the stage that `states` are in."""
    cells, usual = _cells(states, signals), np.empty(len(states))
    for row in range(len(states)):
        stage, u, v, level, direction = cells[row]
        usual[row] = table[stage, u, v, level, direction] / 255
    return usual


@njit(cache=True)
def stage_of(state: NDArray) -> int:
    """0 to 3 for the gate, final, base or downwind to come; 4 and 5 for the exit or the climb-out."""
    stages, first = (ARRIVAL_STAGES, 0) if state[s.ARRIVING] else (DEPARTURE_STAGES, ARRIVAL_STAGES)
    return first + min(int(state[s.PATTERN_TO_DO]), stages - 1)


@njit(cache=True)
def _cells(states: NDArray, signals: NDArray) -> NDArray:
    cells = np.empty((len(states), len(SHAPE)), np.int64)
    for row in range(len(states)):
        u, v = signals[row, sig.U] - CENTRE_U_KM, signals[row, sig.V]
        scale = REACH_KM / max(np.sqrt(u * u + v * v), REACH_KM) / CELL_KM
        cells[row, 0] = stage_of(states[row])
        cells[row, 1], cells[row, 2] = int(u * scale + CELLS / 2 + 0.5), int(v * scale + CELLS / 2 + 0.5)
        cells[row, 3] = min(int(signals[row, sig.HEIGHT] / LEVEL_KM + 0.5), LEVELS - 1)
        cells[row, 4] = int((signals[row, sig.TRACK] + 360) * DIRECTIONS / 360 + 0.5) % DIRECTIONS
    return cells
