"""The flight task, with JSBSim in place of our dynamics wherever a scenario names it."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from planner.flight.cockpit import CourseWithMargins, world_with_margins
from planner.flight.course import FlightCourse
from planner.flight.record import FlightRecord
from planner.flight.task import FlightTask
from planner.flight.traffic.airspace import Airspace
from planner.flight.traffic.lookout import Lookout
from planner.task.chance import Chance
from planner.task.player import Player
from planner.task.scenarios import first_rows

MOST_AIRCRAFT = 64
"""In one batch, unless a single episode has more. Each of JSBSim's takes a few megabytes."""


class SimulatedTask(FlightTask):
    def record(self, scenarios: pd.DataFrame, player: Player) -> Iterator[FlightRecord]:
        if "simulator" not in scenarios:
            yield from super().record(scenarios, player)
            return
        rows = first_rows(scenarios)
        cuts = rows[np.unique(rows[:-1] // MOST_AIRCRAFT, return_index=True)[1]]
        for first, end in pairwise([*cuts, len(scenarios)]):
            yield from self._in_airspace(scenarios.iloc[first:end], player)

    def chance(self, scenarios: pd.DataFrame) -> Chance:
        """JSBSim makes its turbulence from the seed itself."""
        ours = super().chance(scenarios)
        return Chance(ours.draws) if "simulator" in scenarios else ours

    def _surroundings(
        self, scenarios: pd.DataFrame, lookout: Lookout | None
    ) -> tuple[Airspace, FlightCourse]:
        if "simulator" not in scenarios:
            return super()._surroundings(scenarios, lookout)
        from planner.simulator.airspace import SimulatedAirspace  # only those who fly need JSBSim

        world = world_with_margins(self.world)
        return SimulatedAirspace(world, scenarios, lookout), CourseWithMargins(world)
