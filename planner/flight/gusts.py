"""Gusts: the ones that really blow, and what a planner may expect of them.

Each axis is white noise through two first-order lags. The slow one gives a gust its length, and the quick
one makes it smooth. The correlation falls to 1/e in their sum, 20 s.
"""

import cmath
import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

from planner.task.chance import Chance, NoiseSource, noise_from

SLOW_S, QUICK_S = 17.0, 3.0
_MEMORY_S = 200  # for how long one sample of the noise affects the gust


def chance_of(seconds: int) -> Chance:
    """The random numbers that `seconds` of gusts take. They begin early, so that the lags have settled."""
    return Chance(channels=2, steps=seconds + _MEMORY_S - 1, early=_MEMORY_S)


def draw_gusts(seed: int, seconds: int, deviation: float) -> NDArray[np.float32]:
    """(seconds, 2) in m/s, with this standard deviation on each axis from the first second on."""
    noise = noise_from(seed, 2, chance_of(seconds).steps)
    return (
        np.float32(deviation) * np.array([np.convolve(axis, _response(), "valid") for axis in noise], "f4").T
    )


class Gusts:
    """The gusts that one flight meets, from a seed or from noise that a search for failures has chosen.

    Chosen noise lies along the aircraft and across it, so that a gust from behind is the same numbers on
    any heading. It is turned into the airport's frame as the flight goes. Noise is alike in all directions,
    and no sample affects the heading that turns it, so these gusts are distributed just as a seed's are.
    """

    def __init__(self, source: NoiseSource, seconds: int, deviation: float) -> None:
        if isinstance(source, np.ndarray):
            along, across = deviation * noise_from(source, 2, chance_of(seconds).steps)
            self._unused, self._gusts = along + 1j * across, np.zeros((seconds, 2), np.float32)
        else:
            self._unused, self._gusts = np.empty(0, complex), draw_gusts(source, seconds, deviation)

    def blowing(self, first: int, seconds: int, heading: float) -> NDArray[np.float32]:
        """The gusts (seconds, 2) in m/s from second `first` on. `heading` is the aircraft's just before."""
        # The unused noise lines up with the end of the gusts. Each sample adds to the next `_MEMORY_S`.
        known = len(self._gusts) - len(self._unused)
        if known < first + seconds:
            count = first + seconds - known
            due, self._unused = self._unused[:count], self._unused[count:]
            added = np.convolve(due * cmath.rect(1, math.radians(heading)), _response())[max(-known, 0) :]
            later = self._gusts.view(np.complex64)[max(known, 0) :, 0][: len(added)]
            later += added[: len(later)]
        return self._gusts[first : first + seconds]

    def felt(self, seconds: int) -> NDArray[np.float32]:
        """The gusts (seconds, 2) that have blown since the flight began."""
        return self._gusts[:seconds].copy()


def drift_of(gusts: NDArray) -> NDArray:
    """How far `gusts` (batch, seconds, 2) have carried an aircraft by the end of each second, in km."""
    return np.ascontiguousarray(gusts, float).cumsum(axis=1) / 1000


@cache
def persistence(seconds: int) -> NDArray:
    """(seconds,): the share of the present gust to expect in each of the next seconds."""
    return np.correlate(_response(), _response(), "full")[_MEMORY_S : _MEMORY_S + seconds]


@cache
def surprise(seconds: int) -> NDArray:
    """(seconds,): the standard deviation of the drift that `persistence` misses, in km for gusts of 1 m/s."""
    kept, lags = persistence(seconds), np.arange(seconds)
    covariance = np.append(1, kept)[np.abs(lags[:, None] - lags)] - np.outer(kept, kept)
    return np.sqrt(covariance.cumsum(axis=0).cumsum(axis=1).diagonal()) / 1000


@cache
def _response() -> NDArray:
    """The impulse response of the two lags, scaled so that it keeps the noise's variance."""
    t = np.arange(1, _MEMORY_S + 1)
    response = np.exp(-t / SLOW_S) - np.exp(-t / QUICK_S)
    return response / np.linalg.norm(response)
