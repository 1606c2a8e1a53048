"""The airport, its frames and the ten goals.

The airport's frame has `x` along the runway from threshold R1 to R2, `y` to its left, both in km.
Angles are degrees, anticlockwise from +x.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

RUNWAYS = ("R1", "R2")
SECTORS = ("E", "NE", "N", "NW", "W", "SW", "S", "SE")
GOALS = RUNWAYS + SECTORS
SECTOR_DEGREES = 360 / len(SECTORS)
RING_KM = 9.0


@dataclass(frozen=True)
class RunwayEnd:
    """The frame that rules use: `u` from this threshold along the runway, `v` toward the pattern."""

    threshold_x: float
    along: float
    """+1 where aircraft land toward +x, else -1."""
    side: float
    """+1 for left-hand traffic, -1 for right-hand."""

    @property
    def heading(self) -> float:
        return 0.0 if self.along > 0 else 180.0

    def frame(self, x: NDArray, y: NDArray) -> tuple[NDArray, NDArray]:
        """`u` and `v` of points in the airport's frame, in km."""
        return (x - self.threshold_x) * self.along, y * self.along * self.side


@dataclass(frozen=True)
class Airport:
    """One runway and its traffic pattern. Lengths are in km."""

    name: str
    runway_km: float
    elevation_km: float
    pattern_height_km: float = 0.3048
    right_hand: tuple[str, ...] = ()
    """The runway ends that have right-hand traffic."""

    def end(self, runway: str) -> RunwayEnd:
        threshold_x, along = {"R1": (0.0, 1.0), "R2": (self.runway_km, -1.0)}[runway]
        return RunwayEnd(threshold_x, along, -1.0 if runway in self.right_hand else 1.0)


KBTP = Airport("KBTP", runway_km=1.45, elevation_km=0.3804)


def sector_of(x: ArrayLike, y: ArrayLike) -> NDArray[np.str_]:
    """The name of the sector that each point lies in."""
    bearing = np.degrees(np.arctan2(y, x))
    return np.array(SECTORS)[np.round(bearing / SECTOR_DEGREES).astype(int) % len(SECTORS)]


def sector_bearing(sector: str) -> float:
    return SECTORS.index(sector) * SECTOR_DEGREES


def goal_key(start: str, goal: str) -> str:
    """The name that results are grouped by: `N-R` or `R-E`, whichever the runway."""
    return "-".join("R" if place in RUNWAYS else place for place in (start, goal))
