"""Fly one primitive from each of a batch of states."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.compiled import compiled
from planner.flight import state as s
from planner.flight.airport import RING_KM
from planner.flight.primitives import Primitives
from planner.flight.state import LATELY_S, LONGEST_FLIGHT_S, Outcome

TRACK_SPAN_S = 3
"""A track is the direction of the ground covered in this time."""
_NO_DRIFT = np.zeros((0, 0, 2))


class Stretch(NamedTuple):
    """A piece of each flight's path."""

    positions: NDArray
    """(batch, T, 3) float32: x, y and height in km, a sample a second."""
    first: NDArray
    """(batch,): the first sample that the rules have not seen. Earlier ones only serve its track."""
    counts: NDArray
    """(batch,): the samples from `first` on that are flown."""


def fly(
    states: NDArray, actions: NDArray, primitives: Primitives, drift: NDArray | None = None
) -> tuple[Stretch, NDArray]:
    """Where `actions` lead, cut short at the ground, the ring or the time limit, and that Outcome.

    `drift` (batch, seconds, 2) is how far gusts have carried each flight by the end of each second, in km.
    """
    drift = _NO_DRIFT if drift is None else np.ascontiguousarray(drift, np.float64)
    positions = np.zeros((len(states), TRACK_SPAN_S + primitives.seconds, 3), np.float32)
    first, counts, outcomes = np.zeros((3, len(states)), np.int64)
    _fly(states, actions, primitives.offsets, drift, positions, first, counts, outcomes)
    return Stretch(positions, first, counts), outcomes


def move(states: NDArray, stretch: Stretch, rates: NDArray) -> NDArray:
    """Copies of `states` at the end of their stretch, which they flew at `rates` (batch, 3)."""
    states = states.copy()
    _move(states, *stretch, rates)
    return states


@compiled
def _fly(
    states: NDArray,
    actions: NDArray,
    offsets: NDArray,
    drift: NDArray,
    positions: NDArray,
    first: NDArray,
    counts: NDArray,
    outcomes: NDArray,
) -> None:
    seconds = offsets.shape[1]
    for row in range(len(states)):
        state, path, offset = states[row], positions[row], offsets[actions[row]]
        at = 0
        if state[s.ELAPSED] > 0:
            path[0, 0], path[0, 1] = state[s.X_2], state[s.Y_2]
            path[1, 0], path[1, 1] = state[s.X_1], state[s.Y_1]
            at, first[row] = 2, TRACK_SPAN_S
        path[at, 0], path[at, 1], path[at, 2] = state[s.X], state[s.Y], state[s.HEIGHT]
        heading = np.radians(np.float64(state[s.HEADING]))
        cos, sin = np.cos(heading), np.sin(heading)
        for second in range(seconds):
            at += 1
            ahead, left, blown = offset[second, 0], offset[second, 1] * state[s.SIDE], (second + 1) / 1000
            gust_x, gust_y = (drift[row, second, 0], drift[row, second, 1]) if len(drift) else (0.0, 0.0)
            path[at, 0] = state[s.X] + cos * ahead - sin * left + state[s.WIND_X] * blown + gust_x
            path[at, 1] = state[s.Y] + sin * ahead + cos * left + state[s.WIND_Y] * blown + gust_y
            path[at, 2] = max(state[s.HEIGHT] + offset[second, 2], 0.0)
            x, y = np.float64(path[at, 0]), np.float64(path[at, 1])
            if path[at, 2] == 0 and state[s.HEIGHT] > 0:
                outcomes[row] = Outcome.GROUND.value
            elif x * x + y * y >= RING_KM**2:
                outcomes[row] = Outcome.LEFT.value
            elif state[s.ELAPSED] + second + 1 >= LONGEST_FLIGHT_S:
                outcomes[row] = Outcome.TIMEOUT.value
            if outcomes[row]:
                break
        counts[row] = at + 1 - first[row]


@compiled
def _move(states: NDArray, positions: NDArray, first: NDArray, counts: NDArray, rates: NDArray) -> None:
    for row in range(len(states)):
        state, path = states[row], positions[row]
        last = first[row] + counts[row] - 1
        seconds = last - max(first[row] - 1, 0)
        fading = np.exp(-seconds / LATELY_S)
        for axis in range(3):
            moved = path[last, axis] - state[s.X + axis]
            state[s.HEADWAY_X + axis] = state[s.HEADWAY_X + axis] * fading + moved
            state[s.X + axis] = path[last, axis]
        state[s.X_1], state[s.Y_1] = path[max(last - 1, 0), 0], path[max(last - 1, 0), 1]
        state[s.X_2], state[s.Y_2] = path[max(last - 2, 0), 0], path[max(last - 2, 0), 1]
        state[s.SPEED], state[s.TURN], state[s.CLIMB] = rates[row, 0], rates[row, 1], rates[row, 2]
        state[s.HEADING] = (state[s.HEADING] + rates[row, 1] * state[s.SIDE] * seconds) % 360
        state[s.ELAPSED] += seconds
