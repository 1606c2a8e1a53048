"""Whom a pilot spots through the windows, by J. W. Andrews's model of visual acquisition."""

import math

import numpy as np
from numpy.typing import NDArray

from models.compiled import RANDOM_STRIDE, compiled, inlined, scrambled
from planner.units import FOOT_KM

SEES = ("all", "eyes", "nothing")
ACUITY = 17_000.0
"""Andrews's beta: sightings a second for each steradian of target, by a pilot who has not been alerted."""
VISIBILITY_KM = 16.0
"""Ten statute miles, the most that a weather station reports."""
REACTION_S = 5.0  # from spotting an aircraft to acting on it
SEARCHING = 8.0
"""How many times as keen a pilot is who looks for traffic on purpose, as before lining up."""
AREA_KM2 = 35 * FOOT_KM**2
"""The area that a light single shows head-on: 35 square feet."""
FADING = 2.996
"""ln 20: contrast falls to a twentieth at the limit of the visibility."""
LEFT, RIGHT, DOWN, UP = 110.0, 90.0, 20.0, 35.0
"""The view from the left seat, in degrees from the direction of flight."""
FORGOTTEN_S = 60
"""A pilot keeps an aircraft in mind for this long after it has left the view."""
TRACK_S = 3
"""The direction of flight is that of the ground covered in this time."""


@inlined
def spotting_rate(range_km: float, acuity: float, visibility_km: float) -> float:
    """How many times a second a pilot would spot an aircraft that is in view at this range."""
    return acuity * AREA_KM2 / max(range_km**2, 1e-6) * math.exp(-FADING * range_km / visibility_km)


@compiled
def watch(own: NDArray, other: NDArray, acuity: float, visibility_km: float, rates: NDArray) -> None:
    """Fill in the spotting `rates` (T,) along two paths (T, 3) on one clock.

    They are 0 where `other` is out of view, or either is NaN. A pilot who stands still, as before a
    take-off, searches all round.
    """
    rates[:] = 0
    for at in range(len(own)):
        x, y, above = other[at, 0] - own[at, 0], other[at, 1] - own[at, 1], other[at, 2] - own[at, 2]
        before = own[max(at - TRACK_S, 0)]
        moved_x, moved_y = own[at, 0] - before[0], own[at, 1] - before[1]
        is_moving = moved_x != 0 or moved_y != 0
        left, ahead = moved_x * y - moved_y * x, moved_x * x + moved_y * y
        leftward = math.degrees(math.atan2(left, ahead)) if is_moving else 0.0
        upward = math.degrees(math.atan2(above, math.hypot(x, y)))
        if -RIGHT <= leftward <= LEFT and -DOWN <= upward <= UP:  # never for NaN
            keenness = acuity if is_moving else SEARCHING * acuity
            rates[at] = spotting_rate(math.sqrt(x * x + y * y + above * above), keenness, visibility_km)


@compiled
def known_for(rates: NDArray, seed: int, now: int) -> int:
    """For how many seconds a pilot has known of an aircraft, or -1 if they do not.

    `rates` (T,) lead up to the second `now`. The pilot's luck in each second follows from their `seed`,
    so asking again later tells the same story.
    """
    first = last = -1  # the samples at which the aircraft was spotted, and last seen
    for at in range(len(rates)):
        if at - last > FORGOTTEN_S:
            first = -1
        if rates[at] and (first >= 0 or _luck(seed, now + at + 1 - len(rates)) > math.exp(-rates[at])):
            first, last = at if first < 0 else first, at
    return len(rates) - 1 - first if first >= 0 else -1


@inlined
def _luck(seed: int, second: int) -> float:
    """Uniform from 0 to 1: the output of the generator SplitMix64 at step `second`."""
    return float(scrambled(np.uint64(seed) + np.uint64(second) * RANDOM_STRIDE)) / 2.0**64
