"""The work of an episode actor: fly a share of the scenarios, and send back their tables."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from math import ceil
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from planner.flight.pilot import Pilot
from planner.flight.scoring import result_tables
from planner.flight.world import FlightWorld
from planner.search import Episode, SearchSettings, play

JOB_EPISODES = 8192  # long enough that the emptying of its batch at the end costs little
PIECE_EPISODES = 256
FULL_BATCH = 256  # with fewer trees than this, a second batch in flight costs more than it saves

Predict = Callable[[NDArray], NDArray]


class Piece(NamedTuple):
    """The results of `episodes` episodes, from position `first` in the iteration."""

    first: int
    episodes: int
    tables: dict[str, pa.Table]
    played: list[Episode]
    """Empty unless the scenarios have a `seed` column."""


@dataclass(frozen=True)
class FlightPlan:
    """How to fly: all that a job needs besides its scenarios."""

    world: FlightWorld
    search: SearchSettings
    pattern_guidance: float
    own_guidance: float
    model: str
    """The digest of the model that the model actor serves."""

    def jobs(self, scenarios: pd.DataFrame, workers: int, capacity: int) -> Iterator[FlightJob]:
        """Equal shares of whole episodes, for `workers` actors that run `capacity` jobs at once."""
        first_rows = _first_rows(scenarios)
        episodes = len(first_rows) - 1
        at_once = capacity if episodes >= capacity * FULL_BATCH else workers
        count = min(at_once * ceil(episodes / at_once / JOB_EPISODES), episodes)
        for first, end in pairwise(episodes * job // count for job in range(count + 1)):
            yield FlightJob(self, scenarios.iloc[first_rows[first] : first_rows[end]], first)


@dataclass(frozen=True)
class FlightJob:
    plan: FlightPlan
    scenarios: pd.DataFrame
    """With a `seed` column, the flights explore, and their pieces carry what was played."""
    first: int

    def __call__(self, predict: Predict) -> Iterator[Piece]:
        plan, world = self.plan, self.plan.world
        seeds = self.scenarios["seed"].to_numpy() if "seed" in self.scenarios else None
        pilot = Pilot(world, predict, plan.pattern_guidance, plan.own_guidance)
        starts = world.starts(self.scenarios)
        flights = play(world, pilot, starts, plan.search, max_moves=world.max_moves, seeds=seeds)
        first_rows = _first_rows(self.scenarios)
        episodes = len(first_rows) - 1
        for first, end in pairwise([*range(0, episodes, PIECE_EPISODES), episodes]):
            scenarios = self.scenarios.iloc[first_rows[first] : first_rows[end]]
            played = list(islice(flights, len(scenarios)))
            tables = result_tables(world, scenarios, played, plan.search.simulations, plan.model)
            yield Piece(self.first + first, end - first, tables, [] if seeds is None else played)


def _first_rows(scenarios: pd.DataFrame) -> NDArray:
    """The row at which each episode begins, and then the number of rows."""
    return np.flatnonzero(np.diff(scenarios["episode"].to_numpy(), prepend=-1, append=-1))
