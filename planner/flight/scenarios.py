"""Scenario sets: where each planned aircraft starts, and its goal.

A set is a DataFrame of COLUMNS with a row for each aircraft, sorted by episode and aircraft.
Positions are in km, headings in degrees, speed and wind in m/s, and `t` in seconds.

A set may also have the columns of CHOICES:

- `type` is the aircraft's type, or "" for the run's.
- `entry` is an arrival's way into the pattern, or "" for the shortest way to the downwind.
- `go_around` is whether the pilot means to go around once.
- `touch_and_go` is whether the next row is the same aircraft, which rolls on from this landing.
- The others describe the pilot, as `population.Group` explains.

A flight whose start and goal are both sectors crosses the field, and has the `runway` that is in use.

A run adds a `seed` for each flight. It may add `gust`, the gusts' standard deviation, the same in
all rows; `simulator`, which then moves the aircraft; and `recording`, the replayed traffic.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from planner.flight.airport import RING_KM, RUNWAYS, SECTOR_DEGREES, SECTORS, Airport, sector_of
from planner.flight.mix import CALM

COLUMNS = {
    **dict.fromkeys(("episode", "aircraft", "t"), "int64"),
    **dict.fromkeys(("x", "y", "height", "heading", "speed", "wind_x", "wind_y"), "float64"),
    **dict.fromkeys(("start", "goal"), "str"),
}
PILOT_WORDS = ("group", "sees", "rules")
FILE_SEPARATOR = ";"
"""It stands between the names of the files in a row's `rules`."""
PILOT_NUMBERS = {
    "reaction": (0, 120, "s"),
    "acuity": (0, 10_000_000, ""),
    "visibility": (0.1, 200, "km"),
    "room": (1.1, 5, ""),
    "runway_gap": (0, 180, "s"),
}
"""The columns of numbers that describe a pilot, with the least, the most and the unit of each."""
CHOICES = ("type", "entry", "go_around", "touch_and_go", *PILOT_WORDS, *PILOT_NUMBERS)
"""The columns that a set may lack."""
THRESHOLD_KM = 0.05
"""A take-off from rest begins this near its threshold."""
ROLLS_ON_KM = 0.4
"""The take-off of a touch-and-go begins about this far from the threshold."""
ARRIVAL_SPEED = 46.3
DEPARTURE_SPEED = 36.0
NEAREST_ARRIVAL_KM = 3.0
ARRIVAL_SHARE = 0.64
COMPASS_SECTORS = ("N", "E", "S", "W")
EXIT_SHARE = 0.7
"""Flights leave the ring through this share of their sector, about its middle."""
CROSSING_FROM_KM, CROSSING_ASIDE_KM, CROSSING_HEIGHTS_KM = 5.0, 2.0, (0.12, 0.45)
"""A crossing begins so far before midfield, passes up to so far beside it, and is from 400 to 1,500 ft up."""
CLEAR_WITHIN_KM, CLEAR_BY_KM = 1.0, 0.15
"""A drawn start has room to turn away from the ground this near, and is 500 ft above it."""


def scenario_table(start: ArrayLike, goal: ArrayLike, **columns: ArrayLike) -> pd.DataFrame:
    """A scenario set from `x`, `y`, `height`, `heading` and any other COLUMNS, each (N,) or a scalar.

    By default each aircraft flies alone, from t = 0, at the usual speed, in calm air.
    """
    start = np.asarray(start, str)
    defaults = {"episode": np.arange(len(start)), "aircraft": 0, "t": 0, "wind_x": 0.0, "wind_y": 0.0}
    table = pd.DataFrame({**defaults, "speed": usual_speed(start), **columns, "start": start, "goal": goal})
    kept = [*COLUMNS, *(name for name in CHOICES if name in columns)]
    return table[kept].astype(COLUMNS).sort_values(["episode", "aircraft"], ignore_index=True)


def usual_speed(start: ArrayLike) -> NDArray[np.float64]:
    return np.where(np.isin(start, RUNWAYS), DEPARTURE_SPEED, ARRIVAL_SPEED)


def runways_of(scenarios: pd.DataFrame) -> NDArray:
    """The runway end that each flight uses, or that is in use as it crosses the field."""
    start, goal = scenarios["start"].to_numpy(), scenarios["goal"].to_numpy()
    taken = np.where(np.isin(start, RUNWAYS), start, scenarios.get("runway", RUNWAYS[0]))
    return np.where(np.isin(goal, RUNWAYS), goal, taken)


def threshold_starts(runway: NDArray[np.str_], airport: Airport) -> dict[str, NDArray]:
    """`x`, `y`, `height` and `heading`, each (N,), of departures from the `runway` ends."""
    first, second = map(airport.end, RUNWAYS)
    from_first = runway == RUNWAYS[0]
    return {
        "x": np.where(from_first, first.threshold_x, second.threshold_x),
        "y": np.zeros(len(runway)),
        "height": np.zeros(len(runway)),
        "heading": np.where(from_first, first.heading, second.heading),
    }


def first_of_visit(scenarios: pd.DataFrame) -> NDArray[np.int64]:
    """For each row, the position of the first flight in its series of touch-and-goes, or else its own."""
    rows = np.arange(len(scenarios))
    goes_on = np.broadcast_to(scenarios.get("touch_and_go", False), len(rows))
    return np.maximum.accumulate(np.where(np.roll(goes_on, 1), 0, rows))


