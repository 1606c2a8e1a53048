"""One flight's state, kept up to date from what was really flown."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from planner.flight import state as s
from planner.flight.cockpit.instruments import Command, Reading
from planner.flight.cockpit.lag import CLIMB, SPEED, Response, lead
from planner.flight.dynamics import TRACK_SPAN_S, Motion, lay_past, outcome_at
from planner.flight.gusts import drift_of
from planner.flight.neighbours import NOBODY, traffic_among
from planner.flight.piloted import columns as c
from planner.flight.piloted import types as t
from planner.flight.piloted.aircraft import STEEPEST_BANK, within
from planner.flight.piloted.columns import Leg
from planner.flight.piloted.dynamics import PilotedDynamics
from planner.flight.piloted.landing import crossing_height
from planner.flight.piloted.pilot import MANOEUVRES, adopt
from planner.flight.primitives import GRAVITY, bank_of
from planner.flight.scenario_file import ON_THE_GROUND_KM
from planner.flight.separation import FAR_APART, Track
from planner.flight.signals import SEPARATION, TRAFFIC, named_signals, signals_of_path
from planner.flight.state import LONGEST_FLIGHT_S, Outcome
from planner.flight.world import Attempt, FlightWorld

AIRBORNE_KM = 0.002
"""Below this a take-off is not over, so a bounce is no crash."""
STRONGEST_GUST = 10.0
"""In m/s. A larger drift is taken for a jump in the reported position."""
SLOWEST_SHARE = 1.15
"""No command is slower than this many times the stall speed."""
LASTING_S = 60
"""A plan expects the mean drift of these last seconds to go on."""
_GUST = slice(s.GUST_X, s.GUST_Y + 1)
_STYLE = [c.AIM, *range(-len(c.TRAITS), 0)]
_RATES = slice(s.SPEED, s.CLIMB + 1)


class Cockpit:
    """Flies a move at a time: `begin` it, and then `command` and `read` each second until it `is_over`."""

    def __init__(self, world: FlightWorld[PilotedDynamics], start: NDArray, reading: Reading) -> None:
        self._world, self._dynamics = world, world.dynamics
        self._kind = self._dynamics.kinds[int(start[c.TYPE])]
        self._now, self._scratch = start.copy(), start.copy()
        self._take(reading)
        if self._now[c.LEG] == Leg.ROLL and reading.height > ON_THE_GROUND_KM:
            self._now[c.LEG] = Leg.UPWIND
        self.start = self._now.copy()
        self._separations = np.full(LONGEST_FLIGHT_S + 1, FAR_APART)
        self._traffic = np.tile(NOBODY, (LONGEST_FLIGHT_S + 1, 1))
        self._path = np.zeros((LONGEST_FLIGHT_S + 1, 3), np.float32)
        self._gusts = np.zeros((LONGEST_FLIGHT_S + 1, 2))
        self._path[0] = reading[:3]
        self._wanted = self._now[_RATES].astype(float)
        self._commanded, self._response = self._wanted.copy(), Response(self._wanted)
        self.seconds, self.outcome = 0, Outcome.FLYING
        self.begin(self.start, 0)

    @property
    def path(self) -> NDArray[np.float32]:
        """(T, 3): x, y and height at each second of the flight."""
        return self._path[: self.seconds + 1]

    @property
    def is_over(self) -> bool:
        """Whether the present move has been flown to its end."""
        return bool(self.outcome or self.seconds >= self.before[s.ELAPSED] + self._dynamics.seconds)

    def begin(self, state: NDArray, action: int) -> None:
        """Begin a move from `state`, which is the end of the last one as the rules have judged it."""
        self.before, self.action = state, action
        adopt(self._now, MANOEUVRES[action], self._kind)

    def switch(self, action: int) -> None:
        """Fly the rest of the move as if it had begun with this action."""
        if action != self.action and not self.outcome:
            self._now[_STYLE] = self.before[_STYLE]
            if self.before[c.LEG] != Leg.ROLL:
                self._now[c.LEG] = self.before[c.LEG]
            self.begin(self.before, action)

    def end(self, state: NDArray) -> None:
        """The rules have the last word on the outcome. From here on, all is left to the pilot."""
        self.outcome, self.action = Outcome(int(state[s.OUTCOME])), 0

    def state(self) -> NDArray:
        """The state (S,) now, in which the rules' monitors have read all that has been flown."""
        if self.seconds == self.before[s.ELAPSED]:
            return self.before
        return self._world.judge(attempt_of(self._world, [self])).states[0]

    def signals(self) -> dict[str, NDArray]:
        """The signals that rules may name, each (T,), over the flight so far."""
        flown = slice(self.seconds + 1)
        signals = named_signals(self.path, self.start, self._gusts[flown])
        traffic = dict(zip(TRAFFIC, self._traffic[flown].T, strict=True))
        return signals | traffic | {"separation": self._separations[flown]}

    def command(self) -> Command:
        """What the pilot wants for the next second, corrected for how this aircraft has answered."""
        now, wanted = self._now, self._wanted
        lags, rates, gains, errors = self._response.estimate(now[_RATES])
        if now[c.LEG] == Leg.ROLL:
            wanted[SPEED] = now[c.FIRST_SPEED]
            wanted[SPEED + 1 :] = 0, now[c.FIRST_CLIMB] * (now[s.SPEED] >= self._kind[t.LIFT_OFF])
        else:
            manoeuvre, runway_km = MANOEUVRES[self.action], self._dynamics.runway_km
            lead(now, manoeuvre, self._kind, runway_km, lags, rates, wanted, self._scratch)
        speed, turn, climb = (wanted - errors) / gains
        speed = max(speed, SLOWEST_SHARE * self._kind[t.STALL])
        self._commanded = np.array([speed, turn, climb])
        bank = float(bank_of(now[s.SPEED], turn * now[s.SIDE]))
        return Command(float(speed), within(bank, -STEEPEST_BANK, STEEPEST_BANK), float(climb))

    def read(self, reading: Reading, separation: float = FAR_APART) -> None:
        """Take in the next second. Once the flight has ended, this only serves the next command."""
        now, then = self._now, self._now.copy()
        self._take(reading)
        moved = 1000 * (now[:3].astype(float) - then[:3])
        if then[c.LEG] != Leg.ROLL:
            # Whatever the airspeed and the steady wind do not explain: a gust, a sideslip or a wrong wind.
            drift = moved[:2] - (_air_velocity(now) + _air_velocity(then)) / 2 - reading[-2:]
            now[_GUST] = drift * STRONGEST_GUST / max(math.hypot(*drift), STRONGEST_GUST)
            turned = ((now[s.HEADING] - then[s.HEADING] + 180) % 360 - 180) * now[s.SIDE]
            self._response.learn(self._commanded, np.array([reading.speed, turned, moved[2]]))
        elif reading.height > self.start[s.HEIGHT] + AIRBORNE_KM:
            now[c.LEG], self._response = Leg.UPWIND, Response(now[_RATES])
            self._wanted[CLIMB] = reading.climb
        if not self.outcome:
            self.seconds += 1
            self._path[self.seconds], self._gusts[self.seconds] = now[:3], now[_GUST]
            self._separations[self.seconds] = separation
            now[c.CROSSED] = crossing_height(now, then, now, now[c.CROSSED])
            self.outcome = self._outcome(was_airborne=then[c.LEG] != Leg.ROLL)

    def notice(self, others: Sequence[Track]) -> None:
        """Work out the signals about traffic, from tracks whose clock is 0 at the last reading."""
        now = signals_of_path(self.path[-1 - TRACK_SPAN_S :], self.start)[-1:]
        self._traffic[self.seconds] = traffic_among(now, 0, self.start, others, self._world.airport)

    def lay_out(self, motion: Motion, gusts: NDArray, row: int) -> None:
        """Put the move so far into a `row` of a blank `motion`, and of `gusts` (batch, seconds, 2)."""
        (positions, first, counts), outcomes, after = motion
        at, first[row] = lay_past(self.before, positions[row])
        flown = slice(int(self.before[s.ELAPSED]) + 1, self.seconds + 1)
        seconds = flown.stop - flown.start
        positions[row, at + 1 : at + 1 + seconds] = self._path[flown]
        gusts[row, :seconds] = self._gusts[flown]
        counts[row], outcomes[row] = at + 1 + seconds - first[row], self.outcome
        for columns in (slice(s.HEADING, s.CLIMB + 1), slice(s.WIND_X, s.WIND_Y + 1), slice(-c.WIDTH, None)):
            after[row, columns] = self._now[columns]
        after[row, _GUST] = self._gusts[: self.seconds + 1][-LASTING_S:].sum(axis=0) / LASTING_S

    def lay_out_traffic(self, separations: NDArray, traffic: NDArray) -> None:
        """Fill `separations` (T,) and `traffic` (T, TRAFFIC) with the last T samples of the flight."""
        last = slice(self.seconds + 1 - len(traffic), self.seconds + 1)
        separations[:], traffic[:] = self._separations[last], self._traffic[last]

    def _take(self, reading: Reading) -> None:
        now = self._now
        now[s.X : s.HEIGHT + 1], now[s.WIND_X : s.WIND_Y + 1] = reading[:3], reading[-2:]
        speed = max(reading.speed, self._kind[t.STALL])
        turn = math.degrees(GRAVITY * math.tan(math.radians(reading.bank)) / speed)
        now[s.HEADING] = reading.heading % 360
        now[_RATES] = reading.speed, turn * now[s.SIDE], reading.climb

    def _outcome(self, was_airborne: bool) -> Outcome:
        outcome = Outcome(outcome_at(self._path[self.seconds], was_airborne, self.seconds))
        if outcome == Outcome.GROUND and self.start[s.ARRIVING]:
            winds = self._gusts[: self.seconds + 1] + self._now[s.WIND_X : s.WIND_Y + 1]
            if self._dynamics.has_landed(self.start, self.path, winds):
                return Outcome.REACHED
        return outcome


def attempt_of(world: FlightWorld, cockpits: Sequence[Cockpit]) -> Attempt:
    """The moves that are being flown, as far as they have come, for `world.judge`."""
    states = np.array([each.before for each in cockpits])
    actions = np.array([each.action for each in cockpits])
    motion = Motion.blank(states, world.dynamics.seconds)
    gusts = np.zeros((len(states), world.dynamics.seconds, 2))
    for row, cockpit in enumerate(cockpits):
        cockpit.lay_out(motion, gusts, row)
    attempt = world.measure(states, actions, motion, drift_of(gusts))
    traffic = np.tile(NOBODY, (*attempt.signals.shape[:2], 1))
    for row, (cockpit, count) in enumerate(zip(cockpits, motion.stretch.counts, strict=True)):
        cockpit.lay_out_traffic(attempt.signals[row, :count, SEPARATION], traffic[row, :count])
    return attempt._replace(traffic=traffic) if world.rulebook.reads_traffic else attempt


def _air_velocity(state: NDArray) -> NDArray:
    heading = math.radians(state[s.HEADING])
    return float(state[s.SPEED]) * np.array([math.cos(heading), math.sin(heading)])
