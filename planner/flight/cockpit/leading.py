"""The pilot's commands for an aircraft that lags.

If a rate follows its command with a lag, then the point that lies one lag ahead of the aircraft obeys at
once. So the pilot flies that point, and the aircraft comes after it along the same path.
"""

import math

from numpy.typing import NDArray

from models.compiled import compiled, inlined
from planner.flight import state as s
from planner.flight.piloted import columns as c
from planner.flight.piloted import types as t
from planner.flight.piloted.aircraft import PITCHING, ROLLING, SLOWING, SPEEDING, within
from planner.flight.piloted.columns import Leg
from planner.flight.piloted.landing import TOUCHDOWN_ZONE_KM
from planner.flight.piloted.pilot import command_on_leg, leg_now
from planner.flight.piloted.steering import over_ground

SPEED, TURN, CLIMB = range(3)
STEEPEST_DESCENT = 4.5
"""In m/s. It leaves room for an overshoot, or a downdraught."""
FLOATING_KM, FIRMEST_SINK = 0.005, 1.5
"""An aircraft that floats is put down ever more firmly, up to this many m/s at the end of the zone."""


@compiled
def lead(
    state: NDArray,
    manoeuvre: NDArray,
    kind: NDArray,
    runway_km: float,
    lags: NDArray,
    rates: NDArray,
    wanted: NDArray,
    ahead: NDArray,
) -> None:
    """Move the `wanted` rates (3,) on by a second, and keep the leg in `state`.

    `lags` and `rates` are an `Estimate`'s. `ahead` (S,) is scratch.
    """
    _look_ahead(state, lags[TURN], rates, ahead)
    # A turn onto the next leg must begin early, but a landing is given up only where the aircraft is.
    judged = state if state[c.LEG] == Leg.APPROACH.value else ahead
    state[c.LEG] = leg_now(judged, over_ground(judged), manoeuvre, runway_km)
    for rate in range(3):
        _look_ahead(state, lags[rate], rates, ahead)
        if rate == SPEED:
            ahead[s.SPEED] = wanted[SPEED]
        change = command_on_leg(ahead, over_ground(ahead), manoeuvre, kind, runway_km)[rate] - wanted[rate]
        wanted[rate] += within(
            change, -(SLOWING, ROLLING, PITCHING)[rate], (SPEEDING, ROLLING, PITCHING)[rate]
        )
    most, past_threshold = kind[t.CLIMB_RATE], over_ground(state).u
    if state[c.LEG] == Leg.APPROACH.value and past_threshold > 0 and state[s.HEIGHT] < FLOATING_KM:
        most = -FIRMEST_SINK * min(past_threshold / TOUCHDOWN_ZONE_KM, 1.0)
    wanted[CLIMB] = within(wanted[CLIMB], -STEEPEST_DESCENT, most)


@inlined
def _look_ahead(state: NDArray, seconds: float, rates: NDArray, ahead: NDArray) -> None:
    for column in range(len(state)):
        ahead[column] = state[column]
    turned = rates[TURN] * state[s.SIDE] * seconds
    chord = math.radians(state[s.HEADING] + turned / 2)
    ahead[s.X] += (state[s.SPEED] * math.cos(chord) + state[s.WIND_X] + state[s.GUST_X]) * seconds / 1000
    ahead[s.Y] += (state[s.SPEED] * math.sin(chord) + state[s.WIND_Y] + state[s.GUST_Y]) * seconds / 1000
    ahead[s.HEIGHT] += rates[CLIMB] * seconds / 1000
    ahead[s.HEADING] += turned
