"""Deal episodes to a crew, and their results to sinks: what `run` and `learn` have in common."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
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
from planner.task.seams import Piece, Sink
from planner.task.setup import Setup, whole

if TYPE_CHECKING:
    from planner.policies.model import AnyModel

STARTING = "starting (the first run compiles)"

# A crash costs several tries, so the run ends when more episodes than both of these have crashed.
MOST_CRASHES, MOST_CRASHES_SHARE = 10, 0.01
ENOUGH_TO_JUDGE = 256
"""When so many episodes have been played and every one has failed, the rest are not waited for."""


@contextmanager
def start_dealer(model: AnyModel, inputs: Inputs) -> Iterator[Dealer]:
    settings = inputs.settings
    how = {name: getattr(settings, name) for name in ("address", "inference", "half", "wait")}
    how["packages"] = ["planner", *inputs.packages]
    with Crew(model.weights, settings.workers, settings.gpus, **how) as crew:
        yield Dealer(crew, model, inputs)


@dataclass(frozen=True)
class ParquetSink:
    tables: IterationWriter

    def add(self, piece: Piece | Part) -> None:
        if isinstance(piece, Part):
            self.tables.add_part(piece)
        else:
            self.tables.add(piece.tables, piece.first, piece.episodes, piece.row)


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
        self.deal(self._served, setup, setup.task.rehearsal(self._crew.workers))

    def deal(
        self,
        model: AnyModel,
        setup: Setup,
        scenarios: pd.DataFrame,
        *sinks: Sink,
        on_played: Callable[[int], object] = lambda _: None,
    ) -> None:
        """The sinks are given whole episodes, and `on_played` is told how many more have been played."""
        wanted = [range(len(first_rows(scenarios)) - 1)]
        for piece in whole(self.results(model, setup, [scenarios], wanted, ProgressCounter(on_played))):
            for sink in sinks:
                sink.add(piece)

    def write_iteration(
        self,
        writer: RunWriter,
        iteration: int,
        model: AnyModel,
        on_played: Callable[[int], object],
        **about: Any,
    ) -> None:
        """Play, without noise, what an iteration lacks, and publish it. `about` joins `iterations`.

        `on_played` is told of episodes, or of flights where the inputs have `flights_each`.
        """
        inputs, starts = self._inputs, DistinctStarts()
        blocks = map(starts.note, inputs.blocks(iteration))
        with writer.iteration(iteration) as tables:
            tables.add_skipped(inputs.skipped)
            missing = tables.missing(inputs.episodes)
            progress, sink = ProgressCounter(on_played, inputs.flights_each or 1), ParquetSink(tables)
            on_played((inputs.episodes - sum(map(len, missing))) * progress.each)
            for result in self.results(
                model, assemble(inputs, model), blocks, missing, progress, tables.outbox
            ):
                sink.add(result)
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

    def __init__(self, on_played: Callable[[int], object], each: int = 1) -> None:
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
    """A sink for `episodes` episodes that ends the run when a fault strikes too many to be their own.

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
