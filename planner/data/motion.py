"""Speed and direction from recorded positions."""

from __future__ import annotations

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

HALF_WINDOW = 3
"""Samples each side. One-second differences are useless: ADS-B times jitter by most of a second."""


def ground_velocity(frame: NDArray, xy: NDArray) -> NDArray[np.float64]:
    """(T, 2) in m/s, along one aircraft's `frame` (T,) in seconds and `xy` (T, 2) in km."""
    now = np.arange(len(frame))
    before, after = np.maximum(now - HALF_WINDOW, 0), np.minimum(now + HALF_WINDOW, len(frame) - 1)
    seconds = np.maximum(frame[after] - frame[before], 1)
    return (xy[after] - xy[before]) * (1000 / seconds)[:, None]


def runs(mask: NDArray[np.bool_]) -> list[slice]:
    """Each unbroken stretch of true values."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return [slice(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]


def stretches(breaks: NDArray[np.bool_]) -> list[slice]:
    """The pieces of a sequence, where `breaks[i]` parts item i from item i + 1."""
    edges = [0, *(np.flatnonzero(breaks) + 1).tolist(), len(breaks) + 1]
    return [slice(start, stop) for start, stop in pairwise(edges)]
