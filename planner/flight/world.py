"""The aircraft `World`: its own motion, the expected gusts and traffic, and the rules."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from planner.flight import gusts
from planner.flight import state as s
from planner.flight.airport import Airport
from planner.flight.costs import COSTS
from planner.flight.dynamics import NO_DRIFT, Dynamics, Motion, Stretch, advance
from planner.flight.forecast import Forecast
from planner.flight.returns import LEAST_DISCOUNT, Payoff, settle
from planner.flight.rulebook import Rulebook
from planner.flight.runway import RUNWAY_S, least_gap
from planner.flight.signals import AGL, SEPARATION, TRACK, add_air, add_terrain, signals_along
from planner.flight.state import LONGEST_FLIGHT_S, Outcome, start_states
from planner.search import Episode, Step
from planner.task.planning import Plan

TO_SPARE_S = 12
"""Seconds between the end of a take-off and the next landing: for the flare, and a forecast's error."""
STRONG_GUST = 2.5
"""In standard deviations. Under a user's rules, a move should still keep them if pushed aside by this."""

AnyDynamics = TypeVar("AnyDynamics", bound=Dynamics, covariant=True)


class Attempt(NamedTuple):
    """A batch of moves that have been flown, but not yet shown to the rules."""

    states: NDArray
    actions: NDArray
    stretch: Stretch
    signals: NDArray
    """(batch, T, signals)"""
    outcomes: NDArray
    after: NDArray
    """As `Motion.after`. Judging it uses it up."""
    traffic: NDArray | None = None
    """(batch, T, TRAFFIC), where a rule names any of those signals and there are other aircraft."""


