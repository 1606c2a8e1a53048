"""A user's own class with its rules, as the `World` and the `Course` that a search needs."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from copy import copy
from enum import IntEnum
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from planner import stl
from planner.errors import InputError
from planner.search import Episode, Evaluate, Step
from planner.stl.core import Op
from planner.stl.formula import Formula
from planner.stl.guide import Condition, Guide, Standing
from planner.stl.program import NotANumberError
from planner.stl.shortfall import Shortfall
from planner.task.mechanics import Mechanics, Survey, typical
from planner.task.planning import GOAL, Plan, Rule, Why
from planner.task.planning.course import penalties
from planner.task.planning.plan import prices_of

BROKEN_RULE = 1e-3
"""The factor on the return for each broken rule."""
HASTE = 0.05
"""The share of the return that is lost by taking `max_moves` to a goal, or by the cost of random play."""
FAVOUR = 4.0
"""The logit of the action that a task's own policy takes. The others have 0."""
_TRUE, _FALSE = (Formula(Op.NUMBER, number=number) for number in (math.inf, -math.inf))
_EXACT_BITS = 53  # of a whole number in a float


class Outcome(IntEnum):
    PLAYING = 0
    REACHED = 1
    """The goal; or, where there is none, the last move."""
    TIMEOUT = 2
    ERROR = 3
    """The state, a signal or the cost is NaN."""


