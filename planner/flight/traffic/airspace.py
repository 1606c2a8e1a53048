"""The environment of gusts and traffic. Each aircraft decides for itself, in the order of the clock."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.flight import gusts
from planner.flight import signals as sig
from planner.flight import state as s
from planner.flight.dynamics import NO_DRIFT, TRACK_SPAN_S
from planner.flight.legs import is_on_runway
from planner.flight.neighbours import PAST_S, traffic_signals
from planner.flight.record import FlightRecord, overrides_of
from planner.flight.runway import FROM_BASE, RUNWAY_S, SPACINGS_KM, least_gap
from planner.flight.scenarios import first_of_visit
from planner.flight.separation import Track
from planner.flight.traffic.eyesight import NOTHING, Eyesight
from planner.flight.traffic.lookout import Lookout
from planner.flight.traffic.sky import Sky
from planner.flight.world import Attempt, FlightWorld, is_held, is_patient
from planner.search import Step
from planner.search.episodes import Turn
from planner.task.chance import noise_sources
from planner.task.player import PlannedEpisode
from planner.task.scenarios import first_rows

PATIENCE_S = 900
"""A take-off that has waited this long goes. In a day, a flight that has waited longer is not flown."""
NEVER = 2**24
"""On an episode's clock."""
RECORDED_ROOM = 2.0
"""Recorded aircraft will not give way, so they get more room than usual."""
RECORDED_PATIENCE_S = 180
"""Among recorded aircraft a take-off waits no longer than this, or it would outlast their recording."""


