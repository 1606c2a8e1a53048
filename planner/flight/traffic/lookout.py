"""From the positions that were seen to a forecast. No other aircraft's goal, style or plan is ever known.

Each gets a *shadow*: a state with the leg, the goal and the style that its motion suggests. Shadows are then
flown ahead like any flight. `u` and `v` are km along the runway in use and toward its pattern, as in rules.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from models.compiled import compiled, inlined
from planner.flight import state as s
from planner.flight.airport import RING_KM
from planner.flight.costs import LOW_KM
from planner.flight.dynamics import TRACK_SPAN_S, Dynamics, advance
from planner.flight.forecast import BLIP_S, HORIZON_S, Forecast
from planner.flight.legs import LINED_UP_KM, OVER_RUNWAY_KM, PATTERN_CEILING_KM, PATTERN_REACH_KM
from planner.flight.piloted import columns as c
from planner.flight.piloted.aircraft import QUICKEST_TURN, STEEPEST_CLIMB, within
from planner.flight.piloted.columns import Leg
from planner.flight.piloted.dynamics import PilotedDynamics
from planner.flight.piloted.steering import over_ground
from planner.flight.traffic.eyesight import Eyesight
from planner.flight.traffic.sky import Sighting
from planner.flight.view import BLIP, LEG, blips_of, look
from planner.search import Evaluate

EXPECTED, UNYIELDING, STRAIGHT, TURNING, LEFT, RIGHT = FUTURES = range(6)
"""As the network would fly it; as a pilot who gives way to nobody; straight on; round its present turn; and
dodging to either side, as it may for a third aircraft."""
DODGE = 4.0
"""Its turn, in degrees a second. An aircraft that is as low as a final is not expected to dodge."""
_TURNS = np.array([0, 0, 0, 0, DODGE, -DODGE])

# An *allowance* is added to the separation from a future, so a larger one makes that future matter less.
_AHEAD = np.arange(HORIZON_S + 1)
EXPECTED_ALLOWANCE = np.interp(_AHEAD, (0, 10, 30, HORIZON_S), (0, -0.1, -0.1, 0.7))
"""By the second. At first it is negative, for the forecast's error. Later there is still time to react."""
UNLIKELY_ALLOWANCE, RECORDED_ALLOWANCE = 0.03 * _AHEAD, 0.02 * _AHEAD
"""For the other futures. Recorded pilots stray from the pattern more often, so theirs matter more."""

SPANS_S, RECORDED_SPANS_S = (2, 2), (5, 10)
"""The seconds over which a velocity and a climb are averaged. Recorded positions are noisy."""
_LEGS_TO_FLY = 3
"""The `PATTERN_TO_DO` of an arrival that still owes its downwind, its base and its final."""
GLANCE_S = 5
"""The step in which an aircraft's past is searched for a take-off or a downwind."""
_ASSUMED = [s.WIND_X, s.WIND_Y, s.THRESHOLD_X, s.ALONG, s.SIDE, s.PATTERN_EXCESS, s.RUNWAY_USED, s.RUNWAY_GAP]
"""The columns in which a shadow is taken to be like the first flight that sees it."""


class TrafficPicture(NamedTuple):
    """What the flights of a turn have made of their `Sighting`."""

    seen: Sighting
    shadows: NDArray
    """(seen, S): a state for each aircraft."""
    others: NDArray
    """(1 + flights, most): the rows of `shadows` that each flight sees, and then -1. A flight's row here is
    its *seat*. The first row is empty, for all who see nobody."""
    blips: NDArray
    """(seen, BLIP): each shadow as the network's view takes it. See view.py."""


