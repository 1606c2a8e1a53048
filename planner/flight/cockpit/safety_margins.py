"""Safety margins for an aircraft that something else moves, and that will not fly a plan exactly.

The pilot keeps their style, but asks for no more than the handbook promises. The plan stays further from
each rule's limit, and keeps time and energy in reserve.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.flight import state as s
from planner.flight.costs import COSTS
from planner.flight.course import FlightCourse
from planner.flight.piloted import columns as c
from planner.flight.piloted import types as t
from planner.flight.piloted.dynamics import PilotedDynamics
from planner.flight.primitives import GRAVITY
from planner.flight.world import FlightWorld
from planner.task.planning import Rule

PilotedWorld = FlightWorld[PilotedDynamics]

STEEPEST_SLOPE = 0.065
"""The steepest descent in the pattern. A light aircraft can slow down on it with its flaps up."""
AIM_KM = 0.011
"""The height at which to cross the threshold."""
FINAL_S = 50
"""The shortest final approach, which leaves the aircraft time to settle."""
LONGEST_BASE_KM = 3.0
STYLE_LIMITS = {
    c.OFFSET: (0.9, 2.2),
    c.SLANT: (-0.04, 0.04),
    c.SKEW: (-10, 15),
    **dict.fromkeys((c.BASE_TURN, c.FINAL_TURN, c.OUTBOUND_TURN), (2.5, 5.0)),
}
PATTERN_SHARES = (0.8, 1.15)
"""The least and the most height on the downwind, as shares of the pattern's."""
APPROACH_SHARES = {c.SHORT_SPEED: 1.0, c.FINAL_SPEED: 1.05, c.BASE_SPEED: 1.2, c.ABEAM_SPEED: 1.45}
"""The most airspeed, as a share of the handbook's for an approach."""
STEEPEST_CLIMB = 4.5
"""In m/s. It leaves room for an overshoot, or an updraught."""
CUSHIONS_KM, THIN_PRICE = (0.1, 0.03), 0.4
"""The margins to keep from a user's rule and from the airport's, and a price that is worth a go-around."""
RESERVE_S = 70
"""The last part of a flight's time, which a plan leaves unused if it can."""


@dataclass(frozen=True)
class CourseWithMargins(FlightCourse):
    """It also charges a plan for ending late, for losing energy too fast, and for flying too slowly."""

    world: PilotedWorld
    gusty: bool = True

    @cached_property
    def rules(self) -> list[Rule]:
        goal, *rules = super().rules
        wider = (rule._replace(cushion=CUSHIONS_KM[rule.rank > 0], thin_price=THIN_PRICE) for rule in rules)
        return [goal, *wider]

    def roughness(self, states: NDArray, afters: NDArray) -> NDArray:
        late = afters[:, s.ELAPSED] - np.maximum(states[:, s.ELAPSED], s.LONGEST_FLIGHT_S - RESERVE_S)
        way = np.linalg.norm(afters[:, : s.Y + 1] - states[:, : s.Y + 1], axis=1)
        steep = _energy_height(states) - _energy_height(afters) - STEEPEST_SLOPE * way
        slow = self.world.dynamics.kinds[states[:, c.TYPE].astype(int), t.APPROACH] - afters[:, s.SPEED]
        late, steep, slow = np.maximum([late, steep, slow], 0)
        reserves = COSTS.reserve_second * late + COSTS.dive_km * steep + COSTS.slowness * slow
        return super().roughness(states, afters) + reserves


def _energy_height(states: NDArray) -> NDArray:
    return states[:, s.HEIGHT] + states[:, s.SPEED] ** 2 / (2000 * GRAVITY)


def world_with_margins(world: PilotedWorld) -> PilotedWorld:
    """The same world, with aircraft that climb less steeply and fly little faster than they cruise."""
    dynamics = world.dynamics
    types = tuple(
        replace(each, top=(each.cruise + each.top) / 2, climb_rate=min(each.climb_rate, STEEPEST_CLIMB))
        for each in dynamics.choice.types
    )
    return replace(world, dynamics=replace(dynamics, choice=replace(dynamics.choice, types=types)))


def starts_with_margins(world: PilotedWorld, scenarios: pd.DataFrame) -> NDArray[np.float32]:
    """The states of `world.starts`, with each pilot's style held within what any aircraft can fly."""
    states = world.starts(scenarios)
    style, kind = states.T, world.dynamics.kinds[states[:, c.TYPE].astype(int)].T
    for column, limits in STYLE_LIMITS.items():
        style[column] = style[column].clip(*limits)
    for column, share in APPROACH_SHARES.items():
        style[column] = style[column].clip(kind[t.APPROACH], share * kind[t.APPROACH])
    style[c.INBOUND_SPEED] = np.minimum(style[c.INBOUND_SPEED], kind[t.CRUISE])
    for speed, climb in ((c.FIRST_SPEED, c.FIRST_CLIMB), (c.LATER_SPEED, c.LATER_CLIMB)):
        style[speed] = style[speed].clip(0.95 * kind[t.CLIMB_SPEED], 1.1 * kind[t.CLIMB_SPEED])
        style[climb] = np.minimum(style[climb], kind[t.CLIMB_RATE])
    _flatten_approach(style, kind)
    return states


def _flatten_approach(style: NDArray, kind: NDArray) -> None:
    """Lengthen the final and lower the turns, so that no descent is steeper than `STEEPEST_SLOPE`."""
    pattern = s.STANDARD_PATTERN_KM + style[s.PATTERN_EXCESS]
    style[c.AIM] = AIM_KM
    style[c.ABEAM_HEIGHT] = style[c.ABEAM_HEIGHT].clip(*np.outer(PATTERN_SHARES, pattern))
    to_descend = (style[c.ABEAM_HEIGHT] / STEEPEST_SLOPE - style[c.OFFSET]) / 2
    shortest = np.maximum(to_descend, FINAL_S * kind[t.APPROACH] / 1000)
    style[c.BASE] = style[c.BASE].clip(shortest, LONGEST_BASE_KM)
    style[c.FINAL_HEIGHT] = np.minimum(style[c.FINAL_HEIGHT], AIM_KM + STEEPEST_SLOPE * style[c.BASE] / 2)
    highest = style[c.FINAL_HEIGHT] + STEEPEST_SLOPE * (style[c.BASE] + style[c.OFFSET]) / 2
    style[c.BASE_HEIGHT] = np.minimum(style[c.BASE_HEIGHT], highest)
