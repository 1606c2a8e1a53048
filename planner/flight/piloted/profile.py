"""How high and how fast a pilot flies: by the distance left to the threshold, or by the height climbed."""

import math

from numpy.typing import NDArray

from models.compiled import inlined
from planner.flight import state as s
from planner.flight.entries import Entry
from planner.flight.piloted import columns as c
from planner.flight.piloted import types as t
from planner.flight.piloted.aircraft import PITCHING, within
from planner.flight.piloted.columns import FIRST_CLIMB_KM, SHORT_FINAL_KM, Leg
from planner.flight.piloted.steering import OverGround, downwind_line, joining_point, radius

SETTLING_S, EASING_S = 4.0, 6.0
"""The time constants in which errors of height and of speed are flown out."""
LET_DOWN = 0.05
"""The slope on which an arrival comes down to the pattern."""
SLOWING_DOWN_KM = 4.0
"""An arrival slows down over this distance, which ends abeam the threshold."""
ABOVE_FLOOR_KM = 0.105
"""A pilot stays this high until lined up, which is just above the floor that the rules set."""
FLARE_S, TOUCHDOWN_SINK = 3.0, 0.6
"""The time constant of the flare, and the m/s of sink that are left at the ground."""
CORNER = 2 - math.pi / 2
"""The radii by which a turn through a right angle is shorter than its corner."""


@inlined
def own_profile(state: NDArray, at: OverGround, kind: NDArray, runway_km: float) -> tuple[float, float]:
    """The airspeed and the climb that the pilot wants if left alone."""
    leg, height = state[c.LEG], state[s.HEIGHT]
    low = height < FIRST_CLIMB_KM
    climb_speed = state[c.FIRST_SPEED] if low else state[c.LATER_SPEED]
    best_climb = state[c.FIRST_CLIMB] if low else state[c.LATER_CLIMB]
    if leg <= Leg.OUTBOUND.value:
        level = state[c.ABEAM_HEIGHT] if state[s.ARRIVING] else state[c.LEVEL_HEIGHT]
        level = max(level, 1.2 * FIRST_CLIMB_KM) if leg == Leg.UPWIND.value else level
        climb = within(1000 * (level - height) / SETTLING_S, -2.5, best_climb)
        cruising = climb < 1 and not state[s.ARRIVING]
        return _eased(state, max(climb_speed, state[c.INBOUND_SPEED]) if cruising else climb_speed), climb

    # An arrival aims at the height and the speed that its style has a few seconds further on.
    left = distance_to_go(state, at, runway_km)
    wanted = height_at(state, left - at.speed * SETTLING_S)
    if leg != Leg.APPROACH.value:
        to_entry = left - _left_on_joining(state, runway_km)
        wanted = within(height, wanted, wanted + LET_DOWN * max(to_entry - 1, 0.0))
    lined_up = leg == Leg.APPROACH.value and abs(at.v) < 0.5 and at.along > 0.6 and at.u > -2.9
    if not lined_up:
        wanted = max(wanted, ABOVE_FLOOR_KM)
    climb = min(1000 * (wanted - height) / SETTLING_S, best_climb)
    in_pattern = leg == Leg.APPROACH.value or (leg == Leg.DOWNWIND.value and at.along < 0)
    if in_pattern and at.u < 0 and height > ABOVE_FLOOR_KM:
        climb = min(climb, 0.0)  # a longer pattern is flown flatter, and not climbed back up
    speed = _speed_at(state, kind, left - at.speed * EASING_S)
    # A steep approach is rounded out sooner, so that half of the rate at which the aircraft pitches will do.
    flare = -min(
        TOUCHDOWN_SINK + 1000 * height / FLARE_S, math.sqrt(TOUCHDOWN_SINK**2 + PITCHING * 1000 * height)
    )
    return _eased(state, min(speed, climb_speed) if climb == best_climb else speed), max(climb, flare)


@inlined
def _eased(state: NDArray, speed: float) -> float:
    """The airspeed to command for one second, on the way to `speed`."""
    return state[s.SPEED] + (speed - state[s.SPEED]) / EASING_S


