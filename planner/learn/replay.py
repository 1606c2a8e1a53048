"""What self-play teaches: examples from played episodes, in a buffer of bounded size."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from models.training import Examples, Experience
from planner.search import Episode
from planner.task.seams import Piece, Task

TRUST_IN_OUTCOME = 0.9
"""The lambda of a TD(lambda) return: the rest of a value's target is the search's own estimate."""
Columns = TypeVar("Columns", Examples, Experience)


class Intake:
    """Turns pieces that come in any order into examples, and keeps no more than `capacity` needs."""

    def __init__(
        self, task: Task, capacity: int, first_move: Callable[[Any], int | None] | None = None
    ) -> None:
        """`first_move` says from where on to learn an episode, if at all. By default all of it is learned."""
        self._task, self._capacity, self._first_move = task, capacity, first_move or (lambda _: 0)
        self.taken = 0
        self._examples: dict[int, Examples] = {}
        self._rows: list[pd.DataFrame] = []

    def add(self, piece: Piece) -> None:
        examples, played = self._examples, []
        for episode in piece.played:
            if (first := self._first_move(episode)) is not None and first < len(episode.actions):
                played.append(episode.after(first))
        if played:
            self.taken += len(played)
            examples[piece.first] = examples_of(self._task, played)
        while sum(len(examples[first].values) for first in sorted(examples)[1:]) >= self._capacity:
            del examples[min(examples)]
        self._rows.append(piece.tables["episodes"].to_pandas())

    def examples(self) -> list[Examples]:
        return [self._examples[first] for first in sorted(self._examples)]

    def episodes(self) -> pd.DataFrame:
        return pd.concat(self._rows).sort_values("episode")


def examples_of(task: Task, played: Sequence[Episode]) -> Examples:
    """An example for each move: the search's policy, and a blend of its values with what happened."""
    return Examples(
        task.features(np.concatenate([episode.states[:-1] for episode in played])),
        np.concatenate([episode.policies for episode in played]),
        np.concatenate([_value_targets(episode) for episode in played]).clip(0, 1),
    )


def _value_targets(episode: Episode) -> NDArray:
    # What follows a move that the search did not favour says little about the state before it.
    favour = episode.policies[np.arange(len(episode.actions)), episode.actions] / episode.policies.max(axis=1)
    targets, ahead, trust = np.empty_like(episode.values), 0.0, TRUST_IN_OUTCOME * favour
    for move in reversed(range(len(targets))):
        flown = episode.rewards[move] + episode.discounts[move] * ahead
        ahead = targets[move] = trust[move] * flown + (1 - trust[move]) * episode.values[move]
    return targets


def with_newest(buffer: Examples | None, new: Sequence[Examples], capacity: int) -> Examples:
    """The buffer with `new` added, and its oldest examples dropped to stay within `capacity`."""
    parts = [*([] if buffer is None else [buffer]), *new]
    return Examples(*(np.concatenate(columns)[-capacity:].copy() for columns in zip(*parts, strict=True)))


def sample(buffer: Columns, count: int, rng: np.random.Generator) -> Columns:
    rows = rng.integers(len(buffer.features), size=count)
    return type(buffer)(*(column[rows] for column in buffer))
