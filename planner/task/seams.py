"""The protocols through which a new problem plugs in."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from planner.search import Episode
from planner.stl import Formula
from planner.task.chance import Chance
from planner.task.player import Player

Tables = dict[str, pa.Table]


class Record(Protocol):
    """All that a task keeps of one scenario's episode."""

    @property
    def played(self) -> Episode: ...


class Trace(NamedTuple):
    """The rules that one episode is scored by, and the signals that they read."""

    rules: Mapping[str, Formula]
    signals: Mapping[str, NDArray]
    """Each is (T,)."""
    dt: float = 1.0
    """The seconds between samples."""


class Task(Protocol):
    """All that is particular to one problem.

    Its scenarios are a table with the columns `episode` and `seed`. Rows of one episode play together.
    """

    def record(self, scenarios: pd.DataFrame, player: Player) -> Iterator[Record]:
        """Have each row played, in order. Each depends on the rows of its own episode alone."""

    def tables(self, scenarios: pd.DataFrame, records: Sequence[Any], model: str) -> Tables:
        """The result tables of these rows, scored from what was played. A long episode's come in portions."""

    def failed(self, scenarios: pd.DataFrame, model: str) -> Tables:
        """The result tables for an episode that cannot be played."""

    def chance(self, scenarios: pd.DataFrame) -> Chance:
        """What each row takes from its seed that can be steered. `Chance()` is nothing."""

    def goal_margins(self, record: Any) -> dict[str, float]:
        """For each way in which an episode could miss its goal, by name: how far it was from doing so."""

    def trace(self, record: Any) -> Trace:
        """The rules and the signals of an episode that was played."""

    def features(self, states: NDArray) -> NDArray:
        """What a network is shown (batch, F) of `states`."""

    def rehearsal(self, count: int) -> pd.DataFrame:
        """Scenarios with which workers warm up. They are quick, and need the same compiled code as any."""


class Piece(NamedTuple):
    """The results of `episodes` episodes, from position `first` in the iteration.

    A long episode comes in several pieces, called portions. `episodes` is 0 in all but the last of those.
    """

    first: int
    episodes: int
    tables: Tables
    played: list[Episode]
    """Empty unless the setup keeps them."""
    crash: Exception | None = None
    """What its one episode raised at each try, if it could not be played."""
    row: int = 0
    """The row of its episode at which a portion begins. One that begins at 0 voids any that came before."""

    @property
    def errors(self) -> list[str]:
        """The reason for each episode whose outcome is `error`."""
        return self.tables["errors"]["reason"].to_pylist() if "errors" in self.tables else []
