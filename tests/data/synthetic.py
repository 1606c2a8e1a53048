"""Made-up traffic in TrajAir's format, so that tests need no real data.

A path here is (T, 3): x, y and height in km, a sample a second. The builders draw it for R1 with
left-hand traffic, and `place` moves it to either end.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from planner.flight.airport import KBTP, sector_of

ALTITUDE_STEP_KM = 0.03048
TURN_RADIUS_KM = 0.5


@dataclass(frozen=True)
class Truth:
    """What a scene was made of. Each flight is (kind, runway, sector)."""

    name: str
    field_level: float
    flights: list
    rows: int


def write_dataset(folder, scenes=12, seed=0, airport=KBTP):
    """Write `folder/processed_data/{train,test}/N.txt`, and return a Truth for each scene.

    Every third scene is for testing, and the runway alternates. A scene has an arrival that taxis
    in, a departure that taxis out, an aircraft that takes off and flies two circuits, and an overflight.
    """
    rng = np.random.default_rng(seed)
    truths = []
    for number in range(1, scenes + 1):
        name, runway = f"{'train' if number % 3 else 'test'}/{number}", ("R1", "R2")[number % 2]
        level = rng.integers(6, 13) * ALTITUDE_STEP_KM
        paths = [arrival(rng, airport), departure(rng, airport), circuits(rng, 2, airport), overflight(rng)]
        paths = [place(path, runway, airport) for path in paths]
        wind = (-airport.end(runway).along * rng.uniform(1, 4), rng.uniform(-2, 2))
        rows = [
            samples(path, 100 * number + i, level + (i == 1) * ALTITUDE_STEP_KM, rng.integers(300), wind)
            for i, path in enumerate(paths)
        ]
        write_scene(Path(folder, "processed_data", f"{name}.txt"), *rows)
        flights = [
            ("arrival", runway, str(sector_of(*paths[0][0, :2]))),
            ("departure", runway, str(sector_of(*paths[1][-1, :2]))),
            *[("circuit", runway, None)] * 2,
        ]
        truths.append(Truth(name, level, flights, sum(map(len, rows))))
    return truths


def samples(path, aircraft=1, level=0.3048, first_frame=0, wind=(0.0, 0.0)):
    """A path's rows, (T, 7), with the altitude as a transponder would report it."""
    z = np.round((path[:, 2] + level) / ALTITUDE_STEP_KM) * ALTITUDE_STEP_KM
    columns = np.broadcast_arrays(first_frame + np.arange(len(path)), aircraft, *path.T[:2], z, *wind)
    return np.column_stack(columns)


def write_scene(file, *tracks):
    rows = np.concatenate(tracks)
    file.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(file, rows[np.argsort(rows[:, 0], kind="stable")], "%d %d %.5f %.5f %.5f %.2f %.2f")
    return file


def place(path, runway, airport=KBTP):
    end = airport.end(runway)
    return path * [end.along, end.along * end.side, 1] + [end.threshold_x, 0, 0]


def arrival(rng, airport=KBTP):
    """From the edge of coverage to the start of the downwind, round the pattern, and off the runway."""
    length, offset = airport.runway_km, rng.uniform(1.2, 1.7)
    bearing = rng.uniform(0.35, 2 * np.pi - 0.35)
    entry = (*_edge(bearing, airport), rng.uniform(0.3, 0.5), 46)
    if bearing < np.pi:
        joining = [(length + 1.0, offset + 1.4, 0.305, 44)] if entry[0] < length + 1.0 else []
    else:
        joining = [(length + 1.4, -0.6, 0.305, 44)] if entry[0] < length + 1.4 else []
    return fly([entry, *joining, *_pattern(rng, offset, length), *_roll_out(length)])


def departure(rng, airport=KBTP):
    """Taxi out, climb straight ahead, and turn for the edge of coverage."""
    length = airport.runway_km
    leave = (*_edge(rng.uniform(-2.2, 2.2), airport), 0.5, 46)
    return fly([*_taxi_out(), *_climb_out(length), leave])


def circuits(rng, count, airport=KBTP):
    """Taxi out and fly `count` patterns, with a touch-and-go between them."""
    length, points = airport.runway_km, _taxi_out()
    for _ in range(count):
        points += [*_climb_out(length), *_pattern(rng, rng.uniform(1.2, 1.7), length)]
    return fly([*points, *_roll_out(length)])


def overflight(rng):
    bearing = rng.uniform(0, 2 * np.pi)
    return fly([(*_edge(bearing + turn, KBTP), 0.8, 60) for turn in (0, np.pi)])


def fly(points):
    """The path through `points` of (x, y, height, speed in m/s), with its corners in the air rounded."""
    points = np.array(points, float)
    curve = [points[0]]
    for before, corner, after in zip(points, points[1:], points[2:], strict=False):
        ends = [_towards(corner, other, TURN_RADIUS_KM * (corner[2] > 0)) for other in (before, after)]
        curve += [
            (1 - s) ** 2 * ends[0] + 2 * s * (1 - s) * corner + s**2 * ends[1] for s in np.arange(17) / 16
        ]
    curve = np.array([*curve, points[-1]])
    metres = 1000 * np.hypot(*np.diff(curve[:, :2], axis=0).T)
    time = np.cumsum([0, *(2 * metres / (curve[1:, 3] + curve[:-1, 3]))])
    return np.column_stack([np.interp(np.arange(time[-1]), time, column) for column in curve.T[:3]])


def _towards(corner, other, km):
    return corner + (other - corner) * min(km / np.hypot(*(other - corner)[:2]), 0.5)


def _edge(bearing, airport):
    return airport.runway_km / 2 + 5 * np.cos(bearing), 5 * np.sin(bearing)


def _pattern(rng, offset, length):
    base = -rng.uniform(1.7, 2.2)
    return [
        (length + 1.4, offset, 0.305, 44),
        (0.0, offset, 0.305, 42),
        (base, offset, 0.24, 38),
        (base, 0.0, 0.16, 35),
        (0.15, 0.0, 0.0, 30),
    ]


def _taxi_out():
    return [(0.3, 0.08, 0, 6), (0.02, 0.08, 0, 6), (0.02, 0, 0, 6), (0.1, 0, 0, 18)]


def _climb_out(length):
    return [(0.3, 0.0, 0.0, 30), (length + 1.4, 0.0, 0.22, 38)]


def _roll_out(length):
    return [(0.4 * length, 0, 0, 16), (0.5 * length, 0, 0, 6), (0.5 * length, 0.25, 0, 5)]
