"""The work of an episode actor: fly a share of the scenarios, and send back their tables."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from math import ceil

import pandas as pd

from cluster.link import Predict
from planner.flight.scenarios import first_rows
from planner.plan import FlightPlan, Piece

JOB_EPISODES = 8192  # long enough that the emptying of its batch at the end costs little
FULL_BATCH = 256  # with fewer trees than this, a second batch in flight costs more than it saves


@dataclass(frozen=True)
class FlightJob:
    plan: FlightPlan
    scenarios: pd.DataFrame
    first: int

    def __call__(self, predict: Predict) -> Iterator[Piece]:
        return self.plan.fly(self.scenarios, predict, self.first)


def share_out(plan: FlightPlan, scenarios: pd.DataFrame, workers: int, capacity: int) -> Iterator[FlightJob]:
    """Equal shares of whole episodes, for `workers` actors that run `capacity` jobs at once."""
    rows = first_rows(scenarios)
    episodes = len(rows) - 1
    at_once = capacity if episodes >= capacity * FULL_BATCH else workers
    count = min(at_once * ceil(episodes / at_once / JOB_EPISODES), episodes)
    for first, end in pairwise(episodes * job // count for job in range(count + 1)):
        yield FlightJob(plan, scenarios.iloc[rows[first] : rows[end]], first)
