"""A pilot's style: the traits, such as the width of the pattern, that make one's flying unlike another's.

A style is drawn from the spread of recorded pilots, and then adapted to the aircraft and the airport. Some
manoeuvres change it in flight. The style of another aircraft is guessed from its motion.
"""

from dataclasses import dataclass
from enum import IntEnum
from statistics import NormalDist

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from models.compiled import compiled, inlined
from planner.flight import state as s
from planner.flight.airport import KBTP, Airport
from planner.flight.piloted import columns as c
from planner.flight.piloted import types as t
from planner.flight.piloted.aircraft import SLOWING, STEEPEST_DESCENT, steepest_turn, within
from planner.flight.piloted.columns import Leg
from planner.flight.piloted.profile import CORNER, EASING_S, own_profile
from planner.flight.piloted.steering import over_ground

SCORES = np.linspace(-2.2, 2.2, 23)
"""Standard scores at which each trait is kept. Further out lie mostly faults of the recording."""
FEWEST_FLIGHTS = 20
"""A trait is learned only from at least this many flights."""
_SHARES = np.array([NormalDist().cdf(score) for score in SCORES])


@dataclass(frozen=True, eq=False)
class Styles:
    """The joint spread of the traits, as a Gaussian copula. The pilots are taken to fly the default type."""

    values: NDArray
    """(traits, scores): each trait's value at each of the `SCORES`."""
    mixing: NDArray
    """(traits, traits): turns independent standard scores into correlated ones."""

    def __post_init__(self) -> None:
        shapes = (len(c.TRAITS), len(SCORES)), (len(c.TRAITS), len(c.TRAITS))
        is_finite = np.isfinite(self.values.sum() + self.mixing.sum())
        if (self.values.shape, self.mixing.shape) != shapes or not is_finite:
            raise ValueError("the pilots' styles have the wrong shape, or are not finite")

    def of(self, scores: NDArray) -> NDArray:
        """Traits (N, traits) for independent standard `scores` (N, traits). Zeros give the typical pilot."""
        mixed = ((scores * weights).sum(axis=1) for weights in self.mixing)  # `@` would round by the batch
        return np.column_stack(
            [np.interp(score, SCORES, row) for score, row in zip(mixed, self.values, strict=True)]
        )

    def aligned(self, draws: NDArray) -> NDArray:
        """Standard `draws` (N, traits) as scores, turned so that each draw mostly moves one trait."""
        left, _, right = np.linalg.svd(self.mixing)
        return (draws[:, np.newaxis] * (left @ right).T).sum(axis=2)


def fit_styles(traits: pd.DataFrame) -> Styles:
    """`traits` has a row for each flight, with NaN for what that did not show. No column may be all NaN."""
    traits = traits[list(c.TRAITS)]
    shares = (traits.rank() - 0.5) / traits.count()
    scores = shares.map(NormalDist().inv_cdf, na_action="ignore")
    correlation = scores.corr(min_periods=FEWEST_FLIGHTS).fillna(0).to_numpy(copy=True)
    np.fill_diagonal(correlation, 1)
    # Pairs come from different flights, so the nearest matrix that can be a correlation is taken.
    weights, axes = np.linalg.eigh(correlation)
    mixing = axes * np.sqrt(weights.clip(min=0))
    return Styles(
        traits.quantile(_SHARES).to_numpy().T.copy(), mixing / np.linalg.norm(mixing, axis=1)[:, None]
    )


# Fitting a style to an aircraft type, to the airport, and to what the pattern's rules leave room for.

