"""Find what `z` reads on the ground.

Recorded `z` is pressure altitude, so the runway's reading moves by 200 m with the weather, and by
a step or two of 30 m from one aircraft to the next. Once an aircraft has slowed down, its `z` may
be made up: it slides towards zero, and back before the next take-off.
"""

from enum import IntEnum
from statistics import median, median_low
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.compiled import compiled, inlined
from planner.data.motion import AIRFIELD_KM, HALF_WINDOW, ground_velocity, runs
from planner.flight.airport import RUNWAYS, Airport

RUNWAY_HALF_WIDTH_KM = 0.05
SLOWEST_TAXI = 2.0
SLOWEST_ROLL = 8.0
FASTEST_TAXI = 11.0
SLOWEST_FLIGHT = 22.0
"""These four speeds are in m/s."""
WEATHER_KM = 0.35
"""The most that pressure moves the runway's reading from its elevation: about 40 hPa."""
STEP_KM = 0.031
"""A transponder reports its altitude in steps of 100 ft."""
CLIMB_KM = 0.15
"""A pass is on the ground only if the aircraft is this much higher at some other time."""
STEADY_SAMPLES, APPROACH_SAMPLES = 20, 60
FINAL_KM = (2.0, 0.15)
"""The length and the half width of the end of an approach."""
GLIDE_SLOPES = (0.05, 0.1)
TOUCHDOWN_KM = 0.2
"""A glide path is taken to end this far past the threshold."""


class Evidence(IntEnum):
    """How sure it is that an aircraft was on the ground."""

    LOW_PASS = 1
    TAXI = 2
    ROLL = 3


class GroundReading(NamedTuple):
    """What an aircraft's `z` read on the ground, in km, and how sure it is that it was there."""

    level: float
    evidence: Evidence


def ground_reading(frame: NDArray, position: NDArray, airport: Airport) -> GroundReading | None:
    """What one aircraft's `z` read on the ground, if it came so low. `position` is (T, 3) in km."""
    rows = np.array([frame, np.zeros(len(frame)), *position.T], float)
    return ground_readings(rows, airport)[0][1]


def ground_readings(rows: NDArray, airport: Airport) -> list[tuple[slice, GroundReading | None]]:
    """The rows and the reading of each aircraft. `rows` is (5 or more, N): frame, aircraft, x, y and z."""
    field = float(airport.runway_km), float(airport.elevation_km)
    passes, (taxiing, along) = np.empty((rows.shape[1], 2)), np.empty((2, rows.shape[1]))
    readings, start = [], 0
    while start < rows.shape[1]:
        stop, passed, taxied = _watch_runway(rows, start, *field, passes, taxiing, along)
        readings.append((slice(start, stop), _reading(passes[:passed].tolist(), taxiing[:taxied])))
        start = stop
    return readings


def approach_reading(frame: NDArray, position: NDArray, airport: Airport) -> GroundReading | None:
    """What `z` would have read on the runway, had one aircraft's last glide path been seen to its end."""
    x, y, z = position.T
    velocity = ground_velocity(frame, position[:, :2])
    for end in map(airport.end, RUNWAYS):
        u, v = end.frame(x, y)
        lined_up = velocity[:, 0] * end.along > np.maximum(3 * np.abs(velocity[:, 1]), SLOWEST_FLIGHT)
        on_final = lined_up & (u > -FINAL_KM[0]) & (u < TOUCHDOWN_KM) & (np.abs(v) < FINAL_KM[1])
        for final in reversed(runs(on_final)):
            if np.ptp(u[final]) < TOUCHDOWN_KM:
                continue
            slope = -np.polyfit(u[final], z[final], 1)[0]
            level = np.mean(z[final] - np.clip(slope, *GLIDE_SLOPES) * (TOUCHDOWN_KM - u[final]))
            if slope > GLIDE_SLOPES[0] / 2 and abs(level - airport.elevation_km) < WEATHER_KM:
                return GroundReading(float(level), Evidence.LOW_PASS)
    return None


def _reading(passes: list[list[float]], taxiing: NDArray) -> GroundReading | None:
    """The surest reading from what `_watch_runway` found of one aircraft."""
    if any(evidence == Evidence.ROLL for _, evidence in passes):
        return GroundReading(median_low([low for low, _ in passes]), Evidence.ROLL)
    if len(taxiing) >= STEADY_SAMPLES and max(z := taxiing.tolist()) - min(z) < 2 * STEP_KM:
        return GroundReading(median(z), Evidence.TAXI)
    return GroundReading(median_low([low for low, _ in passes]), Evidence.LOW_PASS) if passes else None


