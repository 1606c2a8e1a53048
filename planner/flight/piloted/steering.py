"""Where a pilot steers: along lines and round circles, in the frame of the runway in use.

That frame's `u` is the km past the threshold, in the direction of landing. Its `v` is the km from the
centreline toward the pattern. So the final has u < 0 and flies toward +u, and the downwind flies toward -u.

Each leg is a field of wanted directions over the ground. The pilot reads it a little ahead, to make up
for the time that a turn takes to build, and so rolls out on a line without weaving.
"""

import math
from typing import NamedTuple

from numpy.typing import NDArray

from models.compiled import inlined
from planner.flight import state as s
from planner.flight.airport import RING_KM
from planner.flight.angles import cos_sin, narrow_angle
from planner.flight.entries import Entry
from planner.flight.piloted import columns as c
from planner.flight.piloted.aircraft import steepest_turn, within
from planner.flight.piloted.columns import Leg

RESPONSE_S = 2.5
"""The time constant in which an error of track is steered out."""
EASING = math.radians(12)
"""A turn onto a line is flown ever more gently through about this last angle."""
JOINING_TURN = 3.0
"""The standard rate, in degrees a second."""
LINED_UP_KM = 0.4
"""From here to the threshold, every final lies on the centreline."""
STRAIGHT_IN_KM = 3.7
"""A straight-in is lined up by 2 NM from the threshold."""
CLEAR_OF_PATTERN_KM = 4.0
"""How far aside one who flies no downwind passes the field."""
EXIT_KM = RING_KM + 0.5
"""One who leaves steers for a point so far out."""
_COS_EASING, _SIN_EASING = math.cos(EASING), math.sin(EASING)


class OverGround(NamedTuple):
    """An aircraft's place and motion over the ground, in the runway's frame."""

    u: float
    v: float
    along: float
    across: float
    """`along` and `across` are the unit vector of its track. It is (1, 0) on final, and (0, -1) on base."""
    speed: float
    """In km a second."""


@inlined
def over_ground(state: NDArray) -> OverGround:
    (cos, sin), to_u, to_v = cos_sin(state[s.HEADING]), state[s.ALONG], state[s.ALONG] * state[s.SIDE]
    x = state[s.SPEED] * cos + state[s.WIND_X] + state[s.GUST_X]
    y = state[s.SPEED] * sin + state[s.WIND_Y] + state[s.GUST_Y]
    speed = max(math.sqrt(x * x + y * y), 1e-3)
    u, v = float(state[s.X] - state[s.THRESHOLD_X]) * to_u, float(state[s.Y]) * to_v
    return OverGround(u, v, x * to_u / speed, y * to_v / speed, speed / 1000)


@inlined
def radius(at: OverGround, turn: float) -> float:
    """The radius of a `turn` of so many degrees a second."""
    return at.speed / math.radians(turn)


@inlined
def joining_turn(state: NDArray) -> float:
    return min(JOINING_TURN, state[c.BASE_TURN])


@inlined
def downwind_entry(state: NDArray, runway_km: float) -> float:
    """The `u` at which an arrival joins the downwind: midfield, or earlier if the leg needs the time.

    One who crosses the field makes do with a shorter downwind, and so keeps away from the climb-out.
    """
    seconds = 15 if state[s.ENTRY] == Entry.CROSSING.value else 28
    return max(runway_km / 2, seconds / 1000 * state[c.ABEAM_SPEED])


@inlined
def downwind_line(state: NDArray, u: float) -> float:
    """The `v` of the pilot's downwind at this `u`."""
    return within(state[c.OFFSET] - state[c.SPLAY] * within(u, -2.0, 2.0), 0.7, 2.45)


@inlined
def joining_point(state: NDArray, runway_km: float) -> tuple[float, float, float, float]:
    """`u` and `v` where an arrival joins its first leg, and that leg's direction as a unit vector."""
    if state[c.JOINS_BY] == Entry.STRAIGHT_IN.value:
        return -STRAIGHT_IN_KM, 0.0, 1.0, 0.0
    if state[c.JOINS_BY] == Entry.BASE.value:
        return -float(state[c.BASE]), float(state[c.OFFSET]), 0.0, -1.0
    u = downwind_entry(state, runway_km)
    return u, downwind_line(state, u), -1.0, 0.0


