"""The seam between a player's agent and those that oversee it or report on it."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from planner.search.agent import TreeAgent
from planner.search.episodes import Agent
from planner.task.planning.concessions import Concession
from planner.task.planning.plan import POLICY


class Intentions(NamedTuple):
    """As in a `Plan`, but (batch, moves), and POLICY where nothing is planned."""

    actions: NDArray
    scripts: NDArray


class Intending(Agent, Protocol):
    """An agent that says what it means to do, and what it gave up."""

    def intentions(self, rows: NDArray, moves: int) -> Intentions:
        """For so many `moves` after the action that was last decided."""

    def take_concessions(self, row: int) -> tuple[Concession, ...]:
        """The rules that an episode gave up. It is told once, after the episode has ended."""


class Improviser(TreeAgent):
    """Makes no plans."""

    def intentions(self, rows: NDArray, moves: int) -> Intentions:
        return Intentions(*np.full((2, len(rows), moves), POLICY))

    def take_concessions(self, row: int) -> tuple[Concession, ...]:
        return ()
