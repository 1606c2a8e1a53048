"""What a simulator says: check it, put it on whole seconds, and convert it from aviation's units."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from planner.airports import read_airport
from planner.errors import InputError
from planner.flight.airport import KBTP, Airport
from planner.flight.cockpit import Command, Reading
from planner.flight.projection import runway_bearing, to_frame
from planner.flight.state import LONGEST_FLIGHT_S
from planner.units import FOOT_A_MINUTE, FOOT_KM, KNOT

Observation = Mapping[str, Any]

GROUND_KM = 0.0001
EARLY_S = 0.25
"""A call that comes this much before a whole second counts as that second's."""
# Far beyond any aircraft near an airfield, so that only a wrong unit is refused.
_LIMITS = {
    **dict.fromkeys(("x", "y"), (500.0, "km")),
    "height": (20.0, "km above the field"),
    **dict.fromkeys(("speed", "climb"), (350.0, "m/s")),
    **dict.fromkeys(("wind_x", "wind_y"), (50.0, "m/s")),
}


class Sample(NamedTuple):
    t: float
    reading: Reading


def own_sample(own: Observation) -> Sample:
    t, *numbers = (_number(own, name, "own") for name in ("t", *Reading._fields))
    reading = Reading(*numbers)
    grounded = reading.height <= GROUND_KM or ("on_ground" in own and own["on_ground"])
    return Sample(t, reading._replace(height=0.0) if grounded else reading)


def others_seen(traffic: Iterable[Observation] | None, own: Reading) -> NDArray:
    """(others, 6): positions in km and velocities over the ground in km a second. `own` is left out."""
    if isinstance(traffic, Mapping | str) or not isinstance(traffic, Iterable | None):
        raise InputError(f"traffic must be a list of mappings, not a {type(traffic).__name__}")
    seen = []
    for index, other in enumerate(() if traffic is None else traffic):
        who = f"traffic[{index}]"
        x, y, height, heading, speed = (_number(other, name, who) for name in Reading._fields[:5])
        climb = _number(other, "climb", who) if "climb" in other else 0.0
        east, north = speed * math.cos(math.radians(heading)), speed * math.sin(math.radians(heading))
        if height > GROUND_KM:
            east, north = east + own.wind_x, north + own.wind_y
        if (x, y, heading) != (own.x, own.y, own.heading):
            seen.append((x, y, max(height, 0.0), east / 1000, north / 1000, climb / 1000))
    return np.reshape(seen, (-1, 6))


class Clock:
    """Turns samples that come at any times into a reading for each whole second since the `first`."""

    def __init__(self, first: Sample) -> None:
        self._start, self._last, self._seconds = first.t, first, 0

    def readings(self, sample: Sample) -> list[Reading]:
        """The readings up to `sample`: none if it is late or repeated, and several after a gap."""
        if (seconds := math.floor(sample.t - self._start + EARLY_S)) <= self._seconds:
            return []
        last, span = self._last, sample.t - self._last.t
        new = range(self._seconds + 1, min(seconds, self._seconds + LONGEST_FLIGHT_S) + 1)
        self._last, self._seconds = sample, seconds
        return [_between(last.reading, sample.reading, (self._start + each - last.t) / span) for each in new]


def _between(first: Reading, last: Reading, share: float) -> Reading:
    if math.isclose(share, 1):
        return last
    last = last._replace(heading=first.heading + math.remainder(last.heading - first.heading, 360))
    reading = Reading(*(a + share * (b - a) for a, b in zip(first, last, strict=True)))
    return reading._replace(height=max(reading.height, 0.0))


def _number(observation: Observation, name: str, who: str) -> float:
    try:
        value = observation[name]
    except KeyError:
        raise InputError(f"{who} has no {name!r}") from None
    except (TypeError, IndexError):
        raise InputError(f"{who} must be a mapping, not a {type(observation).__name__}") from None
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{who}[{name!r}] must be a finite number, not {value!r}")
    most, unit = _LIMITS.get(name, (math.inf, ""))
    if abs(number) > most:
        raise InputError(f"{who}[{name!r}] is {number:g}, which is over {most:g}; it must be in {unit}")
    return number


def from_aviation(
    *,
    latitude: float,
    longitude: float,
    altitude_ft: float,
    true_heading: float,
    airspeed_kt: float,
    t: float = 0.0,
    bank_right: float = 0.0,
    climb_fpm: float = 0.0,
    wind_from: float = 0.0,
    wind_kt: float = 0.0,
    airport: Airport | str | Path | None = None,
) -> dict[str, float]:
    """Make an observation. The altitude is above sea level, and directions are clockwise from true north."""
    if not (abs(latitude) <= 90 and abs(longitude) <= 360):
        raise InputError(f"({latitude:g}, {longitude:g}) is no latitude and longitude in degrees")
    if not isinstance(airport, Airport):
        airport = KBTP if airport is None else read_airport(Path(airport))
    (x, y), bearing = to_frame(airport, latitude, longitude), runway_bearing(airport)
    upwind = math.radians(bearing - wind_from)
    return {
        "t": t,
        "x": float(x),
        "y": float(y),
        "height": altitude_ft * FOOT_KM - airport.elevation_km,
        "heading": (bearing - true_heading) % 360,
        "speed": airspeed_kt * KNOT,
        "bank": -bank_right,
        "climb": climb_fpm * FOOT_A_MINUTE,
        "wind_x": -wind_kt * KNOT * math.cos(upwind),
        "wind_y": -wind_kt * KNOT * math.sin(upwind),
    }


def to_aviation(command: Command) -> dict[str, float]:
    """A command under the names that `from_aviation` takes."""
    speed, bank, climb = command
    return {"airspeed_kt": speed / KNOT, "bank_right": -bank, "climb_fpm": climb / FOOT_A_MINUTE}
