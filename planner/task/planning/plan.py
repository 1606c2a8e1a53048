"""Plans, and playing a script of actions out to the end of the episode."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from planner.task.planning.course import GOAL_INDEX, Outlook, cushion_prices, penalties

POLICY = -1
"""In a script: whichever action the policy likes best."""
NO_SCRIPT = np.zeros(0, int)
_LEAST_FACTOR = 1e-38


class Plan(NamedTuple):
    """A way to the end of an episode, or to a horizon, in M moves."""

    states: NDArray
    """(M + 1, S)"""
    actions: NDArray
    """(M,)"""
    script: NDArray
    """(M,): the actions, with POLICY for those that the policy would have chosen."""
    prices: NDArray
    """(M,): minus the logarithm of each move's factor on the return."""
    rewards: NDArray
    discounts: NDArray
    """(M,) each, as the world gave them."""
    margins: NDArray
    """(R,): each rule's robustness at the end."""
    distances: NDArray
    """(R,): how far it ends from each rule's next obligation, as the root of about so many seconds."""
    penalty: float
    """The sum of the `penalties` of the rules that it breaks."""
    margin_price: float
    """The price of keeping rules by less than their cushions."""
    risk: float = 0.0
    """The part of its prices that is for danger, as it was when the plan was made."""
    price_beyond: float = 0.0
    """If it stops at a horizon, the price that the policy expects from there on, which is above 0. Else 0."""

    @property
    def broken(self) -> NDArray[np.bool_]:
        return self.margins < 0

    @property
    def price(self) -> float:
        return float(self.prices.sum()) + self.margin_price + self.price_beyond

    @property
    def is_cut_short(self) -> bool:
        """Whether it stops at a horizon, before the episode ends."""
        return self.price_beyond > 0

    @property
    def horizon(self) -> float:
        return len(self.actions) if self.is_cut_short else np.inf

    @property
    def overrides_policy(self) -> bool:
        """Whether any move is not the policy's."""
        return self.script.max(initial=POLICY) > POLICY

    def beats(self, other: Plan) -> bool:
        return (self.penalty, self.price) < (other.penalty, other.price)

    def after(self, moves: int) -> Plan:
        """The rest of the plan, once so many of its moves are made."""
        by_move = self.states, self.actions, self.script, self.prices, self.rewards, self.discounts
        return Plan._make([*(each[moves:] for each in by_move), *self[len(by_move) :]])


class Rollout(NamedTuple):
    """A request to play `script` from `start`. The policy takes over where it ends, or is illegal."""

    start: NDArray
    script: NDArray
    horizon: float = np.inf
    """The most moves to play."""


class Move(NamedTuple):
    """One move in each of the `rows` of a batch of scripts, with the fields of a `Plan`."""

    rows: NDArray
    states: NDArray
    actions: NDArray
    script: NDArray
    prices: NDArray
    rewards: NDArray
    discounts: NDArray


