"""The environment of gusts and traffic. Each aircraft decides for itself, in the order of the clock."""

from __future__ import annotations

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.flight import gusts
from planner.flight import signals as sig
from planner.flight import state as s
from planner.flight.dynamics import TRACK_SPAN_S
from planner.flight.record import FlightRecord
from planner.flight.separation import Track
from planner.flight.traffic.manners import PATIENCE_S, RUNWAY_S
from planner.flight.traffic.sky import Sky
from planner.flight.world import Attempt, FlightWorld
from planner.search import Step
from planner.search.episodes import WAIT, Turn
from planner.task.chance import noise_sources
from planner.task.player import PlannedEpisode
from planner.task.scenarios import first_rows

RECORDED_PATIENCE_S = 180
"""Among recorded aircraft a take-off waits no longer than this, or it would outlast their recording."""


class Airspace:
    """For whole episodes of `scenarios`. Only the flights that are under way take time and memory.

    All that a flight learns of the others is its turn's `Sighting`, and of the gusts, what it has felt.
    A take-off may wait to begin, and in a day an arrival may too.
    """

    def __init__(self, world: FlightWorld, scenarios: pd.DataFrame, sees_traffic: bool) -> None:
        self.starts, self.max_moves = world.starts(scenarios), world.max_moves
        self.starts[:, s.SEAT] = np.arange(len(scenarios))
        self._world, self._sky, self._sees_traffic = world, Sky(), sees_traffic
        self._noise, self._gust, self._day = (
            noise_sources(scenarios),
            gust_of(scenarios),
            "day" in scenarios,
        )
        self._recordings = scenarios["recording"].tolist() if "recording" in scenarios else []
        self._episodes = pd.factorize(scenarios["episode"])[0]
        self._next_start = scenarios["t"][::-1].groupby(self._episodes[::-1]).cummin().to_numpy()[::-1]
        self._admitted, self._replayed = 0, len(scenarios)
        self._gusts: dict[int, gusts.Gusts] = {}
        self._paths: dict[int, NDArray] = {}
        self._last_moves: dict[int, tuple[NDArray, int]] = {}
        self.least_slots, self.most_slots = _slots(scenarios, world.dynamics.seconds)

    def legal(self, states: NDArray) -> None:
        return None

    def observe(self, playing: Turn) -> Turn:
        self._admit(max(self._admitted, playing.rows[-1] + 1))
        clocks = playing.states[:, s.START_T].astype(int) + playing.states[:, s.ELAPSED].astype(int)
        now = self._now(playing.rows, clocks)
        flights, states, moves = (
            column[clocks == now[self._episodes[playing.rows]]] for column in playing[:3]
        )
        new = moves == 0
        due = new & ~self._may_wait(flights, states)
        self._enter(flights[due], states[due])
        if not self._sees_traffic:
            return Turn(flights, states, moves)
        if self._world.rulebook.reads_separation and not new.all():
            states[~new] = self._with_separation(flights[~new])
        return Turn(flights, states, moves, self._sky.look(self._episodes[flights], now))

    def step(self, turn: Turn, actions: NDArray) -> Step:
        step = Step(turn.states.copy(), np.zeros(len(actions), "f4"), np.ones(len(actions), "f4"))
        waits, goes = actions == WAIT, actions != WAIT
        step.states[waits, s.START_T] += self._world.dynamics.seconds
        if self._day:
            step.discounts[waits & (self._waited(turn.rows, step.states) > PATIENCE_S)] = 0
        if goes.any():
            self._enter(turn.rows[goes & (turn.moves == 0)], turn.states[goes & (turn.moves == 0)])
            for whole, part in zip(
                step, self._fly(turn.rows[goes], turn.states[goes], actions[goes]), strict=True
            ):
                whole[goes] = part
        return step

    def record(self, flight: int, played: PlannedEpisode) -> FlightRecord:
        """One that was not flown has no path."""
        path = self._paths.pop(flight, np.zeros((0, 3), np.float32))
        felt = self._felt(flight, len(path))
        waited = int(played.states[0, s.START_T] - self.starts[flight, s.START_T])
        return FlightRecord(played, path, felt, concessions=played.concessions, waited=waited)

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
        self._sky.clear_away(now - RUNWAY_S)
        return now

    def _waited(self, flights: NDArray, states: NDArray) -> NDArray:
        return states[:, s.START_T] - self.starts[flights, s.START_T]

    def _may_wait(self, flights: NDArray, states: NDArray) -> NDArray[np.bool_]:
        patient = not self._recordings or self._waited(flights, states) < RECORDED_PATIENCE_S
        return ((states[:, s.TAKES_OFF] > 0) | self._day) & patient & self._sees_traffic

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
        samples, starts = attempt.signals[..., sig.X : sig.HEIGHT + 1], attempt.signals[:, 0, sig.T]
        self._sky.record(flights, samples, starts.astype(int), attempt.stretch.counts)
        step = self._judge(flights, attempt)
        for flight, end in zip(
            flights[step.discounts == 0].tolist(), step.states[step.discounts == 0], strict=True
        ):
            lands = end[s.ARRIVING] and end[s.OUTCOME] == s.Outcome.REACHED
            self._paths[flight] = self._sky.finish(flight, int(end[s.START_T]), int(end[s.ELAPSED]), lands)
            self._last_moves.pop(flight, None)
        return step

    def _with_separation(self, flights: NDArray) -> NDArray:
        """Judge the last move again, now that the others have flown through its seconds too."""
        states, actions = map(np.array, zip(*map(self._last_moves.get, flights.tolist()), strict=True))
        attempt = self._attempt(flights, states, actions)
        attempt.signals[..., sig.SEPARATION] = self._sky.separation(flights, attempt.signals[..., sig.T])
        return self._judge(flights, attempt).states

    def _attempt(self, flights: NDArray, states: NDArray, actions: NDArray) -> Attempt:
        if not self._gust:
            return self._world.attempt(states, actions)
        ahead = self._gusts_at(flights, states, 1, self._world.dynamics.seconds)
        return self._world.attempt(states, actions, gusts.drift_of(ahead))

    def _judge(self, flights: NDArray, attempt: Attempt) -> Step:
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
    longest = PATIENCE_S + s.LONGEST_FLIGHT_S + 2 * move_seconds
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


def gust_of(scenarios: pd.DataFrame) -> float:
    return float(scenarios["gust"].iloc[0]) if "gust" in scenarios else 0.0