class OwnWorld:
    """Moves the user's states, follows the rules on them, and gives each episode its return.

    A state here is one row of floats: the user's own state, its signals, the last control, the cost so far,
    the number of moves, the `Outcome`, and the rules' monitors.

    The return is 0 if the goal is missed. Otherwise it grows from 0.5 to 1 as the least margin nears the
    wanted one. It is then lowered for each broken rule, and for the cost or the time.
    """

    breach_price, horizon = -math.log(BROKEN_RULE), math.inf

    def __init__(self, problem: Any, rules: Mapping[str, Formula], margin: float = 0.0) -> None:
        self.problem, self.mechanics = problem, Mechanics(problem)
        self.survey, self.margin = Survey(self.mechanics), margin
        self.rules, self.max_moves = (GOAL, *map(Rule, rules)), self.mechanics.max_moves
        self.fair_margin = float(np.median(list(self.survey.rates.values()))) / 4
        """A margin that is worth having: a quarter of what one move changes in a typical signal."""
        signals, text, dt = self.mechanics.signals, self.mechanics.goal, self.mechanics.dt
        self.wanted_margin = margin if text or self.mechanics.has_cost else math.inf
        """The user's `margin`, or the widest that there is if there is no cost or time to lower instead."""
        self._propose: Callable[[NDArray], NDArray] | None = None
        """Gives the policy's controls for states, once `led_by` has set it."""

        # A float cannot hold every whole number of 64 bits, so their lowest bits get columns of their own.
        self._size, dtype = len(self.survey.strides), self.survey.dtype
        self._is_wide = dtype.kind in "iu" and 8 * dtype.itemsize > _EXACT_BITS
        self._low_bits = slice(self._size, self._size * (1 + self._is_wide))
        self._signals = slice(self._low_bits.stop, self._low_bits.stop + len(signals))
        self._controls = slice(self._signals.stop, self._signals.stop + self.mechanics.space.axes)
        self._cost, self._moves, self._outcome, monitors = range(self._controls.stop, self._controls.stop + 4)

        goal = None if text is None else [*stl.parse_rules(text, "the goal", signals).rules.values()][-1]
        self._at_goal = goal and Condition(goal, signals)
        followed = {GOAL.name: Formula(Op.EVENTUALLY, (goal,)) if goal else _TRUE}
        followed |= {f"rule {name!r}": rule for name, rule in rules.items()}
        rates = {name: rate / dt for name, rate in self.survey.rates.items()}
        try:
            self._guide = Guide(followed, rates, dt, monitors, longest_exact=math.inf)
        except InputError:  # the windows are too long to remember their margins, but verdicts need less
            self._guide = Guide(followed, rates, dt, monitors)
        ends_at_goal = goal and Formula(Op.AND, (goal, Formula(Op.NEXT, (_FALSE,))))
        self._formulas = [Formula(Op.EVENTUALLY, (ends_at_goal,)) if ends_at_goal else _TRUE, *rules.values()]

    def begin(self, starts: NDArray, moves_made: ArrayLike = 0) -> NDArray:
        """The first states for the user's `starts` (N, S)."""
        blank = np.concatenate([np.zeros(self._outcome + 1), self._guide.initial])
        states = np.tile(blank, (len(starts), 1))
        states[:, self._moves], states[:, self._controls] = moves_made, self.mechanics.space.idle
        self._arrive(states, starts)
        return states

    def own(self, states: NDArray) -> NDArray:
        """The user's part of `states`."""
        own = states[:, : self._size].astype(self.survey.dtype)
        return own + states[:, self._low_bits].astype(own.dtype) if self._is_wide else own

    def samples(self, states: NDArray) -> NDArray:
        """(batch, signals): the signals of each state."""
        return states[:, self._signals]

    def signals(self, states: NDArray) -> dict[str, NDArray]:
        return dict(zip(self.mechanics.signals, self.samples(states).T, strict=True))

    def controls(self, states: NDArray) -> NDArray:
        """(batch, D): the control that led to each state."""
        return states[:, self._controls]

    def spent(self, states: NDArray) -> NDArray:
        """(batch,): the cost so far."""
        return states[:, self._cost]

    def moves(self, states: NDArray) -> NDArray:
        return states[:, self._moves]

    def outcomes(self, states: NDArray) -> NDArray:
        return states[:, self._outcome].astype(int)

    def factors(self, states: NDArray) -> NDArray:
        """(M,): the factor on the return for each move of an episode with `states` (M + 1, S)."""
        factors = self.discounts(states[:-1], states[1:])
        factors[-1:] *= self._worth(states[-1:])
        return factors

    def return_of(self, played: Episode) -> float:
        factors = self.factors(played.states) if len(played.actions) else self._worth(played.states)
        return float(factors.prod())

    def own_opinion(self, states: NDArray) -> tuple[NDArray, NDArray]:
        """An evaluator that needs no network. It favours what the task's `policy` does, if it has one.

        Like any evaluator of vector actions, it gives controls (batch, D) in place of logits.
        """
        space, values = self.mechanics.space, np.zeros(len(states))
        if space.is_vector:
            return self.mechanics.policy(self.own(states)), values
        logits = np.zeros((len(states), len(space.menu)), np.float32)
        if self.mechanics.has_policy:
            logits[self.mechanics.policy(self.own(states)) == space.menu.T] = FAVOUR
        return logits, values

    def led_by(self, evaluate: Evaluate) -> tuple[Self, Evaluate]:
        """The world and evaluator for a search. A vector menu's first choice is what `evaluate` proposes."""
        if not self.mechanics.space.is_vector:
            return self, evaluate
        world, favour = copy(self), np.zeros(len(self.mechanics.space.menu), np.float32)
        favour[0] = FAVOUR
        world._propose = lambda states: evaluate(states)[0]
        return world, lambda states: (np.tile(favour, (len(states), 1)), evaluate(states)[1])

    def legal(self, states: NDArray) -> NDArray | None:
        """No action is legal once an episode has ended, as it has at a start that is at its goal."""
        legal = self.mechanics.legal(self.own(states)) if self.mechanics.has_legal else None
        playing = states[:, [self._outcome]] == Outcome.PLAYING
        if playing.all():
            return legal
        return playing & (np.ones(len(self.mechanics.space.menu), bool) if legal is None else legal)

    def step(self, states: NDArray, actions: NDArray, noise: NDArray | None = None) -> Step:
        """`actions` are choices (batch,) from the menu, or controls (batch, D). No `noise` means zeros."""
        controls = actions
        if actions.ndim == 1:
            controls = self.mechanics.space.chosen(actions, self.controls(states))
            if self._propose and not actions.all():
                controls[actions == 0] = self._propose(states[actions == 0])
        after, own = states.copy(), self.own(states)
        after[:, self._moves] += 1
        after[:, self._controls] = controls
        after[:, self._cost] += self.mechanics.costs(own, controls)
        self._arrive(after, self.mechanics.step(own, controls, noise))
        discounts, goes_on = self.discounts(states, after), after[:, self._outcome] == Outcome.PLAYING
        return Step(after, discounts * self._worth(after), discounts * goes_on)

    def discounts(self, states: NDArray, afters: NDArray) -> NDArray:
        """(batch,): the factor on the return for the cost or the time of each move."""
        if not self.mechanics.has_cost:
            return np.full(len(states), (1 - HASTE) ** (bool(self._at_goal) / self.max_moves))
        # No discount may be above 1, so each move pays only what it costs beyond the least. To keep the
        # order of the sums, an episode that ends early pays for the moves that it leaves out.
        paid_for = 1 + (afters[:, self._outcome] == Outcome.REACHED) * (self.max_moves - self.moves(afters))
        extra = self.spent(afters) - self.spent(states) - paid_for * self.survey.least_cost
        return (1 - HASTE) ** (np.fmax(extra, 0) / (self.survey.usual_cost * self.max_moves))

    def follow(self, start: NDArray, script: NDArray) -> Plan:
        """Play the controls (M, D) from `start` (S,). If they end too soon, the goal is missed."""
        steps, states = [Step(start[np.newaxis], np.zeros(0), np.zeros(0))], start[np.newaxis]
        for controls in script[:, np.newaxis]:
            if (legal := self.legal(states)) is not None:
                if not legal.any():
                    break
                controls = self.mechanics.nearest_legal(self.own(states), controls)[0]
            steps.append(self.step(states, controls))
            states = steps[-1].states
        states, rewards, discounts = map(np.concatenate, zip(*steps, strict=True))
        [margins], [distances], *_ = self.stand(states[-1:], np.zeros(1))
        margins[0] = np.inf if states[-1, self._outcome] == Outcome.REACHED else -np.inf
        space, controls = self.mechanics.space, self.controls(states[1:])
        actions = (controls[:, 0] - space.low[0]).astype(int)
        if space.is_vector:  # the menu's first choice is the policy's, and the second stands for any other
            proposed = self._propose(states[:-1]) if self._propose and len(controls) else space.idle
            actions = (controls != proposed).any(axis=1).astype(int)
        penalty, prices = float((margins < 0) @ penalties(self.rules)), prices_of(rewards, discounts)
        return Plan(states, actions, actions, prices, rewards, discounts, margins, distances, penalty, 0.0)

    def stand(self, states: NDArray, margins: NDArray) -> Standing:
        outcomes = states[:, self._outcome]
        standing = self._guide.stand(states, states[:, self._signals], margins, outcomes != Outcome.PLAYING)
        standing.margins[:, 0] = np.where(outcomes >= Outcome.TIMEOUT, -np.inf, np.inf)
        return standing

    def roughness(self, states: NDArray, afters: NDArray) -> NDArray:
        return np.zeros(len(states))

    def risk(self, states: NDArray) -> NDArray:
        return np.zeros(len(states))

    def places(self, states: NDArray) -> NDArray:
        places = states[:, : self._size] / self.survey.strides
        return np.hstack([places, states[:, self._low_bits]]) if self._is_wide else places

    def margins(self, states: NDArray) -> NDArray:
        """(batch, R): the most that each rule's robustness can still be."""
        return self.stand(states, np.zeros(len(states))).margins

    def keys(self, states: NDArray) -> NDArray:
        """(batch,): a hash that is equal where all that bears on the future is.

        A monitor remembers only margins and the clock, so their signs settle every verdict.
        """
        monitors = states[:, self._outcome + 1 :]
        parts = [self.places(states).round(6), self.moves(states), monitors >= 0, monitors >= self.margin]
        words = (np.column_stack(parts) + 0.0).view(np.uint32)  # the sum makes -0 equal to 0
        return (words * _hash_factors(words.shape[1])).sum(axis=1)

    def first_horizon(self, start: NDArray) -> float:
        return math.inf

    def is_quiet(self, planned: NDArray, states: NDArray) -> NDArray[np.bool_]:
        return np.zeros(len(states), bool)

    def disprove(self, state: NDArray, rule: int) -> Why | None:
        """Nothing is known of how fast a user's signals can change, so only the start proves anything."""
        lost = self.margins(state[np.newaxis])[0, rule] < 0
        return Why.BROKEN_AT_START if lost and not state[self._moves] else None

    @cached_property
    def shortfall(self) -> Shortfall:
        """The shortfall from the `rules`. The goal counts as kept by a trace whose last sample is at it."""
        return Shortfall(self._formulas, self.mechanics.signals, self.mechanics.dt)

    @cached_property
    def scales(self) -> NDArray:
        """(C,): a unit for each of the shortfall's conditions: how near it comes to 0 in random play.

        Only the nearest sixth of that play counts, since the rest may be far from where the rules matter.
        """
        sizes = np.abs(self.shortfall.conditions(self.survey.samples)).T
        return np.array([typical(each, 1 / 6) for each in sizes])

    def robustness(self, samples: NDArray) -> NDArray:
        """(R,): the robustness of each rule on a whole trace of `samples` (T, signals)."""
        signals = dict(zip(self.mechanics.signals, samples.T, strict=True))
        try:
            return np.array([rule.robustness(signals, self.mechanics.dt)[0] for rule in self._formulas])
        except NotANumberError:
            return np.full(len(self._formulas), -np.inf)

    def at_goal(self, own: NDArray) -> NDArray:
        """(batch,): whether an episode ends at its goal in these states of the user's."""
        return self._holds_goal(self.mechanics.samples(own)) if self._at_goal else np.zeros(len(own), bool)

    def _holds_goal(self, samples: NDArray) -> NDArray:
        assert self._at_goal
        count = len(samples)
        return self._at_goal.first_sample(samples[:, np.newaxis], np.ones(count, int), np.arange(count)) == 0

    def _worth(self, states: NDArray) -> NDArray:
        """(batch,): the reward for arriving in each state, before any discount."""
        rewards, reached = np.zeros(len(states)), states[:, self._outcome] == Outcome.REACHED
        if reached.any():
            margins = self.margins(states[reached])
            least, broken = margins.min(axis=1), (margins < 0).sum(axis=1)
            size, wanted = (1 - 1 / (1 + abs(m) / self.fair_margin) for m in (least, self.wanted_margin))
            nearness = np.where(broken, 1 - size, np.minimum(size / wanted, 1) if wanted else 1)
            rewards[reached] = BROKEN_RULE**broken * (1 + nearness) / 2
        return rewards

    def _arrive(self, states: NDArray, own: NDArray) -> None:
        """Put the user's states `own` into `states`, and show their signals to the goal and the rules."""
        states[:, self._signals] = samples = self.mechanics.samples(own)
        states[:, : self._size] = own
        if self._is_wide and own.dtype.kind in "iu":
            low_bits = own % 2 ** (64 - _EXACT_BITS) * (np.abs(states[:, : self._size]) >= 2**_EXACT_BITS)
            states[:, : self._size], states[:, self._low_bits] = own - low_bits, low_bits
        self._guide.extend(states, samples[:, np.newaxis], np.ones(len(own), int), np.arange(len(own)))
        outcomes = states[:, self._outcome]
        is_late = states[:, self._moves] >= self.max_moves
        outcomes[is_late] = Outcome.TIMEOUT if self._at_goal else Outcome.REACHED
        if self._at_goal:
            outcomes[self._holds_goal(samples)] = Outcome.REACHED
        is_finite = np.isfinite(own).all(axis=1) & np.isfinite(self.spent(states))
        outcomes[~is_finite | np.isnan(samples).any(axis=1)] = Outcome.ERROR


@cache
def _hash_factors(count: int) -> NDArray:
    return np.random.default_rng(0).integers(2**64, size=count, dtype=np.uint64)
