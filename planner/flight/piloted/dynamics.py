"""The `Dynamics` of piloted aircraft: an action is a manoeuvre, which the pilot flies second by second."""

from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from models.compiled import compiled, inlined
from planner.flight import observation
from planner.flight import state as s
from planner.flight.airport import SECTOR_DEGREES
from planner.flight.costs import COSTS, LOW_KM
from planner.flight.dynamics import NO_DRIFT, Limits, Motion, lay_past, outcome_at
from planner.flight.entries import Entry
from planner.flight.envelope import SLOWEST
from planner.flight.piloted import columns as c
from planner.flight.piloted import route
from planner.flight.piloted import types as t
from planner.flight.piloted.aircraft import (
    SLOWING,
    SPEEDING,
    STEEPEST_BANK,
    STEEPEST_DESCENT,
    follow,
    roll,
    within,
)
from planner.flight.piloted.columns import Leg
from planner.flight.piloted.landing import crossing_height, has_landed, landing_margins, lands, wind_margins
from planner.flight.piloted.pilot import (
    GUST_ALLOWANCE,
    MANOEUVRES,
    MOVE_S,
    STEER,
    STOP,
    TURNS,
    adopt,
    command,
    name_of,
)
from planner.flight.piloted.profile import distance_to_go
from planner.flight.piloted.steering import downwind_line, exit_ahead, over_ground
from planner.flight.piloted.styles import Styles, adapt_styles, infer_styles
from planner.flight.runway import SPACINGS_KM
from planner.flight.scenarios import EXIT_SHARE, THRESHOLD_KM
from planner.flight.state import LONGEST_FLIGHT_S, Outcome
from planner.task.chance import DRAWS

_LEGS = len(Leg)
_PLACE_FEATURES, _STYLE_FEATURES = _LEGS + 10, 1 + len(c.TRAITS) + len(Entry)
FEATURES = observation.FEATURES + _PLACE_FEATURES + _STYLE_FEATURES + observation.COMPANY_FEATURES
AIMS_KM = (0.008, 0.015)
"""Recordings are too coarse to show the height over the threshold, so it is drawn from these."""
ROLLING_ON = 0.75
"""The share of its lift-off speed to which an aircraft slows in a touch-and-go."""
# For each action: how many of its parts are not left to the pilot, and the degrees of the turn that it holds.
_OVERRIDES = np.count_nonzero(MANOEUVRES, axis=1)
_DEGREES_TURNED = MOVE_S * np.abs([TURNS[steer] for steer in MANOEUVRES[:, STEER]])
_NEAR_GROUND_KM = 0.13
_TYPE_SHARE, _AIM_SHARE, _EXIT_SHARE = range(3)  # the columns of the `shares` that `_typical` describes


