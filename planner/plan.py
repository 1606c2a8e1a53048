"""A flight plan: all that it takes to fly scenarios, besides the network's answers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd
import pyarrow as pa

from cluster.link import Predict
from planner.flight.scenarios import first_rows
from planner.flight.scoring import result_tables
from planner.flight.world import FlightWorld
from planner.pilots import MakePilot, choose_pilot
from planner.search import Episode, SearchSettings, play

if TYPE_CHECKING:
    from planner.inputs import Inputs
    from planner.model import Model

PIECE_EPISODES = 256


class Piece(NamedTuple):
    """The results of `episodes` episodes, from position `first` in the iteration."""

    first: int
    episodes: int
    tables: dict[str, pa.Table]
    played: list[Episode]
    """Empty unless the plan keeps them."""


@dataclass(frozen=True)
class FlightPlan:
    world: FlightWorld
    search: SearchSettings
    make_pilot: MakePilot
    model: str
    """The digest of the model whose answers it needs."""
    keep_played: bool = False

    def fly(self, scenarios: pd.DataFrame, predict: Predict, first: int = 0) -> Iterator[Piece]:
        """The results of whole episodes, in order. Each depends on its own rows of `scenarios` alone."""
        world, rows = self.world, first_rows(scenarios)
        explores = self.search.explore_moves or self.search.noise or self.search.detours
        seeds = scenarios["seed"].to_numpy() if explores else None
        pilot, starts = self.make_pilot(world, predict), world.starts(scenarios)
        flights = play(world, pilot, starts, self.search, max_moves=world.max_moves, seeds=seeds)
        episodes = len(rows) - 1
        for start, end in pairwise([*range(0, episodes, PIECE_EPISODES), episodes]):
            share = scenarios.iloc[rows[start] : rows[end]]
            played = list(islice(flights, len(share)))
            tables = result_tables(world, share, played, self.search.simulations, self.model)
            yield Piece(first + start, end - start, tables, played if self.keep_played else [])


def flight_plan(
    model: Model, inputs: Inputs, search: SearchSettings, keep_played: bool = False
) -> FlightPlan:
    world = FlightWorld(inputs.airport, model.primitives, inputs.rulebook, model.habits)
    make_pilot, search = choose_pilot(model, inputs.settings, search)
    return FlightPlan(world, search, make_pilot, model.digest, keep_played)