class RolloutBatch:
    """Plays `scripts` (batch, M) from `starts` (batch, S), all in step.

    A rollout is abandoned, and counts as missing its goal, if it has no legal action or its price has passed
    its own of `budgets` (batch,). It is cut short after its own of `horizons` (batch,) moves.
    """

    def __init__(
        self,
        outlook: Outlook,
        starts: NDArray,
        scripts: NDArray,
        horizons: NDArray,
        budgets: NDArray | float = np.inf,
    ) -> None:
        self._outlook, self._scripts, self._budgets = outlook, scripts, budgets
        self._horizons, self._cut = horizons, np.zeros(len(starts), bool)
        self.prices = np.zeros(len(starts))
        """(batch,): the price of the moves made so far."""
        self._ends, self._stuck = starts.copy(), np.zeros(len(starts), bool)

    def moves(self) -> Iterator[Move]:
        """Make one move in every rollout that is still going, until none is."""
        rows, states, number = np.arange(len(self._ends)), self._ends.copy(), 0
        while len(rows):
            logits, index = self._outlook.preferences(states), np.arange(len(rows))
            liked = logits.argmax(axis=1)
            over_budget = (self.prices > self._budgets)[rows]
            self._stuck[rows] = stuck = over_budget | (logits[index, liked] == -np.inf)
            if stuck.any():
                self._ends[rows[stuck]] = states[stuck]
                rows, states = rows[~stuck], states[~stuck]
                continue
            actions = liked
            if number < self._scripts.shape[1]:
                wanted = self._scripts[rows, number]
                actions = np.where((wanted == POLICY) | (logits[index, wanted] == -np.inf), liked, wanted)
            step = self._outlook.world.step(states, actions)
            states, rewards, discounts = self._outlook.smoothed(states, step)
            script = np.where(actions == liked, POLICY, actions)
            self.prices[rows] += (prices := prices_of(rewards, discounts))
            yield Move(rows, states, actions, script, prices, *step[1:])
            number += 1
            self._cut[rows] = cut = (discounts > 0) & (number >= self._horizons[rows])
            going = (discounts > 0) & ~cut
            if not going.all():
                self._ends[rows[~going]] = states[~going]
                rows, states = rows[going], states[going]

    @property
    def risks(self) -> NDArray:
        """(batch,): the `Course.risk` at the ends, once all the moves are made."""
        return self._outlook.course.risk(self._ends)

    def prices_beyond(self) -> NDArray:
        """(batch,): each `Plan.price_beyond`, once all the moves are made."""
        prices_beyond = np.zeros(len(self._cut))
        if self._cut.any():
            values = self._outlook.policy(self._ends[self._cut])[1]
            prices_beyond[self._cut] = np.maximum(-np.log(np.maximum(values, _LEAST_FACTOR)), _LEAST_FACTOR)
        return prices_beyond

    def ending(self) -> tuple[NDArray, NDArray]:
        """The margins and the distances (batch, R), once all the moves are made."""
        standing = self._outlook.course.stand(self._ends, np.zeros(len(self._ends)))
        margins = standing.margins.copy()
        margins[self._stuck, GOAL_INDEX] = -np.inf
        return margins, standing.distances


def roll_out(outlook: Outlook, requests: Sequence[Rollout]) -> list[Plan]:
    """The plan that each request leads to."""
    starts, rules = np.array([request.start for request in requests]), outlook.course.rules
    horizons = np.array([request.horizon for request in requests])
    rollout = RolloutBatch(outlook, starts, padded([request.script for request in requests]), horizons)
    moves = [Move(np.arange(len(starts)), starts, *[np.zeros(len(starts), int)] * 5), *rollout.moves()]
    # Each plan's moves are laid side by side, after a blank one that holds its start.
    ends = np.bincount(np.concatenate([move.rows for move in moves])).cumsum()
    firsts, states = np.append(0, ends[:-1]), np.empty((ends[-1], starts.shape[1]), starts.dtype)
    places = [firsts[move.rows] + number for number, move in enumerate(moves)]
    for move, place in zip(moves, places, strict=True):
        states[place] = move.states
    order = np.concatenate(places).argsort()
    by_move = [np.concatenate(column)[order] for column in list(zip(*moves, strict=True))[2:]]
    spans = list(map(slice, (firsts + 1).tolist(), ends.tolist()))
    margins, distances = rollout.ending()
    broken = ((margins < 0) @ penalties(rules)).tolist()
    risks = (rollout.risks - outlook.course.risk(starts)).tolist()
    totals = zip(
        margins,
        distances,
        broken,
        cushion_prices(rules, margins).sum(axis=1).tolist(),
        risks,
        rollout.prices_beyond().tolist(),
        strict=True,
    )
    return [
        Plan._make([states[moves.start - 1 : moves.stop].copy(), *(each[moves] for each in by_move), *total])
        for moves, total in zip(spans, totals, strict=True)
    ]


def padded(scripts: Sequence[NDArray]) -> NDArray:
    """The `scripts` as a table (batch, M), in which the policy goes on where a short one ends."""
    table = np.full((len(scripts), max(map(len, scripts))), POLICY)
    for row, script in zip(table, scripts, strict=True):
        row[: len(script)] = script
    return table


def prices_of(rewards: NDArray, discounts: NDArray) -> NDArray:
    """The price of each move. Its factor on the return is its discount, or its reward if it is the last."""
    return -np.log(np.maximum(np.add(rewards, discounts, dtype=float), _LEAST_FACTOR))