@dataclass(frozen=True, eq=False)
class PilotedDynamics:
    """The protocol `Dynamics` says what the methods do."""

    styles: Styles
    choice: t.TypeChoice
    runway_km: float
    typical: bool = False
    """Every flight has the median style, and not one drawn from its seed."""
    seconds, width, feature_count, touches_down = MOVE_S, c.WIDTH, FEATURES, True

    @cached_property
    def kinds(self) -> NDArray:
        """(types, figures): a row for each type that a state's `TYPE` may name."""
        return np.array([each.row for each in self.choice.types])

    @property
    def draws(self) -> int:
        all_alike = self.typical and max(self.choice.shares) == 1
        return 0 if all_alike else sum(each.size for each in _typical(1))

    def limits(self, state: NDArray) -> Limits:
        kind = self.kinds[int(state[c.TYPE])]
        into_wind = SLOWEST + GUST_ALLOWANCE + np.hypot(state[s.WIND_X], state[s.WIND_Y])
        climb = max(kind[t.CLIMB_RATE], state[c.FIRST_CLIMB], state[c.LATER_CLIMB])
        # A bank that is measured from positions overshoots a little while the speed changes.
        limits = Limits(max(kind[t.TOP], into_wind), STEEPEST_DESCENT, climb, bank=1.1 * STEEPEST_BANK)
        if state[s.TAKES_OFF]:
            return limits
        return limits._replace(slowest=0.9 * kind[t.STALL], acceleration=max(SPEEDING, SLOWING))

    @property
    def action_names(self) -> list[str]:
        return list(map(name_of, MANOEUVRES))

    def __len__(self) -> int:
        return len(MANOEUVRES)

    def begin(self, states: NDArray, scenarios: pd.DataFrame) -> None:
        scores, shares = self._drawn(scenarios)
        drawn = np.searchsorted(np.cumsum(self.choice.shares)[:-1], shares[:, _TYPE_SHARE], side="right")
        by_name = {name: row for row, name in enumerate(self.choice.names)}
        named = scenarios["type"].map(by_name).to_numpy(float) if "type" in scenarios else np.nan
        states[:, c.TYPE] = np.where(np.isnan(named), drawn, named)
        self._give_styles(states, *(_typical(1) if self.typical else (scores, shares)))
        self._set_going(states, scenarios)

    def _set_going(self, states: NDArray, scenarios: pd.DataFrame) -> None:
        """Give the first `states`, which have their types and styles, an airspeed and a first leg."""
        kinds, takes_off = self.kinds[states[:, c.TYPE].astype(int)], states[:, s.TAKES_OFF] > 0
        rolling_s = 2000 * states[:, c.ROLL] / kinds[:, t.LIFT_OFF]
        climbing_s = 1000 * np.maximum(SPACINGS_KM[0] - states[:, c.ROLL], 0) / states[:, c.FIRST_SPEED]
        states[:, s.TAKE_OFF_TAKES] = rolling_s + climbing_s
        states[:, s.TWIN] = kinds[:, t.ENGINES] > 1
        flying_speed = states[:, s.SPEED].clip(1.1 * kinds[:, t.STALL], kinds[:, t.TOP])
        headwind = -states[:, s.WIND_X] * states[:, s.ALONG]
        # A take-off that begins down the runway is the second half of a touch-and-go.
        rolls_on = np.abs(states[:, s.X] - states[:, s.THRESHOLD_X]) > 2 * THRESHOLD_KM
        rolling_speed = np.maximum(headwind, np.where(rolls_on, ROLLING_ON * kinds[:, t.LIFT_OFF], headwind))
        states[:, s.SPEED] = np.where(takes_off, rolling_speed, flying_speed)
        states[:, c.JOINS_BY], states[:, c.GOES_AROUND] = states[:, s.ENTRY], scenarios.get("go_around", 0)
        states[:, c.LEG] = np.where(takes_off, Leg.ROLL, Leg.JOIN)
        states[takes_off, s.HEIGHT], states[takes_off, s.HEADING] = 0, 90 - 90 * states[takes_off, s.ALONG]
        for row in np.flatnonzero(~takes_off & (states[:, s.ARRIVING] == 0)):
            _cross_the_field(states[row])

    def infer_pilots(self, states: NDArray, legs: NDArray) -> None:
        """Complete the `states` of other aircraft, of which only the motion and the `legs` have been seen."""
        states[:, -c.WIDTH :], states[:, c.LEG] = self._typical_pilot, legs
        height_factors = 1 + states[:, [s.PATTERN_EXCESS]] / s.STANDARD_PATTERN_KM
        states[:, [c.ABEAM_HEIGHT, c.BASE_HEIGHT]] *= height_factors
        infer_styles(states, self.kinds, self.runway_km)

    def fly(self, states: NDArray, actions: NDArray, drift: NDArray = NO_DRIFT) -> Motion:
        scripts = np.ascontiguousarray(actions if actions.ndim > 1 else actions[:, np.newaxis], int)
        stretch, outcomes, after = motion = Motion.blank(states, MOVE_S * scripts.shape[1])
        _fly(after, scripts, MANOEUVRES, self.kinds, self.runway_km, drift, *stretch, outcomes)
        return motion

    def routes(self, states: NDArray) -> NDArray:
        scouts, scripts = states.copy(), np.zeros((len(states), route.MOVES), int)
        route.send_scouts(states, scouts, scripts)
        stretch, _, scouts = self.fly(scouts, scripts)
        route.note_routes(states, scouts, *stretch)
        return states[:, c.ROUTE : c.SCOUT]

    def likeness(
        self, states: NDArray, actions: NDArray, after: NDArray, signals: NDArray, counts: NDArray
    ) -> NDArray:
        factors = np.empty(len(states))
        _likeness(states, np.ascontiguousarray(actions, int), after, factors)
        return factors

    def features(self, states: NDArray) -> NDArray:
        features = observation.observe(states, FEATURES)
        _observe_pilot(states, self.kinds, self.runway_km, self._trait_scales, features)
        return features

    def type_names(self, states: NDArray) -> list[str | None]:
        return [self.choice.types[row].name for row in states[:, c.TYPE].astype(int).tolist()]

    def has_landed(self, start: NDArray, path: NDArray, winds: NDArray) -> bool:
        kind = self.kinds[int(start[c.TYPE])]
        in_limits = min(wind_margins(start, kind).values()) >= 0
        return in_limits and has_landed(start, path, winds, kind[t.TOUCHDOWN])

    def landing_margins(self, start: NDArray, path: NDArray, winds: NDArray) -> dict[str, float]:
        kind = self.kinds[int(start[c.TYPE])]
        return landing_margins(start, path, winds, kind[t.TOUCHDOWN]) | wind_margins(start, kind)

    @cached_property
    def _typical_pilot(self) -> NDArray:
        """(width,): the last columns of the median pilot of the default type, in a standard pattern."""
        state = np.zeros((1, s.MONITORS + c.WIDTH), np.float32)
        state[:, c.TYPE] = self.choice.names.index(t.DEFAULT)
        self._give_styles(state, *_typical(1))
        return state[0, -c.WIDTH :]

    @cached_property
    def _trait_scales(self) -> NDArray:
        """(2, traits): each trait's median among pilots, and about two of its standard deviations."""
        values = self.styles.values
        return np.array([np.median(values, axis=1), np.ptp(values, axis=1) / 2 + 1e-3])

    def _drawn(self, scenarios: pd.DataFrame) -> tuple[NDArray, NDArray]:
        """Scores and shares as in `_typical`, but from each scenario's `draws`, or else from its seed."""
        if DRAWS in scenarios:
            scores, rest = np.hsplit(np.stack(scenarios[DRAWS].tolist(), dtype=float), [len(c.TRAITS)])
            return self.styles.aligned(scores), np.vectorize(NormalDist().cdf)(rest)
        scores, shares = _typical(len(scenarios))
        for row, seed in enumerate(scenarios["seed"].tolist() if self.draws else ()):
            rng = np.random.default_rng([seed, 2])
            scores[row], shares[row] = rng.standard_normal(len(c.TRAITS)), rng.random(shares.shape[1])
        return scores, shares

    def _give_styles(self, states: NDArray, scores: NDArray, shares: NDArray) -> None:
        states[:, -len(c.TRAITS) :] = self.styles.of(scores)
        states[:, c.AIM] = np.interp(shares[:, _AIM_SHARE], (0, 1), AIMS_KM)
        states[:, c.EXIT] = (shares[:, _EXIT_SHARE] - 0.5) * EXIT_SHARE * SECTOR_DEGREES
        adapt_styles(states, self.kinds[states[:, c.TYPE].astype(int)], self.runway_km)


