"""From the positions that were seen to a forecast. Nothing else of another aircraft is ever known.

Each gets a *shadow*: a state with the leg, the goal and the style that its motion suggests. Shadows are then
flown ahead like any flight.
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
_TURNS = np.array([0, 0, 0, 0, 4.0, -4.0])
"""By future: that of a dodge, in degrees a second. One that is as low as a final does not dodge."""
_AHEAD = np.arange(HORIZON_S + 1)
LIKELIEST = np.interp(_AHEAD, (0, 10, 30, HORIZON_S), (0, -0.1, -0.1, 0.7))
"""The expected future's allowance. Soon, it is what a forecast misses by. Later, there is time in hand."""
DOUBT, RECORDED_DOUBT = 0.03, 0.02
"""That for the other futures grows by this in a second. People stray from the pattern more than we do."""
GLANCE_S = 5
_SHARED = [s.WIND_X, s.WIND_Y, s.THRESHOLD_X, s.ALONG, s.SIDE, s.PATTERN_EXCESS, s.RUNWAY_USED, s.RUNWAY_GAP]


class TrafficPicture(NamedTuple):
    """What the flights of a turn have made of their `Sighting`."""

    seen: Sighting
    shadows: NDArray
    """(seen, S)"""
    others: NDArray
    """As in a `Forecast`."""
    blips: NDArray
    """(seen, BLIP): those of the shadows."""


