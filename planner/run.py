"""A run: fly the scenarios on Ray's actors, and write each iteration's tables."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from cluster import Crew
from planner.flight.scenarios import distinct, first_rows, paper_scenarios
from planner.inputs import Inputs
from planner.jobs import share_out
from planner.model import Model, load_model
from planner.pilots import search_settings
from planner.plan import Piece, flight_plan
from planner.results.location import Place
from planner.results.writer import RunWriter
from planner.search import SearchSettings
from planner.settings import RunSettings
from planner.settings.fields import defaults

__all__ = ["run"]

STARTING = "starting (the first run compiles)"


def run(settings: RunSettings) -> Place:
    """Fly every iteration that the folder lacks, and return the folder."""
    inputs, model = Inputs(settings), load_model(settings.model)
    with open_run(inputs, model.digest) as writer:
        remaining = range(writer.finished, settings.iterations)
        if not remaining:
            return writer.out
        episodes = inputs.scenarios(0)["episode"].nunique()
        total, done = episodes * settings.iterations, episodes * writer.finished
        with (
            Crew(model.weights, settings.workers, settings.gpus) as crew,
            tqdm(total=total, initial=done, desc=STARTING, unit="episode", smoothing=0) as bar,
        ):
            fleet = Fleet(crew, model, inputs, settings)
            fleet.warm_up()
            bar.set_description("flying")
            for iteration in remaining:
                fleet.write_iteration(writer, iteration, model, bar.update)
    return writer.out


def open_run(inputs: Inputs, model: str | None) -> RunWriter:
    settings = inputs.settings
    return RunWriter(settings.out, inputs.description(model), settings.resume, defaults(settings))


class Fleet:
    """A crew that flies scenarios with any model. `served` is the one that it was started with."""

    def __init__(self, crew: Crew, served: Model, inputs: Inputs, settings: RunSettings) -> None:
        self._crew, self._served, self._inputs, self._settings = crew, served, inputs, settings

    def warm_up(self) -> None:
        """Have every actor load or compile its code, so that an iteration's time is that of its flights."""
        scenarios = paper_scenarios(self._crew.workers, np.random.default_rng(0), self._inputs.airport)
        deque(self.fly(self._served, scenarios, SearchSettings(simulations=1)), maxlen=0)

    def fly(
        self, model: Model, scenarios: pd.DataFrame, search: SearchSettings, keep_played: bool = False
    ) -> Iterator[Piece]:
        """The pieces of results, in any order."""
        crew = self._crew
        if model.weights is not self._served.weights:
            crew.set_weights(model.weights)
            self._served = model
        plan = flight_plan(model, self._inputs, search, keep_played)
        return crew.run(share_out(plan, scenarios, crew.workers, crew.capacity))

    def write_iteration(
        self, writer: RunWriter, iteration: int, model: Model, on_flown: Callable[[int], object], **about: Any
    ) -> None:
        """Fly an iteration's scenarios without noise and publish its tables. `about` joins `iterations`."""
        scenarios, skipped = self._inputs.scenarios(iteration), self._inputs.skipped
        search = search_settings(self._settings)
        about |= {
            "model": model.digest,
            "device": self._crew.device,
            "workers": self._crew.workers,
            "distinct_starts": int(distinct(scenarios).sum()),
            "skipped": len(skipped),
        }
        with writer.iteration(iteration) as tables:
            tables.add_skipped(skipped)
            for piece in self.fly(model, scenarios.iloc[first_rows(scenarios)[tables.first] :], search):
                tables.add(piece.tables, tables.first + piece.first, piece.episodes)
                on_flown(piece.episodes)
            tables.finish(about)
