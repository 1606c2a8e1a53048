"""The aircraft `World`."""

from __future__ import annotations

from dataclasses import dataclass
from math import ceil

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.flight import returns
from planner.flight import state as s
from planner.flight.airport import Airport
from planner.flight.habits import usualness
from planner.flight.motion import fly, move
from planner.flight.primitives import Primitives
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
        goal_sample = self.rulebook.goal_samples(states, signals, stretch.counts)
        reached = goal_sample >= 0
        counts = np.where(reached, goal_sample + 1, stretch.counts)
        rows, rates = np.arange(len(states)), self.primitives.rates[actions]
        at_end = signals[rows, counts - 1]

        after = states.copy()
        move(after, stretch._replace(counts=counts), rates, at_end[:, TRACK])
        self.rulebook.extend(after, signals, counts)
        self.rulebook.advise(after)
        after[:, s.OUTCOME] = np.where(reached, Outcome.REACHED, outcomes)

        seconds = after[:, s.ELAPSED] - states[:, s.ELAPSED]
        usual = (
            usualness(self.habits, states, signals[rows, counts // 2]) + usualness(self.habits, after, at_end)
        ) / 2
        change = returns.change_of_manoeuvre(states[:, s.SPEED : s.CLIMB + 1], rates)
        likeness = returns.likeness_factor(usual, seconds, change)
        after[:, s.LIKENESS] *= likeness
        newly_broken = np.where(reached, after[:, s.UNMET], after[:, s.LOST]) - states[:, s.LOST]
        factor = likeness * returns.time_factor(seconds) * returns.rules_factor(newly_broken)
        return Step(after, factor * reached, factor * (after[:, s.OUTCOME] == Outcome.FLYING))

    def path(self, episode: Episode) -> NDArray[np.float32]:
        """(T, 3): x, y and height at each second of a flight that was played."""
        stretch, _ = fly(episode.states[:-1], episode.actions, self.primitives)
        new = np.arange(stretch.positions.shape[1]) - stretch.first[:, np.newaxis]
        flown = stretch.positions[(new >= 0) & (new < stretch.counts[:, np.newaxis])]
        return flown[: int(episode.states[-1, s.ELAPSED] - episode.states[0, s.ELAPSED]) + 1]