@dataclass(frozen=True)
class Lookout:
    pilots: PilotedDynamics
    """By which the others are taken to fly."""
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
        seen, beside = _by_runway(seen, states)
        others = _in_sight(seen, flights, seen.own_episodes)
        if eyesight:
            eyesight.narrow(others[1:], seen, flights, states)
        states[:, s.RUNWAY_USED] = np.maximum(states[:, s.RUNWAY_USED], seen.runway_used)
        company = (others[1:] >= 0).any(axis=1)
        states[:, s.SEAT] = company * np.arange(1, len(others))
        states[:, s.LOOKED] = company * (states[:, s.START_T] + states[:, s.ELAPSED])

        shadows = self._shadows(seen.pasts, beside)
        owns, blips = blips_of(states, self.pilots.runway_km, dynamics), self._blips(shadows)
        look(states, owns, others, blips[:, np.newaxis], np.zeros(len(states), int))
        return TrafficPicture(seen, shadows, others, blips)

    def forecast(self, picture: TrafficPicture, seats: NDArray, policy: Evaluate | None) -> Forecast:
        """For the flights in these `seats`. The aircraft in other skies are left out of it.

        Without a `policy` that flies our `pilots`, the others are expected to give way to nobody.
        """
        seen, shadows, others, _ = picture
        rows = np.flatnonzero(np.isin(seen.episodes, seen.own_episodes[seats[seats > 0] - 1]))
        paths = np.zeros((len(shadows), len(FUTURES), HORIZON_S + 1, 3), np.float32)
        paths[rows] = np.nan
        paths[rows, :, 0] = seen.pasts[rows, -1:]
        blips, landings, gives_way = self._fly_together(
            picture, rows, None if self.recorded else policy, paths[:, EXPECTED]
        )

        # One that has just taken off is expected to leave, so its other future is to fly a circuit.
        may_stay = (shadows[rows, c.LEG] <= Leg.UPWIND) & (shadows[rows, s.ARRIVING] == 0)
        differs = may_stay | gives_way[rows]
        paths[rows[~differs], UNYIELDING] = paths[rows[~differs], EXPECTED]
        unyielding = shadows[rows[differs]]
        unyielding[may_stay[differs], s.ARRIVING] = 1
        scripts = np.zeros((len(unyielding), HORIZON_S // BLIP_S), int)
        positions, _, counts = self.pilots.fly(unyielding, scripts).stretch
        _note(positions, counts, rows[differs], paths[:, UNYIELDING, 1:])
        _go_on(shadows, rows, paths)

        allowances = np.tile((RECORDED_DOUBT if self.recorded else DOUBT) * _AHEAD, (len(FUTURES), 1))
        allowances[EXPECTED], allowances[LEFT:] = LIKELIEST, DOUBT * _AHEAD
        return Forecast(others, seen.pasts, paths, allowances, blips, landings)

    def _shadows(self, pasts: NDArray, beside: NDArray) -> NDArray:
        """Of the states `beside` (seen, S), only the runway and the wind are read."""
        shadows = np.zeros((len(pasts), s.MONITORS + c.WIDTH), np.float32)
        shadows[:, _SHARED], shadows[:, s.ROOM] = beside[:, _SHARED], s.USUAL_ROOM
        shadows[:, s.SEAT] = 1  # each is in company
        shadows[:, s.START_T] = beside[:, s.START_T] + beside[:, s.ELAPSED]
        spans = (5, 10) if self.recorded else (2, 2)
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
        others = _in_sight(
            picture.seen._replace(tracks=np.arange(len(paths))), rows, picture.seen.episodes[rows]
        )
        states[:, s.SEAT] = np.arange(len(rows)) + 1
        for moment, second in enumerate(range(0, HORIZON_S + 1, BLIP_S)):
            blips[rows, moment] = owns = self._blips(states) if moment else picture.blips[rows]
            if second == HORIZON_S or not len(rows):
                break
            actions = np.zeros(len(rows), int)
            if policy:
                look(states, owns, others, blips, np.full(len(rows), moment))
                actions = policy(states)[0][:, : len(self.pilots)].argmax(axis=1)
                gives_way[rows] |= actions > 0
            stretch, outcomes, states = self.pilots.fly(states, actions)
            _note(stretch.positions, stretch.counts, rows, paths[:, second + 1 :])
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
    """A sky of their own for the flights of each episode and runway, who take the others to use theirs too.

    Also gives the state (seen, S) of one flight in the sky of each aircraft.
    """
    skies, firsts, own = np.unique(
        2 * seen.own_episodes + (states[:, s.ALONG] < 0), return_index=True, return_inverse=True
    )
    starts, ends = (seen.episodes.searchsorted(skies // 2, side) for side in ("left", "right"))
    owners = np.arange(len(skies)).repeat(ends - starts)
    rows = np.arange(len(owners)) + (ends - (ends - starts).cumsum())[owners]
    return Sighting(seen.tracks[rows], owners, seen.pasts[rows], own, seen.runway_used), states[
        firsts[owners]
    ]


def _in_sight(seen: Sighting, flights: NDArray, episodes: NDArray) -> NDArray:
    """(1 + batch, most): for each of `flights`, the rows of the others in its sky, and then -1."""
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
        state[s.ELAPSED] = max(known - 1, TRACK_SPAN_S)
        state[s.START_T] -= state[s.ELAPSED]

        took_off = flew_downwind = False
        short_of_threshold = True
        for ago in range(0, known - 1, GLANCE_S):
            here, before = past[ago], past[ago + 1]
            u, v = _in_runway_frame(state, here)
            along, across = u - _in_runway_frame(state, before)[0], v - _in_runway_frame(state, before)[1]
            took_off |= 0 <= here[0] <= runway_km and abs(v) < LINED_UP_KM / 2 and here[2] < OVER_RUNWAY_KM
            low = here[2] < PATTERN_CEILING_KM + state[s.PATTERN_EXCESS]
            abeam = -1 < u < 0 and v > LINED_UP_KM and -along > 4 * abs(across) and low
            flew_downwind |= abeam and short_of_threshold
            short_of_threshold &= u < 0.5
        landing = flew_downwind and state[s.CLIMB] < 0
        state[s.TAKES_OFF], state[s.PATTERN_TO_DO] = took_off and not landing, 2 if flew_downwind else 3
        _infer_goal(state, runway_km)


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
    """`past` (T, 3) runs back in time from now."""
    ago = span if len(past) > 2 * span else 0
    x, y = _velocity(past, 0, span, 0), _velocity(past, 0, span, 1)
    was_x, was_y = _velocity(past, ago, span, 0), _velocity(past, ago, span, 1)
    quickest = math.radians(QUICKEST_TURN)
    turn = within(math.atan2(was_x * y - was_y * x, was_x * x + was_y * y) / span, -quickest, quickest)
    cos, sin = math.cos(turn * span / 2), math.sin(turn * span / 2)
    x, y = x * cos - y * sin, x * sin + y * cos
    for seconds, column in enumerate((s.X, s.X_1, s.X_2)):
        state[column], state[column + 1] = past[0, 0] - seconds * x / 1000, past[0, 1] - seconds * y / 1000
    air_x, air_y = x - state[s.WIND_X], y - state[s.WIND_Y]
    state[s.HEIGHT], state[s.HEADING] = past[0, 2], math.degrees(math.atan2(air_y, air_x))
    state[s.SPEED], state[s.TURN] = max(math.hypot(air_x, air_y), 1.0), math.degrees(turn) * state[s.SIDE]
    state[s.CLIMB] = within(_velocity(past, 0, climb_span, 2), -STEEPEST_CLIMB, STEEPEST_CLIMB)


@inlined
def _infer_goal(state: NDArray, runway_km: float) -> None:
    """It means to land, unless it is climbing out or flying away. Then it leaves straight ahead."""
    at, climbing = over_ground(state), state[s.CLIMB] > 1
    beyond = at.u - within(at.u, 0.0, runway_km)
    low = state[s.HEIGHT] < PATTERN_CEILING_KM + state[s.PATTERN_EXCESS]
    in_pattern = math.hypot(beyond, at.v) < PATTERN_REACH_KM and at.v > -LINED_UP_KM and low
    if state[s.TAKES_OFF]:
        upwind = at.u >= 0 and abs(at.v) < LINED_UP_KM and at.along > 0.7
        too_high = climbing and state[s.HEIGHT] > 1.2 * (s.STANDARD_PATTERN_KM + state[s.PATTERN_EXCESS])
        state[s.ARRIVING] = in_pattern and not (upwind or too_high)
    else:
        inbound = beyond * at.along + at.v * at.across < 0
        state[s.ARRIVING] = in_pattern or state[s.PATTERN_TO_DO] < 3 or (inbound and not climbing)
    x, y = state[s.X] - state[s.X_1], state[s.Y] - state[s.Y_1]
    way = RING_KM / max(math.hypot(x, y), 1e-6)
    x, y = state[s.X] + way * x, state[s.Y] + way * y
    scale = (1 - state[s.ARRIVING]) / max(math.hypot(x, y), 1e-6)
    state[s.GOAL_X], state[s.GOAL_Y] = x * scale, y * scale


@compiled
def _mark_progress(states: NDArray) -> None:
    """A shadow has no monitors, so its leg tells how many of the pattern's obligations it has left."""
    for state in states:
        at, leg = over_ground(state), state[c.LEG]
        state[s.TRACK] = math.degrees(math.atan2(at.across, at.along))
        if not state[s.ARRIVING]:
            left = 1.7 if leg <= Leg.UPWIND.value else 0.6
        elif leg == Leg.APPROACH.value:
            left = 2.1 if at.along < -0.6 else 1.25 if at.along < 0.95 else 0.3
        elif leg == Leg.DOWNWIND.value:
            left = 2.35 if at.u < 0.5 else 3.2
        else:
            left = 3.6
        state[s.PATTERN_TO_DO] = left


@compiled
def _note(positions: NDArray, counts: NDArray, rows: NDArray, paths: NDArray) -> None:
    """Copy what is new in a stretch's `positions` to the start of these `rows` of `paths`."""
    for index in range(len(rows)):
        for second in range(counts[index]):
            for axis in range(3):
                paths[rows[index], second, axis] = positions[index, TRACK_SPAN_S + second, axis]


@compiled
def _go_on(states: NDArray, rows: NDArray, paths: NDArray) -> None:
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
