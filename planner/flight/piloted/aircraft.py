"""An aircraft with inertia: it follows a command of airspeed, bank and climb at limited rates.

A bank is given as the rate of its coordinated turn, in degrees a second toward the pattern side.
"""

import math

from numpy.typing import NDArray

from models.compiled import inlined
from planner.flight import state as s
from planner.flight.angles import cos_sin
from planner.flight.envelope import SLOWEST
from planner.flight.piloted import columns as c
from planner.flight.piloted import types as t
from planner.flight.primitives import GRAVITY

SPEEDING, SLOWING, PITCHING = 1.0, 1.0, 1.2
"""The most m/s by which the airspeed rises or falls in a second, and by which the rate of climb changes."""
ROLLING = 3.0
"""The change in the rate of turn in a second: about 12 degrees of bank, at 80 kt."""
STEEPEST_BANK, QUICKEST_TURN = 30.0, 8.0  # degrees, and degrees a second
STEEPEST_CLIMB, STEEPEST_DESCENT = 6.0, 5.5
_TURN_AT_UNIT_SPEED = math.degrees(GRAVITY * math.tan(math.radians(STEEPEST_BANK)))


@inlined
def steepest_turn(speed: float) -> float:
    """The quickest turn at this airspeed, in degrees a second."""
    return min(_TURN_AT_UNIT_SPEED / speed, QUICKEST_TURN)


@inlined
def within(value: float, least: float, most: float) -> float:
    return min(max(value, least), most)


@inlined
def follow(state: NDArray, speed: float, turn: float, climb: float) -> None:
    """Fly for a second, in the wind and the gust that `state` has."""
    state[s.SPEED] += within(speed - state[s.SPEED], -SLOWING, SPEEDING)
    state[s.TURN] += within(turn - state[s.TURN], -ROLLING, ROLLING)
    state[s.CLIMB] += within(climb - state[s.CLIMB], -PITCHING, PITCHING)
    heading = state[s.HEADING] + state[s.TURN] * state[s.SIDE]
    state[s.HEADING] = heading - 360 * math.floor(heading / 360)
    cos, sin = cos_sin(state[s.HEADING])
    state[s.X] += (state[s.SPEED] * cos + state[s.WIND_X] + state[s.GUST_X]) / 1000
    state[s.Y] += (state[s.SPEED] * sin + state[s.WIND_Y] + state[s.GUST_Y]) / 1000
    state[s.HEIGHT] = max(state[s.HEIGHT] + state[s.CLIMB] / 1000, 0.0)


@inlined
def roll(state: NDArray, kind: NDArray) -> None:
    """Speed up along the runway for a second. Meanwhile `SPEED` counts only the steady wind along it."""
    along = state[s.ALONG]
    state[s.SPEED] += kind[t.LIFT_OFF] ** 2 / (2000 * state[c.ROLL])  # v^2 / 2d, with d in metres
    ground_speed = state[s.SPEED] + state[s.WIND_X] * along
    state[s.X] += ground_speed * along / 1000
    if state[s.SPEED] >= kind[t.LIFT_OFF] and ground_speed >= 1.4 * SLOWEST:
        # It leaves the ground crabbed into the wind, so that its track stays the runway's.
        air_x = ground_speed * along - state[s.WIND_X] - state[s.GUST_X]
        air_y = -state[s.WIND_Y] - state[s.GUST_Y]
        state[s.SPEED], state[s.HEADING] = math.hypot(air_x, air_y), math.degrees(math.atan2(air_y, air_x))
        state[c.LEG] = c.Leg.UPWIND.value