def _cross_the_field(state: NDArray) -> None:
    """Make an overflight: the pilot keeps the heading, the height and the speed of the start."""
    state[c.LEG], state[c.EXIT], state[c.LEVEL_HEIGHT] = Leg.OUTBOUND, exit_ahead(state), state[s.HEIGHT]
    state[[c.INBOUND_SPEED, c.FIRST_SPEED, c.LATER_SPEED]] = state[s.SPEED]


def _typical(count: int) -> tuple[NDArray, NDArray]:
    """The medians of all that is drawn for a flight.

    These are standard *scores* (count, traits), and *shares* (count, 3), from 0 to 1, that choose the type,
    the aim and the exit.
    """
    return np.zeros((count, len(c.TRAITS))), np.full((count, 3), 0.5)


@compiled(fastmath={"arcp", "contract", "nsz"})
def _fly(
    states: NDArray,
    scripts: NDArray,
    manoeuvres: NDArray,
    kinds: NDArray,
    runway_km: float,
    drift: NDArray,
    positions: NDArray,
    first: NDArray,
    counts: NDArray,
    outcomes: NDArray,
) -> None:
    """Fly `states` through their `scripts` (batch, moves), and fill in the arrays of a `Motion`.

    Each state keeps its old position, from which `advance` later takes it along the stretch.
    """
    for row in range(len(states)):
        state, path, kind = states[row], positions[row], kinds[int(states[row, c.TYPE])]
        now, first[row] = lay_past(state, path)
        at = now
        for second in range(MOVE_S * scripts.shape[1]):
            action = scripts[row, second // MOVE_S]
            if action == STOP:
                break
            at += 1
            manoeuvre = manoeuvres[action]
            if second % MOVE_S == 0:
                adopt(state, manoeuvre, kind)
            rates = (0.0, 0.0, 0.0)
            if state[c.LEG] != Leg.ROLL.value:
                rates = command(state, manoeuvre, kind, runway_km)
            outcomes[row] = fly_second(state, rates, kind, drift, row, second, path, at)
            if outcomes[row]:
                break
        counts[row] = at + 1 - first[row]
        state[s.X], state[s.Y], state[s.HEIGHT] = path[now, 0], path[now, 1], path[now, 2]


@inlined
def fly_second(
    state: NDArray,
    rates: tuple[float, float, float],
    kind: NDArray,
    drift: NDArray,
    row: int,
    second: int,
    path: NDArray,
    at: int,
) -> int:
    """Fly for a second, write sample `at` of the `path`, and return the `Outcome`.

    `rates` are the commanded airspeed, turn and climb, which a take-off roll ignores.
    """
    for axis in range(2 if len(drift) else 0):  # the gust comes after the command, as no pilot foresees it
        before = drift[row, second - 1, axis] if second else 0.0
        state[s.GUST_X + axis] = 1000 * (drift[row, second, axis] - before)
    flying = state[c.LEG] != Leg.ROLL.value
    if flying:
        follow(state, rates[0], rates[1], rates[2])
    else:
        roll(state, kind)
    path[at, 0], path[at, 1], path[at, 2] = state[s.X], state[s.Y], state[s.HEIGHT]
    state[c.CROSSED] = crossing_height(state, path[at - 1], path[at], state[c.CROSSED])
    outcome = outcome_at(path[at], flying, state[s.ELAPSED] + second + 1)
    if outcome and state[s.ARRIVING]:
        landed = lands(state, path, at, state[c.CROSSED], state[s.SPEED] + SLOWING, kind[t.TOUCHDOWN])
        return Outcome.REACHED.value if landed else outcome
    return outcome


@compiled
def _likeness(states: NDArray, actions: NDArray, afters: NDArray, factors: NDArray) -> None:
    """Fill in each move's factor on the return, from the prices in `Costs`. It also sets `TREND`."""
    for row in range(len(states)):
        before, after, action = states[row], afters[row], actions[row]
        at, height = over_ground(after), after[s.HEIGHT]
        approaching = after[c.LEG] == Leg.APPROACH.value
        low = approaching or min(before[s.HEIGHT], height) < LOW_KM
        steering = COSTS.steering + (COSTS.low_steering if low else 0.0)
        price = COSTS.override * _OVERRIDES[action] + steering * _DEGREES_TURNED[action]
        was_meant = after[c.GOES_AROUND] != before[c.GOES_AROUND]  # the scenario asked for this go-around
        if after[c.LEG] < before[c.LEG] and not was_meant:
            price += COSTS.setback
        on_runway_line = abs(at.v) < 0.5 and at.along > 0
        on_base = approaching and at.v > 0 and at.across < -0.1
        turning_base = approaching and at.v > 0.5 and at.along < 0 and before[c.LEG] != Leg.APPROACH.value
        if (approaching or height < _NEAR_GROUND_KM) and not (on_runway_line or on_base or turning_base):
            price += COSTS.low_second * (after[s.ELAPSED] - before[s.ELAPSED])
        risen = height - before[s.HEIGHT]
        if abs(risen) > 0.001 * MOVE_S:  # 1 m/s
            after[s.TREND] = np.sign(risen)
            if after[s.TREND] * before[s.TREND] < 0:
                price += COSTS.reversal
        factors[row] = np.exp(-price)


@compiled
def _observe_pilot(
    states: NDArray, kinds: NDArray, runway_km: float, scales: NDArray, features: NDArray
) -> None:
    """Fill in the `features` of the leg, the place and the style. Each is scaled to lie about -1 to 1."""
    for row in range(len(states)):
        state, out, at = states[row], features[row, observation.FEATURES :], over_ground(states[row])
        out[int(state[c.LEG])] = 1
        out, cruise = out[_LEGS:], kinds[int(state[c.TYPE]), t.CRUISE]
        if state[c.LEG] >= Leg.JOIN.value:
            left = distance_to_go(state, at, runway_km)
            out[0] = left / 5 - 1
            out[1] = min(state[s.HEIGHT] / (0.1 * max(left, 0.0) + 0.02), 3.0) - 1  # over a slope of 1 in 10
            # The share of the time left that the rest of the pattern takes.
            out[2] = min(1000 * left / state[c.ABEAM_SPEED] / (LONGEST_FLIGHT_S + 1 - state[s.ELAPSED]), 2.0)
            out[3] = min(abs(at.v - downwind_line(state, at.u)), 2.0)
        out[4], out[5], out[6] = state[c.OFFSET] - 1.4, state[c.BASE] - 1.9, cruise / 20 - 2.8
        out[7] = state[s.WIND_X] * state[s.ALONG] / 5  # the wind along u
        out[8] = state[s.WIND_Y] * state[s.ALONG] * state[s.SIDE] / 5  # and along v
        out[9], out[10] = state[s.TAKES_OFF], (state[c.AIM] - AIMS_KM[0]) / AIMS_KM[1]
        for trait in range(len(c.TRAITS)):
            out[11 + trait] = within((state[c.OFFSET + trait] - scales[0, trait]) / scales[1, trait], -3, 3)
        out = out[11 + len(c.TRAITS) :]
        out[int(state[c.JOINS_BY])] = 1
        # The downwind entry shows as the lack of any other, so its place is free for something else.
        out[Entry.DOWNWIND.value] = state[c.GOES_AROUND]