@inlined
def own_turn(state: NDArray, at: OverGround, runway_km: float) -> float:
    """The turn that the pilot wants if left alone, in degrees a second toward the pattern side."""
    leg, ahead = state[c.LEG], at.speed * RESPONSE_S
    u, v, most = at.u + ahead * at.along, at.v + ahead * at.across, steepest_turn(state[s.SPEED])
    if leg == Leg.JOIN.value:
        along, across = _to_join(state, u, v, radius(at, joining_turn(state)), runway_km)
        most = min(most, 1.3 * joining_turn(state))
    elif leg == Leg.OUTBOUND.value:
        along, across = _to_exit(state, u, v)
        most = min(most, state[c.OUTBOUND_TURN])
    elif leg == Leg.DOWNWIND.value:
        along, across, turning_in = _to_line(downwind_line(state, u) - v, radius(at, state[c.BASE_TURN]), 0.0)
        along, most = -along, most if turning_in else min(most, state[c.BASE_TURN])
    else:  # the upwind and the approach both follow the runway's line
        line = state[c.SLANT] * within(-u - LINED_UP_KM, 0.0, 2.0) if leg == Leg.APPROACH.value else 0.0
        along, across, turning_in = _to_line(line - v, radius(at, state[c.FINAL_TURN]), state[c.SKEW])
        most = most if turning_in else min(most, state[c.BASE_TURN])
    # The angle from the track to the wanted direction. `narrow_angle` caps it only beyond the quickest turn.
    error = narrow_angle(at.along * across - at.across * along, at.along * along + at.across * across)
    return within(math.degrees(error) / RESPONSE_S, -most, most)


@inlined
def _to_line(gap: float, turn_radius: float, skew: float) -> tuple[float, float, bool]:
    """The direction onto a line along +u that is `gap` away in v, and whether the turn onto it has begun.

    From afar it is square to the line, less `skew` degrees. Near it, it is round a circle.
    """
    cos = max(_COS_EASING - abs(gap) / turn_radius, -1.0)
    sin = math.sqrt(1 - cos * cos)
    along, squarest = cos * _COS_EASING + sin * _SIN_EASING, math.radians(skew)
    turning_in = along > squarest
    along = min(max(along, squarest), 1.0)
    return along, math.copysign(math.sqrt(1 - along * along), gap), turning_in


@inlined
def _to_join(state: NDArray, u: float, v: float, turn_radius: float, runway_km: float) -> tuple[float, float]:
    """The direction to the joining point. Some entries first have to get to the right side of the field."""
    way = state[c.JOINS_BY]
    if way == Entry.CROSSING.value:
        return runway_km / 2 - u, -CLEAR_OF_PATTERN_KM - v
    if way >= Entry.BASE.value and u > -0.5:
        side = -1.0 if way == Entry.STRAIGHT_IN.value and v < 0 else 1.0
        if side * v < CLEAR_OF_PATTERN_KM:
            return -1.5 - u, side * (CLEAR_OF_PATTERN_KM + 0.5) - v
    return _to_circle(state, u, v, turn_radius, runway_km)


@inlined
def _to_circle(
    state: NDArray, u: float, v: float, turn_radius: float, runway_km: float
) -> tuple[float, float]:
    """The direction onto, and then round, a circle that touches the first leg at the joining point.

    Of the two such circles, it takes the one on the aircraft's side. The direction is not a unit vector.
    """
    at_u, at_v, along, across = joining_point(state, runway_km)
    left = 1.0 if along * (v - at_v) > across * (u - at_u) else -1.0
    to_u, to_v = at_u - left * turn_radius * across - u, at_v + left * turn_radius * along - v
    distance = max(math.sqrt(to_u * to_u + to_v * to_v), 1e-6)
    # The tangent's angle from the centre's bearing. Inside the circle it is obtuse, and leads out.
    sin = min(turn_radius / distance, distance / turn_radius)
    cos = math.copysign(math.sqrt(1 - sin * sin), distance - turn_radius)
    return to_u * cos + to_v * sin * left, to_v * cos - to_u * sin * left


def exit_ahead(state: NDArray) -> float:
    """The `EXIT` that lies straight ahead of an aircraft."""
    goal = complex(state[s.GOAL_X], state[s.GOAL_Y])
    place, way = complex(state[s.X], state[s.Y]) / goal, complex(*cos_sin(state[s.HEADING])) / goal
    return math.degrees((place.imag + (EXIT_KM - place.real) * way.imag / way.real) / EXIT_KM)


@inlined
def _to_exit(state: NDArray, u: float, v: float) -> tuple[float, float]:
    """The direction to the point at which a departure leaves. It is not a unit vector."""
    aside = math.radians(state[c.EXIT])
    x, y = state[s.GOAL_X] - aside * state[s.GOAL_Y], state[s.GOAL_Y] + aside * state[s.GOAL_X]
    exit_u = (EXIT_KM * x - state[s.THRESHOLD_X]) * state[s.ALONG]
    return exit_u - u, EXIT_KM * y * state[s.ALONG] * state[s.SIDE] - v