LIGHTLY_LOADED = 1.5
"""A handbook's climb and roll are for the greatest weight. A lighter aircraft does this much better."""
LIMITS = {
    # A little inside the legs of arrival.stl, and above the height at which departure.stl lets one leave.
    c.OFFSET: (0.8, 2.3),
    c.BASE: (0.9, 3.2),
    c.ABEAM_HEIGHT: (0.22, 0.385),
    c.BASE_HEIGHT: (0.11, 0.32),
    c.LEVEL_HEIGHT: (0.33, 3.0),
    c.SPLAY: (-0.12, 0.2),
    c.SLANT: (-0.1, 0.1),
    c.SKEW: (-20, 25),
    **dict.fromkeys((c.CROSSWIND_AT, c.TURNS_AT), (0.1, 4.0)),
    **dict.fromkeys((c.BASE_TURN, c.FINAL_TURN, c.OUTBOUND_TURN), (1.5, 8.0)),
}
FINAL_S = 20
"""The least time that a style leaves for the final, with the rolling out onto it."""
FLATTEST_FINAL = 0.035  # a slope: 2 degrees
_SPEEDS = [*range(c.INBOUND_SPEED, c.SHORT_SPEED + 1), c.FIRST_SPEED, c.LATER_SPEED]
_CLIMBS = [c.FIRST_CLIMB, c.LATER_CLIMB]
_DISTANCES = [c.OFFSET, c.BASE, c.CROSSWIND_AT, c.TURNS_AT]


def adapt_styles(states: NDArray, kinds: NDArray, runway_km: float) -> None:
    """Make the styles in `states` (N, S) flyable by their aircraft, whose types are `kinds` (N, figures)."""
    style, kind = states.T, kinds.T
    _scale_to_type(style, kind)
    style[c.ROLL] = np.minimum(style[c.ROLL], 0.7 * runway_km).clip(min=kind[t.ROLL] / LIGHTLY_LOADED)
    _leave_room(style, kind)
    for column, limits in LIMITS.items():
        style[column] = style[column].clip(*limits)
    style[[c.ABEAM_HEIGHT, c.BASE_HEIGHT]] *= 1 + style[s.PATTERN_EXCESS] / s.STANDARD_PATTERN_KM
    _limit_descents(style)


def in_default_air(traits: pd.DataFrame, airport: Airport) -> pd.DataFrame:
    """Traits that were measured at `airport`, as the same pilots would show them at the default one."""
    here, there = (t.built_in(t.DEFAULT).at(each) for each in (KBTP, airport))
    factors = np.ones(len(c.TRAITS))
    factors[_SPEEDS + _DISTANCES] = here.cruise / there.cruise
    factors[_CLIMBS], factors[c.ROLL] = here.climb_rate / there.climb_rate, here.roll_km / there.roll_km
    return traits[list(c.TRAITS)] * factors


def _scale_to_type(style: NDArray, kind: NDArray) -> None:
    """Styles are those of the default type at the default airport. Thinner air is like another type."""
    usual = t.built_in(t.DEFAULT).at(KBTP).row
    ratio = kind / usual[:, np.newaxis]
    toward_cruise = np.interp(style[_SPEEDS], usual[[t.APPROACH, t.CRUISE]], (0, 1))
    scale = ratio[t.APPROACH] + toward_cruise * (ratio[t.CRUISE] - ratio[t.APPROACH])
    style[_SPEEDS] = (scale * style[_SPEEDS]).clip(1.1 * kind[t.STALL], kind[t.TOP])
    style[c.INBOUND_SPEED] = np.maximum(style[c.INBOUND_SPEED], 0.85 * kind[t.CRUISE])

    best = kind[t.CLIMB_RATE]
    style[_CLIMBS] = (style[_CLIMBS] * ratio[t.CLIMB_RATE]).clip(0.6 * best, LIGHTLY_LOADED * best)
    style[c.ROLL] *= ratio[t.ROLL]
    # A pattern is as large as its aircraft is fast, so it takes about as long.
    style[_DISTANCES] *= ratio[t.CRUISE]


