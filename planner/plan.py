"""A flight plan: all that it takes to fly scenarios, besides the network's answers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from cluster.link import Predict
from planner.airspace import Airspace, is_foreseeable
from planner.flight.scenarios import first_rows
from planner.flight.scoring import Flown, result_tables
from planner.flight.signals import SIGNALS
from planner.flight.world import FlightWorld
from planner.pilots import MakePilot, choose_pilot, choose_world
from planner.search import Episode, SearchSettings, Watch, play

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
    sees_traffic: bool = True

    def fly(
        self, scenarios: pd.DataFrame, predict: Predict, first: int = 0, watch: Watch | None = None
    ) -> Iterator[Piece]:
        """The results of whole episodes, in order. Each depends on its own rows of `scenarios` alone.

        `watch` is shown the trees of each decision. Their `episodes` are rows of `scenarios`.
        """
        rows, flights = first_rows(scenarios), self._flights(scenarios, predict, watch)
        episodes = len(rows) - 1
        for start, end in pairwise([*range(0, episodes, PIECE_EPISODES), episodes]):
            share = scenarios.iloc[rows[start] : rows[end]]
            flown = list(islice(flights, len(share)))
            tables = result_tables(self.world, share, flown, self.search.simulations, self.model)
            played = [flight.played for flight in flown if self.keep_played]
            yield Piece(first + start, end - start, tables, played)

    def compile_later_stages(self, scenarios: pd.DataFrame) -> None:
        """Run, to no end, the half of the compiled loops that a flight comes to last."""
        self.world.rulebook.arrival.goal.explain(dict.fromkeys(SIGNALS, np.zeros(1)))
        self.world.step(self.world.starts(scenarios), np.zeros(len(scenarios), int))

    def _flights(self, scenarios: pd.DataFrame, predict: Predict, watch: Watch | None) -> Iterator[Flown]:
        world, search = self.world, self.search
        if not is_foreseeable(scenarios):
            airspace = Airspace(
                world, lambda seen: self.make_pilot(seen, predict), search, self.sees_traffic, watch
            )
            return airspace.fly(scenarios)
        seeds = (
            scenarios["seed"].to_numpy() if search.explore_moves or search.noise or search.detours else None
        )
        pilot, starts = self.make_pilot(world, predict), world.starts(scenarios)
        played = play(world, pilot, starts, search, max_moves=world.max_moves, seeds=seeds, watch=watch)
        return (Flown(episode, world.path(episode)) for episode in played)


def flight_plan(
    model: Model, inputs: Inputs, search: SearchSettings, keep_played: bool = False
) -> FlightPlan:
    world = choose_world(
        FlightWorld(inputs.airport, model.primitives, inputs.rulebook, model.habits), inputs.settings
    )
    make_pilot, search = choose_pilot(model, inputs.settings, search)
    return FlightPlan(
        world, search, make_pilot, model.digest, keep_played, not inputs.settings.ignore_traffic
    )
