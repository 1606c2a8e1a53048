"""Find what `z` reads on the runway.

Recorded `z` is pressure altitude, so the runway's reading moves by 200 m with the weather, and by
a step or two of 30 m from one aircraft to the next.
"""

from __future__ import annotations

from dataclasses import dataclass
from statistics import median

import numpy as np
from numpy.typing import NDArray

from planner.data.motion import ground_velocity, runs
from planner.flight.airport import Airport

RUNWAY_HALF_WIDTH_KM = 0.05
SLOWEST_ROLL = 8.0
"""m/s. Parked and taxiing aircraft report stale or made-up altitudes."""
SLOWEST_FLIGHT = 22.0
WEATHER_KM = 0.35
"""The most that pressure moves the runway's reading from its elevation: about 40 hPa."""
DIP_KM = 0.15
AGREEMENT_KM = 0.065


@dataclass(frozen=True)
class Reading:
    """One aircraft's `z` at its lowest along the runway."""

    level: float
    rolled: bool
    """It was too slow to be flying, so this is the ground and not a low pass."""


def runway_reading(frame: NDArray, position: NDArray, airport: Airport) -> Reading | None:
    """What one aircraft read on the runway, if it used it. `frame` is (T,), `position` (T, 3) in km."""
    x, y, z = position.T
    over = (np.abs(y) < RUNWAY_HALF_WIDTH_KM) & (x > 0) & (x < airport.runway_km)
    over &= np.abs(z - airport.elevation_km) < WEATHER_KM
    if not over.any():
        return None
    along, across = np.abs(ground_velocity(frame, position[:, :2])).T
    lows, rolls = [], []
    for run in runs(over & (along > SLOWEST_ROLL) & (across < along / 3)):
        low = float(z[run].min())
        if low < z.max() - DIP_KM:
            (rolls if along[run].min() < SLOWEST_FLIGHT else lows).append(low)
    if rolls:
        return Reading(median(rolls), rolled=True)
    return Reading(median(lows), rolled=False) if lows else None


def field_levels(readings: list[Reading | None]) -> tuple[float, list[float]] | None:
    """A scene's field level and each of its aircraft's, or None if none of them used the runway."""
    known = [reading for reading in readings if reading]
    if not known:
        return None
    scene = median([r.level for r in known if r.rolled] or [r.level for r in known])
    return scene, [r.level if r and abs(r.level - scene) < AGREEMENT_KM else scene for r in readings]
