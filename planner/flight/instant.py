"""Dynamics without inertia: each action is a primitive, which is flown steadily from its first second."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from models.compiled import compiled, inlined
from planner.flight import state as s
from planner.flight.costs import COSTS
from planner.flight.dynamics import NO_DRIFT, ROUTE_POINTS, Limits, Motion, lay_past, outcome_at
from planner.flight.habits import SHAPE, strangeness
from planner.flight.observation import COMPANY_FEATURES, FEATURES, observe
from planner.flight.primitives import Primitives
from planner.flight.returns import change_of_manoeuvre, time_factor


@dataclass(frozen=True, eq=False)
class InstantDynamics:
    """A `Dynamics` with no pilot. `habits` is the table of how strange each place is, from habits.py."""

    primitives: Primitives
    habits: NDArray[np.uint8]
    width, feature_count, touches_down, draws = 0, FEATURES + COMPANY_FEATURES, False, 0

    def __post_init__(self) -> None:
        if self.habits.shape != SHAPE or self.habits.dtype != np.uint8:
            raise ValueError("the table of pilots' habits has the wrong shape")

    @property
    def seconds(self) -> int:
        return self.primitives.seconds

    def limits(self, state: NDArray) -> Limits:
        speeds, _, climbs = self.primitives.rates.T
        return Limits(speeds.max(), max(-climbs.min(), 0), max(climbs.max(), 0))

    @property
    def action_names(self) -> list[str]:
        return [
            f"{speed:.0f} m/s, turn {turn:+.1f} deg/s, climb {climb:+.1f} m/s"
            for speed, turn, climb in self.primitives.rates
        ]

    def __len__(self) -> int:
        return len(self.primitives)

    def begin(self, states: NDArray, scenarios: pd.DataFrame) -> None:
        pass

    def fly(self, states: NDArray, actions: NDArray, drift: NDArray = NO_DRIFT) -> Motion:
        (positions, first, counts), outcomes, after = motion = Motion.blank(states, self.seconds)
        primitives = self.primitives
        _fly(after, actions, primitives.offsets, primitives.rates, drift, positions, first, counts, outcomes)
        return motion

    def likeness(
        self, states: NDArray, actions: NDArray, after: NDArray, signals: NDArray, counts: NDArray
    ) -> NDArray:
        factors = np.empty(len(states))
        _likeness(self.habits, states, after, signals, counts, factors)
        return factors

    def routes(self, states: NDArray) -> NDArray:
        return np.full((len(states), 3 * ROUTE_POINTS), np.nan, np.float32)

    def features(self, states: NDArray) -> NDArray:
        return observe(states)

    def type_names(self, states: NDArray) -> list[str | None]:
        return [None] * len(states)

    def has_landed(self, start: NDArray, path: NDArray, winds: NDArray) -> bool:
        return False

    def landing_margins(self, start: NDArray, path: NDArray, winds: NDArray) -> dict[str, float]:
        return {}


def factors_a_second(habits: NDArray, states: NDArray, signals: NDArray) -> NDArray:
    """Likeness x time (N,) for one steady second at each of `states`, whose signals are `signals`."""
    factors = np.full(len(states), time_factor(1.0))
    _add_likeness(habits, states, signals, factors)
    return factors


@compiled
def _fly(
    states: NDArray,
    actions: NDArray,
    offsets: NDArray,
    rates: NDArray,
    drift: NDArray,
    positions: NDArray,
    first: NDArray,
    counts: NDArray,
    outcomes: NDArray,
) -> None:
    for row in range(len(states)):
        state, path, offset, rate = states[row], positions[row], offsets[actions[row]], rates[actions[row]]
        now, first[row] = lay_past(state, path)
        heading, at = np.radians(np.float64(state[s.HEADING])), now
        cos, sin = np.cos(heading), np.sin(heading)
        for second in range(len(offset)):
            at += 1
            ahead, left = offset[second, 0], offset[second, 1] * state[s.SIDE]
            blown = (second + 1) / 1000  # km for each m/s of wind
            gust_x, gust_y = (drift[row, second, 0], drift[row, second, 1]) if len(drift) else (0.0, 0.0)
            path[at, 0] = state[s.X] + cos * ahead - sin * left + state[s.WIND_X] * blown + gust_x
            path[at, 1] = state[s.Y] + sin * ahead + cos * left + state[s.WIND_Y] * blown + gust_y
            path[at, 2] = max(state[s.HEIGHT] + offset[second, 2], 0.0)
            outcomes[row] = outcome_at(path[at], state[s.HEIGHT] > 0, state[s.ELAPSED] + second + 1)
            if outcomes[row] != s.Outcome.FLYING.value:
                break
        counts[row] = at + 1 - first[row]
        state[s.SPEED], state[s.TURN], state[s.CLIMB] = rate[0], rate[1], rate[2]
        state[s.HEADING] = (state[s.HEADING] + rate[1] * state[s.SIDE] * (at - now)) % 360


@compiled
def _likeness(
    habits: NDArray, states: NDArray, afters: NDArray, signals: NDArray, counts: NDArray, factors: NDArray
) -> None:
    for row in range(len(states)):
        before, after = states[row], afters[row]
        middle, end = signals[row, counts[row] // 2], signals[row, counts[row] - 1]
        strange = (strangeness(habits, before, middle) + strangeness(habits, after, end)) / 2
        factors[row] = _factor(
            strange, after[s.ELAPSED] - before[s.ELAPSED], change_of_manoeuvre(before, after)
        )


@compiled
def _add_likeness(habits: NDArray, states: NDArray, signals: NDArray, factors: NDArray) -> None:
    for row in range(len(states)):
        factors[row] *= _factor(strangeness(habits, states[row], signals[row]), 1.0, 0.0)


@inlined
def _factor(strange: float, seconds: float, change: float) -> Any:
    """The likeness of `seconds` at a place whose strangeness is `strange`, after a `change` of manoeuvre."""
    return np.exp(-COSTS.strange_second * strange * seconds - COSTS.change * change**2)
