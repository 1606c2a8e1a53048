"""The airspace in which JSBSim moves each aircraft, and a cockpit commands it."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.flight import state as s
from planner.flight.cockpit import Cockpit, attempt_of, reading_of, starts_with_margins
from planner.flight.piloted.types import built_in
from planner.flight.traffic.airspace import Airspace
from planner.flight.traffic.lookout import Lookout
from planner.flight.world import Attempt, FlightWorld
from planner.search import Step
from planner.simulator.aircraft import Aircraft


class SimulatedAirspace(Airspace):
    def __init__(self, world: FlightWorld, scenarios: pd.DataFrame, lookout: Lookout | None) -> None:
        super().__init__(world, scenarios, lookout)
        # JSBSim makes its own gusts.
        self._turbulence, self._gust = self._gust, 0.0
        self._turbulence_seeds = scenarios["seed"].tolist()
        self._flying: dict[int, tuple[Cockpit, Aircraft]] = {}
        self._measured_gusts: dict[int, NDArray] = {}

    def _first_states(self, scenarios: pd.DataFrame) -> NDArray:
        return starts_with_margins(self._world, scenarios)

    def _fly(self, flights: NDArray, states: NDArray, actions: NDArray) -> Step:
        for flight, state, action in zip(flights.tolist(), states, actions.tolist(), strict=True):
            cockpit, aircraft = self._flying.get(flight) or self._board(flight, state)
            cockpit.begin(state, action)
            while not cockpit.is_over:
                cockpit.read(aircraft.fly(cockpit.command()))
                self._measured_gusts[flight][cockpit.seconds] = aircraft.wind - state[s.WIND_X : s.WIND_Y + 1]
        step = super()._fly(flights, states, actions)
        for flight in flights[step.discounts == 0].tolist():
            del self._flying[flight]
        return step

    def _attempt(self, flights: NDArray, states: NDArray, actions: NDArray) -> Attempt:
        return attempt_of(self._world, [self._flying[flight][0] for flight in flights.tolist()])

    def _felt(self, flight: int, seconds: int) -> NDArray | None:
        return self._measured_gusts.pop(flight)[:seconds] if seconds else None

    def _board(self, flight: int, start: NDArray) -> tuple[Cockpit, Aircraft]:
        (name,), reading = self._world.dynamics.type_names(start[np.newaxis]), reading_of(start)
        airport, seed = self._world.airport, self._turbulence_seeds[flight]
        aircraft = Aircraft(built_in(name).at(airport), reading, self._turbulence, seed, airport.elevation_km)
        self._measured_gusts[flight] = np.zeros((s.LONGEST_FLIGHT_S + 1, 2), np.float32)
        return self._flying.setdefault(flight, (Cockpit(self._world, start, reading), aircraft))
