"""The airport, its coordinate frames, and a flight's ten goals: two runway ends and eight sectors.

The airport's frame has its origin at threshold R1, `x` along the runway to R2, and `y` to its left, in km.
Angles are degrees, anticlockwise from +x. Sectors are named as if +x pointed east, whichever way it does.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray

if TYPE_CHECKING:
    from planner.flight.terrain import Terrain

RUNWAYS = ("R1", "R2")
SECTORS = ("E", "NE", "N", "NW", "W", "SW", "S", "SE")
GOALS = RUNWAYS + SECTORS
SECTOR_DEGREES = 360 / len(SECTORS)
RING_KM = 9.0  # the radius of the airspace, about the origin; a flight ends where it leaves this ring
STANDARD_PATTERN_KM = 0.3048  # the usual height of the traffic pattern: 1,000 ft


@dataclass(frozen=True)
class RunwayEnd:
    """The frame that rules use: `u` from this threshold along the runway, `v` toward the pattern."""

    threshold_x: float
    along: float
    """+1 where aircraft land toward +x, else -1."""
    side: float
    """+1 for left-hand traffic, -1 for right-hand."""
    pattern_height_km: float = STANDARD_PATTERN_KM

    @property
    def heading(self) -> float:
        return 0.0 if self.along > 0 else 180.0

    def frame(self, x: NDArray, y: NDArray) -> tuple[NDArray, NDArray]:
        """`u` and `v` of points in the airport's frame, in km."""
        return (x - self.threshold_x) * self.along, y * self.along * self.side


@dataclass(frozen=True)
class Threshold:
    """Where a runway end lies on the Earth, in degrees of WGS 84."""

    name: str
    """As it is painted, such as `08`."""
    latitude: float
    longitude: float


@dataclass(frozen=True)
class Airport:
    """One runway and its traffic pattern. Lengths are in km."""

    name: str
    runway_km: float
    elevation_km: float
    pattern_height_km: float = STANDARD_PATTERN_KM
    right_hand: tuple[str, ...] = ()
    """The runway ends that have right-hand traffic."""
    r2_pattern_height_km: float | None = None
    """The pattern's height for R2, if it differs from R1's."""
    thresholds: tuple[Threshold, ...] = field(default=(), compare=False)
    """R1 and R2, if their places are known. Flights and rules do not depend on them."""
    terrain: Terrain | None = field(default=None, compare=False, repr=False)
    """Without it, the ground is flat."""
    terrain_files: tuple[str, ...] = field(default=(), compare=False)
    zone_files: tuple[str, ...] = field(default=(), compare=False)
    """The files of terrain and zones that the airport's file names. Only flights and rules need them read."""

    def ground(self, x: ArrayLike, y: ArrayLike) -> NDArray[np.float64]:
        """The ground's height above the field in km, shaped like `x` and `y`."""
        return self.terrain.ground(x, y) if self.terrain else np.zeros(np.shape(x))

    def end(self, runway: str) -> RunwayEnd:
        """The frame of the end `R1` or `R2`."""
        threshold_x, along = {"R1": (0.0, 1.0), "R2": (self.runway_km, -1.0)}[runway]
        height = (runway == "R2" and self.r2_pattern_height_km) or self.pattern_height_km
        return RunwayEnd(threshold_x, along, -1.0 if runway in self.right_hand else 1.0, height)


KBTP = Airport(
    "KBTP",
    runway_km=1.45,
    elevation_km=0.3804,
    thresholds=(Threshold("08", 40.774548, -79.959237), Threshold("26", 40.778630, -79.942803)),
)
"""What `planner/airports/kbtp.toml` says, for a default that reads no file."""


def sector_of(x: ArrayLike, y: ArrayLike) -> NDArray[np.str_]:
    """The name of the sector that each point lies in."""
    bearing = np.degrees(np.arctan2(y, x))
    return np.array(SECTORS)[np.round(bearing / SECTOR_DEGREES).astype(int) % len(SECTORS)]


def sector_bearing(sector: str) -> float:
    return SECTORS.index(sector) * SECTOR_DEGREES


def goal_key(start: str, goal: str) -> str:
    """The name that results are grouped by: `N-R` or `R-E`, whichever the runway."""
    return "-".join("R" if place in RUNWAYS else place for place in (start, goal))
