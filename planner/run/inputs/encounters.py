"""The inputs of one side of a safety study."""

from collections.abc import Iterator
from dataclasses import asdict, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from planner.errors import InputError
from planner.flight.airport import RUNWAYS
from planner.flight.day import day_scenarios
from planner.flight.dynamics import Dynamics
from planner.flight.piloted.pilot import MOVE_S
from planner.flight.population import Population
from planner.flight.scenarios import circuit_scenarios, crossing_scenarios, into_wind
from planner.flight.separation import WELL_CLEAR
from planner.flight.task import FlightTask
from planner.flight.world import FlightWorld
from planner.ownship.airspace import Equipment
from planner.ownship.encounters import Encounters, read_cylinder
from planner.ownship.logic import load_logic
from planner.ownship.sensor import Sensor, read_sensor
from planner.ownship.task import OwnshipTask
from planner.run.inputs.common import seeded
from planner.run.inputs.flights import FlightInputs
from planner.settings import RiskSettings, RunSettings
from planner.settings.fields import flag
from planner.settings.run import ENCOUNTERS, MOST_AIRCRAFT, PLANNED, PLANNER

CYLINDERS = ("well_clear", "near_collision")
OF_THEIR_OWN = {"circuit": circuit_scenarios, "crossing": crossing_scenarios}
"""The missions that are not picked from the run's scenarios."""
DAYS = 32
"""Flights are drawn from this many days at a time, because a day has only one runway in use."""
SPARE = 32
"""Ownships are drawn beyond the need, since one that no traffic can meet is thrown back."""
BLOCK_FLIGHTS = 3072
"""This many flights are put into encounters at once. With their twins they still fit into one job."""