@dataclass(frozen=True)
class FlightWorld(Generic[AnyDynamics]):
    """A step has two halves. `attempt` flies a move, and `judge` shows it to the rules and prices it."""

    airport: Airport
    dynamics: AnyDynamics
    rulebook: Rulebook
    payoff: Payoff = Payoff.STANDARD
    time_limit: int = LONGEST_FLIGHT_S
    """A flight times out at the end of the move that takes it to this many seconds."""
    gust: float = 0.0
    """The gusts' standard deviation, in m/s."""
    forecast: Forecast | None = None
    """Without one, the separation stays as it is."""

    @property
    def wait(self) -> int:
        """The last action, after those of the dynamics. It puts the start off by a move."""
        return len(self.dynamics)

    @property
    def max_moves(self) -> int:
        return ceil(LONGEST_FLIGHT_S / self.dynamics.seconds)

    def starts(self, scenarios: pd.DataFrame) -> NDArray[np.float32]:
        """The first state (N, S) of each row of a scenario set."""
        states = start_states(scenarios, self.airport, self.rulebook.width + self.dynamics.width)
        self.dynamics.begin(states, scenarios)
        self.rulebook.begin(states)
        return states

    def legal(self, states: NDArray) -> NDArray[np.bool_]:
        """A flight that has not begun may wait while it sees others, and must for a busy runway."""
        legal = np.ones((len(states), self.wait + 1), bool)
        legal[:, -1] = patient = is_patient(states)
        if patient.any():
            held = is_held(states)
            legal[held, :-1], legal[:, -1] = False, held | (patient & (states[:, s.SEAT] > 0))
        return legal

    def step(self, states: NDArray, actions: NDArray) -> Step:
        """Fly one move, or wait. The reward is 1 at the goal; each price on the way discounts it."""
        waits, moves = actions == self.wait, actions % self.wait
        step = self._expect(states, moves)
        if self.gust and self.rulebook.own:  # the pilot keeps well inside the airport's rules
            step = self._with_narrow_misses(states, moves, step)
        if waits.any():
            used = step.states[waits, s.RUNWAY_USED]
            step.states[waits], step.rewards[waits], step.discounts[waits] = self.waited(states[waits])
            step.states[waits, s.RUNWAY_USED] = used
        if self.forecast:
            self.forecast.show(step.states, self.airport.runway_km, self.dynamics)
        return step

    def waited(self, states: NDArray) -> Step:
        """The step of flights that wait to begin."""
        afters, seconds = states.copy(), self.dynamics.seconds
        afters[:, s.START_T] += seconds
        discounts = np.full(len(states), np.exp(-COSTS.waiting * seconds), np.float32)
        return Step(afters, np.zeros_like(discounts), discounts)

    def attempt(self, states: NDArray, actions: NDArray, drift: NDArray = NO_DRIFT) -> Attempt:
        """Fly a move and work out its signals. `drift` is by the gusts, as `Dynamics.fly` takes it."""
        return self.measure(states, actions, self.dynamics.fly(states, actions, drift), drift)

    def measure(self, states: NDArray, actions: NDArray, motion: Motion, drift: NDArray) -> Attempt:
        """The attempt for a `motion` that has been flown. It is cut short at the goal or the terrain."""
        stretch, outcomes, after = motion
        signals = signals_along(stretch, states)
        if self.rulebook.reads_air:
            add_air(signals, stretch, states, drift)
        add_terrain(signals, self.airport)
        at_goal = self.rulebook.goal_samples(states, signals, stretch.counts, not self.dynamics.touches_down)
        outcomes[at_goal >= 0] = Outcome.REACHED.value
        stretch = stretch._replace(counts=np.where(at_goal < 0, stretch.counts, at_goal + 1))
        if self.airport.terrain:
            below = signals[..., AGL] < 0
            met = below.any(axis=1) & (below.argmax(axis=1) < stretch.counts)
            outcomes[met] = Outcome.GROUND.value
            stretch = stretch._replace(counts=np.where(met, below.argmax(axis=1) + 1, stretch.counts))
        if self.time_limit < LONGEST_FLIGHT_S:
            late = states[:, s.ELAPSED] + self.dynamics.seconds >= self.time_limit
            outcomes[late & (outcomes == Outcome.FLYING)] = Outcome.TIMEOUT
        return Attempt(states, actions, stretch, signals, outcomes, after)

    def judge(self, attempt: Attempt) -> Step:
        """Finish a step. A caller that knows the traffic has filled in the attempt's separation before."""
        states, actions, stretch, signals, outcomes, after, traffic = attempt
        advance(after, *stretch)
        last = signals[np.arange(len(states)), stretch.counts - 1]
        after[:, s.TRACK], after[:, s.SEPARATION] = last[:, TRACK], last[:, SEPARATION]
        after[:, s.OUTCOME] = outcomes
        self.rulebook.extend(after, signals, stretch.counts, traffic)
        self.rulebook.advise(after)
        likeness = self.dynamics.likeness(states, actions, after, signals, stretch.counts)
        after[:, s.RISK] += COSTS.relapse_second * self.rulebook.disobeyed(after, signals, stretch.counts)
        separations = signals[..., SEPARATION]
        return Step(after, *settle(states, after, likeness, separations, stretch.counts, self.payoff))

    def paths(self, episodes: Sequence[Episode | Plan]) -> list[NDArray[np.float32]]:
        """Each (T, 3): x, y and height at each second of flights that were played without gusts."""
        states = np.concatenate([episode.states[:-1] for episode in episodes])
        actions = np.concatenate([episode.actions for episode in episodes])
        positions, first, counts = self.dynamics.fly(states, actions % self.wait).stretch
        counts *= actions != self.wait
        new = np.arange(positions.shape[1]) - first[:, np.newaxis]
        flown = positions.reshape(-1, 3).compress(
            ((new >= 0) & (new < counts[:, np.newaxis])).ravel(), axis=0
        )
        starts = np.append(0, counts.cumsum())[np.cumsum([0, *(len(each.actions) for each in episodes)])]
        return [
            flown[start:end][: int(each.states[-1, s.ELAPSED] - each.states[0, s.ELAPSED]) + 1]
            for each, (start, end) in zip(episodes, pairwise(starts.tolist()), strict=True)
        ]

    def _expect(self, states: NDArray, actions: NDArray, push: NDArray | float = 0.0) -> Step:
        """The step in the gusts and the traffic that are expected, with a further `push` on the drift."""
        drift = NO_DRIFT
        if self.gust:
            kept = gusts.persistence(self.dynamics.seconds)[:, np.newaxis]
            expected = states[:, np.newaxis, s.GUST_X : s.GUST_Y + 1] * kept
            drift = gusts.drift_of(expected) + push
        attempt = self.attempt(states, actions, drift)
        if self.gust:
            attempt.after[:, s.GUST_X : s.GUST_Y + 1] = expected[:, -1]
        if self.forecast:
            if self.rulebook.reads_traffic:
                attempt = attempt._replace(
                    traffic=self.forecast.traffic(attempt.signals, states, self.airport)
                )
            self.forecast.meet(attempt.signals, attempt.stretch.counts, attempt.after)
        return self.judge(attempt)

    def _with_narrow_misses(self, states: NDArray, actions: NDArray, step: Step) -> Step:
        """The likeliest `step`, with a price for each side to which a gust would cost a rule or the goal."""
        heading = np.radians(states[:, s.HEADING].astype(float))
        left = np.column_stack([-np.sin(heading), np.cos(heading)])[:, np.newaxis]
        push = left * STRONG_GUST * self.gust * gusts.surprise(self.dynamics.seconds)[:, np.newaxis]
        # Each move is flown twice more, pushed to the left and to the right.
        both = np.concatenate([states, states]), np.tile(actions, 2), np.concatenate([push, -push])
        pushed, likeliest = self._expect(*both).states.reshape(2, *states.shape), step.states

        outcomes, expected = pushed[..., s.OUTCOME], likeliest[:, s.OUTCOME]
        misses = (expected == Outcome.REACHED) & (states[:, s.ARRIVING] > 0) & (outcomes != Outcome.REACHED)
        ends_badly = outcomes > np.maximum(expected, Outcome.REACHED)
        unmet = (outcomes == Outcome.REACHED) & (pushed[..., s.UNMET] > likeliest[:, s.UNMET])
        spoilt = misses | ends_badly | unmet | (pushed[..., s.LOST] > likeliest[:, s.LOST])
        risks = COSTS.narrow_miss * spoilt.sum(axis=0, dtype=np.float32)
        likeliest[:, s.RISK] += risks
        discounts = np.maximum(step.discounts * np.exp(-risks), LEAST_DISCOUNT) * (step.discounts > 0)
        return Step(likeliest, step.rewards * np.exp(-risks), discounts)


def is_patient(states: NDArray) -> NDArray[np.bool_]:
    """(batch,): whether each flight has not begun, and may still wait."""
    return (states[:, s.ELAPSED] == 0) & (states[:, s.START_T] < states[:, s.LATEST_START])


def is_held(states: NDArray) -> NDArray[np.bool_]:
    """(batch,): whether each flight is a take-off that must wait, since the runway is not free."""
    needed = np.maximum(states[:, s.TAKE_OFF_TAKES], RUNWAY_S) + TO_SPARE_S
    in_use = states[:, s.START_T] < states[:, s.RUNWAY_USED] + least_gap(states[:, s.TWIN])
    return is_patient(states) & (states[:, s.TAKES_OFF] > 0) & (in_use | (states[:, s.NEXT_LANDING] < needed))
