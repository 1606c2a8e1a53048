"""The pilot: turns a manoeuvre into a command each second, and keeps track of the leg.

Left alone, a pilot flies the whole procedure in their own style. A manoeuvre overrides parts of that.
"""

import math
from enum import IntEnum
from itertools import product

import numpy as np
from numpy.typing import NDArray

from models.compiled import inlined
from planner.flight import state as s
from planner.flight.entries import FAR_SIDE_KM, Entry
from planner.flight.envelope import FASTEST, SHARPEST_TURN, SLOWEST
from planner.flight.piloted import columns as c
from planner.flight.piloted import types as t
from planner.flight.piloted.aircraft import STEEPEST_CLIMB, STEEPEST_DESCENT, steepest_turn, within
from planner.flight.piloted.columns import FIRST_CLIMB_KM, Leg
from planner.flight.piloted.landing import HIGHEST_CROSSING_KM, TOUCHDOWN_ZONE_KM
from planner.flight.piloted.profile import height_at, own_profile
from planner.flight.piloted.steering import (
    RESPONSE_S,
    OverGround,
    downwind_entry,
    downwind_line,
    joining_turn,
    over_ground,
    own_turn,
    radius,
)
from planner.flight.piloted.styles import Restyle, restyle


class Steer(IntEnum):
    """Here and in `Pitch` and `Power`, `OWN` leaves that part of the flying to the pilot."""

    OWN = 0
    STRAIGHT = 1
    IN = 2
    """A gentle turn toward the pattern side: left, in left traffic."""
    OUT = 3
    HARD_IN = 4
    HARD_OUT = 5
    NEXT_LEG = 6
    """Turn onto it now. From outside the pattern, that is a straight-in approach."""
    GO_AROUND = 7
    LAND_LONG = 8


class Pitch(IntEnum):
    OWN = 0
    LEVEL = 1
    CLIMB = 2
    DESCEND = 3


class Power(IntEnum):
    OWN = 0
    SLOW = 1
    FAST = 2


MANOEUVRES = np.array(
    [(*parts, 0) for parts in product(range(Steer.GO_AROUND), Pitch, Power) if not all(parts)]
    + [(Steer.GO_AROUND, 0, 0, 0), (Steer.LAND_LONG, 0, 0, 0)]
    + [(0, 0, 0, change) for change in Restyle if change]
)
"""(A, 4): the `Steer`, `Pitch`, `Power` and `Restyle` of each action. The first leaves all to the pilot."""
STEER, PITCH, POWER, RESTYLE = range(4)
MOVE_S = 10
"""The seconds for which a manoeuvre is flown."""
STOP = -1
"""In place of an action, it ends a script early."""
TURNS = (0.0, 0.0, 2.0, -2.0, 5.0, -5.0, 0.0, 0.0, 0.0)
"""Degrees a second, for each `Steer` that holds a turn."""
DESCENT = 3.5
"""The m/s of `Pitch.DESCEND`."""
GUST_ALLOWANCE = 3.0
"""m/s kept in hand from the limits on the speed over the ground."""
DECISION_KM = 0.06
"""The height from which a pilot who means to go around does so: 200 ft."""
ON_THE_LEG_KM, TOO_HIGH_KM = 0.3, 0.1
"""A base or a straight-in is joined this near its line, and within this of the pilot's own height there."""
SPARE_S = 90
"""The time for giving way that a go-around's circuit must leave over."""


def name_of(manoeuvre: NDArray) -> str:
    """Such as `hard in, climb`, or `pilot` for the one that leaves all to the pilot."""
    parts = zip((Steer, Pitch, Power, Restyle), manoeuvre.tolist(), strict=True)
    return ", ".join(kind(part).name.lower().replace("_", " ") for kind, part in parts if part) or "pilot"


