"""The aircraft `World`."""

from __future__ import annotations

from dataclasses import dataclass
from math import ceil

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.flight import state as s
from planner.flight.airport import Airport
from planner.flight.motion import fly, move
from planner.flight.primitives import Primitives
from planner.flight.returns import settle
from planner.flight.rulebook import Rulebook
from planner.flight.signals import TRACK, signals_along
from planner.flight.state import LONGEST_FLIGHT_S, Outcome, start_states
from planner.search import Episode, Step


@dataclass(frozen=True)
class FlightWorld:
    airport: Airport
    primitives: Primitives
    rulebook: Rulebook
    habits: NDArray[np.uint8]

    @property
    def max_moves(self) -> int:
        return ceil(LONGEST_FLIGHT_S / self.primitives.seconds)

    def starts(self, scenarios: pd.DataFrame) -> NDArray[np.float32]:
        """The first state (N, S) of each row of a scenario set."""
        states = start_states(scenarios, self.airport, self.rulebook.width)
        self.rulebook.begin(states)
        return states

    def legal(self, states: NDArray) -> None:
        return None

    def step(self, states: NDArray, actions: NDArray) -> Step:
        """Fly one primitive. The reward is 1 at the goal; rules, likeness and time discount it."""
        stretch, outcomes = fly(states, actions, self.primitives)
        signals = signals_along(stretch, states)
        at_goal = self.rulebook.goal_samples(states, signals, stretch.counts)
        counts = np.where(at_goal < 0, stretch.counts, at_goal + 1)
        outcomes[at_goal >= 0] = Outcome.REACHED
        after = move(states, stretch._replace(counts=counts), self.primitives.rates[actions])
        after[:, s.TRACK], after[:, s.OUTCOME] = signals[np.arange(len(states)), counts - 1, TRACK], outcomes
        self.rulebook.extend(after, signals, counts)
        self.rulebook.advise(after)
        return Step(after, *settle(states, after, signals, counts, self.habits))

    def path(self, episode: Episode) -> NDArray[np.float32]:
        """(T, 3): x, y and height at each second of a flight that was played."""
        stretch, _ = fly(episode.states[:-1], episode.actions, self.primitives)
        new = np.arange(stretch.positions.shape[1]) - stretch.first[:, np.newaxis]
        flown = stretch.positions[(new >= 0) & (new < stretch.counts[:, np.newaxis])]
        return flown[: int(episode.states[-1, s.ELAPSED] - episode.states[0, s.ELAPSED]) + 1]