def rolling_on(scenarios: pd.DataFrame, airport: Airport) -> pd.DataFrame:
    """Give each row that follows a touch-and-go its visit's pilot and time, and a start down the runway."""
    firsts = first_of_visit(scenarios)
    shared = scenarios.filter(["t", "wind_x", "wind_y", "type", *PILOT_WORDS, *PILOT_NUMBERS]).iloc[firsts]
    x = np.where(scenarios["start"] == RUNWAYS[0], ROLLS_ON_KM, airport.runway_km - ROLLS_ON_KM)
    x = np.where(firsts < np.arange(len(firsts)), x, scenarios["x"])
    return scenarios.assign(x=x, **shared.set_axis(scenarios.index).to_dict("series"))


def paper_scenarios(count: int, rng: np.random.Generator, airport: Airport) -> pd.DataFrame:
    """The paper's 16 starts: inbound from N, E, S or W, or from a threshold to one of those."""
    bearing = rng.choice([0.0, 90.0, 180.0, 270.0], count)
    arrivals = inbound(bearing, distance=8.5, height=np.full(count, 0.305), swing=0.0)
    return _mix(arrivals, rng.choice(COMPASS_SECTORS, count), rng, airport)


def random_scenarios(count: int, rng: np.random.Generator, airport: Airport) -> pd.DataFrame:
    """The paper's mix, with arrivals from anywhere 4 to 8.7 km out and departures to every sector."""
    # Keep a hair inside each sector, so that rounding a position cannot move it into the next.
    within_sector = rng.uniform(-0.4999, 0.4999, count)
    arrivals = inbound(
        bearing=(rng.integers(len(SECTORS), size=count) + within_sector) * SECTOR_DEGREES,
        distance=rng.uniform(4.0, 8.7, count),
        height=rng.uniform(0.28, 0.55, count),
        swing=rng.uniform(-35.0, 35.0, count),
    )
    return _mix(arrivals, rng.choice(SECTORS, count), rng, airport)


def circuit_scenarios(count: int, rng: np.random.Generator, airport: Airport) -> pd.DataFrame:
    """Take off from either threshold, and land there again."""
    runway = rng.choice(RUNWAYS, count)
    return scenario_table(runway, runway, **threshold_starts(runway, airport))


def crossing_scenarios(count: int, rng: np.random.Generator, airport: Airport) -> pd.DataFrame:
    """Straight and level across the field, in any direction, as a drone on its way elsewhere would fly."""
    exits = rng.integers(len(SECTORS), size=count)
    bearing = (exits + EXIT_SHARE * rng.uniform(-0.5, 0.5, count)) * SECTOR_DEGREES
    leaves = RING_KM * np.exp(1j * np.radians(bearing))
    midfield = airport.runway_km / 2
    passes = midfield + 1j * leaves / RING_KM * rng.uniform(-CROSSING_ASIDE_KM, CROSSING_ASIDE_KM, count)
    way = (leaves - passes) / np.abs(leaves - passes)
    begins, height = passes - CROSSING_FROM_KM * way, rng.uniform(*CROSSING_HEIGHTS_KM, count)
    place = {"x": begins.real, "y": begins.imag, "height": height, "heading": np.angle(way, deg=True)}
    table = scenario_table(sector_of(begins.real, begins.imag), np.array(SECTORS)[exits], **place)
    return table.assign(runway=rng.choice(RUNWAYS, count))


def into_wind(scenarios: pd.DataFrame, wind_x: float, airport: Airport) -> pd.DataFrame:
    """Drawn scenarios, moved to the runway that faces this wind in m/s. In a calm they stay as they are."""
    if abs(wind_x) <= CALM:
        return scenarios
    runway = RUNWAYS[int(wind_x > 0)]
    either_end = dict.fromkeys(RUNWAYS, runway)
    moved = scenarios.replace(dict.fromkeys(("start", "goal", "runway"), either_end))
    for name, [value] in threshold_starts(np.array([runway]), airport).items():
        moved.loc[moved["start"] == runway, name] = value
    return moved


def clear_of_terrain(scenarios: pd.DataFrame, airport: Airport) -> pd.DataFrame:
    """Drawn scenarios, with each start in the air raised as far as the ground around it demands."""
    if airport.terrain is None:
        return scenarios
    x, y, height = scenarios[["x", "y", "height"]].to_numpy().T
    lowest = airport.terrain.highest_near(x, y, CLEAR_WITHIN_KM) + CLEAR_BY_KM
    return scenarios.assign(height=np.where(height > 0, np.maximum(height, lowest), 0.0))


def inbound(
    bearing: NDArray, distance: NDArray | float, height: NDArray, swing: NDArray | float
) -> dict[str, NDArray]:
    """Starts that point at the origin, but for `swing` degrees. Rounding makes cos(90) exactly 0."""
    return {
        "x": np.round(distance * np.cos(np.radians(bearing)), 9) + 0.0,
        "y": np.round(distance * np.sin(np.radians(bearing)), 9) + 0.0,
        "height": height,
        "heading": (bearing + swing) % 360 - 180,
    }


def _mix(
    arrivals: dict[str, NDArray], exits: NDArray[np.str_], rng: np.random.Generator, airport: Airport
) -> pd.DataFrame:
    """Make each row either its arrival or a departure to its exit, on either runway."""
    arrives = rng.random(len(exits)) < ARRIVAL_SHARE
    runway = rng.choice(RUNWAYS, len(exits))
    departures = threshold_starts(runway, airport)
    return scenario_table(
        start=np.where(arrives, sector_of(arrivals["x"], arrivals["y"]), runway),
        goal=np.where(arrives, runway, exits),
        **{name: np.where(arrives, arrivals[name], departures[name]) for name in arrivals},
    )
