"""When the runway is occupied, and how much of it one aircraft must leave to the next."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.compiled import inlined
from planner.flight import state as s
from planner.flight.legs import is_on_runway
from planner.flight.separation import Track

SPACINGS_KM = (0.914, 1.372)
"""By FAA JO 7110.65, 3-10-3, an aircraft crosses the threshold only once the one ahead has left the runway,
or is this far down it: 3,000 ft if a single follows, and 4,500 ft if a twin does. Take-offs keep the same."""
RUNWAY_S, TWIN_RUNWAY_S = LEAST_GAPS_S = (30, 45)
"""About the seconds that it takes to roll those distances. Uses of the runway begin at least so far apart."""

FROM_BASE = 2
"""A `PATTERN_TO_DO` below this is that of a flight which has reached its base leg."""
BRAKING, TAXI_SPEED, TURNING_OFF_S = 2.0, 7.0, 10.0
"""A landed aircraft slows by this many m/s a second to this speed, and then leaves in this time."""
LONGEST_ROLL_OUT_S = 45  # the most that `roll_out_s` gives, at any speed that an aircraft can land at


class RunwayUse(NamedTuple):
    """One take-off or landing. Its times are seconds on the episode's clock."""

    begins: int
    """The start of a take-off roll, or a touchdown."""
    enters: int
    """The start of a take-off roll, or when a landing aircraft crosses the threshold."""
    free: tuple[float, ...]
    """When a single may next enter the runway, and when a twin may. The next one's `is_twin` is the index."""
    is_twin: bool

    def conflicts_with(self, other: RunwayUse) -> bool:
        first, second = sorted((self, other))
        too_soon = second.begins < first.begins + LEAST_GAPS_S[second.is_twin]
        return too_soon or second.enters < first.free[second.is_twin]


def runway_uses(track: Track, end: NDArray) -> list[RunwayUse]:
    """The take-off and the landing of a flight whose last state is `end`.

    A touchdown that is too hard or too far along to reach the goal holds the runway as a good one does.
    """
    (start, path), is_twin, uses = track, bool(end[s.TWIN]), []
    u = (path[:, 0] - end[s.THRESHOLD_X]) * end[s.ALONG]
    runway_km = s.STANDARD_RUNWAY_KM + end[s.RUNWAY_EXCESS]
    if end[s.TAKES_OFF]:
        # The runway is free at the first sample that is airborne and far enough down it, or else at the end.
        away = (np.append((path[:, 2] > 0) & (u >= km), True) for km in SPACINGS_KM)
        uses.append(RunwayUse(start, start, tuple(start + int(each.argmax()) for each in away), is_twin))
    on_runway = path[-1, 2] <= 0 and is_on_runway(path[-1], runway_km)
    if end[s.ARRIVING] and (end[s.OUTCOME] == s.Outcome.REACHED or on_runway):
        touchdown, seconds_over_runway = track.end - 1, int(np.append(u[::-1] < 0, True).argmax())
        vacated = touchdown + float(roll_out_s(1000 * np.ptp(u[-2:])))
        uses.append(RunwayUse(touchdown, track.end - seconds_over_runway, (vacated, vacated), is_twin))
    return uses


@inlined
def least_gap(is_twin: Any) -> Any:
    """The seconds to leave after another's use of the runway, for a state's `TWIN` or an array of them."""
    return RUNWAY_S + is_twin * (TWIN_RUNWAY_S - RUNWAY_S)


def roll_out_s(ground_speed: Any) -> Any:
    """The seconds from a touchdown at this speed in m/s, until the aircraft has left the runway."""
    return np.maximum(ground_speed - TAXI_SPEED, 0) / BRAKING + TURNING_OFF_S


def occupies(paths: NDArray, runway_km: float) -> NDArray[np.bool_]:
    """Whether each aircraft holds the runway (..., T). `paths` (..., T, 3) are NaN where it is gone.

    It does so from the start of a roll to the lift-off, and from a touchdown that ends a path until it
    has slowed and left.
    """
    height, seconds = paths[..., 2], np.arange(paths.shape[-2])
    occupied = (height <= 0) & is_on_runway(paths, runway_km)
    lands = occupied[..., 1:-1] & (height[..., :-2] > 0) & np.isnan(height[..., 2:])
    speeds = 1000 * np.abs(np.diff(paths[..., :-1, 0]))
    leaves = np.maximum.accumulate(np.where(lands, seconds[1:-1] + roll_out_s(speeds), -1), axis=-1)
    occupied[..., 2:] |= seconds[2:] < leaves
    return occupied
