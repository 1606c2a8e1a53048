"""Encounters that are dense enough to tell something, and that all count alike.

Traffic comes at random times, and most of it never gets near the ownship. So other aircraft and their times
are drawn evenly, and thrown back until they *meet* it: flown without regard to each other, the two would
lose well clear, or would if one were up to `spread` seconds earlier or later. Were only collision courses
kept, any change of the ownship's timing would look like avoidance, even a blind one.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from models.compiled import compiled, inlined
from planner.errors import InputError
from planner.flight import state as s
from planner.flight.piloted.pilot import MOVE_S
from planner.flight.scenarios import runways_of
from planner.flight.state import LONGEST_FLIGHT_S
from planner.flight.world import FlightWorld
from planner.units import size_of

Cylinder = tuple[float, float]
"""Its radius and half its height, in km."""
Draw = Callable[[int], pd.DataFrame]
"""Draws this many scenarios of lone flights, with their seeds."""

LARGEST_CYLINDER = 5.0, 1.0
WARNING_S = 20
"""For this long after an aircraft begins, nobody is within twice the cylinder, so there is a way out."""
CANDIDATES = 4
"""Flights of traffic are drawn in a pool of this many for each that is needed."""
FEWEST_CANDIDATES, TRIES = 512, 5000
_MOVES = LONGEST_FLIGHT_S // MOVE_S


def read_cylinder(text: str, flag: str) -> Cylinder:
    """From text such as `2000ft,250ft`. A bare number is in km."""
    size = r"\s*(\d+\.?\d*|\.\d+)\s*([^\W\d]*)\s*"
    if not (parts := re.fullmatch(f"{size},{size}", text.strip("()[]"))):
        raise InputError(f"{flag} must be a radius and a height, such as 2000ft,250ft, not {text!r}")
    try:
        radius, height = (float(parts[at]) * size_of(parts[at + 1] or "km", "km") for at in (1, 3))
    except ValueError as cause:
        raise InputError(f"{flag} {text}: {cause}") from None
    if not (0 < radius <= LARGEST_CYLINDER[0] and 0 < height <= LARGEST_CYLINDER[1]):
        limits = "over 0, and at most {:g} km by {:g} km".format(*LARGEST_CYLINDER)
        size = f"{radius:g} km by {height:g} km"
        raise InputError(f"{flag} is {size}, but must be {limits}; a unit may follow each")
    return radius, height


@dataclass(frozen=True)
class Encounters:
    world: FlightWorld
    aircraft: int
    """How many aircraft an encounter has, counting the ownship."""
    cylinder: Cylinder
    """Two aircraft *meet* if they come within it."""
    spread: int

    def around(self, ownships: pd.DataFrame, draw: Draw, rng: np.random.Generator) -> pd.DataFrame:
        """Put traffic around each of the lone `ownships`, as aircraft 0. Drop those that none can meet."""
        count = len(ownships)
        pool = draw(max(CANDIDATES * count * (self.aircraft - 1), FEWEST_CANDIDATES))
        both = (each.assign(runway=runways_of(each)) for each in (ownships, pool))
        flights = pd.concat(both, ignore_index=True)
        starts = self.world.starts(flights)
        left_to_the_pilot = np.zeros((len(starts), _MOVES), int)
        paths, _, lengths = self.world.dynamics.fly(starts, left_to_the_pilot).stretch

        rows, times = np.zeros((2, count, self.aircraft), int)
        rows[:, 0], runways = np.arange(count), starts[:, s.ALONG].copy()
        shifts = MOVE_S * np.arange(-(self.spread // MOVE_S), self.spread // MOVE_S + 1)
        tries, known = TRIES * (self.aircraft - 1), (paths, lengths, runways, self.cylinder, shifts)
        full = np.zeros(count, bool)
        for episode in range(count):
            candidates, later = rng.integers(count, len(flights), tries), rng.integers(-_MOVES, _MOVES, tries)
            full[episode] = _fill(rows[episode], times[episode], candidates, MOVE_S * later, *known)

        rows, times = rows[full], times[full] - times[full].min(axis=1, keepdims=True)
        episodes, numbers = np.divmod(np.arange(rows.size), self.aircraft)
        table = flights.iloc[rows.ravel()].reset_index(drop=True)
        air = {name: ownships[name].to_numpy()[rows[episodes, 0]] for name in ("wind_x", "wind_y")}
        return table.assign(episode=episodes, aircraft=numbers, t=times.ravel(), **air)


@compiled
def _fill(
    rows: NDArray,
    times: NDArray,
    candidates: NDArray,
    laters: NDArray,
    paths: NDArray,
    lengths: NDArray,
    runways: NDArray,
    cylinder: Cylinder,
    shifts: NDArray,
) -> bool:
    """After the ownship in `rows` and `times`, put the first `candidates` that meet it, if enough do.

    Each that is taken loses its entry in `runways`, and so never fits again. Encounters that shared a flight
    would be more alike than their intervals assume.
    """
    own, placed, twice = paths[rows[0], : lengths[rows[0]]], 1, (2 * cylinder[0], 2 * cylinder[1])
    for attempt in range(len(candidates)):
        row, time = candidates[attempt], laters[attempt]
        path, fits, meets = paths[row, : lengths[row]], runways[row] == runways[rows[0]], False
        for other in range(placed):
            earlier = paths[rows[other], : lengths[rows[other]]]
            fits = fits and not _pass_within(earlier, path, time - times[other], WARNING_S, twice)
        for shift in shifts:
            meets = meets or (fits and _pass_within(own, path, time + shift, len(own), cylinder))
        if meets:
            rows[placed], times[placed], runways[row], placed = row, time, 0, placed + 1
            if placed == len(rows):
                return True
    return False


@inlined
def _pass_within(one: NDArray, other: NDArray, later: int, seconds: int, cylinder: Cylinder) -> bool:
    """Whether two paths come within `cylinder` in their first `seconds` together. `other` begins `later`."""
    first = max(later, 0)
    for at in range(first, min(len(one), later + len(other), first + seconds)):
        here, there = one[at], other[at - later]
        beside = (here[0] - there[0]) ** 2 + (here[1] - there[1]) ** 2
        if beside < cylinder[0] ** 2 and abs(here[2] - there[2]) < cylinder[1]:
            return True
    return False
