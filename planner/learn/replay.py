"""What self-play teaches: examples from played episodes, in a buffer of bounded size."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from models.training import Examples
from planner.flight.observation import observe
from planner.search import Episode

TRUST_IN_OUTCOME = float(__import__("os").environ.get("LAM", 0.7))
"""The lambda of a TD(lambda) return. Below 1, a random move late in a flight taints less of it."""


def examples_of(played: Sequence[Episode]) -> Examples:
    """An example for each move: the search's policy, and a blend of its values with what happened."""
    return Examples(
        observe(np.concatenate([episode.states[:-1] for episode in played])),
        np.concatenate([episode.policies for episode in played]),
        np.concatenate([_value_targets(episode) for episode in played]).clip(0, 1),
    )


def _value_targets(episode: Episode) -> NDArray:
    targets, ahead = np.empty_like(episode.values), 0.0
    for move in reversed(range(len(targets))):
        flown = episode.rewards[move] + episode.discounts[move] * ahead
        ahead = targets[move] = TRUST_IN_OUTCOME * flown + (1 - TRUST_IN_OUTCOME) * episode.values[move]
    return targets


def with_newest(buffer: Examples | None, new: Sequence[Examples], capacity: int) -> Examples:
    """The buffer with `new` added, and its oldest examples dropped to stay within `capacity`."""
    parts = [*([] if buffer is None else [buffer]), *new]
    return Examples(*(np.concatenate(columns)[-capacity:].copy() for columns in zip(*parts, strict=True)))


def sample(buffer: Examples, count: int, rng: np.random.Generator) -> Examples:
    rows = rng.integers(len(buffer.values), size=count)
    return Examples(*(column[rows] for column in buffer))