def _leave_room(style: NDArray, kind: NDArray) -> None:
    """Enlarge the pattern, or fly it slower, until there is room to slow down, turn twice and fly a final."""
    style[c.SHORT_SPEED] = np.minimum(style[c.SHORT_SPEED], kind[t.TOUCHDOWN] + 6 * SLOWING)
    style[c.FINAL_SPEED] = np.minimum(style[c.FINAL_SPEED], style[c.SHORT_SPEED] + 10 * SLOWING)
    radius = style[c.BASE_SPEED] / 1000 / np.radians(list(map(steepest_turn, style[c.BASE_SPEED])))
    style[c.OFFSET] = np.maximum(style[c.OFFSET], 2.4 * radius)
    final = FINAL_S * style[c.FINAL_SPEED] / 1000
    style[c.BASE] = np.maximum(style[c.BASE], 2 * radius + final)
    # A lazy turn from a close base, or a base that cuts the corner, would leave too little of the final.
    room, per_degree = style[c.BASE] - final, np.degrees(style[c.BASE_SPEED] / 1000)
    style[c.FINAL_TURN] = np.maximum(style[c.FINAL_TURN], per_degree / room)
    room -= per_degree / style[c.FINAL_TURN]
    style[c.SKEW] = np.minimum(style[c.SKEW], np.degrees(np.arctan2(room, style[c.OFFSET])))


def _limit_descents(style: NDArray) -> None:
    """Keep the slopes of the final and the base within what the aircraft can descend at their speeds."""
    steepest, half_final = 0.85 * STEEPEST_DESCENT / style[c.FINAL_SPEED], style[c.BASE] / 2
    drop = (style[c.FINAL_HEIGHT] - style[c.AIM]).clip(FLATTEST_FINAL * half_final, steepest * half_final)
    style[c.FINAL_HEIGHT] = style[c.AIM] + drop
    corner = CORNER * style[c.BASE_SPEED] / 1000 / np.radians(style[c.FINAL_TURN])
    steepest = np.minimum(steepest, 0.85 * STEEPEST_DESCENT / style[c.BASE_SPEED])
    highest = style[c.FINAL_HEIGHT] + steepest * (half_final + style[c.OFFSET] / 2 - corner)
    style[c.BASE_HEIGHT] = np.minimum(style[c.BASE_HEIGHT], highest)


# Changing a style in flight.


class Restyle(IntEnum):
    """Manoeuvres that last: the pilot flies on as ever, but in a new style for the rest of the flight."""

    OWN = 0
    WIDER = 1
    CLOSER = 2
    LONGER = 3
    SHORTER = 4
    HIGHER = 5
    LOWER = 6
    FASTER = 7
    SLOWER = 8
    STEEPER_TURNS = 9
    GENTLER_TURNS = 10
    SQUARE = 11
    """Legs that are parallel and at right angles to the runway."""


_CRUISING = (c.INBOUND_SPEED, c.ABEAM_SPEED, c.BASE_SPEED, c.FIRST_SPEED, c.LATER_SPEED)
_SLOWED = (*_CRUISING, c.FINAL_SPEED, c.SHORT_SPEED)
_TURNS = (c.BASE_TURN, c.FINAL_TURN, c.OUTBOUND_TURN)
_LONGER = {c.BASE: 1.25, c.FINAL_HEIGHT: 1.2, c.BASE_HEIGHT: 1.1, c.CROSSWIND_AT: 1.6, c.TURNS_AT: 1.6}
_HIGHER = {c.ABEAM_HEIGHT: 1.12, c.BASE_HEIGHT: 1.2, c.FINAL_HEIGHT: 1.2, c.LEVEL_HEIGHT: 1.3}
_CHANGES: dict[Restyle, dict[int, float]] = {
    Restyle.WIDER: {c.OFFSET: 1.25},
    Restyle.CLOSER: {c.OFFSET: 1 / 1.25},
    Restyle.LONGER: _LONGER,
    Restyle.SHORTER: {trait: 1 / factor for trait, factor in _LONGER.items()},
    Restyle.HIGHER: _HIGHER,
    Restyle.LOWER: {trait: 1 / factor for trait, factor in _HIGHER.items()},
    Restyle.FASTER: dict.fromkeys(_CRUISING, 1.15),
    Restyle.SLOWER: dict.fromkeys(_SLOWED, 1 / 1.15),
    Restyle.STEEPER_TURNS: dict.fromkeys(_TURNS, 1.35),
    Restyle.GENTLER_TURNS: dict.fromkeys(_TURNS, 1 / 1.35),
    Restyle.SQUARE: dict.fromkeys((c.SPLAY, c.SLANT, c.SKEW), 0.0),
}
_FACTORS = np.array(
    [[_CHANGES.get(each, {}).get(column, 1.0) for column in range(c.LEG, 0)] for each in Restyle]
)
"""(restyles, columns): the factor by which each `Restyle` multiplies each of the state's last columns."""
_FURTHEST = {c.OFFSET: (0.6, 2.6), c.BASE: (0.8, 6.0), **dict.fromkeys(_TURNS, (1.0, 8.0))}
_RANGES = np.array([_FURTHEST.get(column, (-np.inf, np.inf)) for column in range(c.LEG, 0)])
SLOWEST_SHARE = 0.9
"""No restyle takes a speed below this share of the approach speed."""