class Airspace:
    """For whole episodes of `scenarios`. Only the flights that are under way take time and memory.

    All that a flight learns of the others comes through the `lookout`, and of the gusts, what it has felt.
    Take-offs stand in line for the runway. In a day, arrivals stand in a line of their own outside.
    """

    def __init__(self, world: FlightWorld, scenarios: pd.DataFrame, lookout: Lookout | None) -> None:
        self._world, self._sky, self._lookout = world, Sky(visits := first_of_visit(scenarios)), lookout
        self._eyesight = Eyesight(scenarios) if "sees" in scenarios else None
        self._noise, self._gust = noise_sources(scenarios), gust_of(scenarios)
        self._day, self._shared = "day" in scenarios, has_traffic(scenarios)
        self._recordings = scenarios["recording"].tolist() if "recording" in scenarios else []
        self._episodes, self._aircraft = pd.factorize(scenarios["episode"])[0], scenarios["aircraft"].tolist()
        self._next_start = scenarios["t"][::-1].groupby(self._episodes[::-1]).cummin().to_numpy()[::-1]
        self._admitted, self._replayed = 0, len(scenarios)
        self._gusts: dict[int, gusts.Gusts] = {}
        self._paths: dict[int, NDArray] = {}
        self._last_moves: dict[int, tuple[NDArray, int]] = {}
        self._nearest: dict[int, dict[int, int]] = {}
        """By flight and move: the aircraft that mattered most to it."""

        seconds, self.starts = world.dynamics.seconds, self._first_states(scenarios)
        self.max_moves = world.max_moves + self._shared * (PATIENCE_S // seconds + 2)
        self.least_slots, self.most_slots = _slots(scenarios, seconds)
        self._held_until = self.starts[:, s.START_T].copy()
        if self._shared:
            may_wait = (self.starts[:, s.TAKES_OFF] > 0) | (self._day and lookout is not None)
            patience = RECORDED_PATIENCE_S if self._recordings else PATIENCE_S + self._day
            self.starts[:, s.LATEST_START] = self.starts[:, s.START_T] + patience * may_wait
        self._rolls_on = np.append(self._shared & (visits < np.arange(len(visits))), False)
        """By flight, and one more: whether it begins where the one before lands."""
        self._held_until[self._rolls_on[:-1]] = NEVER
        if self._recordings:
            self.starts[:, s.ROOM] = scenarios.get("room", RECORDED_ROOM)
        if self._day or self._recordings:
            self.starts[:, s.RUNWAY_GAP] = np.maximum(
                self.starts[:, s.RUNWAY_GAP], least_gap(self.starts[:, s.TWIN])
            )
        self._remembered_s = 2 * self.starts[:, s.RUNWAY_GAP].max(initial=RUNWAY_S)

    def legal(self, states: NDArray) -> None:
        return None

    def observe(self, playing: Turn) -> Turn:
        self._admit(max(self._admitted, playing.rows[-1] + 1))
        rolling_on = self._rolls_on[playing.rows] & (playing.moves == 0)
        playing.states[rolling_on] = self.starts[playing.rows[rolling_on]]
        playing.states[:, s.START_T] = np.maximum(
            playing.states[:, s.START_T], self._held_until[playing.rows]
        )
        while not len((turn := self._next_turn(playing)).rows):
            pass
        return turn

    def step(self, turn: Turn, actions: NDArray) -> Step:
        step, goes = self._world.waited(turn.states), actions != self._world.wait
        if self._day:
            too_late = turn.states[:, s.START_T] > self.starts[turn.rows, s.START_T] + PATIENCE_S
            step.discounts[too_late], goes = 0, goes & ~too_late
        if goes.any():
            flights, states = turn.rows[goes], turn.states[goes]
            self._enter(flights[states[:, s.ELAPSED] == 0], states[states[:, s.ELAPSED] == 0])
            for whole, part in zip(step, self._fly(flights, states, actions[goes]), strict=True):
                whole[goes] = part
        for row in np.flatnonzero((step.discounts == 0) & self._rolls_on[turn.rows + 1]).tolist():
            self._roll_on(turn.rows[row] + 1, step.states[row])
        return step

    def record(self, flight: int, played: PlannedEpisode) -> FlightRecord:
        """The record begins when the waiting ends. One that was not flown has no path."""
        path = self._paths.pop(flight, np.zeros((0, 3), np.float32))
        nearest = {
            move: self._aircraft[track]
            for move, track in self._nearest.pop(flight, {}).items()
            if track < len(self._aircraft)
        }
        overrides, waits = overrides_of(played, nearest), int((played.states[1:-1, s.ELAPSED] == 0).sum())
        flown = played.after(waits)
        waited = int(flown.states[0, s.START_T] - self.starts[flight, s.START_T])
        felt = self._felt(flight, len(path))
        return FlightRecord(
            flown, path, felt, waited=waited, decisions=len(played.actions), overrides=overrides
        )

    def _first_states(self, scenarios: pd.DataFrame) -> NDArray:
        return self._world.starts(scenarios)

    def _roll_on(self, flight: int, end: NDArray) -> None:
        """Begin a flight at the first whole move after its aircraft's last one came to this `end`."""
        start, move = self.starts[flight], self._world.dynamics.seconds
        seconds = move - end[s.ELAPSED] % move
        start[s.START_T] = start[s.LATEST_START] = end[s.START_T] + end[s.ELAPSED] + seconds
        self._held_until[flight], at_rest = start[s.START_T], -start[s.WIND_X] * start[s.ALONG]
        if end[s.OUTCOME] == s.Outcome.REACHED:
            ground_speed = (end[s.SPEED] + start[s.SPEED]) / 2 - at_rest
            start[s.X] = end[s.X] + start[s.ALONG] * ground_speed * seconds / 1000
        else:  # there was no landing to roll on from, so it lines up as any take-off does
            start[s.X], start[s.SPEED] = start[s.THRESHOLD_X], at_rest
            start[s.LATEST_START] += PATIENCE_S + self._day

    def _next_turn(self, playing: Turn) -> Turn:
        """Those whose clock is their episode's, but for any that must wait. Their clocks go on by a move."""
        clocks = playing.states[:, s.START_T].astype(int) + playing.states[:, s.ELAPSED].astype(int)
        now = self._now(playing.rows, clocks)
        due = np.flatnonzero(clocks == now[self._episodes[playing.rows]])
        flights, states, moves = (column[due] for column in playing[:3])
        if not self._shared:
            return Turn(flights, states, moves)
        episodes, begun, picture = self._episodes[flights], states[:, s.ELAPSED] > 0, None
        must_begin = ~begun & (states[:, s.LATEST_START] == self.starts[flights, s.START_T])
        self._enter(flights[must_begin], states[must_begin])
        if self._lookout:
            if self._world.rulebook.reads_separation and begun.any():
                states[begun] = self._with_separation(flights[begun])
            # A pilot makes room before the base leg. After it, only the least gap is worth a go-around.
            committed = begun & (states[:, s.PATTERN_TO_DO] < FROM_BASE)
            gaps = self.starts[flights, s.RUNWAY_GAP]
            states[:, s.RUNWAY_GAP] = np.where(
                committed, np.minimum(gaps, least_gap(states[:, s.TWIN])), gaps
            )
            seen = self._sky.look(flights, episodes, now)
            if self._eyesight:
                seen.runway_used[begun & (self._eyesight.sees[flights] == NOTHING)] = -np.inf
            if self._recordings:
                seen = seen._replace(runway_used=self._recorded_uses(flights, now[episodes]))
            picture = self._lookout.see(seen, flights, states, self._world.dynamics, self._eyesight)
            self._note_nearest(flights, moves, states, picture.seen.tracks)
        else:
            used = self._sky.runway_used(flights, episodes, now[episodes])
            states[~begun, s.RUNWAY_USED] = used[~begun]

        in_line = np.flatnonzero(is_patient(states))
        firsts = np.unique(2 * episodes[in_line] + states[in_line, s.TAKES_OFF], return_index=True)[1]
        held = is_held(states)
        held[np.delete(in_line, firsts)] = True
        playing.states[due[held], s.START_T] += self._world.dynamics.seconds
        self._held_until[flights[held]] = playing.states[due[held], s.START_T]
        return Turn(flights[~held], states[~held], moves[~held], picture)

    def _recorded_uses(self, flights: NDArray, times: NDArray) -> NDArray:
        """(batch,): when a recorded aircraft was last seen low over the runway, up to these `times`."""
        used, runway_km = np.full(len(flights), -np.inf), self._world.airport.runway_km
        for row, (flight, now) in enumerate(zip(flights.tolist(), times.astype(int).tolist(), strict=True)):
            pasts = [track.during(now - RUNWAY_S, now + 1) for track in self._recordings[flight].tracks]
            if pasts and (there := is_on_runway(np.array(pasts), runway_km).any(axis=0)).any():
                used[row] = now - np.flip(there).argmax()
        return used

    def _note_nearest(self, flights: NDArray, moves: NDArray, states: NDArray, tracks: NDArray) -> None:
        rows = np.flatnonzero(states[:, s.NEAREST] >= 0)
        nearest = tracks[states[rows, s.NEAREST].astype(int)].tolist()
        for flight, move, track in zip(flights[rows].tolist(), moves[rows].tolist(), nearest, strict=True):
            self._nearest.setdefault(flight, {})[move] = track

    def _admit(self, count: int) -> None:
        """Note that the first `count` flights have been given slots, and begin to replay their traffic."""
        for flight, recording in enumerate(self._recordings[self._admitted : count], self._admitted):
            for track in recording.tracks:
                self._sky.add(self._replayed, self._episodes[flight], track)
                self._replayed += 1
        self._admitted = count

    def _now(self, flights: NDArray, clocks: NDArray) -> NDArray:
        """Each episode's clock. That of one whose next flight is due, but has no slot yet, is -inf."""
        now = np.full(self._episodes[-1] + 1, np.inf)
        np.minimum.at(now, self._episodes[flights], clocks)
        if self._admitted < len(self._episodes):
            episode = self._episodes[self._admitted]
            if now[episode] >= self._next_start[self._admitted]:
                now[episode] = -np.inf
        self._sky.clear_away(now - self._remembered_s)
        return now

    def _enter(self, flights: NDArray, states: NDArray) -> None:
        seconds = s.LONGEST_FLIGHT_S + self._world.dynamics.seconds + 1
        for flight, state in zip(flights.tolist(), states, strict=True):
            if flight not in self._sky:
                self._sky.add(flight, self._episodes[flight], _coming(state), rolls=state[s.TAKES_OFF] > 0)
                if self._gust:
                    self._gusts[flight] = gusts.Gusts(self._noise[flight], seconds, self._gust)

    def _fly(self, flights: NDArray, states: NDArray, actions: NDArray) -> Step:
        if self._world.rulebook.reads_separation:
            self._last_moves.update(zip(flights.tolist(), zip(states, actions, strict=True), strict=True))
        attempt = self._attempt(flights, states, actions)
        samples, counts = attempt.signals[..., sig.X : sig.HEIGHT + 1], attempt.stretch.counts
        starts = attempt.signals[:, 0, sig.T].astype(int)
        lands = (states[:, s.ARRIVING] > 0) & (attempt.outcomes == s.Outcome.REACHED)
        self._sky.record(flights, samples, starts, counts, lands)
        self._hold_runway(flights, attempt)
        if self._lookout and lands.any():
            touchdowns = (starts + counts - 1.0)[lands]
            used = self._sky.runway_used(flights[lands], self._episodes[flights[lands]], touchdowns)
            attempt.after[lands, s.RUNWAY_USED] = used
        step = self._judge(flights, attempt)
        ended = step.discounts == 0
        for flight, end in zip(flights[ended].tolist(), step.states[ended], strict=True):
            self._paths[flight] = self._sky.finish(flight, int(end[s.START_T]), int(end[s.ELAPSED]))
            self._last_moves.pop(flight, None)
        return step

    def _hold_runway(self, flights: NDArray, attempt: Attempt) -> None:
        """A take-off counts as begun `RUNWAY_S` before it is in the air and 3,000 ft down the runway."""
        states, first = attempt.states, attempt.signals[:, 0]
        last = attempt.signals[np.arange(len(flights)), attempt.stretch.counts - 1]
        rolls = (states[:, s.TAKES_OFF] > 0) & (states[:, s.ELAPSED] < states[:, s.TAKE_OFF_TAKES] + RUNWAY_S)
        if (rolls := rolls & ((first[:, sig.U] < SPACINGS_KM[0]) | (first[:, sig.HEIGHT] <= 0))).any():
            t, u, speed, height = last[rolls][:, [sig.T, sig.U, sig.SPEED, sig.HEIGHT]].T
            away = t + 1000 * (SPACINGS_KM[0] - u) / np.maximum(speed, 1)
            away = np.where(height > 0, away, np.maximum(away, t + 1))
            self._sky.began_rolls(flights[rolls], (away - RUNWAY_S).clip(states[rolls, s.START_T], t))

    def _with_separation(self, flights: NDArray) -> NDArray:
        """Judge the last move again, now that the others have flown through all of its seconds too."""
        states, actions = map(np.array, zip(*map(self._last_moves.get, flights.tolist()), strict=True))
        return self._judge(flights, self._attempt(flights, states, actions)).states

    def _attempt(self, flights: NDArray, states: NDArray, actions: NDArray) -> Attempt:
        return self._world.attempt(states, actions, self._drift(flights, states))

    def _drift(self, flights: NDArray, states: NDArray) -> NDArray:
        """How far the gusts will carry each flight in its next move, as `Dynamics.fly` takes it."""
        if not self._gust:
            return NO_DRIFT
        return gusts.drift_of(self._gusts_at(flights, states, 1, self._world.dynamics.seconds))

    def _judge(self, flights: NDArray, attempt: Attempt) -> Step:
        if self._lookout:
            starts, seconds = attempt.signals[:, 0, sig.T].astype(int), attempt.signals.shape[1]
            separations = self._sky.separation(flights, self._episodes[flights], starts, seconds)
            attempt.signals[..., sig.SEPARATION] = separations
            if self._world.rulebook.reads_traffic:
                _, others = self._sky.others(
                    flights, self._episodes[flights], starts - PAST_S, PAST_S + seconds
                )
                traffic = traffic_signals(attempt.signals, attempt.states, others, self._world.airport)
                attempt = attempt._replace(traffic=traffic)
        step = self._world.judge(attempt)
        if self._gust:
            step.states[:, s.GUST_X : s.GUST_Y + 1] = self._gusts_at(flights, step.states, 0, 1)[:, 0]
        return step

    def _felt(self, flight: int, seconds: int) -> NDArray | None:
        """The gusts (seconds, 2) of a flight that has ended, which are then forgotten."""
        return self._gusts.pop(flight).felt(seconds) if flight in self._gusts else None

    def _gusts_at(self, flights: NDArray, states: NDArray, later: int, seconds: int) -> NDArray:
        firsts, headings = (states[:, s.ELAPSED].astype(int) + later).tolist(), states[:, s.HEADING].tolist()
        each = zip(flights.tolist(), firsts, headings, strict=True)
        return np.array([self._gusts[flight].blowing(first, seconds, to) for flight, first, to in each])


def _slots(scenarios: pd.DataFrame, move_seconds: int) -> tuple[int, int]:
    """The flights that may have to be under way at once, and the most that it can pay to have."""
    rows = first_rows(scenarios)
    if "day" not in scenarios:
        return int(np.diff(rows).max()), len(scenarios)
    # A day's flights come in the order of the clock, and each has ended this long after it was due.
    longest = (PATIENCE_S + s.LONGEST_FLIGHT_S + 2 * move_seconds) * np.bincount(
        first_of_visit(scenarios)
    ).max()
    days = np.split(scenarios["t"].to_numpy(), rows[1:-1])
    least = max(int((np.searchsorted(t, t + longest, "right") - np.arange(len(t))).max()) for t in days)
    return least, least if len(days) == 1 else len(scenarios)


def _coming(start: NDArray) -> Track:
    """One that begins in the air has been flying, so the others can see at once which way."""
    heading, before = np.radians(start[s.HEADING]), 0 if start[s.TAKES_OFF] else TRACK_SPAN_S
    air = start[s.SPEED] * np.array([np.cos(heading), np.sin(heading)])
    step = np.append(air + start[s.WIND_X : s.WIND_Y + 1], 0) / 1000
    return Track(
        int(start[s.START_T]) - before, start[s.X : s.HEIGHT + 1] + np.outer(range(-before, 1), step)
    )


def has_traffic(scenarios: pd.DataFrame) -> bool:
    return "recording" in scenarios or "day" in scenarios or bool(scenarios["episode"].duplicated().any())


def gust_of(scenarios: pd.DataFrame) -> float:
    return float(scenarios["gust"].iloc[0]) if "gust" in scenarios else 0.0
