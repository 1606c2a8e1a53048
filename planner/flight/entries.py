"""The ways in which an arrival joins the traffic, and the directions from which each is flown."""

from enum import IntEnum

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.flight.airport import RUNWAYS, Airport, sector_of


class Entry(IntEnum):
    DOWNWIND = 0
    """By the shortest way from wherever it is. An arrival that names no entry flies this one."""
    CROSSING = 1
    """Across the field from its far side, and then onto the downwind."""
    BASE = 2
    STRAIGHT_IN = 3


ENTRIES = tuple(entry.name.lower() for entry in Entry)
CIRCUIT = "circuit"
"""What tables give as the entry of a flight that lands where it took off."""
ARCS = np.array([(5, 110), (-150, -40), (100, 150), (150, 210)])
"""(entries, 2): the first and the last bearing from the field that suit each `Entry`, in degrees from the
landing direction toward the pattern side."""
ROOM_TO_DESCEND_KM = 7.0
"""An arrival that flies no downwind starts at least this far from the origin, to have room to come down."""
FAR_SIDE_KM = 0.5
"""An arrival that starts this far beyond the centreline, away from the pattern, is on the far side."""


def entries_of(scenarios: pd.DataFrame) -> NDArray[np.int64]:
    """Each row's `Entry`, which is DOWNWIND where it names none."""
    if "entry" not in scenarios:
        return np.zeros(len(scenarios), np.int64)
    return np.maximum(pd.Index(ENTRIES).get_indexer(scenarios["entry"]), Entry.DOWNWIND)


def entry_names(scenarios: pd.DataFrame, airport: Airport) -> list[str | None]:
    """The tables' `entry` column, None for a departure. By default, one from the far side is `crossing`."""
    along, side = _frames(scenarios, airport)
    shortest = np.where(scenarios["y"] * along * side < -FAR_SIDE_KM, Entry.CROSSING, Entry.DOWNWIND)
    named = scenarios.get("entry", [""] * len(scenarios))
    return [
        None if goal not in RUNWAYS else CIRCUIT if start == goal else name or ENTRIES[entry]
        for start, goal, name, entry in zip(
            scenarios["start"], scenarios["goal"], named, shortest, strict=True
        )
    ]


def suited(scenarios: pd.DataFrame, airport: Airport) -> NDArray[np.bool_]:
    """(N, entries): whether each arrival begins in a direction that suits each entry."""
    along, side = _frames(scenarios, airport)
    x, y = scenarios[["x", "y"]].to_numpy().T
    bearing = np.degrees(np.arctan2(y * along * side, x * along))[:, np.newaxis]
    return (bearing - ARCS[:, 0]) % 360 <= ARCS[:, 1] - ARCS[:, 0]


def placed_for_entries(scenarios: pd.DataFrame, rng: np.random.Generator, airport: Airport) -> pd.DataFrame:
    """Turn each drawn arrival that names an entry about the origin, to a bearing that suits the entry."""
    entries, (along, side) = entries_of(scenarios), _frames(scenarios, airport)
    x, y, heading = scenarios[["x", "y", "heading"]].to_numpy().T
    was, distance = np.degrees(np.arctan2(y, x)), np.hypot(x, y)
    runway_heading = 90 - 90 * along
    drawn = runway_heading + side * (ARCS[entries, 0] + np.ptp(ARCS[entries], axis=1) * rng.random(len(x)))
    bearing = np.where(suited(scenarios, airport)[np.arange(len(x)), entries], was, drawn)
    distance = np.where(entries >= Entry.BASE, np.maximum(distance, ROOM_TO_DESCEND_KM), distance)
    x, y = distance * np.cos(np.radians(bearing)), distance * np.sin(np.radians(bearing))
    moved = scenarios.assign(
        x=x, y=y, heading=(heading + bearing - was + 180) % 360 - 180, start=sector_of(x, y)
    )
    return moved.where(scenarios["entry"] != "", scenarios, axis=0)


def _frames(scenarios: pd.DataFrame, airport: Airport) -> NDArray:
    """(2, N): `along` and `side` of each arrival's runway, as in `RunwayEnd`."""
    first, second = ((end.along, end.side) for end in map(airport.end, RUNWAYS))
    return np.where((scenarios["goal"] == RUNWAYS[0]).to_numpy()[:, np.newaxis], first, second).T
