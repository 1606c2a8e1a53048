"""Find what `z` reads on the ground.

Recorded `z` is pressure altitude, so the runway's reading moves by 200 m with the weather, and by
a step or two of 30 m from one aircraft to the next. Once an aircraft has slowed down, its `z` may
be made up: it slides towards zero, and back before the next take-off.
"""

from __future__ import annotations

from enum import IntEnum
from statistics import median_low
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from planner.data.motion import ground_velocity, on_the_airfield, runs
from planner.flight.airport import Airport

RUNWAY_HALF_WIDTH_KM = 0.05
SLOWEST_TAXI = 2.0
SLOWEST_ROLL = 8.0
SLOWEST_FLIGHT = 22.0
"""All three in m/s."""
WEATHER_KM = 0.35
"""The most that pressure moves the runway's reading from its elevation: about 40 hPa."""
STEP_KM = 0.031
CLIMB_KM = 0.15
WILD_SAMPLES = 2
STEADY_SAMPLES = 20
APPROACH_SAMPLES = 60


class Evidence(IntEnum):
    """How sure it is that an aircraft was on the ground."""

    LOW_PASS = 1
    TAXI = 2
    ROLL = 3


class Reading(NamedTuple):
    level: float
    evidence: Evidence


def ground_reading(frame: NDArray, position: NDArray, airport: Airport) -> Reading | None:
    """What one aircraft's `z` read on the ground, if it came so low. `position` is (T, 3) in km."""
    x, y, z = position.T
    near = on_the_airfield(x, y, airport) & (np.abs(z - airport.elevation_km) < WEATHER_KM)
    if not near.any():
        return None
    along, across = np.abs(ground_velocity(frame, position[:, :2])).T
    on_runway = near & (np.abs(y) < RUNWAY_HALF_WIDTH_KM) & (x > 0) & (x < airport.runway_km)
    passes = runs(on_runway & (along > SLOWEST_ROLL) & (across < along / 3))
    readings = [reading for run in passes if (reading := _pass_reading(z, along, run))]
    if any(reading.evidence is Evidence.ROLL for reading in readings):
        return Reading(median_low(reading.level for reading in readings), Evidence.ROLL)
    speed = np.hypot(along, across)
    taxiing = z[near & (speed > SLOWEST_TAXI) & (speed < SLOWEST_FLIGHT / 2)]
    if len(taxiing) >= STEADY_SAMPLES and np.ptp(taxiing) < 2 * STEP_KM:
        readings.append(Reading(float(np.median(taxiing)), Evidence.TAXI))
    return _surest(readings) if readings else None


def field_levels(readings: list[Reading | None]) -> tuple[float, list[float]] | None:
    """A scene's field level and each of its aircraft's, or None if none of them was seen on the ground."""
    known = [reading for reading in readings if reading]
    if not known:
        return None
    scene = _surest(known).level
    return scene, [r.level if r and _believable(r, scene) else scene for r in readings]


def _believable(reading: Reading, scene_level: float) -> bool:
    steps = 4 if reading.evidence is Evidence.ROLL else 2
    return abs(reading.level - scene_level) < steps * STEP_KM


def _pass_reading(z: NDArray, speed: NDArray, run: slice) -> Reading | None:
    """The lowest `z` at flying speed in one run along the runway, unless the aircraft stayed aloft."""
    fast = speed[run] >= min(SLOWEST_FLIGHT, speed[run].max())
    low = float(np.sort(z[run][fast])[: WILD_SAMPLES + 1][-1])
    if low > z.max() - CLIMB_KM:
        return None
    # Many transponders fall silent on the ground, so their tracks begin at lift-off.
    if speed[run].min() < SLOWEST_FLIGHT or run.start == 0:
        return Reading(low, Evidence.ROLL)
    # A missed approach is lowest before the runway, and climbs all along it.
    before = slice(max(run.start - APPROACH_SAMPLES, 0), run.start)
    was_lower = (z[before] < low - STEP_KM / 2) & (speed[before] > SLOWEST_FLIGHT)
    return None if was_lower.any() else Reading(low, Evidence.LOW_PASS)


def _surest(readings: list[Reading]) -> Reading:
    """The median of the surest kind; of two, the lower, because a go-around reads high."""
    evidence = max(reading.evidence for reading in readings)
    return median_low(reading for reading in readings if reading.evidence is evidence)