@inlined
def distance_to_go(state: NDArray, at: OverGround, runway_km: float) -> float:
    """In km to the threshold, along the pattern."""
    turn = radius(at, state[c.BASE_TURN])
    if state[c.LEG] == Leg.APPROACH.value:
        back = max(-at.along, 0.0)  # the sine of what is left of the turn onto the base
        u, aside = at.u - turn * (1 - math.sqrt(max(1 - back * back, 0.0))), max(abs(at.v) - turn * back, 0.0)
        across = aside - CORNER * turn if aside > turn else (1 - CORNER) * aside * math.sqrt(aside / turn)
        return turn * math.asin(min(back, 1.0)) + across - u  # the rest of the turn, the base, and the final
    u, joining = at.u, abs(at.v - downwind_line(state, at.u))
    if state[c.LEG] == Leg.JOIN.value:
        u, v, _, _ = joining_point(state, runway_km)
        if state[c.JOINS_BY] >= Entry.BASE.value:
            return math.sqrt((at.u - u) ** 2 + (at.v - v) ** 2) + _left_on_joining(state, runway_km)
        joining = math.sqrt((at.u - u) ** 2 + joining**2)
    # The way to the downwind, along it to abeam the threshold, and on from there. Overshooting the base adds.
    return joining + max(u, turn - state[c.BASE]) + _abeam(state) + max(turn - state[c.BASE] - u, 0.0)


@inlined
def _left_on_joining(state: NDArray, runway_km: float) -> float:
    """The distance to go from the joining point."""
    u, v, _, _ = joining_point(state, runway_km)
    if state[c.JOINS_BY] < Entry.BASE.value:
        return _abeam(state) + u
    return v - u - _corner(state) * (v > 0)


@inlined
def _abeam(state: NDArray) -> float:
    """The distance to go from abeam the threshold."""
    return 2 * state[c.BASE] + downwind_line(state, -state[c.BASE]) - 2 * _corner(state)


@inlined
def _mid_base(state: NDArray) -> float:
    """The distance to go from the middle of the base."""
    return state[c.BASE] + state[c.OFFSET] / 2 - _corner(state)


@inlined
def _corner(state: NDArray) -> float:
    """The distance that is saved by rounding one corner of the pattern."""
    return CORNER * state[c.BASE_SPEED] / 1000 / math.radians(state[c.BASE_TURN])


@inlined
def height_at(state: NDArray, left: float) -> float:
    """The height that the pilot's style has with `left` km to go. Past the threshold, `left` is negative."""
    final, base = state[c.BASE] / 2, _mid_base(state)
    if left < 0:
        return state[c.AIM] + left * max((state[c.FINAL_HEIGHT] - state[c.AIM]) / final, 0.08)
    if left < final:
        return _between(left, 0.0, final, state[c.AIM], state[c.FINAL_HEIGHT])
    if left < base:
        return _between(left, final, base, state[c.FINAL_HEIGHT], state[c.BASE_HEIGHT])
    return _between(left, base, _abeam(state), state[c.BASE_HEIGHT], state[c.ABEAM_HEIGHT])


@inlined
def _speed_at(state: NDArray, kind: NDArray, left: float) -> float:
    final, base, abeam = state[c.BASE] / 2, _mid_base(state), _abeam(state)
    if left < SHORT_FINAL_KM:
        touchdown = max(min(state[c.SHORT_SPEED], kind[t.TOUCHDOWN]) - 2.5, 1.05 * kind[t.STALL])
        return _between(left, 0.0, SHORT_FINAL_KM, touchdown, state[c.SHORT_SPEED])
    if left < final:
        return _between(left, SHORT_FINAL_KM, final, state[c.SHORT_SPEED], state[c.FINAL_SPEED])
    if left < base:
        return _between(left, final, base, state[c.FINAL_SPEED], state[c.BASE_SPEED])
    if left < abeam:
        return _between(left, base, abeam, state[c.BASE_SPEED], state[c.ABEAM_SPEED])
    return _between(left, abeam, abeam + SLOWING_DOWN_KM, state[c.ABEAM_SPEED], state[c.INBOUND_SPEED])


@inlined
def _between(place: float, first: float, last: float, at_first: float, at_last: float) -> float:
    """Linear interpolation, which stays level beyond both ends."""
    return at_first + (at_last - at_first) * within((place - first) / (last - first), 0.0, 1.0)
