"""A flight's return: goal x rules x likeness x time, each from 0 to 1.

The factors multiply, so no cost along the way can make giving up better than going on.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.compiled import compiled, inlined
from planner.flight import state as s
from planner.flight.habits import strangeness
from planner.flight.state import Outcome

BROKEN_RULE = 1e-6
"""The factor for each broken rule. It prunes a lost branch, yet still ranks flights that are all lost."""
TIME_COST = 0.0001
"""For each second. Much more, and patterns grow tighter than the pilots'."""
STRANGE_COST = 0.004
"""For each second in air that pilots never use."""
CHANGE_COST = 0.008
"""For a change of manoeuvre of size 1; it grows with the square."""
ABRUPT_CHANGE = 1.5


@inlined
def time_factor(seconds: Any) -> Any:
    return np.exp(-TIME_COST * seconds)


@inlined
def likeness_factor(strange: float, seconds: float, change: float) -> float:
    """For `seconds` in air that `strange`, after a `change` of manoeuvre."""
    return np.exp(-STRANGE_COST * strange * seconds - CHANGE_COST * change**2)


@inlined
def change_of_manoeuvre(before: NDArray, after: NDArray) -> float:
    """Between two states. A change of 20 kt, 15 degrees of bank or 500 ft/min has a size of about 1."""
    speed, turn = (after[s.SPEED] - before[s.SPEED]) / 10, (after[s.TURN] - before[s.TURN]) / 4
    return np.sqrt(speed**2 + turn**2 + ((after[s.CLIMB] - before[s.CLIMB]) / 2.5) ** 2)


def factors_a_second(habits: NDArray, states: NDArray, signals: NDArray) -> NDArray:
    """Likeness x time (N,) for one steady second at each of `states`, whose signals are `signals`."""
    factors = np.full(len(states), time_factor(1.0))
    _add_likeness(habits, states, signals, factors)
    return factors


@compiled
def _add_likeness(habits: NDArray, states: NDArray, signals: NDArray, factors: NDArray) -> None:
    for row in range(len(states)):
        factors[row] *= likeness_factor(strangeness(habits, states[row], signals[row]), 1.0, 0.0)


def settle(
    states: NDArray, afters: NDArray, signals: NDArray, counts: NDArray, habits: NDArray
) -> tuple[NDArray, NDArray]:
    """The reward and the discount (batch,) of each step from `states` to `afters`, which keep the tally."""
    rewards, discounts = np.zeros((2, len(states)), np.float32)
    _settle(states, afters, signals, counts, habits, rewards, discounts)
    return rewards, discounts


@compiled
def _settle(
    states: NDArray,
    afters: NDArray,
    signals: NDArray,
    counts: NDArray,
    habits: NDArray,
    rewards: NDArray,
    discounts: NDArray,
) -> None:
    for row in range(len(states)):
        before, after = states[row], afters[row]
        middle, end = signals[row, counts[row] // 2], signals[row, counts[row] - 1]
        strange = (strangeness(habits, before, middle) + strangeness(habits, after, end)) / 2
        seconds, change = after[s.ELAPSED] - before[s.ELAPSED], change_of_manoeuvre(before, after)
        likeness = likeness_factor(strange, seconds, change)
        after[s.LIKENESS] *= likeness
        after[s.ABRUPT_CHANGES] += change > ABRUPT_CHANGE
        factor = likeness * time_factor(seconds)
        if after[s.OUTCOME] == Outcome.REACHED.value:
            rewards[row] = factor * BROKEN_RULE ** int(after[s.UNMET] - before[s.LOST])
        elif after[s.OUTCOME] == Outcome.FLYING.value:
            # However many rules are lost at once, a discount of 0 would end the flight.
            discounts[row] = max(factor * BROKEN_RULE ** int(after[s.LOST] - before[s.LOST]), 1e-30)
