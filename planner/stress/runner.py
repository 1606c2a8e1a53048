"""A search for failures: fly its rounds on Ray's actors, and write what it found."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import cast

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from tqdm import tqdm

from cluster import connect
from planner.errors import InputError
from planner.flight.task import FlightTask
from planner.policies.model import AnyModel
from planner.results.failures import Failures
from planner.results.layout import FAILURES_FILE, write_json
from planner.results.location import Place
from planner.results.writer import RunWriter
from planner.run.assembly import assemble
from planner.run.inputs import Inputs, read_inputs
from planner.run.inputs.common import SCENARIOS
from planner.run.runner import open_run, under_way
from planner.settings import StressSettings
from planner.stress.failures import SavedFailures, joined
from planner.stress.journal import Journal
from planner.stress.margins import MARGINS, OF, WithMargins, deadline, trials_of
from planner.stress.sampling import Sampler, Trials
from planner.stress.scenarios import Scenarios
from planner.task.seams import Piece, Tables, Task
from planner.task.setup import Setup

MOST_FLIGHTS = 8192
"""The most flights in one round, whose trajectories are all held in memory."""

Play = Callable[[Setup, pd.DataFrame], Iterable[Piece]]
"""Plays scenarios, here or on a crew, and gives their pieces in any order."""


def stress(settings: StressSettings) -> Place:
    """Search with all of the budget that the folder has not spent, and return the folder."""
    inputs = read_inputs(settings)
    with connect(settings.address, early=True):
        model = inputs.starting_model()
        # It is made first, so that what it refuses leaves no folder behind.
        failure_search = FailureSearch(inputs, model, settings.budget)
        with open_run(inputs, model.digest) as writer:
            if writer.finished and (writer.out / FAILURES_FILE).exists() and not writer.damaged():
                return writer.out
            writer.drop_from(0)
            with under_way(inputs, model, settings.budget, 0, "flight") as (dealer, bar):
                bar.set_description("searching")
                failure_search.run(writer, partial(dealer.play, model), bar, device=dealer.device)
    return writer.out


class FailureSearch:
    """Chooses the episodes, and keeps and writes their failures. It leaves the flying to a `Play`."""

    def __init__(self, inputs: Inputs, model: AnyModel, budget: int) -> None:
        setup = assemble(inputs, model)
        # A delay takes a second flight to tell, and is no failure.
        task = replace(setup.task, times_delays=False) if isinstance(setup.task, FlightTask) else setup.task
        deadlines = {name: due for name, rule in inputs.watched.items() if (due := deadline(rule))}
        self._setup = replace(setup, task=cast(Task, WithMargins(task, deadlines)))
        self._scenarios = Scenarios(inputs, task)
        self._budget, self._seed = budget, inputs.settings.seed
        self._watched = set(inputs.watched)
        if budget < (most := self._scenarios.most_flights):
            raise InputError(f"--budget {budget} is less than the {most:,} flights of one episode")
        self._failures, self._sizes = SavedFailures(), list[pd.DataFrame]()
        self._episodes = self._flights = self._failed = 0

    def run(self, writer: RunWriter, play: Play, bar: tqdm, **about: str) -> Failures:
        """Search, and write the result. `about` adds columns to the table `iterations`."""
        journal, scenarios = Journal(writer), self._scenarios
        with writer.iteration(0) as stored:
            sampler = Sampler(
                scenarios.space,
                partial(self._fly, journal, play, bar),
                self._budget // scenarios.most_flights,
                np.random.default_rng(self._seed),
                max(MOST_FLIGHTS // scenarios.most_flights, 1),
                # Nothing holds these margins above zero, as the planner does the others.
                lambda lead: lead.partition(OF)[0] in self._watched,
            )
            tally = sampler.run().with_sizes(pd.concat(self._sizes))
            causes, calls, tables = self._failures.finish(tally)
            counts = self._flights, self._failed, int(tally.episodes["plain"].sum())
            failures = Failures(*self._failures.estimate(tally), tally.method, *counts, causes, calls)
            with writer.file(FAILURES_FILE) as file:
                write_json(file, failures.record())
            stored.add(tables, 0, len(tables["episodes"]["episode"].unique()))
            stored.finish({"model": self._setup.model, **about})
        journal.discard()
        return failures

    def _fly(self, journal: Journal, play: Play, bar: tqdm, points: NDArray, weights: NDArray) -> Trials:
        episodes = range(self._episodes, self._episodes + len(points))
        if not (tables := journal.recorded_round(points)):
            scenarios = self._scenarios.of(points, episodes.start)
            played = _joined_in_order(play(self._setup, scenarios), bar)
            stored = scenarios.drop(columns="recording", errors="ignore")
            played[SCENARIOS] = pa.Table.from_pandas(stored, preserve_index=False)
            tables = self._failures.worth_keeping(played)
            journal.add(points, tables)
        margins = tables[MARGINS].to_pandas()
        # An episode with nothing at stake has no margins.
        flown = margins.groupby("episode")["aircraft"].nunique().reindex(episodes, fill_value=1)
        shares = self._scenarios.shares(flown)
        self._failures.add(tables, pd.Series(weights, episodes))
        self._sizes.append(pd.DataFrame({"flights": flown, "share": shares}))
        trials = trials_of(margins, shares)
        self._episodes, self._flights = episodes.stop, self._flights + int(flown.sum())
        self._failed += round((trials.failed / shares).sum())
        bar.set_postfix(failed=self._failed, refresh=False)
        bar.update(self._flights - bar.n)
        return trials


def _joined_in_order(pieces: Iterable[Piece], bar: tqdm) -> Tables:
    by_first = {}
    for piece in pieces:
        by_first[piece.first] = piece.tables
        bar.update(len(piece.tables["episodes"]))
    parts = [by_first[first] for first in sorted(by_first)]
    return {name: joined([each[name] for each in parts if name in each]) for name in set().union(*parts)}
