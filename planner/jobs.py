"""The work of an episode actor: fly a share of the scenarios, and store or send back their tables.

This module lies outside `planner.run`, so that a worker starts without importing the readers of inputs.
"""

import pickle
import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa

from cluster import Crew, Divisible, Progress
from planner.errors import InputError
from planner.results.layout import ERRORS
from planner.results.parts import Outbox, Part
from planner.search import SearchSettings
from planner.task.player import Predict
from planner.task.scenarios import first_rows
from planner.task.seams import Piece
from planner.task.setup import Setup

JOB_FLIGHTS = 8192  # long enough that the emptying of its batch at the end costs little
FULL_BATCH = 256  # with fewer trees than this, a second batch in flight costs more than it saves
FRAGMENTS = 16  # of a job that keeps failing; each round of dividing may cost an actor
TICK_SECONDS = 0.25  # between reports of progress from a whole crew: each costs the driver a millisecond
LONGEST_REASON = 500
# Jobs of whole parts spare the driver, but are uneven. A crew that the driver could feed with rows
# gets them only where each share is so many parts that this costs little.
FED_WITH_ROWS, EVEN_ENOUGH = 24, 4


@dataclass(frozen=True)
class JobReport(Progress):
    """All that a job tells the driver. Its `items` are the episodes that `results` finish."""

    first: int
    """The position of the first episode that no earlier report has finished."""
    results: Sequence[Piece | Part]
    ahead: float = 0.0
    """How many more episodes have been played, by the share of their rows."""


@dataclass(frozen=True)
class Job(Divisible):
    pickled_setup: bytes
    """Many jobs share one, and pickling it takes milliseconds."""
    scenarios: pd.DataFrame
    first: int
    """The position in the iteration of its first episode."""
    outbox: Outbox | None = None
    """If it is given, the job stores whole parts there, and reports those in place of their rows."""
    quiet_seconds: float = TICK_SECONDS
    """The least time between its reports, unless it has rows or files to hand over."""

    def __call__(self, predict: Predict) -> Iterator[JobReport]:
        rows, steps = first_rows(self.scenarios), self.setup().steps(self.scenarios, predict, self.first)
        episodes, played, finished, reported, told = len(rows) - 1, 0, 0, 0, time.monotonic()
        results: list[Piece | Part] = []
        for step in _posting(steps, self.outbox, self.first + episodes) if self.outbox else steps:
            if step is None:
                played += 1
            else:
                results.append(step)
                finished += step.episodes
            is_heavy = isinstance(step, Piece) or (step and step.unsaved)
            if is_heavy or finished == episodes or time.monotonic() > told + self.quiet_seconds:
                ahead = max(float(np.interp(played, rows, np.arange(len(rows)))) - finished, 0)
                yield JobReport(finished - reported, self.first + reported, results, ahead)
                results, reported, told = [], finished, time.monotonic()

    def setup(self) -> Setup:
        return pickle.loads(self.pickled_setup)

    def rehearse(self, predict: Predict) -> None:
        setup = rehearsing(self.setup())
        deque(setup.play(setup.task.rehearsal(1), predict), maxlen=0)

    @property
    def episodes(self) -> int:
        return len(first_rows(self.scenarios)) - 1

    def divided(self, count: int, start: int = 0, stop: int | None = None) -> Iterator[Self]:
        """Cut its episodes from `start` to `stop` into at most `count` equal jobs."""
        rows, unit = first_rows(self.scenarios), self.outbox.part_episodes if self.outbox else 1
        stop = len(rows) - 1 if stop is None else stop
        units = ceil(max(stop - start, 0) / unit)
        cuts = sorted({min(start + units * share // count * unit, stop) for share in range(count + 1)})
        for low, high in pairwise(cuts):
            yield replace(self, scenarios=self.scenarios.iloc[rows[low] : rows[high]], first=self.first + low)

    def after(self, items: int) -> Self | None:
        return next(self.divided(1, items), None)

    def parts(self) -> list[Self]:
        return list(replace(self, outbox=None).divided(FRAGMENTS)) if self.episodes > 1 else []

    def abandoned(self, error: Exception) -> JobReport:
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        reason = f"{kind}{error}"[:LONGEST_REASON]
        errors = pa.Table.from_pandas(
            self.scenarios[["episode"]][:1].assign(reason=reason), preserve_index=False
        )
        setup = self.setup()
        tables = setup.task.failed(self.scenarios, setup.model) | {ERRORS: errors}
        return JobReport(1, self.first, [Piece(self.first, 1, tables, [], error)])


def _posting(steps: Iterator[Piece | None], outbox: Outbox, end: int) -> Iterator[Part | None]:
    """Post the pieces in `steps`, and yield whole parts instead. The last stops at position `end`."""
    pieces: list[Piece] = []
    for piece in steps:
        if piece is None:
            yield None
            continue
        pieces.append(piece)
        if piece.first + piece.episodes == min(pieces[0].first + outbox.part_episodes, end):
            yield outbox.post(pieces[0].first, [each.tables for each in pieces])
            pieces = []


def rehearsing(setup: Setup) -> Setup:
    """The same setup with the cheapest search that needs the same compiled code."""
    return replace(setup, search=SearchSettings(simulations=min(setup.search.simulations, 1)))


def share_out(
    setup: Setup,
    blocks: Iterable[pd.DataFrame],
    wanted: Sequence[range],
    crew: Crew,
    outbox: Outbox | None = None,
) -> Iterator[Job]:
    """Equal jobs for the episodes of `blocks` at the `wanted` positions, sized for the crew as it grows."""
    from ray import cloudpickle

    episodes = left = sum(map(len, wanted))
    pickled_setup, end = cloudpickle.dumps(setup), 0
    for scenarios in blocks:
        block = Job(pickled_setup, scenarios, end, quiet_seconds=TICK_SECONDS * crew.workers)
        end += block.episodes
        flights_each = len(scenarios) / (end - block.first)
        for stretch in wanted:
            start, stop = max(stretch.start, block.first), min(stretch.stop, end)
            if start >= stop:
                continue
            flights = left * flights_each
            at_once = crew.capacity if flights >= crew.capacity * FULL_BATCH else crew.workers
            jobs = ceil(at_once * ceil(flights / at_once / JOB_FLIGHTS) * (stop - start) / left)
            whole = (
                outbox
                and _has_parts_for_all(episodes // outbox.part_episodes, crew)
                and outbox.part_episodes * flights_each <= JOB_FLIGHTS
                and start % outbox.part_episodes == 0
                and (stop % outbox.part_episodes == 0 or stop == wanted[-1].stop)
            )
            source = replace(block, outbox=outbox) if whole else block
            yield from source.divided(jobs, start - block.first, stop - block.first)
            left -= stop - start


def _has_parts_for_all(parts: int, crew: Crew) -> bool:
    return parts >= (crew.workers if crew.workers > FED_WITH_ROWS else crew.workers * EVEN_ENOUGH)
