"""The flight world, with another return for the search to seek. Results are scored as ever."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from planner.flight import state as s
from planner.flight.returns import TIME_COST
from planner.flight.state import LONGEST_FLIGHT_S, Outcome
from planner.flight.world import Attempt, FlightWorld
from planner.search import Step

PAPER_REWARD = 10.0


class Payoff(Enum):
    STANDARD = auto()
    BLIND = auto()
    """The goal and time alone. Likeness goes with the rules, because it is judged by their stage."""
    PAPER = auto()
    """The goal alone, worth ten of the best leaves."""


@dataclass(frozen=True)
class VariedWorld(FlightWorld):
    payoff: Payoff = Payoff.STANDARD
    time_limit: int = LONGEST_FLIGHT_S
    """A flight times out at the end of the move that takes it to this many seconds."""

    def judge(self, attempt: Attempt) -> Step:
        late = attempt.states[:, s.ELAPSED] + self.primitives.seconds >= self.time_limit
        outcomes = np.where(late & (attempt.outcomes == Outcome.FLYING), Outcome.TIMEOUT, attempt.outcomes)
        step = super().judge(attempt._replace(outcomes=outcomes))
        if self.payoff is Payoff.STANDARD:
            return step
        reached, flying = np.array([outcomes == Outcome.REACHED, outcomes == Outcome.FLYING], np.float32)
        if self.payoff is Payoff.PAPER:
            return Step(step.states, PAPER_REWARD * reached, flying)
        factor = np.exp(-TIME_COST * (step.states[:, s.ELAPSED] - attempt.states[:, s.ELAPSED]))
        return Step(step.states, factor * reached, factor * flying)