@inlined
def restyle(state: NDArray, change: int, kind: NDArray) -> None:
    """Apply a `Restyle`, within the aircraft's limits. The rules judge whether it still flies the pattern."""
    for column in range(c.LEG, 0):
        if _FACTORS[change, column] == 1:
            continue
        was, least, most = state[column], _RANGES[column, 0], _RANGES[column, 1]
        if column in _SLOWED:
            least, most = SLOWEST_SHARE * kind[t.APPROACH], kind[t.TOP]
        state[column] = within(was * _FACTORS[change, column], min(was, least), max(was, most))


# Guessing the style of another aircraft, of which only the motion and the leg are known.

STILL_TO_CLIMB_KM = 0.25
"""A departure that is climbing is taken to go on for at least this much."""


@compiled
def infer_styles(states: NDArray, kinds: NDArray, runway_km: float) -> None:
    """`states` have the typical style. It is made as wide, as high and as fast as each aircraft is flying."""
    for state in states:
        at, height, climb, leg = over_ground(state), state[s.HEIGHT], state[s.CLIMB], state[c.LEG]
        if leg <= Leg.OUTBOUND.value:
            if climb > 1:
                state[c.FIRST_CLIMB] = state[c.LATER_CLIMB] = climb
                state[c.FIRST_SPEED] = state[c.LATER_SPEED] = state[s.SPEED]
                state[c.LEVEL_HEIGHT] = max(state[c.LEVEL_HEIGHT], height + STILL_TO_CLIMB_KM)
            elif leg == Leg.OUTBOUND.value:
                state[c.LEVEL_HEIGHT], state[c.INBOUND_SPEED] = height, state[s.SPEED]
            continue
        if leg == Leg.DOWNWIND.value and at.along < -0.85:
            if at.along < -0.96 or at.u < 0:  # it has finished joining, so its distance is its own choice
                state[c.OFFSET] = at.v + state[c.SPLAY] * within(at.u, -2.0, 2.0)
            if abs(climb) < 1:
                state[c.ABEAM_HEIGHT] = max(height, state[c.BASE_HEIGHT])
        _match_speeds(state, own_profile(state, at, kinds[int(state[c.TYPE])], runway_km)[0])


@inlined
def _match_speeds(state: NDArray, eased: float) -> None:
    """Fit the style's speeds to the aircraft's. `eased` is what the typical pilot would command here.

    A faster aircraft stays as much faster. A slower one stays slow on the way in, or round the pattern.
    """
    speed = state[s.SPEED]
    typical = speed + EASING_S * (eased - speed)
    pace = within(speed / typical, 1.0, 1.6)
    for column in range(c.INBOUND_SPEED, c.SHORT_SPEED + 1):
        state[column] *= pace
        if state[c.LEG] != Leg.JOIN.value or column == c.INBOUND_SPEED:
            state[column] = state[column] if state[s.CLIMB] > 1 else min(state[column], speed)
