"""A flight's rules as the planner sees them."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from models.compiled import compiled
from planner.flight import state as s
from planner.flight.costs import COSTS, LOW_KM
from planner.flight.ranges import end_ranges, signal_ranges
from planner.flight.returns import BROKEN_RULE
from planner.flight.rulebook import WELL_CLEAR
from planner.flight.state import Outcome
from planner.flight.world import FlightWorld
from planner.stl.guide import Standing
from planner.stl.reach import ceiling, may_hold
from planner.task.planning import GOAL, Rule, Why
from planner.task.planning.course import GOAL_INDEX

CUSHION_KM = 0.05
"""The margin that is sought on a user's rule. The airport's need none, as a pilot keeps well inside them."""
STRIDE_KM, STRIDE_HEIGHT_KM, STRIDE_DEGREES, STRIDE_SPEED = 0.4, 0.05, 45.0, 10.0
"""About what one move can change."""
CLEAR = 2.0
"""In well-clear distances. Another aircraft that will soon be nearer than this is worth a look ahead."""
SMALL_THREAT = 0.44
"""The `THREAT` of an aircraft that is `CLEAR` away, and whose route comes no nearer."""
_OWN_COURSE = [s.X, s.Y, s.HEIGHT, s.HEADING, s.SPEED, s.ELAPSED, s.START_T, s.LOST]


@dataclass(frozen=True)
class FlightCourse:
    """The `Course` of a flight, whose protocol says what each member is for."""

    world: FlightWorld
    gusty: bool = False
    horizon: float = math.inf
    breach_price = -math.log(BROKEN_RULE)

    @cached_property
    def rules(self) -> list[Rule]:
        book = self.world.rulebook
        own = [Rule(name, cushion=CUSHION_KM, is_foreseen=False) for name in book.own]
        clear = Rule(WELL_CLEAR, rank=1.5, is_transient=True)
        airport = [clear if name == WELL_CLEAR else Rule(name, rank=1) for name in book.airport_names]
        return [GOAL, *airport, *own]

    def first_horizon(self, start: NDArray) -> float:
        """Among other aircraft, a plan is soon made again anyway."""
        return self.horizon if start[s.SEAT] else math.inf

    def stand(self, states: NDArray, margins: NDArray) -> Standing:
        """A rule that is not in force on a flight is kept by an infinite margin."""
        size, outcomes = (len(states), len(self.rules)), states[:, s.OUTCOME]
        standing = Standing(np.full(size, np.inf), np.zeros(size), *np.zeros((2, len(states))))
        standing.margins[outcomes > Outcome.REACHED, GOAL_INDEX] = -np.inf
        for names, rows, part in self.world.rulebook.standings(states, margins, outcomes != Outcome.FLYING):
            for index, name in enumerate(names):
                if column := self._columns.get(name):
                    standing.margins[rows, column] = part.margins[:, index]
                    standing.distances[rows, column] = part.distances[:, index]
            standing.owed[rows] += part.owed
            standing.stages[rows] = np.e * standing.stages[rows] + part.stages
        return standing

    def roughness(self, states: NDArray, afters: NDArray) -> NDArray:
        """Each flight has to turn, to climb or sink, and to be low. Only doing more makes a difference."""
        prices = np.empty(len(states))
        _roughness(states, afters, prices)
        return prices

    def risk(self, states: NDArray) -> NDArray:
        return states[:, s.RISK]

    def is_quiet(self, planned: NDArray, states: NDArray) -> NDArray[np.bool_]:
        """A network that has practised in traffic is left to watch other aircraft that are no threat.

        Twice in each horizon all flights look ahead anyway. They do so together, and share one forecast.
        """
        if self.horizon == math.inf or self.world.rulebook.reads_traffic:
            return np.zeros(len(states), bool)
        period = self.horizon / 2 * self.world.dynamics.seconds
        is_recent = (
            planned[:, s.FORECAST_T] // period == (states[:, s.START_T] + states[:, s.ELAPSED]) // period
        )
        is_recent |= states[:, s.SEAT] == 0  # one who sees nobody has no forecast to grow old
        on_course = (planned[:, _OWN_COURSE] == states[:, _OWN_COURSE]).all(axis=1)
        runway_taken = (states[:, s.RUNWAY_GAP] > 0) & (states[:, s.RUNWAY_USED] > planned[:, s.RUNWAY_USED])
        wariness = states[:, s.ROOM] / s.USUAL_ROOM
        is_clear = (states[:, s.THREAT] * wariness < SMALL_THREAT) & (
            states[:, s.SEPARATION_SOON] > CLEAR * wariness
        )
        return is_recent & on_course & is_clear & ~runway_taken & ~self.world.rulebook.minds_others(states)

    def places(self, states: NDArray) -> NDArray:
        heading, turns = np.radians(states[:, s.HEADING]), 1 / np.radians(STRIDE_DEGREES)
        places = states[:, [s.X, s.Y, s.HEIGHT, s.SPEED]] / (
            STRIDE_KM,
            STRIDE_KM,
            STRIDE_HEIGHT_KM,
            STRIDE_SPEED,
        )
        return np.column_stack([places, turns * np.cos(heading), turns * np.sin(heading)])

    def disprove(self, state: NDArray, rule: int) -> Why | None:
        if rule == GOAL_INDEX or state[s.ELAPSED]:
            return None
        book = self.world.rulebook
        formula = book.in_force(state, with_traffic=True)[self.rules[rule].name]
        if state[s.START_T] < state[s.LATEST_START] and "t" in formula.signals:
            return None  # the ranges are those of a flight that begins now
        ranges, ends = signal_ranges(self.world, state, self.gusty), end_ranges(self.world, state)
        lengths = np.flatnonzero(may_hold(book.procedure(state).goal, ranges)) + 1
        # The longest flight alone shows most rules to be in reach, and far sooner.
        if not len(lengths) or any(
            ceiling(formula, ranges, some, ends) >= 0 for some in (lengths[-1:], lengths)
        ):
            return None
        # If it is lost even when all but the first sample may be anything, it is broken at the start.
        for low, high in ranges.values():
            low[1:], high[1:] = -np.inf, np.inf
        return Why.BROKEN_AT_START if ceiling(formula, ranges, lengths) < 0 else Why.OUT_OF_REACH

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {rule.name: column for column, rule in enumerate(self.rules) if column}


@compiled
def _roughness(states: NDArray, afters: NDArray, prices: NDArray) -> None:
    for row in range(len(states)):
        before, after = states[row], afters[row]
        turned = 180 - abs(180 - abs(after[s.HEADING] - before[s.HEADING]) % 360)
        lowness = max(1 - after[s.HEIGHT] / LOW_KM, 0.0) * (after[s.ELAPSED] - before[s.ELAPSED])
        prices[row] = (COSTS.degree + COSTS.low_degree * (after[s.HEIGHT] < LOW_KM)) * turned
        prices[row] += COSTS.height_km * abs(after[s.HEIGHT] - before[s.HEIGHT]) + COSTS.lowness * lowness
