"""Whole episodes in gusts and traffic. Each aircraft decides for itself, in the order of the clock."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.airspace import gusts
from planner.airspace.lookout import safe_moves
from planner.airspace.outlook import Outlook
from planner.airspace.picture import Picture
from planner.airspace.sky import Sky
from planner.flight import signals as sig
from planner.flight import state as s
from planner.flight.scenarios import first_rows
from planner.flight.scoring import Flown
from planner.flight.world import Attempt, FlightWorld
from planner.search import Decision, Episode, Evaluate, SearchSettings, Snapshot, Step, Watch, decide

MOST_FLIGHTS = 1024
MOST_NODES = 2**18


@dataclass(frozen=True)
class Airspace:
    world: FlightWorld
    pilot_for: Callable[[FlightWorld], Evaluate]
    search: SearchSettings
    sees_traffic: bool = True
    watch: Watch | None = None

    def fly(self, scenarios: pd.DataFrame) -> Iterator[Flown]:
        """A flight for each row, in order."""
        rows, most = first_rows(scenarios), min(MOST_FLIGHTS, MOST_NODES // (self.search.simulations + 1))
        cuts = rows[np.unique(rows[:-1] // most, return_index=True)[1]]
        for first, end in pairwise([*cuts, len(scenarios)]):
            batch = scenarios.iloc[first:end]
            flights = _Batch(self, batch, first).fly()
            if self.sees_traffic and has_traffic(batch):
                alone = _Batch(replace(self, sees_traffic=False, watch=None), batch, first).fly()
                flights = list(map(_with_delay, flights, alone))
            yield from flights


def is_foreseeable(scenarios: pd.DataFrame) -> bool:
    """Whether every flight goes just as its planner expects, so that `search.play` can fly it."""
    return "gust" not in scenarios and not has_traffic(scenarios)


def has_traffic(scenarios: pd.DataFrame) -> bool:
    return "recording" in scenarios or bool(scenarios["episode"].duplicated().any())


def _with_delay(flight: Flown, alone: Flown) -> Flown:
    arrived = all(each.played.states[-1, s.OUTCOME] == s.Outcome.REACHED for each in (flight, alone))
    return flight._replace(delay=len(flight.path) - len(alone.path)) if arrived else flight


class _Batch:
    def __init__(self, airspace: Airspace, scenarios: pd.DataFrame, first: int) -> None:
        self._airspace, self._world, self._first = airspace, airspace.world, first
        self._sky, self._replayed = Sky(scenarios), "recording" in scenarios
        self._in_traffic = airspace.sees_traffic and has_traffic(scenarios)
        self._gust = float(scenarios["gust"].iloc[0]) if "gust" in scenarios else 0.0
        self._pilot = airspace.pilot_for(self._world)
        seeds, seconds = scenarios["seed"].tolist(), s.LONGEST_FLIGHT_S + self._world.primitives.seconds + 1
        self._gusts = np.array([gusts.draw_gusts(seed, seconds, self._gust) for seed in seeds])
        self._rngs = [np.random.default_rng(seed) for seed in seeds]

        flights, moves = len(scenarios), self._world.max_moves
        self._moves = np.zeros(flights, int)
        self._states = np.empty((flights, moves + 1, self._world.rulebook.width), np.float32)
        self._states[:, 0] = self._world.starts(scenarios)
        self._actions = np.zeros((flights, moves), int)
        self._rewards, self._discounts, self._values = np.zeros((3, flights, moves), np.float32)
        self._policies = np.zeros((flights, moves, len(self._world.primitives)), np.float32)

    def fly(self) -> list[Flown]:
        flights = np.arange(len(self._moves))
        while len(flying := flights[self._now(flights)[:, s.OUTCOME] == s.Outcome.FLYING]):
            clocks, episodes = _clocks(self._now(flying)), self._sky.episodes[flying]
            now = np.full(episodes.max() + 1, clocks.max())
            np.minimum.at(now, episodes, clocks)
            self._move(flying[clocks == now[episodes]], now)
        return [self._flown(flight) for flight in flights.tolist()]

    def _move(self, flights: NDArray, now: NDArray) -> None:
        if self._in_traffic:
            self._learn_separation(flights[self._moves[flights] > 0])
        states, moves = self._now(flights), self._moves[flights]
        states[:, s.SEAT] = np.arange(len(flights))
        decision = self._decide(flights, states, now)
        at = flights, moves
        self._actions[at], self._policies[at], self._values[at] = decision
        attempt = self._attempt(flights, moves)
        new = np.arange(attempt.signals.shape[1]) < attempt.stretch.counts[:, np.newaxis]
        samples = attempt.signals[new]
        tracks = np.repeat(flights, attempt.stretch.counts)
        self._sky.record(tracks, samples[:, sig.T].astype(int), samples[:, sig.X : sig.HEIGHT + 1])
        self._moves[flights] += 1
        self._keep(flights, self._world.judge(attempt))

    def _decide(self, flights: NDArray, states: NDArray, now: NDArray) -> Decision:
        """All that this knows of the other aircraft is a `Sighting`, and of the gusts, what `states` felt."""
        airspace, world, moves = self._airspace, self._world, self._moves[flights]
        outlook, pilot = Outlook(world, states[:, s.ELAPSED], None, self._gust), self._pilot
        if self._in_traffic:
            seen = self._sky.look(self._sky.episodes[flights], now)
            picture = Picture(world, pilot, seen, flights, states, self._replayed)
            outlook = replace(outlook, traffic=picture.traffic())
            pilot = airspace.pilot_for(replace(world, nearby=picture.nearby))
            if airspace.search.simulations:
                outlook = replace(outlook, allowed=safe_moves(outlook, pilot, states))
        watch = airspace.watch and partial(_renumbered, airspace.watch, self._first + flights)
        rngs = [self._rngs[flight] for flight in flights]
        return decide(outlook, pilot, states, airspace.search, rngs, moves, watch)

    def _learn_separation(self, flights: NDArray) -> None:
        """Judge the last move again, now that the others have flown through its seconds too."""
        if len(flights):
            attempt = self._attempt(flights, self._moves[flights] - 1)
            times = attempt.signals[..., sig.T].astype(int)
            attempt.signals[..., sig.SEPARATION] = self._sky.separation(flights, times)
            self._keep(flights, self._world.judge(attempt))

    def _attempt(self, flights: NDArray, moves: NDArray) -> Attempt:
        states = self._states[flights, moves]
        ahead = states[:, s.ELAPSED, np.newaxis].astype(int) + 1 + np.arange(self._world.primitives.seconds)
        drift = gusts.drift_of(self._gusts[flights[:, np.newaxis], ahead])
        return self._world.attempt(states, self._actions[flights, moves], drift)

    def _keep(self, flights: NDArray, step: Step) -> None:
        moves = self._moves[flights]
        step.states[:, s.GUST_X : s.GUST_Y + 1] = self._gusts[flights, step.states[:, s.ELAPSED].astype(int)]
        self._states[flights, moves] = step.states
        self._rewards[flights, moves - 1], self._discounts[flights, moves - 1] = step.rewards, step.discounts

    def _now(self, flights: NDArray) -> NDArray:
        return self._states[flights, self._moves[flights]]

    def _flown(self, flight: int) -> Flown:
        moves = self._moves[flight]
        by_move = (self._actions, self._rewards, self._discounts, self._policies, self._values)
        played = Episode(self._states[flight, : moves + 1], *(log[flight, :moves] for log in by_move))
        seconds = int(played.states[-1, s.ELAPSED])
        return Flown(played, self._sky.path(flight, seconds), self._gusts[flight, : seconds + 1])


def _renumbered(watch: Watch, rows: NDArray, trees: Snapshot) -> None:
    watch(replace(trees, episodes=rows))


def _clocks(states: NDArray) -> NDArray:
    return (states[:, s.START_T] + states[:, s.ELAPSED]).astype(int)
