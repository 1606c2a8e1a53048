"""A safety study as a `Task`: ordinary flights, with a table of how near the ownship came to the others.

Both sides are flown in one batch. Encounter N is two episodes: 2N with the logic, and its *twin* 2N + 1
without. They go alike until the logic first overrules the pilot, so until then they share their decisions.
That saves about two thirds of one side's search.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from planner.flight.record import FlightRecord
from planner.flight.separation import FAR_APART, Track, closest_approach
from planner.flight.task import FlightTask
from planner.flight.traffic.lookout import Lookout
from planner.ownship.airspace import Equipment, OwnshipAirspace
from planner.ownship.encounters import Cylinder
from planner.search import Decision
from planner.search.episodes import Turn
from planner.task.planning import PlanningAgent
from planner.task.player import Player
from planner.task.scenarios import first_rows, taken
from planner.task.seams import Tables


@dataclass(frozen=True, kw_only=True)
class OwnshipTask(FlightTask):
    equipment: Equipment
    cylinders: Mapping[str, Cylinder]
    """Each is a column of the table `encounters`."""

    def record(self, scenarios: pd.DataFrame, player: Player) -> Iterator[FlightRecord]:
        if "equipped" not in scenarios:  # one side is flown alone
            scenarios = scenarios.assign(encounter=scenarios["episode"], equipped=True)
        return self._in_airspace(scenarios, _TwinPlayer(**vars(player)))

    def tables(self, scenarios: pd.DataFrame, records: Sequence[FlightRecord], model: str) -> Tables:
        episodes = scenarios["episode"].tolist()
        rows = [
            {"episode": episodes[first], **self._encounter(records[first:end])}
            for first, end in pairwise(first_rows(scenarios))
        ]
        tables = super().tables(scenarios, records, model) | {"encounters": pa.Table.from_pylist(rows)}
        if "recording" not in scenarios:  # so that one can be flown again without drawing them all
            stored = scenarios.drop(columns=["encounter", "equipped"], errors="ignore")
            tables["scenarios"] = pa.Table.from_pandas(stored, preserve_index=False)
        return tables

    def rehearsal(self, count: int) -> pd.DataFrame:
        """A rehearsal has no ownship, so that the user's logic is only ever asked in real encounters."""
        return super().rehearsal(count).assign(aircraft=1)

    def _airspace(self, scenarios: pd.DataFrame, lookout: Lookout | None) -> OwnshipAirspace:
        return OwnshipAirspace(self.world, scenarios, lookout, self.equipment)

    def _encounter(self, flights: Sequence[FlightRecord]) -> dict[str, Any]:
        """The ownship's least separation by each cylinder, where 1 is its edge, between samples too."""
        own, *others = (Track(flight.began, flight.path) for flight in flights)
        others += flights[0].encounter.replayed if flights[0].encounter else []
        least = {}
        for name, cylinder in self.cylinders.items():
            approaches = filter(None, (closest_approach(own, other, cylinder) for other in others))
            least[name] = min((each.separation for each in approaches), default=FAR_APART)
        return least | {"overruled_s": flights[0].overruled_s}


def with_twins(scenarios: pd.DataFrame) -> pd.DataFrame:
    """Each of these encounters, and then the same with an ownship that is not `equipped`."""
    numbers = scenarios["episode"].unique()
    both = taken(scenarios, np.arange(len(numbers)).repeat(2), (2 * numbers[:, np.newaxis] + [0, 1]).ravel())
    both["encounter"], both["equipped"] = both["episode"] // 2, both["episode"] % 2 == 0
    both.loc[~both["equipped"] & (both["aircraft"] == 0), "sees"] = "nothing"
    return both


class _TwinPlayer(Player):
    def _planning_agent(self, environment: Any, *given: Any) -> PlanningAgent:
        return _TwinAgent(environment, *given)


class _TwinAgent(PlanningAgent):
    """A twin's flight takes its leader's decisions until they part, and then a copy of its plan."""

    def __init__(self, airspace: OwnshipAirspace, *given: Any) -> None:
        super().__init__(*given)
        rows = first_rows(airspace.scenarios)
        is_twin = np.diff(airspace.scenarios["encounter"].to_numpy()[rows[:-1]], prepend=-1) == 0
        self._airspace, self._rows = airspace, np.arange(rows[-1])
        self._leaders = self._rows - np.repeat(np.diff(rows) * is_twin, np.diff(rows))
        """By row: the flight whose decisions it takes, which may be itself."""

    def decide(self, turn: Turn) -> Decision:
        # Two that were not given their slots together do not take their turns together.
        deciding = np.isin(self._rows, turn.rows)
        self._part(self._airspace.has_intervened()[self._leaders] | (deciding != deciding[self._leaders]))
        leaders = self._leaders[turn.rows]
        rows, states, moves = (column[leaders == turn.rows] for column in turn[:3])
        decision = super().decide(Turn(rows, states, moves, turn.seen))
        return Decision(*(column[rows.searchsorted(leaders)] for column in decision))

    def forget(self, rows: NDArray) -> None:
        self._part(np.isin(self._leaders, self._leaders[rows]))
        super().forget(rows)

    def _part(self, parting: NDArray) -> None:
        for row in np.flatnonzero(parting & (self._leaders != self._rows)).tolist():
            self.fork(int(self._leaders[row]), row)
            self._leaders[row] = row
