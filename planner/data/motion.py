"""What recorded positions say about speed and place, and how to cut a track where that changes."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from planner.flight.airport import Airport

AIRFIELD_KM = 0.45
"""Nothing taxis farther than this from the runway."""
HALF_WINDOW = 3
"""A velocity is taken over this many samples each side, as ADS-B times jitter by most of a second."""


def ground_velocity(frame: NDArray, xy: NDArray) -> NDArray[np.float64]:
    """One aircraft's velocity (T, 2) in m/s, from its `frame` (T,) in seconds and `xy` (T, 2) in km."""
    now = np.arange(len(frame))
    before, after = np.maximum(now - HALF_WINDOW, 0), np.minimum(now + HALF_WINDOW, len(frame) - 1)
    seconds = np.maximum(frame[after] - frame[before], 1)
    return (xy[after] - xy[before]) * (1000 / seconds)[:, None]


def smoothed(values: NDArray, sigma: float) -> NDArray:
    """`values` (T,) under a Gaussian of `sigma` samples. A steady trend stays as it is, even at the ends."""
    reach = int(3 * sigma)
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    return np.convolve(np.pad(values, reach, "reflect", reflect_type="odd"), kernel / kernel.sum(), "valid")


def on_the_airfield(x: NDArray, y: NDArray, airport: Airport) -> NDArray[np.bool_]:
    return (np.abs(y) < AIRFIELD_KM) & (x > -AIRFIELD_KM) & (x < airport.runway_km + AIRFIELD_KM)


def runs(mask: NDArray[np.bool_]) -> list[slice]:
    """Each unbroken stretch of true values."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return [slice(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]


def stretches(breaks: NDArray[np.bool_]) -> list[slice]:
    """The pieces of a sequence, where `breaks[i]` parts item i from item i + 1."""
    edges = [0, *(np.flatnonzero(breaks) + 1).tolist(), len(breaks) + 1]
    return [slice(start, stop) for start, stop in pairwise(edges)]
