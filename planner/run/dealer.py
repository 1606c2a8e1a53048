"""Deal episodes to a crew of Ray actors, and gather their results. Every command that flies does it so."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cluster import Crew, CrewError
from planner.errors import InputError
from planner.jobs import JobReport, rehearsing, share_out
from planner.results.iteration import IterationWriter
from planner.results.parts import Outbox, Part
from planner.results.summary import count_distinct
from planner.results.writer import RunWriter
from planner.run.assembly import assemble
from planner.run.inputs import Inputs
from planner.task.scenarios import fingerprints, first_rows
from planner.task.seams import Piece
from planner.task.setup import Setup, whole

if TYPE_CHECKING:
    from planner.policies.model import AnyModel

OnPlayed = Callable[[int], object]
"""It is told how many more episodes have been played, for a progress bar."""

STARTING = "starting (the first run compiles)"

# A crash costs several tries, so the run ends when more episodes than both of these have crashed.
MOST_CRASHES, MOST_CRASHES_SHARE = 10, 0.01
ENOUGH_TO_JUDGE = 256
"""When so many episodes have been played and every one has failed, the rest are not waited for."""


@contextmanager
def start_dealer(model: AnyModel, inputs: Inputs) -> Iterator[Dealer]:
    """Start a crew that serves `model`, for the length of a `with` block."""
    settings = inputs.settings
    how = {name: getattr(settings, name) for name in ("address", "inference", "half", "wait")}
    how["packages"] = ["planner", *inputs.packages]
    with Crew(model.weights, settings.workers, settings.gpus, **how) as crew:
        yield Dealer(crew, model, inputs)


def store(result: Piece | Part, tables: IterationWriter) -> None:
    """Add a job's result to an iteration: either its rows, or the files that the worker has made of them."""
    if isinstance(result, Part):
        tables.add_part(result)
    else:
        tables.add(result.tables, result.first, result.episodes, result.row)


class Dealer:
    """Deals episodes to a crew, to be played with any model. The crew was started with `served`."""

    def __init__(self, crew: Crew, served: AnyModel, inputs: Inputs) -> None:
        self._crew, self._served, self._inputs = crew, served, inputs

    @property
    def device(self) -> str:
        return self._crew.device

    def warm_up(self) -> None:
        """Have every actor load or compile its code, so that an iteration's time is that of its episodes."""
        setup = rehearsing(assemble(self._inputs, self._served))
        list(self.play(self._served, setup, setup.task.rehearsal(self._crew.workers)))

    def play(
        self, model: AnyModel, setup: Setup, scenarios: pd.DataFrame, on_played: OnPlayed = lambda _: None
    ) -> Iterator[Piece]:
        """Play all of `scenarios`, and yield pieces of whole episodes in the order in which they finish."""
        wanted = [range(len(first_rows(scenarios)) - 1)]
        return whole(self.results(model, setup, [scenarios], wanted, ProgressCounter(on_played)))

    def write_iteration(
        self, writer: RunWriter, iteration: int, model: AnyModel, on_played: OnPlayed, **about: Any
    ) -> None:
        """Play the episodes that an iteration lacks, and publish it with `about` as more of its columns.

        `on_played` counts flights in place of episodes if the inputs have `flights_each`.
        """
        inputs, starts = self._inputs, DistinctStarts()
        blocks = map(starts.note, inputs.blocks(iteration))
        with writer.iteration(iteration) as tables:
            tables.add_skipped(inputs.skipped)
            missing = tables.missing(inputs.episodes)
            progress, setup = ProgressCounter(on_played, inputs.flights_each or 1), assemble(inputs, model)
            on_played((inputs.episodes - sum(map(len, missing))) * progress.each)
            for result in self.results(model, setup, blocks, missing, progress, tables.outbox):
                store(result, tables)
            tables.finish(about | self.about(model, starts))

    def about(self, model: AnyModel, starts: DistinctStarts) -> dict[str, Any]:
        """Columns of `iterations`, for the iteration that was just played."""
        return {
            "model": model.digest,
            "device": self._crew.device,
            "workers": self._crew.workers,
            "distinct_starts": len(starts),
            "skipped": len(self._inputs.skipped),
            "inference": self._crew.inference,
            **self._crew.load(),
        }

    def results(
        self,
        model: AnyModel,
        setup: Setup,
        blocks: Iterable[pd.DataFrame],
        wanted: Sequence[range],
        progress: ProgressCounter,
        outbox: Outbox | None = None,
    ) -> Iterator[Any]:
        """Play the `wanted` episodes, and yield their `Piece`s. With an `outbox`, some come as `Part`s."""
        if model.weights is not self._served.weights:
            self._crew.set_weights(model.weights)
            self._served = model
        guard = FaultGuard(wanted[-1].stop if wanted else 0)
        for report in self._crew.run(share_out(setup, blocks, wanted, self._crew, outbox)):
            for result in report.results:
                guard.add(result)
                yield result
            progress.note(report)


class ProgressCounter:
    """Passes jobs' progress to `on_played`, as `each` units an episode. Work done again counts once."""

    def __init__(self, on_played: OnPlayed, each: int = 1) -> None:
        self._on_played, self.each, self.played = on_played, each, 0
        self._ahead: dict[int, int] = {}  # by the position from which a job will next report

    def note(self, report: JobReport) -> None:
        counted, ahead = self._ahead.pop(report.first, 0), round(report.ahead * self.each)
        if ahead:
            self._ahead[report.first + report.items] = ahead
        if more := report.items * self.each + ahead - counted:
            self.played += more
            self._on_played(more)


class DistinctStarts:
    """Counts the distinct starts in many blocks of scenarios, and keeps eight bytes for each."""

    def __init__(self) -> None:
        self._seen: list[np.ndarray] = []

    def __len__(self) -> int:
        return count_distinct(self._seen)

    def note(self, scenarios: pd.DataFrame) -> pd.DataFrame:
        self._seen.append(pd.unique(fingerprints(scenarios)))
        return scenarios


class FaultGuard:
    """Ends a run of `episodes` episodes when so many fail that the fault cannot lie in single ones.

    Until then, an episode that fails is only a row of the table `errors`.
    """

    def __init__(self, episodes: int) -> None:
        self._enough = min(episodes, ENOUGH_TO_JUDGE)
        self._most_crashes = max(MOST_CRASHES, MOST_CRASHES_SHARE * episodes)  # whichever come first
        self._played = self._failed = self._crashed = 0

    def add(self, piece: Piece | Part) -> None:
        errors, crash = piece.errors, piece.crash if isinstance(piece, Piece) else None
        self._played += piece.episodes
        self._failed += len(errors)
        self._crashed += crash is not None
        all_fail = self._failed == self._played >= self._enough
        if all_fail or self._crashed > self._most_crashes:
            blame = InputError if crash is None or isinstance(crash, InputError) else CrewError
            raise blame(f"{self._failed} of {self._played} episodes failed, the last with {errors[-1]}")
