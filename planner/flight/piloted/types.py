"""Aircraft types: the built-in ones, and a user's own file (format 1)."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, replace
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from planner.errors import InputError, did_you_mean
from planner.files.toml import read_section
from planner.flight.airport import KBTP, Airport
from planner.units import FOOT_A_MINUTE, FOOT_KM, KNOT

FORMAT = 1
DEFAULT = "c172"
MIXED = {"c172": 0.6, "cub": 0.2, "twin": 0.2}
"""The built-in types, with their shares of `mixed`."""

# In the order of a type's fields. A slower aircraft cannot fly the pattern from the ring in time, and a
# faster one cannot turn within it.
_LIMITS = {
    "stall_kt": (25, 90),
    "lift_off_kt": (33, 110),
    "climb_kt": (40, 125),
    "approach_kt": (40, 105),
    "touchdown_kt": (40, 110),
    "cruise_kt": (60, 135),
    "top_kt": (60, 140),
    "climb_fpm": (300, 3000),
    "take_off_roll_ft": (100, 10_000),
    "runway_ft": (100, 15_000),
    "crosswind_kt": (0, 60),
    "tailwind_kt": (0, 60),
    "engines": (1, 2),
}
_USUAL = {"crosswind_kt": 15, "tailwind_kt": 10, "engines": 1}
"""The figures that a file may leave out."""
_UNITS = {"kt": KNOT, "fpm": FOOT_A_MINUTE, "ft": FOOT_KM, "engines": 1}
_RISING = (  # in each of these, no figure may be above the next
    ("stall_kt", "lift_off_kt", "climb_kt", "top_kt"),
    ("stall_kt", "approach_kt", "touchdown_kt"),
    ("approach_kt", "cruise_kt", "top_kt"),
    ("take_off_roll_ft", "runway_ft"),
)
# The places in `AircraftType.row`.
(
    STALL, LIFT_OFF, CLIMB_SPEED, APPROACH, TOUCHDOWN, CRUISE, TOP,
    CLIMB_RATE, ROLL, RUNWAY, CROSSWIND, TAILWIND, ENGINES,
) = range(len(_LIMITS))  # fmt: skip
LEVEL_POWER = 0.35
"""The share of full power that only holds the height in a climb at sea level. It fits the 172S's tables."""


def density(elevation_km: float) -> float:
    """The density of the standard atmosphere, as a share of that at sea level."""
    return (1 - 6.5 * elevation_km / 288.15) ** 4.2559


@dataclass(frozen=True)
class AircraftType:
    """A handbook's figures, in m/s and km. They hold at sea level, and `at` gives those for a field."""

    name: str
    stall: float
    lift_off: float
    climb_speed: float
    approach: float
    touchdown: float
    """The most airspeed at which it may meet the ground."""
    cruise: float
    top: float
    climb_rate: float
    roll_km: float
    runway_km: float
    crosswind: float = _USUAL["crosswind_kt"] * KNOT
    tailwind: float = _USUAL["tailwind_kt"] * KNOT
    """`crosswind` and `tailwind` are the most steady wind in which it may land."""
    engines: float = _USUAL["engines"]

    def at(self, airport: Airport) -> AircraftType:
        """The type in the standard air of a field, where its speeds are true airspeeds."""
        air = density(airport.elevation_km)
        faster = air**-0.5  # for the same indicated airspeed
        power = 1.132 * air - 0.132  # Gagg and Ferrar's rule for an engine with no supercharger
        speeds = ("stall", "lift_off", "climb_speed", "approach", "cruise", "top")
        return replace(
            self,
            **{name: faster * getattr(self, name) for name in speeds},
            # This limit is part of the goal, which is stated in true airspeed for the default airport.
            touchdown=self.touchdown * max(faster * density(KBTP.elevation_km) ** 0.5, 1),
            climb_rate=self.climb_rate * (power - LEVEL_POWER * faster) / (1 - LEVEL_POWER),
            roll_km=self.roll_km / (air * power),
            runway_km=self.runway_km / (air * power),
        )

    @property
    def row(self) -> NDArray:
        """The figures as an array for compiled code, which calls it `kind`. `STALL` and the rest index it."""
        return np.array(astuple(self)[1:])

    def check_fits(self, airport: Airport) -> None:
        """Refuse a runway that is too short for these figures, which should be those `at` the airport."""
        if self.runway_km > airport.runway_km:
            needs, has = (f"{km / FOOT_KM:,.0f} ft" for km in (self.runway_km, airport.runway_km))
            advice = "choose another with --type"
            raise InputError(f"a {self.name} needs {needs} of runway, and {airport.name} has {has}; {advice}")


@dataclass(frozen=True)
class TypeChoice:
    """The types that a run knows. A flight whose scenario names none draws one by its share."""

    types: tuple[AircraftType, ...]
    shares: tuple[float, ...]

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.types]

    def at(self, airport: Airport) -> TypeChoice:
        return replace(self, types=tuple(each.at(airport) for each in self.types))

    def record(self) -> dict[str, Any] | None:
        """A user's own type, for run.json."""
        return next(
            (asdict(self.types[row]) for row in np.flatnonzero(self.shares) if row >= len(MIXED)), None
        )

    def knowing(self, others: Sequence[AircraftType]) -> TypeChoice:
        """This choice with more types. They are never drawn, so only a scenario that names one flies it."""
        more = tuple(each for each in others if each not in self.types)
        for each in more:
            if each.name in self.names:
                raise InputError(f"--type and --population have two different types called {each.name!r}")
        return TypeChoice(self.types + more, self.shares + (0.0,) * len(more))


def choose_types(choice: str | Path = DEFAULT, record: Mapping[str, Any] | None = None) -> TypeChoice:
    """`choice` is a built-in name, `mixed`, or a file. A `record` of its type stands in for the file."""
    known, name = tuple(map(built_in, MIXED)), str(choice).lower()
    if name == "mixed":
        return TypeChoice(known, tuple(MIXED.values()))
    if name in MIXED:
        return TypeChoice(known, tuple(float(name == each) for each in MIXED))
    if name.isalnum() and not (record or Path(choice).exists()):
        raise InputError(f"--type {choice} is no file or type; {did_you_mean(name, [*MIXED, 'mixed'])}")
    own = AircraftType(**record) if record else read_type(choice)
    return TypeChoice((*known, own), (*[0.0] * len(known), 1.0))


@cache
def built_in(name: str) -> AircraftType:
    return read_type(Path(__file__).with_name(f"{name}.toml"))


def read_type(path: str | Path) -> AircraftType:
    top = read_section(path, ["name", *_LIMITS], FORMAT)
    figures = {key: top.number(key, limits, _USUAL.get(key)) for key, limits in _LIMITS.items()}
    for lower, higher in (pair for keys in _RISING for pair in pairwise(keys)):
        if figures[lower] > figures[higher]:
            raise InputError(f"{top.where(lower)}: {lower} is above {higher}")
    converted = (value * _UNITS[key.rpartition("_")[2]] for key, value in figures.items())
    return AircraftType(top.text("name", Path(path).stem).lower(), *converted)
