"""Where in the pattern an aircraft is, as another pilot would judge it by eye.

`states` (batch, S) only say which runway is in use. Positions and velocities are (batch, ..., 3).
"""

import numpy as np
from numpy.typing import NDArray

from planner.flight import state as s

LINED_UP_KM = 0.3
"""An aircraft this near the centreline is lined up. It is as far as a climb-out may stray."""
PATTERN_REACH_KM, PATTERN_CEILING_KM = 4.5, 0.45
"""How far from the runway, and how high, the pattern reaches: a little beyond its widest and highest legs."""
OVER_RUNWAY_KM = 0.08  # an aircraft below this height over the runway counts as on it


def in_runway_frame(positions: NDArray, states: NDArray) -> tuple[NDArray, NDArray]:
    """`u` and `v` in km: along the runway from its threshold, and toward the pattern side."""
    along, across = _turned(positions, states)
    return along - _column(states, s.THRESHOLD_X, along) * _column(states, s.ALONG, along), across


def is_on_runway(positions: NDArray, runway_km: float) -> NDArray[np.bool_]:
    """Whether each position is on the runway, or just above it."""
    x, y, height = np.moveaxis(positions, -1, 0)
    return (x >= 0) & (x <= runway_km) & (np.abs(y) < LINED_UP_KM / 2) & (height < OVER_RUNWAY_KM)


def is_on_final(positions: NDArray, velocities: NDArray, states: NDArray) -> NDArray[np.bool_]:
    u, v = in_runway_frame(positions, states)
    low = positions[..., 2] < 0.8 * (s.STANDARD_PATTERN_KM + _column(states, s.PATTERN_EXCESS, u))
    along, across = _turned(velocities, states)
    return (u < 0) & (u > -PATTERN_REACH_KM) & low & (np.abs(v) < LINED_UP_KM) & (along >= np.abs(across))


def _turned(vectors: NDArray, states: NDArray) -> tuple[NDArray, NDArray]:
    """The parts of `vectors` along the runway, and toward the pattern side."""
    x, y = vectors[..., 0], vectors[..., 1]
    along = _column(states, s.ALONG, x)
    return x * along, y * along * _column(states, s.SIDE, x)


def _column(states: NDArray, column: int, like: NDArray) -> NDArray:
    """One column of `states`, shaped to broadcast against `like`."""
    return states[:, column].reshape(-1, *[1] * (like.ndim - 1))