@inlined
def adopt(state: NDArray, manoeuvre: NDArray, kind: NDArray) -> None:
    """Do what a manoeuvre does once, as it begins."""
    steer, leg = manoeuvre[STEER], state[c.LEG]
    crossed = state[c.JOINS_BY] == Entry.CROSSING.value and over_ground(state).v < -FAR_SIDE_KM
    # An entry is flown once. One who gives it up, or comes round again, joins the downwind.
    if leg != Leg.JOIN.value or crossed or steer == Steer.GO_AROUND.value:
        state[c.JOINS_BY] = Entry.DOWNWIND.value
    if steer or manoeuvre[PITCH] or manoeuvre[POWER] or manoeuvre[RESTYLE]:
        state[c.SCOUTED_UNTIL] = 0  # the route was that of a pilot who is left alone
    if manoeuvre[RESTYLE]:
        restyle(state, manoeuvre[RESTYLE], kind)
    elif steer == Steer.LAND_LONG.value:
        state[c.AIM] = 0.8 * HIGHEST_CROSSING_KM
    elif steer == Steer.GO_AROUND.value and leg >= Leg.DOWNWIND.value:
        state[c.LEG] = Leg.UPWIND.value if leg == Leg.APPROACH.value else Leg.JOIN.value
    elif steer == Steer.NEXT_LEG.value and leg == Leg.UPWIND.value:
        state[c.LEG] = Leg.DOWNWIND.value if state[s.ARRIVING] else Leg.OUTBOUND.value
    elif steer == Steer.NEXT_LEG.value and leg >= Leg.JOIN.value:
        state[c.LEG] = Leg.APPROACH.value


@inlined
def command(
    state: NDArray, manoeuvre: NDArray, kind: NDArray, runway_km: float
) -> tuple[float, float, float]:
    """The airspeed, turn and climb for the next second in the air, as `aircraft.follow` takes them."""
    at = over_ground(state)
    state[c.LEG] = leg_now(state, at, manoeuvre, runway_km)
    return command_on_leg(state, at, manoeuvre, kind, runway_km)


@inlined
def command_on_leg(
    state: NDArray, at: OverGround, manoeuvre: NDArray, kind: NDArray, runway_km: float
) -> tuple[float, float, float]:
    """As `command`, but the pilot stays on the present leg."""
    steer, pitch, power = manoeuvre[STEER], manoeuvre[PITCH], manoeuvre[POWER]
    turn = TURNS[steer] if _holds_turn(manoeuvre) else own_turn(state, at, runway_km)
    speed, climb = own_profile(state, at, kind, runway_km)
    if pitch == Pitch.CLIMB.value:
        climb = max(kind[t.CLIMB_RATE], state[c.FIRST_CLIMB])
    elif pitch:
        climb = 0.0 if pitch == Pitch.LEVEL.value else -DESCENT
    if power:
        speed = min(speed, 0.95 * kind[t.APPROACH]) if power == Power.SLOW.value else kind[t.TOP]

    # The wind must not carry the aircraft out of what can be flown over the ground.
    wind = math.sqrt((state[s.WIND_X] + state[s.GUST_X]) ** 2 + (state[s.WIND_Y] + state[s.GUST_Y]) ** 2)
    tailwind = 1000 * at.speed - state[s.SPEED]
    speed = within(speed, SLOWEST + GUST_ALLOWANCE - tailwind, FASTEST - GUST_ALLOWANCE - wind)
    most = min(steepest_turn(state[s.SPEED]), 0.75 * SHARPEST_TURN * 1000 * at.speed / state[s.SPEED])
    return speed, within(turn, -most, most), within(climb, -STEEPEST_DESCENT, STEEPEST_CLIMB)


@inlined
def _holds_turn(manoeuvre: NDArray) -> bool:
    return Steer.STRAIGHT.value <= manoeuvre[STEER] <= Steer.HARD_OUT.value


