"""Flying into and out of an airport, as a `Task`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, starmap

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.flight import gusts
from planner.flight import state as s
from planner.flight.course import FlightCourse
from planner.flight.encounters import with_encounters
from planner.flight.forecast import HORIZON_S
from planner.flight.piloted.dynamics import PilotedDynamics
from planner.flight.record import FlightRecord, overrides_of, traces_of
from planner.flight.scenarios import paper_scenarios
from planner.flight.scoring import failure_tables, result_tables
from planner.flight.traffic.airspace import Airspace, gust_of, has_traffic
from planner.flight.traffic.delay import with_delays
from planner.flight.traffic.foresight import Foresight
from planner.flight.traffic.lookout import Lookout
from planner.flight.world import FlightWorld
from planner.search.episodes import Foreseen
from planner.task.chance import Chance
from planner.task.player import PlannedEpisode, Player
from planner.task.seams import Tables, Trace

PATHS_AT_ONCE = 32  # how many calm flights have their paths rebuilt from their actions in one batch


@dataclass(frozen=True)
class FlightTask:
    """The `Task` protocol in task/seams.py says what its methods are for."""

    world: FlightWorld
    pilots: PilotedDynamics | None
    """The dynamics by which other aircraft are forecast. Without them, flights do not see each other."""
    trusts_values: bool = False
    """Whether a plan may stop at the forecast's horizon, and take the network's value for the rest."""
    times_delays: bool = True
    """Whether flights in traffic are also flown alone, to tell how much it delayed them."""

    def record(self, scenarios: pd.DataFrame, player: Player) -> Iterator[FlightRecord]:
        if "gust" in scenarios or has_traffic(scenarios):
            return self._in_airspace(scenarios, player)
        return self._in_calm_air(scenarios, player)

    def play(self, scenarios: pd.DataFrame, player: Player) -> tuple[Airspace, Iterator[PlannedEpisode]]:
        """Play `scenarios` in gusts or traffic. Once a row is played, the airspace can make its `record`."""
        lookout = None
        if self.pilots and has_traffic(scenarios):
            lookout = Lookout(self.pilots, "recording" in scenarios)
        airspace, course = self._surroundings(scenarios, lookout)
        foresight, seeds = Foresight(course.world, player, lookout), scenarios["seed"].to_numpy()
        return airspace, player.play(
            airspace, course, foresight, seeds, airspace.least_slots, airspace.most_slots
        )

    def tables(self, scenarios: pd.DataFrame, records: Sequence[FlightRecord], model: str) -> Tables:
        return result_tables(self.world, scenarios, records, model)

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
        rulebook = self.world.rulebook
        rules = rulebook.in_force(record.played.states[0], bool(record.encounter))
        return Trace(rules, traces_of([record], rulebook))

    def features(self, states: NDArray) -> NDArray:
        return self.world.dynamics.features(states)

    def rehearsal(self, count: int) -> pd.DataFrame:
        return paper_scenarios(count, np.random.default_rng(0), self.world.airport).assign(seed=0)

    def _surroundings(
        self, scenarios: pd.DataFrame, lookout: Lookout | None
    ) -> tuple[Airspace, FlightCourse]:
        """The environment that flights really fly in, and the course that they plan by."""
        horizon = HORIZON_S // self.world.dynamics.seconds if self.trusts_values else math.inf
        expected = replace(self.world, gust=gust_of(scenarios))
        return self._airspace(scenarios, lookout), FlightCourse(expected, expected.gust > 0, horizon)

    def _airspace(self, scenarios: pd.DataFrame, lookout: Lookout | None) -> Airspace:
        return Airspace(self.world, scenarios, lookout)

    def _in_calm_air(self, scenarios: pd.DataFrame, player: Player) -> Iterator[FlightRecord]:
        world, evaluate = self.world, player.evaluator(self.world)
        calm, seeds = Foreseen(world, world.starts(scenarios), world.max_moves), scenarios["seed"].to_numpy()
        played = player.play(calm, FlightCourse(world), lambda _: (world, evaluate), seeds)
        while batch := list(islice(played, PATHS_AT_ONCE)):
            for each, path in zip(batch, world.paths(batch), strict=True):
                yield FlightRecord(each, path, decisions=len(each.actions), overrides=overrides_of(each, {}))

    def _in_airspace(self, scenarios: pd.DataFrame, player: Player) -> Iterator[FlightRecord]:
        airspace, played = self.play(scenarios, player)
        flights: Iterator[FlightRecord] = starmap(airspace.record, enumerate(played))
        if self.pilots and self.times_delays and has_traffic(scenarios):
            flights = with_delays(
                scenarios, flights, partial(self.record, player=replace(player, watch=None))
            )
        return with_encounters(scenarios, flights)
