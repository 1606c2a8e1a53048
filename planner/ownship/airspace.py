"""The airspace of a safety study, in which aircraft 0 sees through a sensor and obeys a logic."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, repeat

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.flight import state as s
from planner.flight.cockpit import Command
from planner.flight.legs import in_runway_frame, is_on_final, is_on_runway
from planner.flight.piloted.overruled import Overrule, fly_overruled
from planner.flight.piloted.pilot import MOVE_S
from planner.flight.primitives import bank_of
from planner.flight.record import FlightRecord
from planner.flight.traffic.airspace import RECORDED_ROOM, Airspace
from planner.flight.traffic.lookout import Lookout
from planner.flight.world import Attempt, FlightWorld, is_patient
from planner.ownship.logic import Logic, Observation
from planner.ownship.sensor import REPORT, Pairs, SensingLookout, Sensor, Surveillance
from planner.search import Step
from planner.search.episodes import Turn
from planner.task.player import PlannedEpisode
from planner.task.user_code import UserClass

LOOKING_UP_FINAL_S = 50
"""A take-off waits for an aircraft that is this near the threshold: time to roll, and to climb away."""
SLOTS = 8192
"""Each turn takes a hundred calls of the network however few decide, so a large batch is much cheaper."""
OTHER, PLANNING, BLIND, OBEYING = range(4)
"""A flight's role. The last three are ownships: our planner, a blind pilot, and one with a logic."""


@dataclass(frozen=True)
class Equipment:
    """What an ownship carries."""

    sensor: Sensor
    logic: UserClass | None = None
    plans: bool = False
    """Whether our own planner, and no logic, is told what the sensor reports."""


