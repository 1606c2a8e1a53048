"""Where pilots fly: a table of how strange each place is, for each track and each stage of a flight.

Strangeness is the logarithm of how much less pilots use a place than their favourite place for
the same stage and track, scaled to 0..1. So it is near 0 all along the pilots' usual pattern, and
cutting a corner does not pay.
"""

import numpy as np
from numpy.typing import NDArray

from models.compiled import compiled, inlined
from planner.flight import signals as sig
from planner.flight import state as s

ARRIVAL_STAGES, DEPARTURE_STAGES = 4, 2
CELL_KM, CELLS = 0.2, 48
LEVEL_KM, LEVELS = 0.06, 9
DIRECTIONS = 12
SHAPE = (ARRIVAL_STAGES + DEPARTURE_STAGES, CELLS, CELLS, LEVELS, DIRECTIONS)

CENTRE_U_KM = 0.7
REACH_KM = 4.4
"""Recordings end near here, so a point further out is judged where its bearing crosses this circle."""
_FIXED_BELOW_KM = 0.1
_LOG_RANGE = 6.0  # a place used e^6 times less is as strange as any
_BLUR_CELLS = (1.0, 1.0, 0.7, 0.6)
_RARE_DIRECTION = 0.05  # of the commonest; even the favourite place for a rarer track counts as strange


def fit_habits(states: NDArray) -> NDArray[np.uint8]:
    """The table of strangeness, in 255ths, for the states (N, S) of recorded flights."""
    signals = sig.signals_now(states)
    near = np.hypot(signals[:, sig.U] - CENTRE_U_KM, signals[:, sig.V]) <= REACH_KM
    density = np.zeros(SHAPE)
    _count(states[near], signals[near], density)
    for axis, sigma in enumerate(_BLUR_CELLS, start=1):
        apart = np.abs(np.subtract.outer(*[np.arange(SHAPE[axis])] * 2))
        if axis == len(_BLUR_CELLS):  # tracks wrap round
            apart = np.minimum(apart, DIRECTIONS - apart)
        density = np.moveaxis(np.tensordot(np.exp(-0.5 * (apart / sigma) ** 2), density, (1, axis)), 0, axis)
    peaks = density.max(axis=(1, 2, 3), keepdims=True)
    peaks = np.maximum(peaks, _RARE_DIRECTION * peaks.max(axis=4, keepdims=True))
    share = np.maximum(density / np.maximum(peaks, 1e-9), np.exp(-_LOG_RANGE))
    return np.ascontiguousarray(np.round(-255 * np.log(share) / _LOG_RANGE), np.uint8)


@inlined
def strangeness(table: NDArray, state: NDArray, signals: NDArray) -> float:
    """How strange the place of one sample's `signals` is, from 0 to 1, in the stage that `state` is in."""
    return table[_cell(state, signals)] / 255


@inlined
def stage_of(state: NDArray) -> int:
    """What a flight must do next: 0 to 3 for the gate, final, base or downwind; 4 exit; 5 climb out."""
    stages, first = (ARRIVAL_STAGES, 0) if state[s.ARRIVING] else (DEPARTURE_STAGES, ARRIVAL_STAGES)
    return first + min(int(state[s.PATTERN_TO_DO]), stages - 1)


@inlined
def apparent_height(state: NDArray, height: float) -> float:
    """The height that an arrival would have in a standard pattern. The floor and the gate never move."""
    excess = state[s.PATTERN_EXCESS] * state[s.ARRIVING]
    climbed = (height - _FIXED_BELOW_KM) / (s.STANDARD_PATTERN_KM + excess - _FIXED_BELOW_KM)
    return height - excess * min(max(climbed, 0.0), 1.0)


@inlined
def apparent_u(state: NDArray, u: float) -> float:
    """The `u` that a departure would have on a standard runway: the middle of a longer one is cut out."""
    return u - min(max(u - s.STANDARD_RUNWAY_KM / 2, 0.0), state[s.RUNWAY_EXCESS] * (1 - state[s.ARRIVING]))


@compiled
def _count(states: NDArray, signals: NDArray, counts: NDArray) -> None:
    for row in range(len(states)):
        counts[_cell(states[row], signals[row])] += 1


@inlined
def _cell(state: NDArray, signals: NDArray) -> tuple[int, int, int, int, int]:
    u, v = apparent_u(state, signals[sig.U]) - CENTRE_U_KM, signals[sig.V]
    scale = REACH_KM / max(np.sqrt(u * u + v * v), REACH_KM) / CELL_KM
    return (
        stage_of(state),
        int(u * scale + CELLS / 2 + 0.5),
        int(v * scale + CELLS / 2 + 0.5),
        min(int(apparent_height(state, signals[sig.HEIGHT]) / LEVEL_KM + 0.5), LEVELS - 1),
        int((signals[sig.TRACK] + 360) * DIRECTIONS / 360 + 0.5) % DIRECTIONS,
    )
