"""The environment of gusts and traffic: what really happens, whatever a search expected.

Each flight has a clock, its `START_T` plus its `ELAPSED`. In each episode, the flights whose clocks are the
earliest take their turn. A flight waits to begin by putting off its `START_T`, a move at a time, and may do
so until its `LATEST_START`. The time at which it was due stays in `Airspace.starts`.
"""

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
from planner.flight.traffic.lookout import Lookout, TrafficPicture
from planner.flight.traffic.sky import Sky
from planner.flight.world import Attempt, FlightWorld, is_held, is_patient
from planner.search import Step
from planner.search.episodes import Turn
from planner.task.chance import noise_sources
from planner.task.player import PlannedEpisode
from planner.task.scenarios import first_rows

PATIENCE_S = 900
"""A take-off that has waited this long must go. In a day of traffic, it is not flown instead."""
NEVER = 2**24
"""A time that no episode reaches, and that a float32 still holds exactly."""
RECORDED_ROOM = 2.0
"""The separation to keep from recorded aircraft. It is more than usual, as they will not give way."""
RECORDED_PATIENCE_S = 180
"""Among recorded aircraft a take-off waits no longer than this, or it would outlast their recording."""


class Airspace:
    """Flies whole episodes of `scenarios`, whose rows are the flights. Only those under way take memory.

    All that a flight learns of the others comes through the `lookout`, and without one it sees nobody in the
    air. Of the gusts it knows only what it has felt. Take-offs stand in line for the runway. In a day of
    traffic, arrivals stand in a line of their own, out of sight.
    """

    def __init__(self, world: FlightWorld, scenarios: pd.DataFrame, lookout: Lookout | None) -> None:
        visits = first_of_visit(scenarios)
        self._world, self._sky, self._lookout = world, Sky(visits), lookout
        self._eyesight = Eyesight(scenarios) if "sees" in scenarios else None
        self._noise, self._gust = noise_sources(scenarios), gust_of(scenarios)
        self._is_day, self._has_traffic = "day" in scenarios, has_traffic(scenarios)
        self._recordings = scenarios["recording"].tolist() if "recording" in scenarios else []
        self._episodes, self._aircraft = pd.factorize(scenarios["episode"])[0], scenarios["aircraft"].tolist()
        self._next_start = scenarios["t"][::-1].groupby(self._episodes[::-1]).cummin().to_numpy()[::-1]
        """By flight: the earliest time at which it, or a later flight of its episode, is due."""
        self._admitted = 0
        """How many flights the loop has given a slot so far."""
        self._next_track = len(scenarios)
        """Recorded aircraft are numbered after all the flights."""
        self._gusts: dict[int, gusts.Gusts] = {}
        self._paths: dict[int, NDArray] = {}
        self._last_moves: dict[int, tuple[NDArray, int]] = {}
        self._threats: dict[int, dict[int, int]] = {}
        """By flight and move: the track that was its greatest threat."""

        seconds, self.starts = world.dynamics.seconds, self._first_states(scenarios)
        waits = PATIENCE_S // seconds + 2  # with the move in which patience runs out, and the one after
        self.max_moves = world.max_moves + (waits if self._has_traffic else 0)
        self.least_slots, self.most_slots = _slots(scenarios, seconds)
        # In a day, a flight may wait just past its patience, so that it is dropped before it is made to go.
        self._longest_wait = PATIENCE_S + 1 if self._is_day else PATIENCE_S
        self._rolls_on = np.append(self._has_traffic & (visits < np.arange(len(visits))), False)
        """By flight: whether it is the take-off of a touch-and-go. A last False follows the last flight."""
        self._held_until = np.where(self._rolls_on[:-1], np.float32(NEVER), self.starts[:, s.START_T])
        """By flight: the time before which it does not begin."""
        if self._has_traffic:
            self._fit_starts_to_traffic(scenarios)
        self._remembered_s = 2 * self.starts[:, s.RUNWAY_GAP].max(initial=RUNWAY_S)
        """A flight that has ended stays in the sky this long, since its use of the runway still matters."""

    def legal(self, states: NDArray) -> None:
        """No flight ever ends for want of an action."""

    def observe(self, playing: Turn) -> Turn:
        """The flights that must decide now, with what they see. The clocks in `playing` change in place."""
        self._admit(max(self._admitted, playing.rows[-1] + 1))
        rolling_on = self._rolls_on[playing.rows] & (playing.moves == 0)
        playing.states[rolling_on] = self.starts[playing.rows[rolling_on]]
        held_until = self._held_until[playing.rows]
        playing.states[:, s.START_T] = np.maximum(playing.states[:, s.START_T], held_until)
        while not len((turn := self._next_turn(playing)).rows):
            pass  # all that were due had to wait, which has moved their clocks on
        return turn

    def step(self, turn: Turn, actions: NDArray) -> Step:
        """Each flight of the `turn` flies a move in the true gusts, or waits. A discount of 0 ends it."""
        step, goes = self._world.waited(turn.states), actions != self._world.wait
        if self._is_day:
            too_late = turn.states[:, s.START_T] > self.starts[turn.rows, s.START_T] + PATIENCE_S
            step.discounts[too_late], goes = 0, goes & ~too_late
        if goes.any():
            flights, states = turn.rows[goes], turn.states[goes]
            begins = states[:, s.ELAPSED] == 0
            self._enter(flights[begins], states[begins])
            for whole, part in zip(step, self._fly(flights, states, actions[goes]), strict=True):
                whole[goes] = part
        for row in np.flatnonzero((step.discounts == 0) & self._rolls_on[turn.rows + 1]).tolist():
            self._roll_on(turn.rows[row] + 1, step.states[row])
        return step

    def record(self, flight: int, played: PlannedEpisode) -> FlightRecord:
        """The record begins when the waiting ends. One that was not flown has no path."""
        path = self._paths.pop(flight, np.zeros((0, 3), np.float32))
        tracks = self._threats.pop(flight, {}).items()
        threats = {move: self._aircraft[track] for move, track in tracks if track < len(self._aircraft)}
        overrides = overrides_of(played, threats)
        waits = int((played.states[1:-1, s.ELAPSED] == 0).sum())  # the last move stays, even if it was a wait
        flown = played.after(waits)
        waited = int(flown.states[0, s.START_T] - self.starts[flight, s.START_T])
        felt = self._felt(flight, len(path))
        return FlightRecord(
            flown, path, felt, waited=waited, decisions=len(played.actions), overrides=overrides
        )

    def _first_states(self, scenarios: pd.DataFrame) -> NDArray:
        """A subclass may have flights begin otherwise."""
        return self._world.starts(scenarios)

    def _fit_starts_to_traffic(self, scenarios: pd.DataFrame) -> None:
        """Say in each start how long the flight may wait, and what room it leaves to others."""
        starts = self.starts
        may_wait = (starts[:, s.TAKES_OFF] > 0) | (self._is_day and self._lookout is not None)
        patience = RECORDED_PATIENCE_S if self._recordings else self._longest_wait
        starts[:, s.LATEST_START] = starts[:, s.START_T] + np.where(may_wait, patience, 0)
        if self._recordings:
            starts[:, s.ROOM] = scenarios.get("room", RECORDED_ROOM)
        if self._is_day or self._recordings:
            starts[:, s.RUNWAY_GAP] = np.maximum(starts[:, s.RUNWAY_GAP], least_gap(starts[:, s.TWIN]))

    def _roll_on(self, flight: int, end: NDArray) -> None:
        """Begin the take-off of a touch-and-go, at the first whole move after the landing's `end` (S,)."""
        start, move = self.starts[flight], self._world.dynamics.seconds
        seconds = move - end[s.ELAPSED] % move
        start[s.START_T] = start[s.LATEST_START] = end[s.START_T] + end[s.ELAPSED] + seconds
        self._held_until[flight], headwind = start[s.START_T], -start[s.WIND_X] * start[s.ALONG]
        if end[s.OUTCOME] == s.Outcome.REACHED:
            ground_speed = (end[s.SPEED] + start[s.SPEED]) / 2 - headwind
            start[s.X] = end[s.X] + start[s.ALONG] * ground_speed * seconds / 1000
        else:  # there was no landing to roll on from, so it lines up as any take-off does
            start[s.X], start[s.SPEED] = start[s.THRESHOLD_X], headwind
            start[s.LATEST_START] += self._longest_wait

    def _next_turn(self, playing: Turn) -> Turn:
        """The flights that are due and free to move. Any that must wait are put off by a move instead."""
        clocks = playing.states[:, s.START_T].astype(int) + playing.states[:, s.ELAPSED].astype(int)
        now = self._now(playing.rows, clocks)
        self._sky.clear_away(now - self._remembered_s)
        due = np.flatnonzero(clocks == now[self._episodes[playing.rows]])
        flights, states, moves = playing.rows[due], playing.states[due], playing.moves[due]
        if not self._has_traffic:
            return Turn(flights, states, moves)

        # Those that may not wait at all enter now, so that the others of this turn see them.
        episodes, begun, picture = self._episodes[flights], states[:, s.ELAPSED] > 0, None
        cannot_wait = ~begun & (states[:, s.LATEST_START] == self.starts[flights, s.START_T])
        self._enter(flights[cannot_wait], states[cannot_wait])
        if self._lookout:
            picture = self._look(self._lookout, flights, states, now)
            self._note_threats(flights, moves, states, picture.seen.tracks)
        else:
            used = self._sky.runway_used(flights, episodes, now[episodes])
            states[~begun, s.RUNWAY_USED] = used[~begun]

        held = is_held(states) | _is_behind_in_line(states, episodes)
        playing.states[due[held], s.START_T] += self._world.dynamics.seconds
        self._held_until[flights[held]] = playing.states[due[held], s.START_T]
        return Turn(flights[~held], states[~held], moves[~held], picture)

    def _look(self, lookout: Lookout, flights: NDArray, states: NDArray, now: NDArray) -> TrafficPicture:
        """Fill in what the `states` of these `flights` know of the others. `now` is by episode."""
        episodes, begun = self._episodes[flights], states[:, s.ELAPSED] > 0
        if self._world.rulebook.reads_separation and begun.any():
            states[begun] = self._judged_again(flights[begun])
        # A pilot makes room before the base leg. After it, only the least gap is worth a go-around.
        committed, gaps = begun & (states[:, s.PATTERN_TO_DO] < FROM_BASE), self.starts[flights, s.RUNWAY_GAP]
        states[:, s.RUNWAY_GAP] = np.where(committed, np.minimum(gaps, least_gap(states[:, s.TWIN])), gaps)

        seen = self._sky.look(flights, episodes, now)
        if self._recordings:
            seen = seen._replace(runway_used=self._recorded_uses(flights, now[episodes]))
        if self._eyesight:  # once it has begun, a pilot who sees nothing does not see the runway used either
            seen.runway_used[begun & (self._eyesight.sees[flights] == NOTHING)] = -np.inf
        return lookout.see(seen, flights, states, self._world.dynamics, self._eyesight)

    def _recorded_uses(self, flights: NDArray, times: NDArray) -> NDArray:
        """(batch,): when a recorded aircraft was last seen low over the runway, up to these `times`."""
        used, runway_km = np.full(len(flights), -np.inf), self._world.airport.runway_km
        for row, (flight, now) in enumerate(zip(flights.tolist(), times.astype(int).tolist(), strict=True)):
            pasts = [track.during(now - RUNWAY_S, now + 1) for track in self._recordings[flight].tracks]
            if pasts and (there := is_on_runway(np.array(pasts), runway_km).any(axis=0)).any():
                used[row] = now - np.flip(there).argmax()
        return used

    def _note_threats(self, flights: NDArray, moves: NDArray, states: NDArray, tracks: NDArray) -> None:
        rows = np.flatnonzero(states[:, s.WORST_THREAT] >= 0)
        nearest = tracks[states[rows, s.WORST_THREAT].astype(int)].tolist()
        for flight, move, track in zip(flights[rows].tolist(), moves[rows].tolist(), nearest, strict=True):
            self._threats.setdefault(flight, {})[move] = track

    def _admit(self, count: int) -> None:
        """Note that the first `count` flights have been given slots, and begin to replay their traffic."""
        for flight, recording in enumerate(self._recordings[self._admitted : count], self._admitted):
            for track in recording.tracks:
                self._sky.add(self._next_track, self._episodes[flight], track)
                self._next_track += 1
        self._admitted = count

    def _now(self, flights: NDArray, clocks: NDArray) -> NDArray:
        """Each episode's clock. While a flight that is due has no slot, it is -inf, which halts it."""
        now = np.full(self._episodes[-1] + 1, np.inf)
        np.minimum.at(now, self._episodes[flights], clocks)
        if self._admitted < len(self._episodes):
            episode = self._episodes[self._admitted]
            if now[episode] >= self._next_start[self._admitted]:
                now[episode] = -np.inf
        return now

    def _enter(self, flights: NDArray, states: NDArray) -> None:
        """Put flights that begin into the sky, and draw their gusts."""
        seconds = s.LONGEST_FLIGHT_S + self._world.dynamics.seconds + 1
        for flight, state in zip(flights.tolist(), states, strict=True):
            if flight not in self._sky:
                self._sky.add(
                    flight, self._episodes[flight], _straight_past(state), rolls=state[s.TAKES_OFF] > 0
                )
                if self._gust:
                    self._gusts[flight] = gusts.Gusts(self._noise[flight], seconds, self._gust)

    def _fly(self, flights: NDArray, states: NDArray, actions: NDArray) -> Step:
        """Fly a move, write it into the sky, and then judge it among the others as they really are."""
        if self._world.rulebook.reads_separation:
            self._last_moves.update(zip(flights.tolist(), zip(states, actions, strict=True), strict=True))
        attempt = self._attempt(flights, states, actions)
        samples, counts = attempt.signals[..., sig.X : sig.HEIGHT + 1], attempt.stretch.counts
        starts = attempt.signals[:, 0, sig.T].astype(int)
        lands = (states[:, s.ARRIVING] > 0) & (attempt.outcomes == s.Outcome.REACHED)
        self._sky.record(flights, samples, starts, counts, lands)
        self._hold_runway(flights, attempt)
        if self._lookout and lands.any():  # a landing pays for any use of the runway up to its touchdown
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
        """Keep the runway busy until each take-off is in the air and 3,000 ft down it.

        Every use holds the runway for `RUNWAY_S`. So a slow take-off is noted as having begun later.
        """
        states, first, clear_km = attempt.states, attempt.signals[:, 0], SPACINGS_KM[0]
        just_begun = (states[:, s.TAKES_OFF] > 0) & (
            states[:, s.ELAPSED] < states[:, s.TAKE_OFF_TAKES] + RUNWAY_S
        )
        rolls = just_begun & ((first[:, sig.U] < clear_km) | (first[:, sig.HEIGHT] <= 0))
        if rolls.any():
            last = attempt.signals[np.arange(len(flights)), attempt.stretch.counts - 1]
            t, u, speed, height = last[rolls][:, [sig.T, sig.U, sig.SPEED, sig.HEIGHT]].T
            clear_at = t + 1000 * (clear_km - u) / np.maximum(speed, 1)
            clear_at = np.where(height > 0, clear_at, np.maximum(clear_at, t + 1))
            self._sky.began_rolls(flights[rolls], (clear_at - RUNWAY_S).clip(states[rolls, s.START_T], t))

    def _judged_again(self, flights: NDArray) -> NDArray:
        """The states after each flight's last move, now that the others have flown all of its seconds too."""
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
        """(batch, seconds, 2): the gusts in m/s, from `later` seconds after each of `states`."""
        firsts, headings = (states[:, s.ELAPSED].astype(int) + later).tolist(), states[:, s.HEADING].tolist()
        each = zip(flights.tolist(), firsts, headings, strict=True)
        return np.array(
            [self._gusts[flight].blowing(first, seconds, heading) for flight, first, heading in each]
        )