@dataclass(frozen=True)
class Lookout:
    """Turns sightings into what a flight's network and its search know of the traffic."""

    pilots: PilotedDynamics
    """The dynamics by which the others are taken to fly."""
    recorded: bool = False
    """Whether the others are flown by people, who give way to nobody, and whose positions are noisy."""

    def see(
        self,
        seen: Sighting,
        flights: NDArray,
        states: NDArray,
        dynamics: Dynamics,
        eyesight: Eyesight | None = None,
    ) -> TrafficPicture:
        """Fill in what the `states` of these `flights` see now. Without an `eyesight`, that is everybody."""
        seen, observers = _by_runway(seen, states)
        others = _in_sight(seen, flights, seen.own_episodes)
        if eyesight:
            eyesight.narrow(others[1:], seen, flights, states)
        states[:, s.RUNWAY_USED] = np.maximum(states[:, s.RUNWAY_USED], seen.runway_used)
        company = (others[1:] >= 0).any(axis=1)
        states[:, s.SEAT] = company * np.arange(1, len(others))
        states[:, s.FORECAST_T] = company * (states[:, s.START_T] + states[:, s.ELAPSED])

        shadows = self._shadows(seen.pasts, observers)
        owns, blips = blips_of(states, self.pilots.runway_km, dynamics), self._blips(shadows)
        look(states, owns, others, blips[:, np.newaxis], np.zeros(len(states), int))
        return TrafficPicture(seen, shadows, others, blips)

    def forecast(self, picture: TrafficPicture, seats: NDArray, policy: Evaluate | None) -> Forecast:
        """The forecast for the flights in these `seats`. Aircraft that none of them can meet are left out.

        Without a `policy` that flies our `pilots`, the others are expected to give way to nobody.
        """
        seen, shadows, others, _ = picture
        rows = np.flatnonzero(np.isin(seen.episodes, seen.own_episodes[seats[seats > 0] - 1]))
        paths = np.zeros((len(shadows), len(FUTURES), HORIZON_S + 1, 3), np.float32)
        paths[rows] = np.nan  # it stays so after an aircraft has gone; the other rows are never read
        paths[rows, :, 0] = seen.pasts[rows, -1:]
        blips, landings, gives_way = self._fly_together(
            picture, rows, None if self.recorded else policy, paths[:, EXPECTED]
        )

        # One that has just taken off is expected to leave, so its other future is to fly a circuit.
        may_stay = np.isin(shadows[rows, c.LEG], (Leg.ROLL, Leg.UPWIND)) & (shadows[rows, s.ARRIVING] == 0)
        differs = may_stay | gives_way[rows]
        paths[rows[~differs], UNYIELDING] = paths[rows[~differs], EXPECTED]
        unyielding = shadows[rows[differs]]
        unyielding[may_stay[differs], s.ARRIVING] = 1
        scripts = np.zeros((len(unyielding), HORIZON_S // BLIP_S), int)  # action 0 leaves all to the pilot
        positions, _, counts = self.pilots.fly(unyielding, scripts).stretch
        _copy_paths(positions, counts, rows[differs], paths[:, UNYIELDING, 1:])
        _extrapolate(shadows, rows, paths)

        allowances = np.tile(UNLIKELY_ALLOWANCE, (len(FUTURES), 1))
        allowances[EXPECTED] = EXPECTED_ALLOWANCE
        if self.recorded:  # they do not dodge any more often
            allowances[[UNYIELDING, STRAIGHT, TURNING]] = RECORDED_ALLOWANCE
        return Forecast(others, seen.pasts, paths, allowances, blips, landings)

    def _shadows(self, pasts: NDArray, observers: NDArray) -> NDArray:
        """The shadows (seen, S) for `pasts` (seen, T, 3). `observers` (seen, S) are flights that see them."""
        shadows = np.zeros((len(pasts), s.MONITORS + c.WIDTH), np.float32)
        shadows[:, _ASSUMED], shadows[:, s.ROOM] = observers[:, _ASSUMED], s.USUAL_ROOM
        shadows[:, s.SEAT] = 1  # any seat will do, but a state without one gets no route
        shadows[:, s.START_T] = observers[:, s.START_T] + observers[:, s.ELAPSED]
        spans = RECORDED_SPANS_S if self.recorded else SPANS_S
        _infer(pasts, *spans, self.pilots.runway_km, shadows)
        self.pilots.infer_pilots(shadows, blips_of(shadows, self.pilots.runway_km)[:, LEG])
        _mark_progress(shadows)
        return shadows

    def _fly_together(
        self, picture: TrafficPicture, rows: NDArray, policy: Evaluate | None, paths: NDArray
    ) -> tuple[NDArray, NDArray, NDArray]:
        """Fill in these `rows` of the expected `paths` (seen, T, 3).

        Returns the blips and the landings of a `Forecast`, and whether each aircraft gives way (seen,).
        """
        gives_way = np.zeros(len(paths), bool)
        states, landings = picture.shadows[rows], np.full(len(paths), np.inf)
        blips = np.full((len(paths), HORIZON_S // BLIP_S + 1, len(BLIP)), np.nan, np.float32)
        by_row = picture.seen._replace(tracks=np.arange(len(paths)))  # so that no shadow sees itself
        others = _in_sight(by_row, rows, by_row.episodes[rows])
        states[:, s.SEAT] = np.arange(len(rows)) + 1
        for moment, second in enumerate(range(0, HORIZON_S + 1, BLIP_S)):
            blips[rows, moment] = owns = self._blips(states) if moment else picture.blips[rows]
            if second == HORIZON_S or not len(rows):
                break
            actions = np.zeros(len(rows), int)
            if policy:
                look(states, owns, others, blips, np.full(len(rows), moment))
                actions = policy(states)[0][:, : len(self.pilots)].argmax(axis=1)  # any action but waiting
                gives_way[rows] |= actions > 0
            stretch, outcomes, states = self.pilots.fly(states, actions)
            _copy_paths(stretch.positions, stretch.counts, rows, paths[:, second + 1 :])
            advance(states, *stretch)
            _mark_progress(states)
            if outcomes.any():
                landed = (outcomes == s.Outcome.REACHED) | (outcomes == s.Outcome.GROUND)
                landings[rows[landed]] = second + stretch.counts[landed]
                states, rows = states[outcomes == 0], rows[outcomes == 0]
        return blips, landings, gives_way

    def _blips(self, shadows: NDArray) -> NDArray:
        return blips_of(shadows, self.pilots.runway_km, self.pilots)


def _by_runway(seen: Sighting, states: NDArray) -> tuple[Sighting, NDArray]:
    """The sighting with its episodes split by the runway that their flights use.

    A pilot takes all the others to be using the same runway end. So each aircraft appears once for each end
    in use, and gets a shadow for each. Also gives, for each, the state (seen, S) of a flight that sees it so.
    """
    ends_in_use = 2 * seen.own_episodes + (states[:, s.ALONG] < 0)
    groups, firsts, own = np.unique(ends_in_use, return_index=True, return_inverse=True)
    starts, ends = (seen.episodes.searchsorted(groups // 2, side) for side in ("left", "right"))
    owners = np.arange(len(groups)).repeat(ends - starts)
    rows = (
        np.arange(len(owners)) + (ends - (ends - starts).cumsum())[owners]
    )  # each start to its end, in a row
    split = Sighting(seen.tracks[rows], owners, seen.pasts[rows], own, seen.runway_used)
    return split, states[firsts[owners]]


def _in_sight(seen: Sighting, flights: NDArray, episodes: NDArray) -> NDArray:
    """(1 + batch, most): for each of `flights`, the rows of the others in its episode, and then -1."""
    firsts, ends = (seen.episodes.searchsorted(episodes, side) for side in ("left", "right"))
    others = np.full((1 + len(flights), max((ends - firsts).max(initial=0), 1)), -1)
    _list_others(seen.tracks, flights, firsts, ends, others[1:])
    return others


@compiled
def _list_others(tracks: NDArray, flights: NDArray, firsts: NDArray, ends: NDArray, others: NDArray) -> None:
    for row in range(len(flights)):
        count = 0
        for other in range(firsts[row], ends[row]):
            if tracks[other] != flights[row]:
                others[row, count], count = other, count + 1


@compiled
def _infer(pasts: NDArray, span: int, climb_span: int, runway_km: float, states: NDArray) -> None:
    """Give `states` the motion and the goal that `pasts` show. A velocity is the mean over `span` seconds."""
    for row in range(len(states)):
        state, past, known = states[row], pasts[row, ::-1], 1
        while known < len(past) and not np.isnan(past[known, 0]):
            known += 1
        past = past[:known]
        _infer_motion(past, span, climb_span, state)
        # It counts as having begun when it was first seen. The dynamics need a few seconds of past.
        state[s.ELAPSED] = max(known - 1, TRACK_SPAN_S)
        state[s.START_T] -= state[s.ELAPSED]
        was_on_runway, flew_downwind = _recall(past, state, runway_km)
        state[s.TAKES_OFF] = was_on_runway and not (flew_downwind and state[s.CLIMB] < 0)
        state[s.PATTERN_TO_DO] = _LEGS_TO_FLY - flew_downwind
        _infer_goal(state, runway_km)


@inlined
def _recall(past: NDArray, state: NDArray, runway_km: float) -> tuple[bool, bool]:
    """Whether a `past` (T, 3), which runs back in time, was ever low over the runway; and whether it flew a
    downwind past the threshold, and has not come back along the runway since."""
    was_on_runway = flew_downwind = came_back = False
    for ago in range(0, len(past) - 1, GLANCE_S):
        x, height = past[ago, 0], past[ago, 2]
        (u, v), (u_before, v_before) = (
            _in_runway_frame(state, past[ago]),
            _in_runway_frame(state, past[ago + 1]),
        )
        was_on_runway |= 0 <= x <= runway_km and abs(v) < LINED_UP_KM / 2 and height < OVER_RUNWAY_KM
        runs_downwind = u_before - u > 4 * abs(v - v_before)  # to within 14 degrees
        low = height < PATTERN_CEILING_KM + state[s.PATTERN_EXCESS]
        flew_downwind |= -1 < u < 0 and v > LINED_UP_KM and runs_downwind and low and not came_back
        came_back |= u >= 0.5
    return was_on_runway, flew_downwind


@inlined
def _in_runway_frame(state: NDArray, point: NDArray) -> tuple[float, float]:
    return (point[0] - state[s.THRESHOLD_X]) * state[s.ALONG], point[1] * state[s.ALONG] * state[s.SIDE]


@inlined
def _velocity(past: NDArray, ago: int, span: int, axis: int) -> float:
    """In m/s, over as much as is known of the `span` seconds that ended `ago`."""
    span = min(span, len(past) - 1 - ago)
    return 1000 * (float(past[ago, axis]) - past[ago + span, axis]) / max(span, 1)


@inlined
def _infer_motion(past: NDArray, span: int, climb_span: int, state: NDArray) -> None:
    """Give `state` the place and the rates that its `past` (T, 3) shows, which runs back in time from now."""
    # The turn is the angle between the last two mean velocities, if enough is known for two.
    ago = span if len(past) > 2 * span else 0
    x, y = _velocity(past, 0, span, 0), _velocity(past, 0, span, 1)
    was_x, was_y = _velocity(past, ago, span, 0), _velocity(past, ago, span, 1)
    quickest = math.radians(QUICKEST_TURN)
    turn = within(math.atan2(was_x * y - was_y * x, was_x * x + was_y * y) / span, -quickest, quickest)
    # A mean velocity is half a span old, so it is turned on by as much.
    cos, sin = math.cos(turn * span / 2), math.sin(turn * span / 2)
    x, y = x * cos - y * sin, x * sin + y * cos
    for seconds, column in enumerate((s.X, s.X_1, s.X_2)):  # now, and 1 and 2 s ago; each y follows its x
        state[column], state[column + 1] = past[0, 0] - seconds * x / 1000, past[0, 1] - seconds * y / 1000
    air_x, air_y = x - state[s.WIND_X], y - state[s.WIND_Y]
    state[s.HEIGHT], state[s.HEADING] = past[0, 2], math.degrees(math.atan2(air_y, air_x))
    state[s.SPEED], state[s.TURN] = max(math.hypot(air_x, air_y), 1.0), math.degrees(turn) * state[s.SIDE]
    state[s.CLIMB] = within(_velocity(past, 0, climb_span, 2), -STEEPEST_CLIMB, STEEPEST_CLIMB)


@inlined
def _infer_goal(state: NDArray, runway_km: float) -> None:
    """It means to land, unless it is climbing out or flying away. Then it leaves straight ahead."""
    at, climbing = over_ground(state), state[s.CLIMB] > 1
    beyond = at.u - within(at.u, 0.0, runway_km)  # km past the nearer end of the runway
    low = state[s.HEIGHT] < PATTERN_CEILING_KM + state[s.PATTERN_EXCESS]
    in_pattern = math.hypot(beyond, at.v) < PATTERN_REACH_KM and at.v > -LINED_UP_KM and low
    if state[s.TAKES_OFF]:
        upwind = at.u >= 0 and abs(at.v) < LINED_UP_KM and at.along > 0.7
        too_high = climbing and state[s.HEIGHT] > 1.2 * (s.STANDARD_PATTERN_KM + state[s.PATTERN_EXCESS])
        state[s.ARRIVING] = in_pattern and not (upwind or too_high)
    else:
        inbound = beyond * at.along + at.v * at.across < 0
        state[s.ARRIVING] = in_pattern or state[s.PATTERN_TO_DO] < _LEGS_TO_FLY or (inbound and not climbing)
    # A departure's goal is the unit vector from the field to a point far ahead of it. An arrival's is 0.
    x, y = state[s.X] - state[s.X_1], state[s.Y] - state[s.Y_1]
    way = RING_KM / max(math.hypot(x, y), 1e-6)
    x, y = state[s.X] + way * x, state[s.Y] + way * y
    scale = (1 - state[s.ARRIVING]) / max(math.hypot(x, y), 1e-6)
    state[s.GOAL_X], state[s.GOAL_Y] = x * scale, y * scale


@compiled
def _mark_progress(states: NDArray) -> None:
    """Give shadows the `TRACK` and the `PATTERN_TO_DO` that a real flight gets from its rules' monitors.

    The latter counts the obligations left, and the next one for less the nearer it is. Each number here is
    about what the monitors of arrival.stl and departure.stl give a typical flight on that part of a leg.
    """
    for state in states:
        at, leg = over_ground(state), state[c.LEG]
        state[s.TRACK] = math.degrees(math.atan2(at.across, at.along))
        if not state[s.ARRIVING]:
            to_do = 1.7 if leg <= Leg.UPWIND.value else 0.6
        elif leg == Leg.APPROACH.value:
            to_do = 2.1 if at.along < -0.6 else 1.25 if at.along < 0.95 else 0.3
        elif leg == Leg.DOWNWIND.value:
            to_do = 2.35 if at.u < 0.5 else 3.2
        else:
            to_do = 3.6
        state[s.PATTERN_TO_DO] = to_do


@compiled
def _copy_paths(positions: NDArray, counts: NDArray, rows: NDArray, paths: NDArray) -> None:
    """Copy what is new in a stretch's `positions` to the start of these `rows` of `paths`."""
    for index in range(len(rows)):
        for second in range(counts[index]):
            for axis in range(3):
                paths[rows[index], second, axis] = positions[index, TRACK_SPAN_S + second, axis]


@compiled
def _extrapolate(states: NDArray, rows: NDArray, paths: NDArray) -> None:
    """Fill in the futures in which each of these `rows` keeps some steady turn, until it meets the ground."""
    for row in rows:
        state = states[row]
        for future in range(STRAIGHT, (RIGHT if state[s.HEIGHT] > LOW_KM else TURNING) + 1):
            path, x, y = paths[row, future], state[s.X] - state[s.X_1], state[s.Y] - state[s.Y_1]
            turn = math.radians(_TURNS[future] + state[s.TURN] * state[s.SIDE] * (future == TURNING))
            cos, sin = math.cos(turn), math.sin(turn)
            for second in range(1, len(path)):
                height = state[s.HEIGHT] + second * state[s.CLIMB] / 1000
                if height < 0:
                    break
                x, y = x * cos - y * sin, x * sin + y * cos
                path[second, 0], path[second, 1] = path[second - 1, 0] + x, path[second - 1, 1] + y
                path[second, 2] = height
