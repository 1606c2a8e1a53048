"""A flight's return: goal x rules x likeness x time, each from 0 to 1.

Goal is 1 if the flight reaches it, and else 0. Rules is BROKEN_RULE for each rule broken. Likeness is how
like a pilot it flew. The search also pays for risks, which the results' return leaves out.
The factors multiply, so no cost along the way can make giving up better than going on.
"""

from enum import Enum, auto
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.compiled import compiled, inlined
from planner.flight import state as s
from planner.flight.costs import COSTS
from planner.flight.runway import FROM_BASE, least_gap
from planner.flight.state import Outcome

BROKEN_RULE = COSTS.broken_rule
LEAST_DISCOUNT = 1e-30
"""The least discount of a move that the flight survives. A discount of 0 means that it has ended."""
SPARE_S = 6
"""Seconds to add to the gap before a landing: about what a forecast misses by, half a minute ahead."""
ABRUPT_CHANGE = 1.5  # a `change_of_manoeuvre` above this counts as abrupt
PAPER_REWARD = 10.0


class Payoff(Enum):
    """The return that a search seeks. Results are scored by the standard one."""

    STANDARD = auto()
    BLIND = auto()
    """The goal and time alone. Likeness is left out too, as it depends on the leg that the rules ask for."""
    PAPER = auto()
    """The goal alone, worth PAPER_REWARD: ten times the most that a leaf of the search can be valued at."""


@inlined
def time_factor(seconds: Any) -> Any:
    return np.exp(-COSTS.second * seconds)


@inlined
def change_of_manoeuvre(before: NDArray, after: NDArray) -> float:
    """The size of the change between two states. 20 kt, 15 degrees of bank or 500 ft/min is about 1."""
    speed, turn = (after[s.SPEED] - before[s.SPEED]) / 10, (after[s.TURN] - before[s.TURN]) / 4
    return np.sqrt(speed**2 + turn**2 + ((after[s.CLIMB] - before[s.CLIMB]) / 2.5) ** 2)


def settle(
    states: NDArray, afters: NDArray, likeness: NDArray, separations: NDArray, counts: NDArray, payoff: Payoff
) -> tuple[NDArray, NDArray]:
    """The reward and the discount (batch,) of each move from `states` to `afters`.

    A move's separations are the first `counts` of `separations` (batch, T). Any `RISK` that the caller has
    added to `afters` is paid for too. This updates their `LIKENESS`, `ABRUPT_CHANGES` and `RISK`.
    """
    rewards, discounts = np.zeros((2, len(states)), np.float32)
    _settle(states, afters, likeness, separations, counts, rewards, discounts)
    if payoff is Payoff.STANDARD:
        return rewards, discounts
    outcomes = afters[:, s.OUTCOME]
    reached, flying = np.array([outcomes == Outcome.REACHED, outcomes == Outcome.FLYING], np.float32)
    if payoff is Payoff.PAPER:
        return PAPER_REWARD * reached, flying
    factor = time_factor(afters[:, s.ELAPSED] - states[:, s.ELAPSED])
    return factor * reached, factor * flying


@compiled
def _settle(
    states: NDArray,
    afters: NDArray,
    likeness: NDArray,
    separations: NDArray,
    counts: NDArray,
    rewards: NDArray,
    discounts: NDArray,
) -> None:
    for row in range(len(states)):
        before, after = states[row], afters[row]
        after[s.LIKENESS] *= likeness[row]
        after[s.ABRUPT_CHANGES] += change_of_manoeuvre(before, after) > ABRUPT_CHANGE
        risk = after[s.RISK] - before[s.RISK] + _traffic_risk(after, separations[row, : counts[row]])
        least = least_gap(before[s.TWIN])
        if before[s.ARRIVING] and before[s.PATTERN_TO_DO] < FROM_BASE and before[s.RUNWAY_GAP] > least:
            # A gap wider than the least is paid for once, on the base leg: a longer downwind could make it.
            risk += COSTS.early_second * max(before[s.RUNWAY_GAP] - before[s.BEHIND], 0)
            after[s.RUNWAY_GAP] = least
        after[s.RISK] = before[s.RISK] + risk
        factor = likeness[row] * time_factor(after[s.ELAPSED] - before[s.ELAPSED]) * np.exp(-risk)
        if after[s.OUTCOME] == Outcome.REACHED.value:
            rewards[row] = factor * BROKEN_RULE ** int(after[s.UNMET] - before[s.LOST])
        elif after[s.OUTCOME] == Outcome.FLYING.value:
            discounts[row] = max(factor * BROKEN_RULE ** int(after[s.LOST] - before[s.LOST]), LEAST_DISCOUNT)


@inlined
def _traffic_risk(state: NDArray, separations: NDArray) -> float:
    """The price of coming close to others on the way to `state`, and of landing too soon after one."""
    risk, room = 0.0, state[s.ROOM]
    for separation in separations:
        if separation < room:
            risk += COSTS.close_second * ((room - separation) / (room - 1)) ** 2
            risk += COSTS.lost_second * (separation < 1)
    if state[s.RUNWAY_GAP] and state[s.ARRIVING] and state[s.OUTCOME] == Outcome.REACHED.value:
        early = state[s.RUNWAY_USED] + state[s.RUNWAY_GAP] - state[s.START_T] - state[s.ELAPSED]
        risk += COSTS.shared_runway * (early > 0) + COSTS.early_second * max(early + SPARE_S, 0)
    return risk