def _is_behind_in_line(states: NDArray, episodes: NDArray) -> NDArray[np.bool_]:
    """(batch,): whether each waits behind another. An episode has a line of take-offs and one of arrivals."""
    behind = is_patient(states)
    waiting = np.flatnonzero(behind)
    lines = 2 * episodes[waiting] + states[waiting, s.TAKES_OFF]
    behind[waiting[np.unique(lines, return_index=True)[1]]] = False  # rows come in the order of the line
    return behind


def _slots(scenarios: pd.DataFrame, move_seconds: int) -> tuple[int, int]:
    """How many flights may have to be under way at once, and the number past which more gain nothing."""
    rows = first_rows(scenarios)
    if "day" not in scenarios:
        return int(np.diff(rows).max()), len(scenarios)
    # A day's flights come in the order of the clock, and each has ended this long after it was due.
    longest_visit = np.bincount(first_of_visit(scenarios)).max()
    longest = (PATIENCE_S + s.LONGEST_FLIGHT_S + 2 * move_seconds) * longest_visit
    days = np.split(scenarios["t"].to_numpy(), rows[1:-1])
    least = max(int((np.searchsorted(t, t + longest, "right") - np.arange(len(t))).max()) for t in days)
    return least, least if len(days) == 1 else len(scenarios)


def _straight_past(start: NDArray) -> Track:
    """The seconds before a `start` in the air, flown straight, so that others see which way it goes."""
    heading, before = np.radians(start[s.HEADING]), 0 if start[s.TAKES_OFF] else TRACK_SPAN_S
    air = start[s.SPEED] * np.array([np.cos(heading), np.sin(heading)])
    step = np.append(air + start[s.WIND_X : s.WIND_Y + 1], 0) / 1000
    return Track(
        int(start[s.START_T]) - before, start[s.X : s.HEIGHT + 1] + np.outer(range(-before, 1), step)
    )


def has_traffic(scenarios: pd.DataFrame) -> bool:
    """Whether any flight may meet another aircraft."""
    return "recording" in scenarios or "day" in scenarios or bool(scenarios["episode"].duplicated().any())


def gust_of(scenarios: pd.DataFrame) -> float:
    """The gusts' standard deviation in m/s, which is the same for a whole run."""
    return float(scenarios["gust"].iloc[0]) if "gust" in scenarios else 0.0
