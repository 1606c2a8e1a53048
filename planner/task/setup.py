"""A setup: all that it takes to play scenarios, besides the network's answers."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from planner import __version__
from planner.search import SearchSettings, Watch
from planner.task.player import Player, Policy, Predict
from planner.task.scenarios import first_rows
from planner.task.seams import Piece, Task

PIECE_EPISODES = 256
"""The most episodes that are scored, and sent on, at once."""
PORTION_ROWS = 64
"""An episode with more rows, such as a day of traffic, is scored in portions of this many."""


@dataclass(frozen=True)
class Setup:
    task: Task
    policy: Policy
    search: SearchSettings
    model: str
    """The digest of the model whose answers it needs."""
    keep_played: bool = False
    """Whether pieces also hold the episodes themselves, as learning needs."""
    guidance: float = 1.0

    def play(
        self, scenarios: pd.DataFrame, predict: Predict, first: int = 0, watch: Watch | None = None
    ) -> Iterator[Piece]:
        """The results of whole episodes, in order. `watch` is shown the trees of each decision."""
        return whole(filter(None, self.steps(scenarios, predict, first, watch)))

    def steps(
        self, scenarios: pd.DataFrame, predict: Predict, first: int = 0, watch: Watch | None = None
    ) -> Iterator[Piece | None]:
        """As `play`, but long episodes come in portions. A None marks each row that has been played."""
        records = self.task.record(scenarios, Player(self.policy, predict, self.search, watch, self.guidance))
        rows = first_rows(scenarios)
        for start, end in pairwise(_cuts(rows)):
            recorded = []
            for record in islice(records, end - start):
                recorded.append(record)
                yield None
            tables = self.task.tables(scenarios.iloc[start:end], recorded, self.model)
            if "episodes" in tables:  # a portion may have none that began
                # A stored run that is resumed keeps its model, but not the search of its day.
                version = pa.repeat(__version__, len(tables["episodes"]))
                tables["episodes"] = tables["episodes"].append_column("version", version)
            played = [record.played for record in recorded if self.keep_played]
            before, after = (np.searchsorted(rows, [start, end], side="right") - 1).tolist()
            yield Piece(first + before, after - before, tables, played, row=start - int(rows[before]))


def whole(pieces: Iterable[Piece]) -> Iterator[Piece]:
    """Join the portions of each episode. The portions of different episodes may come mixed."""
    begun: dict[int, list[Piece]] = {}
    for piece in pieces:
        earlier = begun.pop(piece.first, [])
        portions = [*earlier, piece] if piece.row else [piece]
        if not piece.episodes:
            begun[piece.first] = portions
            continue
        tables = {
            name: pa.concat_tables(each.tables[name] for each in portions if name in each.tables)
            for name in dict.fromkeys(name for each in portions for name in each.tables)
        }
        yield piece._replace(tables=tables, played=[one for each in portions for one in each.played], row=0)


def _cuts(rows: NDArray) -> list[int]:
    """The rows between pieces, for episodes that begin at `rows`."""
    cuts = {*rows[::PIECE_EPISODES].tolist(), int(rows[-1])}
    for long in np.flatnonzero(np.diff(rows) > PORTION_ROWS):
        cuts |= {*range(rows[long], rows[long + 1], PORTION_ROWS), int(rows[long + 1])}
    return sorted(cuts)