@inlined
def leg_now(state: NDArray, at: OverGround, manoeuvre: NDArray, runway_km: float) -> float:
    """The `Leg` to fly now: the next if it is time to turn, or an earlier one if this one is spoilt."""
    leg, height = state[c.LEG], state[s.HEIGHT]
    off_downwind, joins_at = abs(at.v - downwind_line(state, at.u)), downwind_entry(state, runway_km)
    if leg == Leg.UPWIND.value:
        turns_at = runway_km + (state[c.CROSSWIND_AT] if state[s.ARRIVING] else state[c.TURNS_AT])
        if (at.u >= turns_at or abs(at.v) > 1) and height > 1.05 * FIRST_CLIMB_KM:
            return Leg.DOWNWIND.value if state[s.ARRIVING] else Leg.OUTBOUND.value
    elif leg == Leg.JOIN.value and state[c.JOINS_BY] != Entry.DOWNWIND.value:
        if _is_established(state, at):
            return Leg.APPROACH.value
    elif leg == Leg.JOIN.value:
        # One who is still too high at the entry goes round its circle again.
        low_enough = height < state[c.ABEAM_HEIGHT] + 0.06 + 0.08 * max(at.u - joins_at, 0.0)
        near_enough = off_downwind < radius(at, joining_turn(state))
        if at.u > joins_at - 0.2 and at.along < 0 and near_enough and low_enough:
            return Leg.DOWNWIND.value
    elif leg == Leg.DOWNWIND.value:
        has_strayed = at.u < joins_at and (at.along > 0.5 or off_downwind > 1.2)
        if has_strayed or off_downwind > state[c.OFFSET] + 1:
            return Leg.JOIN.value
        u_after_turn = at.u - at.speed * RESPONSE_S / 2 - radius(at, state[c.BASE_TURN])
        if not _holds_turn(manoeuvre) and u_after_turn <= -state[c.BASE]:
            return Leg.APPROACH.value
    elif leg == Leg.APPROACH.value and state[c.GOES_AROUND] and _goes_around_now(state, at, runway_km):
        state[c.GOES_AROUND] = 0
        return Leg.UPWIND.value
    elif leg == Leg.APPROACH.value and at.u > -0.1:  # at the threshold or past it
        if abs(at.v) > 0.6 or at.along < 0.5:  # not on the final: join again, unless still turning onto base
            return leg if at.along < 0 and at.u < joins_at else Leg.JOIN.value
        # One who is too far along, aside or high to land goes around.
        if at.u > TOUCHDOWN_ZONE_KM or abs(at.v) > 0.04 or height > 2 * HIGHEST_CROSSING_KM:
            return Leg.UPWIND.value
    return leg


@inlined
def _is_established(state: NDArray, at: OverGround) -> bool:
    """Whether a pilot who flies no downwind is now on their first leg, with room to land from it."""
    if state[s.HEIGHT] > height_at(state, abs(at.v) - at.u) + TOO_HIGH_KM:
        return False
    if state[c.JOINS_BY] == Entry.STRAIGHT_IN.value:
        return abs(at.v) < ON_THE_LEG_KM and at.along > 0.7 and at.u < -state[c.BASE] / 2
    on_base = abs(at.u + state[c.BASE]) < ON_THE_LEG_KM and at.across < -0.7
    return state[c.JOINS_BY] == Entry.BASE.value and on_base and abs(at.v - state[c.OFFSET]) < ON_THE_LEG_KM


@inlined
def _goes_around_now(state: NDArray, at: OverGround, runway_km: float) -> bool:
    """Whether a pilot who means to go around does so now. Without time for another circuit, they land."""
    circuit_km = 2 * (runway_km + state[c.CROSSWIND_AT] + state[c.OFFSET] + state[c.BASE])
    seconds = state[s.ELAPSED] + 1000 * circuit_km / state[c.BASE_SPEED] + SPARE_S
    return state[s.HEIGHT] < DECISION_KM and at.along > 0.9 and seconds < s.LONGEST_FLIGHT_S
