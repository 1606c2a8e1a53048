"""A crew that flies scenarios: what `run` and `learn` have in common."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cluster import Crew, CrewError
from planner.flight.scenarios import fingerprints, first_rows
from planner.inputs import Inputs
from planner.jobs import share_out, warm_up_scenarios, warm_up_search
from planner.pilots import search_settings
from planner.plan import Piece, flight_plan
from planner.results.layout import ERRORS
from planner.results.writer import RunWriter
from planner.search import SearchSettings

if TYPE_CHECKING:
    from planner.model import Model

STARTING = "starting (the first run compiles)"
# When more episodes than both of these crash, the fault is not theirs, and the run ends.
MOST_CRASHES, MOST_CRASHES_SHARE = 10, 0.01


@contextmanager
def start_fleet(model: Model, inputs: Inputs) -> Iterator[Fleet]:
    settings = inputs.settings
    how = {name: getattr(settings, name) for name in ("address", "inference", "half", "wait")}
    with Crew(model.weights, settings.workers, settings.gpus, packages=["planner"], **how) as crew:
        yield Fleet(crew, model, inputs)


class Fleet:
    """Flies with any model. `served` is the one that the crew was started with."""

    def __init__(self, crew: Crew, served: Model, inputs: Inputs) -> None:
        self._crew, self._served, self._inputs = crew, served, inputs

    def warm_up(self) -> None:
        """Have every actor load or compile its code, so that an iteration's time is that of its flights."""
        scenarios = warm_up_scenarios(self._crew.workers, self._inputs.airport)
        deque(self.fly(self._served, scenarios, warm_up_search(self._inputs.settings.sims)), maxlen=0)

    def fly(
        self, model: Model, scenarios: pd.DataFrame, search: SearchSettings, keep_played: bool = False
    ) -> Iterator[Piece]:
        """The pieces of results, in any order."""
        return self._fly_blocks(model, [scenarios], len(first_rows(scenarios)) - 1, search, keep_played)

    def write_iteration(
        self, writer: RunWriter, iteration: int, model: Model, on_flown: Callable[[int], object], **about: Any
    ) -> None:
        """Fly an iteration's scenarios without noise and publish its tables. `about` joins `iterations`."""
        inputs, crew, starts = self._inputs, self._crew, _DistinctStarts()
        blocks, search = map(starts.note, inputs.blocks(iteration)), search_settings(inputs.settings)
        with writer.iteration(iteration) as tables:
            tables.add_skipped(inputs.skipped)
            on_flown(tables.first)
            for piece in self._fly_blocks(model, blocks, inputs.episodes, search, skip=tables.first):
                tables.add(piece.tables, piece.first, piece.episodes)
                on_flown(piece.episodes)
            about |= {
                "model": model.digest,
                "device": crew.device,
                "workers": crew.workers,
                "distinct_starts": len(starts),
                "skipped": len(inputs.skipped),
                "inference": crew.inference,
            }
            tables.finish(about | crew.load())

    def _fly_blocks(
        self,
        model: Model,
        blocks: Iterable[pd.DataFrame],
        episodes: int,
        search: SearchSettings,
        keep_played: bool = False,
        skip: int = 0,
    ) -> Iterator[Piece]:
        if model.weights is not self._served.weights:
            self._crew.set_weights(model.weights)
            self._served = model
        plan = flight_plan(model, self._inputs, search, keep_played)
        flown = crashed = 0
        for piece in self._crew.run(share_out(plan, blocks, episodes, self._crew, skip)):
            flown += piece.episodes
            if ERRORS in piece.tables:
                crashed += 1
                if crashed == episodes or crashed > max(MOST_CRASHES, MOST_CRASHES_SHARE * flown):
                    reason = piece.tables[ERRORS]["reason"][0]
                    raise CrewError(
                        f"{crashed} of {flown} episodes crashed each time, the last with {reason}"
                    )
            yield piece


class _DistinctStarts:
    """Counts them over many blocks, in eight bytes each."""

    def __init__(self) -> None:
        self._seen = np.empty(0, np.uint64)

    def __len__(self) -> int:
        return len(self._seen)

    def note(self, scenarios: pd.DataFrame) -> pd.DataFrame:
        self._seen = np.union1d(self._seen, fingerprints(scenarios))
        return scenarios
