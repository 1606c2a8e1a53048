"""What makes a meeting with the ground a landing."""

import math

import numpy as np
from numpy.typing import NDArray

from models.compiled import compiled, inlined
from planner.flight import state as s
from planner.flight.dynamics import TRACK_SPAN_S
from planner.flight.piloted import types as t

LOWEST_CROSSING_KM, HIGHEST_CROSSING_KM = 0.003, 0.025
TOUCHDOWN_ZONE_KM, HALF_WIDTH_KM = 0.45, 0.015  # past the threshold, and from the centreline
MOST_DRIFT = math.tan(math.radians(8))  # the track's slope from the centreline
HARDEST_SINK = 2.0  # m/s
WIND_FAULTS = ("landed in too much crosswind", "landed in too much tailwind")


@inlined
def crossing_height(state: NDArray, before: NDArray, after: NDArray, so_far: float) -> float:
    """The height at which the threshold was crossed, after a second's flight from `before` to `after`.

    It is 0 short of the threshold, and stays `so_far` if the crossing came in an earlier second.
    """
    then = (np.float64(before[0]) - state[s.THRESHOLD_X]) * state[s.ALONG]
    now = (np.float64(after[0]) - state[s.THRESHOLD_X]) * state[s.ALONG]
    if now < 0:
        return 0.0
    return before[2] + (after[2] - before[2]) * then / (then - now) if then < 0 else so_far


@inlined
def lands(
    state: NDArray, path: NDArray, last: int, crossed: float, airspeed: float, most_speed: float
) -> bool:
    """Whether `path` (T, 3) touches down well at sample `last`. `crossed` is its height at the threshold."""
    if last < TRACK_SPAN_S:
        return False
    end, earlier = path[last], path[last - TRACK_SPAN_S]
    return (
        end[2] == 0
        and LOWEST_CROSSING_KM <= crossed <= HIGHEST_CROSSING_KM
        and 0 <= (end[0] - state[s.THRESHOLD_X]) * state[s.ALONG] <= TOUCHDOWN_ZONE_KM
        and abs(end[1]) <= HALF_WIDTH_KM
        and abs(end[1] - earlier[1]) <= MOST_DRIFT * (end[0] - earlier[0]) * state[s.ALONG]
        and 1000 * max(path[last - 2, 2] - path[last - 1, 2], path[last - 1, 2]) <= HARDEST_SINK
        and airspeed <= most_speed
    )


@compiled
def has_landed(start: NDArray, path: NDArray, winds: NDArray, most_speed: float) -> bool:
    """Whether a whole flight's `path` (T, 3), flown from the state `start` in `winds` (T, 2), `lands`."""
    crossed, airspeed = _approach(start, path, winds)
    return lands(start, path, len(path) - 1, crossed, airspeed, most_speed)


def landing_margins(start: NDArray, path: NDArray, winds: NDArray, most_speed: float) -> dict[str, float]:
    """By how much a flight kept each limit of `lands`, in km and m/s. Empty if it made no touchdown."""
    (crossed, airspeed), (x, y, height) = _approach(start, path, winds), path[-1]
    if height > 0 or math.isnan(crossed):
        return {}
    along, across, _ = path[-1] - path[-1 - TRACK_SPAN_S]
    return {
        "crossed the threshold too low": crossed - LOWEST_CROSSING_KM,
        "crossed the threshold too high": HIGHEST_CROSSING_KM - crossed,
        "touched down too far along": TOUCHDOWN_ZONE_KM - (x - start[s.THRESHOLD_X]) * start[s.ALONG],
        "touched down off the centreline": HALF_WIDTH_KM - abs(y),
        "touched down drifting": MOST_DRIFT * along * start[s.ALONG] - abs(across),
        "touched down too hard": HARDEST_SINK + 1000 * np.diff(path[-3:, 2]).min(),
        "touched down too fast": most_speed - airspeed,
    }


def wind_margins(start: NDArray, kind: NDArray) -> dict[str, float]:
    """By how many m/s a flight's steady wind is within the limits of its type, whose row is `kind`.

    No manoeuvre changes these, so `lands` leaves them out: a search should still fly the best landing.
    """
    across, behind = abs(start[s.WIND_Y]), start[s.WIND_X] * start[s.ALONG]
    return dict(zip(WIND_FAULTS, (kind[t.CROSSWIND] - across, kind[t.TAILWIND] - behind), strict=True))


@inlined
def _approach(start: NDArray, path: NDArray, winds: NDArray) -> tuple[float, float]:
    """The height at the last crossing of the threshold, and the last airspeed. NaN without a crossing."""
    at = len(path) - 2
    while at >= 0 and path[at, 2] > 0 and (path[at, 0] - start[s.THRESHOLD_X]) * start[s.ALONG] >= 0:
        at -= 1
    if len(path) <= TRACK_SPAN_S or at < 0 or not path[at, 2] > 0:
        return math.nan, math.nan
    flown = 0.0
    for end in range(-TRACK_SPAN_S, 0):
        x = 1000 * (np.float64(path[end, 0]) - path[end - 1, 0]) - winds[end, 0]
        y = 1000 * (np.float64(path[end, 1]) - path[end - 1, 1]) - winds[end, 1]
        flown += np.hypot(x, y)
    return crossing_height(start, path[at], path[at + 1], 0.0), flown / TRACK_SPAN_S