class EncounterInputs(FlightInputs):
    """The ownship and the traffic are both drawn as a run with the same flags draws its flights.

    A scenario file that has several aircraft in an episode, or a replay, is a list of encounters already.
    """

    def __init__(self, study: RiskSettings, *stored: Any, sensor: Sensor | None = None) -> None:
        """`stored` and `sensor` stand in for the files that the settings name."""
        flags = {each.name: getattr(study, each.name) for each in fields(RunSettings)}
        flags["scenarios"] = study.scenarios or ("dataset" if study.traffic == "replay" else "day")
        super().__init__(replace(RunSettings(**flags), aircraft=1, ignore_traffic=False), *stored)
        self._study = self._recorded_settings = study
        self._cylinders = {name: read_cylinder(getattr(study, name), flag(name)) for name in CYLINDERS}
        logic = None if study.ownship in (PLANNER, PLANNED) else load_logic(study.ownship)
        self._classes |= {"ownship": logic} if logic else {}
        self._equipment = Equipment(sensor or read_sensor(study.sensor), logic, study.ownship == PLANNER)
        listed = self._listed
        self._as_listed = listed is not None and ("recording" in listed or not listed["episode"].is_unique)
        if self._as_listed:
            self._check_listed(listed)
        else:
            self._ownships(1, np.random.default_rng(0))  # so that a mission that has none is refused at once

    @property
    def episodes(self) -> int:
        return super().episodes if self._as_listed else self.settings.episodes or ENCOUNTERS

    @property
    def flights_each(self) -> None:
        return None

    def draw(self, count: int, rng: np.random.Generator) -> pd.DataFrame:
        return next(self.blocks(0)) if not self._as_listed else super().draw(count, rng)

    def blocks(self, iteration: int) -> Iterator[pd.DataFrame]:
        study = self._study
        if self._as_listed:
            yield from super().blocks(iteration)
            return
        dynamics = self.starting_model().dynamics(self.airport, self.types, study.typical_pilot)
        radius, height = np.max([WELL_CLEAR, *self._cylinders.values()], axis=0).tolist()
        world = FlightWorld(self.airport, dynamics, self.rulebook)
        encounters = Encounters(world, study.aircraft, (radius, height), study.spread)
        rng, size = np.random.default_rng([study.seed, iteration]), BLOCK_FLIGHTS // study.aircraft
        first = 0
        while first < self.episodes:
            ownships = self._ready(self._ownships(min(size, self.episodes - first + SPARE), rng), 0, rng)
            block = encounters.around(ownships, lambda n: self._ready(self._draw(n, rng), 1, rng), rng)
            if block.empty:
                others = f"{study.aircraft - 1} other aircraft"
                raise InputError(f"among the scenarios of {self._source}, no ownship can meet {others}")
            block["episode"] += first
            yield block[block["episode"] < self.episodes]
            first = int(block["episode"].max()) + 1

    def task(self, flying: FlightTask) -> OwnshipTask:
        """The study's task. It measures no delays, as a comparison of its two sides shows them."""
        shared = vars(replace(flying, times_delays=False))
        return OwnshipTask(**shared, equipment=self._equipment, cylinders=self._cylinders)

    def check_flyable(self, dynamics: Dynamics) -> None:
        if not dynamics.touches_down:
            model = self.settings.model
            raise InputError(f"planner risk needs a model of piloted aircraft, and {model} is none")
        super().check_flyable(dynamics)

    def _description(self) -> dict[str, Any]:
        record = super()._description()
        record["inputs"] |= {"sensor": asdict(self._equipment.sensor), "cylinders": self._cylinders}
        record["inputs"]["timed"] = not self._as_listed
        return record

    def _draw(self, count: int, rng: np.random.Generator) -> pd.DataFrame:
        """Draw lone flights. Days give only their mix of arrivals, departures and circuits, not times."""
        if not (mix := self._mix):
            return super()._draw(count, rng)
        winds, rate = [self._days_wind(mix, rng) for _ in range(DAYS)], count // DAYS + DAYS
        days = pd.concat(day_scenarios(mix, 1, rate, wind, rng, self.airport) for wind in winds)
        return days.drop(columns="day").iloc[rng.permutation(len(days))[:count]].assign(t=0)

    def _seated(self, scenarios: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        """A drawn flight gets its pilot later, once it is known to be the ownship or another."""
        return self._with_pilots(scenarios, rng) if self._as_listed else scenarios

    def _with_pilots(self, scenarios: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        """The ownship belongs to no group. It sees the traffic only if it is our planner."""
        scenarios, study, drawn = scenarios.reset_index(drop=True), self._study, self._listed is None
        own = scenarios["aircraft"] == 0
        others_see = "nothing" if study.ignore_traffic else scenarios.get("sees", "")
        scenarios["sees"] = np.where(own, "all" if self._equipment.plans else "nothing", others_see)
        sides = (Population(), scenarios[own]), (self._population, scenarios[~own])
        seated = [each.seat(rows, self.types, rng, self.airport, drawn) for each, rows in sides if len(rows)]
        return pd.concat(seated).sort_index()

    def _ready(self, flights: pd.DataFrame, aircraft: int, rng: np.random.Generator) -> pd.DataFrame:
        """Lone `flights` with their pilots, weather and seeds. They are ownships if `aircraft` is 0."""
        return seeded(self._in_surroundings(self._with_pilots(flights.assign(aircraft=aircraft), rng)), rng)

    def _ownships(self, count: int, rng: np.random.Generator) -> pd.DataFrame:
        mission, wind_x = self._study.mission, self._wind[0] if self._wind else 0.0
        if mission is None:
            return self._draw(count, rng)
        if mission in OF_THEIR_OWN:
            return into_wind(OF_THEIR_OWN[mission](count, rng, self.airport), wind_x, self.airport)
        drawn = self._draw(max(8 * count, 1000), rng)
        suited = drawn[~drawn["start" if mission == "arrival" else "goal"].isin(RUNWAYS)]
        if suited.empty:
            raise InputError(f"--mission {mission}: the scenarios of {self._source} have none")
        return suited.iloc[np.arange(count) % len(suited)]

    def _check_listed(self, listed: pd.DataFrame) -> None:
        source, episodes = self._source, listed.groupby("episode")
        if self._study.mission:
            raise InputError(f"{source} says what each ownship flies already; drop --mission")
        faults = {
            "has no aircraft 0, which is the ownship": episodes["aircraft"].min() > 0,
            f"has over {MOST_AIRCRAFT} aircraft": episodes.size() > MOST_AIRCRAFT,
            f"must have start times that are whole {MOVE_S} s apart": (
                (listed["t"] % MOVE_S).groupby(listed["episode"]).nunique() > 1
            ),
        }
        for fault, found in faults.items():
            if found.any():
                raise InputError(f"{source}: episode {found.idxmax()} {fault}")
