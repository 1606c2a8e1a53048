"""Flying into and out of an airport, as a `Task`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import starmap
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.flight import gusts
from planner.flight import state as s
from planner.flight.course import FlightCourse
from planner.flight.encounters import with_encounters
from planner.flight.record import FlightRecord
from planner.flight.scenarios import paper_scenarios
from planner.flight.scoring import failure_tables, result_tables
from planner.flight.signals import SIGNALS
from planner.flight.traffic.airspace import Airspace, gust_of
from planner.flight.traffic.avoidance import SeeAndAvoid
from planner.flight.traffic.delay import Delays
from planner.flight.traffic.foresight import AirspaceForesight
from planner.flight.world import FlightWorld
from planner.search.episodes import Foreseen
from planner.task.chance import Chance
from planner.task.player import PlannedEpisode, Player
from planner.task.seams import Tables, Trace


class Surroundings(NamedTuple):
    """What really happens, and what flights plan for."""

    airspace: Airspace
    course: FlightCourse
    gust: float


@dataclass(frozen=True)
class FlightTask:
    world: FlightWorld
    sees_traffic: bool = True
    social: bool = False
    """Whether the policy is shown the other aircraft."""
    times_delays: bool = True
    """Whether flights that gave way are also flown alone, to tell how much that delayed them."""

    def record(self, scenarios: pd.DataFrame, player: Player) -> Iterator[FlightRecord]:
        if "gust" in scenarios or _has_traffic(scenarios):
            return self._in_airspace(scenarios, player)
        world, evaluate = self.world, player.evaluator(self.world)
        calm = Foreseen(world, world.starts(scenarios), world.max_moves)
        played = player.play(
            calm, FlightCourse(world), lambda _: (world, evaluate), scenarios["seed"].to_numpy()
        )
        return (
            FlightRecord(episode, world.path(episode), concessions=episode.concessions) for episode in played
        )

    def tables(
        self, scenarios: pd.DataFrame, records: Sequence[FlightRecord], simulations: int, model: str
    ) -> Tables:
        return result_tables(self.world, scenarios, records, simulations, model)

    def failed(self, scenarios: pd.DataFrame, model: str) -> Tables:
        return failure_tables(scenarios, model)

    def chance(self, scenarios: pd.DataFrame) -> Chance:
        dynamics = self.world.dynamics
        gusty = gusts.chance_of(s.LONGEST_FLIGHT_S + dynamics.seconds + 1)
        return (gusty if gust_of(scenarios) else Chance())._replace(draws=dynamics.draws)

    def goal_margins(self, record: FlightRecord) -> dict[str, float]:
        world, (start, end) = self.world, record.played.states[[0, -1]]
        late = end[s.OUTCOME] == s.Outcome.TIMEOUT
        margins = {"ran out of time": -1.0 if late else world.time_limit - float(end[s.ELAPSED])}
        if not start[s.ARRIVING]:
            return margins
        return margins | world.dynamics.landing_margins(start, record.path, record.winds())

    def trace(self, record: FlightRecord) -> Trace:
        rulebook, signals = self.world.rulebook, dict(zip(SIGNALS, record.signals().T, strict=True))
        rules = rulebook.in_force(record.played.states[0], bool(record.encounter))
        return Trace(rules, rulebook.with_zones(signals))

    def features(self, states: NDArray) -> NDArray:
        return self.world.dynamics.features(states)

    def rehearsal(self, count: int) -> pd.DataFrame:
        return paper_scenarios(count, np.random.default_rng(0), self.world.airport).assign(seed=0)

    def _surroundings(self, scenarios: pd.DataFrame, sees_traffic: bool) -> Surroundings:
        world, gust = self.world, gust_of(scenarios)
        return Surroundings(Airspace(world, scenarios, sees_traffic), FlightCourse(world, gust > 0), gust)

    def _in_airspace(self, scenarios: pd.DataFrame, player: Player) -> Iterator[FlightRecord]:
        sees_traffic = self.sees_traffic and _has_traffic(scenarios)
        airspace, course, gust = self._surroundings(scenarios, sees_traffic)
        world, overruled = course.world, set[int]()
        recorded, day, policy = "recording" in scenarios, "day" in scenarios, player.evaluator(world)
        avoid = partial(
            SeeAndAvoid, world=world, policy=policy, recorded=recorded, day=day, overruled=overruled
        )
        played = player.play(
            airspace,
            course,
            AirspaceForesight(world, player, gust, self.social),
            scenarios["seed"].to_numpy(),
            airspace.least_slots,
            avoid if sees_traffic and player.search.simulations else None,
            airspace.most_slots,
        )
        delays = Delays(scenarios, partial(self.record, player=replace(player, watch=None)))
        swayed = self.social or world.rulebook.reads_separation

        def recorded_flight(row: int, episode: PlannedEpisode) -> FlightRecord:
            flight, gave_way = airspace.record(row, episode), swayed or row in overruled
            overruled.discard(row)
            timed = sees_traffic and self.times_delays
            return flight._replace(delay=delays.of(row, flight, gave_way)) if timed else flight

        return with_encounters(scenarios, starmap(recorded_flight, enumerate(played)))


def _has_traffic(scenarios: pd.DataFrame) -> bool:
    return "recording" in scenarios or "day" in scenarios or bool(scenarios["episode"].duplicated().any())