class OwnshipAirspace(Airspace):
    """The flights of an episode must begin whole moves apart, so that they all decide together.

    The `scenarios` have the number of each `encounter`, and whether its ownship is `equipped`.
    """

    def __init__(
        self, world: FlightWorld, scenarios: pd.DataFrame, lookout: Lookout | None, equipment: Equipment
    ) -> None:
        self._equipment, self._surveillance = equipment, Surveillance(equipment.sensor, scenarios)
        if lookout and equipment.plans:
            lookout = SensingLookout(**vars(lookout), surveillance=self._surveillance)
        super().__init__(world, scenarios, lookout)
        self.scenarios, self.least_slots = scenarios, min(len(scenarios), SLOTS)
        equipped = PLANNING if equipment.plans else OBEYING
        self._roles = np.select([scenarios["aircraft"] > 0, scenarios["equipped"]], [OTHER, equipped], BLIND)
        self._blind = np.broadcast_to(scenarios.get("sees") == "nothing", len(scenarios))
        # As among recorded aircraft, our planner cannot count on the others to give way.
        self.starts[self._roles == PLANNING, s.ROOM] = RECORDED_ROOM
        self._encounters, self._overruled_s = scenarios["encounter"].tolist(), np.zeros(len(scenarios), int)
        self._logics: dict[int, Logic] = {}
        self._motions: dict[int, tuple[NDArray, ...]] = {}
        """Each ownship's last move, as a row of each part of a `Motion`. Its logic is asked only once."""

    def record(self, flight: int, played: PlannedEpisode) -> FlightRecord:
        return super().record(flight, played)._replace(overruled_s=int(self._overruled_s[flight]))

    def has_intervened(self) -> NDArray[np.bool_]:
        """By flight: whether the equipment may have changed anything in its episode so far."""
        return (np.bincount(self._episodes, self._overruled_s) > 0)[self._episodes] | self._equipment.plans

    def _next_turn(self, playing: Turn) -> Turn:
        """Even a blind pilot looks up the final before a take-off.

        No logic can hold an ownship there, or avoid another aircraft that appears on the runway under it.
        """
        turn = super()._next_turn(playing)
        if not len(rows := np.flatnonzero(self._blind[turn.rows] & is_patient(turn.states))):
            return turn
        flights, states = turn.rows[rows], turn.states[rows]
        _, paths = self._sky.others(flights, self._episodes[flights], states[:, s.START_T].astype(int) - 1, 2)
        there, step = paths[:, :, 1], paths[:, :, 1] - paths[:, :, 0]
        arrives = there + LOOKING_UP_FINAL_S * step
        landing = is_on_final(there, step, states) & (in_runway_frame(arrives, states)[0] > 0)
        held = rows[(landing | is_on_runway(there, self._world.airport.runway_km)).any(axis=1)]
        self._held_until[turn.rows[held]] = later = turn.states[held, s.START_T] + MOVE_S
        playing.states[playing.rows.searchsorted(turn.rows[held]), s.START_T] = later
        flights, states, moves = (np.delete(column, held, axis=0) for column in turn[:3])
        return Turn(flights, states, moves, turn.seen)

    def _fly(self, flights: NDArray, states: NDArray, actions: NDArray) -> Step:
        """The others fly their move first, so that a logic can be told of it as each second comes."""
        step, roles = self._world.waited(states), self._roles[flights]
        for role in np.unique(roles):
            rows = roles == role
            move = flights[rows], states[rows], actions[rows]
            if role >= BLIND:  # with no logic too, so that both sides round their numbers alike
                self._fly_by_the_second(self._equipment.logic if role == OBEYING else None, *move)
            for whole, part in zip(step, super()._fly(*move), strict=True):
                whole[rows] = part
        for flight in flights[(roles != OTHER) & (step.discounts == 0)].tolist():
            self._logics.pop(flight, None)
            self._motions.pop(flight, None)
            self._surveillance.forget(flight)
        return step

    def _fly_by_the_second(
        self, logic: UserClass | None, flights: NDArray, states: NDArray, actions: NDArray
    ) -> None:
        drift = self._drift(flights, states)
        overrule = self._asking(logic, flights, states) if logic else None
        stretch, *rest = fly_overruled(self._world.dynamics, states, actions, drift, overrule)
        self._motions.update(zip(flights.tolist(), zip(*stretch, *rest, strict=True), strict=True))

    def _attempt(self, flights: NDArray, states: NDArray, actions: NDArray) -> Attempt:
        drift = self._drift(flights, states)
        stretch, *rest = motion = self._world.dynamics.fly(states, actions, drift)
        for row, flight in enumerate(flights.tolist()):
            for part, flown in zip((*stretch, *rest), self._motions.get(flight, ()), strict=False):
                part[row] = flown
        return self._world.measure(states, actions, motion, drift)

    def _asking(self, logic: UserClass, flights: NDArray, states: NDArray) -> Overrule:
        """A function that asks these ownships' logics, in each second of the move that begins at `states`."""
        for flight in flights[states[:, s.ELAPSED] == 0].tolist():
            self._logics[flight] = Logic(logic, self._encounters[flight])
        logics, surveillance = [self._logics[flight] for flight in flights.tolist()], self._surveillance
        now = (states[:, s.START_T] + states[:, s.ELAPSED]).astype(int)
        tracks, paths = self._sky.others(
            flights, self._episodes[flights], now - surveillance.delay - 2, MOVE_S + 2
        )
        viewers, tracks, paths = np.nonzero(tracks >= 0)[0], tracks[tracks >= 0], paths[tracks >= 0]
        reports = surveillance.reports(Pairs(flights[viewers], states[viewers], tracks), paths)
        received = ~np.isnan(reports).any(axis=2)

        def ask(second: int, after: NDArray, rows: NDArray, planned: NDArray) -> NDArray:
            offsets = paths[:, 2 + second] - after[viewers, s.X : s.HEIGHT + 1]
            told = received[:, second] & surveillance.sensor.covers(offsets, after[viewers, s.HEADING])
            told &= np.isin(viewers, rows)
            traffic = map(_report, reports[told, second].tolist())
            each = zip(
                rows.tolist(),
                _readings(after[rows], now[rows] + second),
                np.bincount(viewers[told], minlength=len(logics))[rows].tolist(),
                map(Command._make, planned.tolist()),
                strict=True,
            )
            answers = (
                logics[row].command(own, [*islice(traffic, count)], plan) for row, own, count, plan in each
            )
            commands = np.fromiter(chain.from_iterable(answers), float).reshape(planned.shape)
            self._overruled_s[flights[rows]] += (commands != planned).any(axis=1)
            return commands

        return ask


def _readings(states: NDArray, times: NDArray) -> Iterator[Observation]:
    """What each logic is told of its own aircraft."""
    x, y, height, heading, speed, turn, climb, wind_x, wind_y, side = states[
        :, [s.X, s.Y, s.HEIGHT, s.HEADING, s.SPEED, s.TURN, s.CLIMB, s.WIND_X, s.WIND_Y, s.SIDE]
    ].T
    columns = times, x, y, height, heading % 360, speed, bank_of(speed, turn * side), climb, wind_x, wind_y
    return map(dict, map(zip, repeat(REPORT[1:]), np.column_stack(columns).tolist()))


def _report(values: list[float]) -> Observation:
    return dict(zip(REPORT, values), aircraft=int(values[0]))  # noqa: B905  # to check takes as long again