def field_levels(readings: list[GroundReading | None]) -> tuple[float, list[float]] | None:
    """A scene's field level and each of its aircraft's, or None if none of them was seen on the ground."""
    known = [reading for reading in readings if reading]
    if not known:
        return None
    scene = _surest(known).level
    return scene, [r.level if r and _believable(r, scene) else scene for r in readings]


def _believable(reading: GroundReading, scene_level: float) -> bool:
    steps = 4 if reading.evidence is Evidence.ROLL else 2
    return abs(reading.level - scene_level) < steps * STEP_KM


@compiled
def _watch_runway(
    rows: NDArray,
    first: int,
    runway_km: float,
    elevation_km: float,
    passes: NDArray,
    taxiing: NDArray,
    along: NDArray,
) -> tuple[int, int, int]:
    """Follow the aircraft whose rows start at `first`. Returns where they stop, and two counts.

    The first count is of `passes`, which gets the level and evidence of each pass along the runway. The
    second is of `taxiing`, which gets each `z` while it taxis. `along` is scratch space. The airfield and the
    velocity are as in `motion`, but are worked out a sample at a time, so that a data set loads quickly.
    """
    stop, highest = first, -np.inf
    while stop < rows.shape[1] and rows[1, stop] == rows[1, first]:
        stop, highest = stop + 1, max(highest, rows[4, stop])
    frame, x, y, z = rows[0, first:stop], rows[2, first:stop], rows[3, first:stop], rows[4, first:stop]
    count, taxied, passed, start = len(z), 0, 0, -1
    for now in range(count):
        before, after = max(now - HALF_WINDOW, 0), min(now + HALF_WINDOW, count - 1)
        per_second = 1000 / max(frame[after] - frame[before], 1.0)
        along[now], across = abs(x[after] - x[before]) * per_second, abs(y[after] - y[before]) * per_second
        near = abs(y[now]) < AIRFIELD_KM and -AIRFIELD_KM < x[now] < runway_km + AIRFIELD_KM
        near = near and abs(z[now] - elevation_km) < WEATHER_KM
        if near and SLOWEST_TAXI**2 < along[now] ** 2 + across**2 < FASTEST_TAXI**2:
            taxiing[taxied] = z[now]
            taxied += 1
        on_runway = near and abs(y[now]) < RUNWAY_HALF_WIDTH_KM and 0 < x[now] < runway_km
        passing = on_runway and along[now] > SLOWEST_ROLL and across < along[now] / 3
        if passing and start < 0:
            start = now
        if start >= 0 and (not passing or now == count - 1):
            low, evidence = _pass_reading(z, along, start, now + passing)
            if evidence and low <= highest - CLIMB_KM:  # else the aircraft stayed aloft
                passes[passed, 0], passes[passed, 1] = low, evidence
                passed += 1
            start = -1
    return stop, passed, taxied


@inlined
def _pass_reading(z: NDArray, speed: NDArray, start: int, stop: int) -> tuple[float, int]:
    """The lowest `z` at flying speed in one run along the runway, and its evidence, or 0 for none."""
    slowest, fastest = np.inf, 0.0
    for now in range(start, stop):
        slowest, fastest = min(slowest, speed[now]), max(fastest, speed[now])
    lowest = second = third = np.inf  # the first two may be wild
    for now in range(start, stop):
        if speed[now] >= min(SLOWEST_FLIGHT, fastest):
            third, second = min(third, max(second, z[now])), min(second, max(lowest, z[now]))
            lowest = min(lowest, z[now])
    low = third if third < np.inf else second if second < np.inf else lowest
    # Many transponders fall silent on the ground, so their tracks begin at lift-off.
    if slowest < SLOWEST_FLIGHT or start == 0:
        return low, Evidence.ROLL.value
    # A missed approach is lowest before the runway, and climbs all along it.
    for now in range(max(start - APPROACH_SAMPLES, 0), start):
        if z[now] < low - STEP_KM / 2 and speed[now] > SLOWEST_FLIGHT:
            return low, 0
    return low, Evidence.LOW_PASS.value


def _surest(readings: list[GroundReading]) -> GroundReading:
    """The median of the surest readings. Of two it takes the lower, because a go-around reads high."""
    evidence = max(reading.evidence for reading in readings)
    return median_low(reading for reading in readings if reading.evidence is evidence)
