"""The work of an episode actor: fly a share of the scenarios, and send back their tables."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil
from typing import Self

import numpy as np
import pandas as pd

from cluster import Crew, Divisible
from cluster.link import Predict
from planner.errors import InputError
from planner.flight.airport import Airport
from planner.flight.scenarios import first_rows, paper_scenarios
from planner.plan import PIECE_EPISODES, FlightPlan, Piece
from planner.results.crashed import crash_tables
from planner.search import SearchSettings

JOB_FLIGHTS = 8192  # long enough that the emptying of its batch at the end costs little
FULL_BATCH = 256  # with fewer trees than this, a second batch in flight costs more than it saves
PARTS = 16  # of a job that keeps failing; each round of dividing may cost an actor


@dataclass(frozen=True)
class FlightJob(Divisible):
    plan: FlightPlan
    scenarios: pd.DataFrame
    first: int
    """The position in the iteration of its first episode."""

    def __call__(self, predict: Predict) -> Iterator[Piece]:
        # A crew warms up on an episode each. Were all to compile the same loops in the same order, none
        # would gain by the others. So half begin at the far end, and each half finds the rest in the cache.
        if self.first % 2:
            self.plan.compile_later_stages(self.scenarios.iloc[:1])
        return self.plan.fly(self.scenarios, predict, self.first)

    def rehearse(self, predict: Predict) -> None:
        plan = replace(self.plan, search=warm_up_search(self.plan.search.simulations))
        deque(plan.fly(warm_up_scenarios(1, plan.world.airport), predict, 0), maxlen=0)

    @property
    def episodes(self) -> int:
        return len(first_rows(self.scenarios)) - 1

    def divided(self, count: int, skip: int = 0) -> Iterator[Self]:
        """At most `count` equal jobs for the episodes after the first `skip`."""
        rows, left = first_rows(self.scenarios), max(self.episodes - skip, 0)
        cuts = sorted({skip + left * part // count for part in range(count + 1)})
        for start, end in pairwise(cuts):
            yield replace(
                self, scenarios=self.scenarios.iloc[rows[start] : rows[end]], first=self.first + start
            )

    def after(self, items: int) -> Self | None:
        return next(self.divided(1, skip=items * PIECE_EPISODES), None)

    def parts(self) -> list[Self]:
        return list(self.divided(PARTS)) if self.episodes > 1 else []

    def abandoned(self, error: Exception) -> Piece:
        if isinstance(error, InputError):
            raise error
        return Piece(self.first, 1, crash_tables(self.scenarios, self.plan.model, error), [])


def warm_up_scenarios(count: int, airport: Airport) -> pd.DataFrame:
    return paper_scenarios(count, np.random.default_rng(0), airport).assign(seed=0)


def warm_up_search(simulations: int) -> SearchSettings:
    """The cheapest search that needs the same compiled code."""
    return SearchSettings(simulations=min(simulations, 1))


def share_out(
    plan: FlightPlan, blocks: Iterable[pd.DataFrame], episodes: int, crew: Crew, skip: int = 0
) -> Iterator[FlightJob]:
    """Equal jobs for the `episodes` in `blocks` but the first `skip`, sized for the crew as it grows."""
    first = 0
    for scenarios in blocks:
        block = FlightJob(plan, scenarios, first)
        start, first = max(first, skip), first + block.episodes
        if start < first:
            left = episodes - start
            flights = left * len(scenarios) / block.episodes
            at_once = crew.capacity if flights >= crew.capacity * FULL_BATCH else crew.workers
            jobs_left = at_once * ceil(flights / at_once / JOB_FLIGHTS)
            yield from block.divided(ceil(jobs_left * (first - start) / left), start - block.first)
