"""Variations: a local search that edits a plan's script in a few moves, and lets the policy fly on."""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from planner.task.planning.course import Course, Outlook, breaches, chances, cushion_prices
from planner.task.planning.plan import POLICY, Plan, Rollout, RolloutBatch, padded, roll_out

LONGEST_EDIT = 4
"""The most moves for which an edit holds a new action."""
MOST_COMBINED = 5
"""The most edits that are tried together."""
MOST_REWORKED, REWORKS_AN_OVERRIDE = 2 / 3, 6
"""At most this share of a round's edits rework the plan's overrides, and at most so many for each of them."""
LEAST_LOSS, MOST_LOSS = 1 / 3, 2
"""The shares of a rule's worth that the narrowest miss loses, and that breaking a kept rule loses."""
LESS_RISK = 0.8
"""The share of a plan's risk that a safer one has at most."""
ROUNDING = 1e-6
"""A smaller gain comes only from adding the same prices in another order."""


class Variation(NamedTuple):
    """A request for the best of some edits of `plan`, alone or a few together, if that is any better."""

    plan: Plan
    seed: int
    edits: int
    """How many to try."""
    worths: NDArray
    """(R,): the price that it is worth paying to keep each rule. Coming nearer is worth a part of that."""
    lessens_risk: bool = False
    """Whether only a plan with less risk will do. One that is merely cheaper up to the horizon may undo what
    the policy does for later."""


class Edit(NamedTuple):
    """Hold `action` for `length` moves from `first` on, and then go on with the old script from `resumed`.

    So an edit may also put the rest of the script off by a move, or bring it forward.
    """

    first: int
    length: int
    action: int
    resumed: int

    def of(self, script: NDArray) -> NDArray:
        return np.concatenate([script[: self.first], [self.action] * self.length, script[self.resumed :]])


class _Kind(IntEnum):
    """What an edit does. All but the first rework a move in which the plan overrides the policy."""

    FRESH = -1
    """Try a new action at any move."""
    ERASE = 0
    """Hand a few moves back to the policy."""
    ERASE_MANY = 1
    SHIFT = 2
    """Take the same action a move earlier or later, or hold it for another time."""
    REPLACE = 3
    """Try a new action there. It is drawn twice as often as each of the others."""


def vary(outlook: Outlook, requests: Sequence[Variation]) -> list[Plan | None]:
    """The plan that each request finds, if any.

    First each edit is tried alone, from the move at which it branches off. Then the best are combined,
    and those few scripts are rolled out from the start, which makes whole plans of them.
    """
    course = outlook.course
    finalists = [
        (index, Rollout(request.plan.states[0], script, request.plan.horizon))
        for index, (request, edits) in enumerate(zip(requests, _good_edits(outlook, requests), strict=True))
        for script in _combined(request.plan.script, edits)
    ]
    plans = roll_out(outlook, [rollout for _, rollout in finalists]) if finalists else []

    best: list[Plan | None] = [None] * len(requests)
    best_gains = np.zeros(len(requests))
    for (index, _), plan in zip(finalists, plans, strict=True):
        request = requests[index]
        [gain] = _gains(course, request, plan.price, plan.margins, plan.distances)
        is_safer = plan.risk < LESS_RISK * request.plan.risk
        if gain > best_gains[index] and (is_safer or not request.lessens_risk):
            best[index], best_gains[index] = plan, gain
    return best


def _good_edits(outlook: Outlook, requests: Sequence[Variation]) -> Iterator[list[Edit]]:
    """Draw edits and try each alone. For each request, yield those that gain, from the best to the worst."""
    course = outlook.course
    forks = [request.plan.states[: _moves_in_time(course, request)] for request in requests]
    logits = np.split(outlook.preferences(np.concatenate(forks)), np.cumsum(list(map(len, forks)))[:-1])
    edits = list(map(_draw_edits, requests, logits))
    tried = [(request.plan, edit) for request, own in zip(requests, edits, strict=True) for edit in own]

    starts = np.array([plan.states[edit.first] for plan, edit in tried])
    scripts = padded([edit.of(plan.script)[edit.first :] for plan, edit in tried])
    horizons = np.array([plan.horizon - edit.first for plan, edit in tried])
    spent = np.concatenate([_spent(request.plan, own) for request, own in zip(requests, edits, strict=True)])
    # An edit is dropped once it costs more than the plan does, with all that the plan's misses are worth.
    ceilings = np.repeat([r.plan.price + r.plan.broken @ r.worths for r in requests], list(map(len, edits)))
    batch = RolloutBatch(outlook, starts, scripts, horizons, budgets=ceilings - spent)
    for _ in batch.moves():
        pass  # only the ends matter here

    margins, distances = batch.ending()
    prices = spent + batch.prices + batch.prices_beyond() + cushion_prices(course.rules, margins).sum(axis=1)
    risks, end = batch.risks, 0
    for request, own in zip(requests, edits, strict=True):
        plan, rows, end = request.plan, slice(end, end + len(own)), end + len(own)
        gains = _gains(course, request, prices[rows], margins[rows], distances[rows])
        if request.lessens_risk:
            gains *= risks[rows] - course.risk(plan.states[:1]) < LESS_RISK * plan.risk
        yield [own[row] for row in np.argsort(-gains, kind="stable")[: (gains > ROUNDING).sum()]]


def _moves_in_time(course: Course, request: Variation) -> int:
    """The number of first moves at which an edit may still help: up to the worst of the danger, if any."""
    plan = request.plan
    return int(np.diff(course.risk(plan.states)).argmax()) + 1 if request.lessens_risk else len(plan.actions)


def _spent(plan: Plan, edits: list[Edit]) -> NDArray:
    """(edits,): the price of the plan's moves before each edit."""
    return np.append(0, plan.prices.cumsum())[[edit.first for edit in edits]]


def _gains(
    course: Course, request: Variation, prices: ArrayLike, margins: NDArray, distances: NDArray
) -> NDArray:
    """(n,): by how much n plans beat the request's, by their `prices` (n,), `margins` and `distances` (n, R).

    The world charges the same for every broken rule, which cannot lead a search toward keeping one. So that
    charge is replaced by a loss of the rule's worth, which is smaller the more narrowly the rule is missed.
    """
    plan = request.plan  # it goes first in each array
    prices, margins = np.append(plan.price, prices), np.vstack([plan.margins, margins])
    broken, distances = margins < 0, np.vstack([plan.distances, distances])
    with np.errstate(all="ignore"):
        # Each miss is measured as a share of the plan's own, since rules differ in units.
        shares = margins / plan.margins
        # An episode that ends before a rule's time window opens misses by infinity, which gives NaN. It may
        # still end fewer seconds from the obligation, and a distance is the root of those.
        shares = np.where(np.isnan(shares), np.square(distances / plan.distances), shares)
    shares = np.nan_to_num(shares, nan=1).clip(0, MOST_LOSS)
    losses = broken * np.where(plan.broken, LEAST_LOSS + (1 - LEAST_LOSS) * shares, MOST_LOSS)
    costs = prices - course.breach_price * breaches(broken) + losses @ request.worths
    return costs[0] - costs[1:]


def _combined(script: NDArray, edits: list[Edit]) -> Iterator[NDArray]:
    """The script with the first of `edits`, and then with more and more of those that do not overlap."""
    taken: list[Edit] = []
    for edit in edits:
        if all(edit.first >= other.resumed or other.first >= edit.resumed for other in taken):
            taken.append(edit)
            edited = script
            for each in sorted(taken, reverse=True):  # the last first, so that it moves none of the others
                edited = each.of(edited)
            yield edited
            if len(taken) == MOST_COMBINED:
                return


def _draw_edits(request: Variation, logits: NDArray) -> list[Edit]:
    """Random edits that begin in the plan's first M moves, at which the policy has these `logits` (M, A)."""
    script, count, moves = request.plan.script, request.edits, np.arange(len(logits))
    rng, overrides = np.random.default_rng(request.seed), moves[script[moves] != POLICY]
    reworked = min(int(count * MOST_REWORKED), REWORKS_AN_OVERRIDE * len(overrides))
    if request.lessens_risk:
        # A new danger calls for new moves, and mostly early ones: later ones will have a better forecast.
        reworked //= 2
        fresh = (rng.geometric(0.5, count - reworked) - 1) % len(moves)
    else:
        fresh = rng.choice(moves, count - reworked)
    firsts = np.append(rng.choice(overrides, reworked), fresh)
    lengths = np.minimum(rng.geometric(0.5, count), LONGEST_EDIT)
    actions = _draw_actions(logits, firsts, rng)

    reworks = np.minimum(rng.integers(_Kind.REPLACE + 2, size=reworked), _Kind.REPLACE)
    kinds = np.append(reworks, np.full(len(fresh), _Kind.FRESH))
    erases_many, shifts = kinds == _Kind.ERASE_MANY, kinds == _Kind.SHIFT
    actions[erases_many | (kinds == _Kind.ERASE)], actions[shifts] = POLICY, script[firsts[shifts]]
    lengths[erases_many] = rng.integers(2, len(script) + 2, size=erases_many.sum())
    nudges = (shifts | (kinds == _Kind.REPLACE)) * rng.integers(-1, 2, size=count)
    firsts = (firsts + nudges).clip(moves[0], moves[-1])
    resumed = firsts + lengths + rng.choice([-1, 0, 0, 0, 1], count)
    return list(map(Edit, *(column.tolist() for column in (firsts, lengths, actions, resumed))))


def _draw_actions(logits: NDArray, moves: NDArray, rng: np.random.Generator) -> NDArray:
    """An action for each of `moves`, by the policy's `logits` (M, A) there. It is never the favourite."""
    others = np.where(np.arange(logits.shape[1]) == logits.argmax(axis=1, keepdims=True), -np.inf, logits)
    cumulative = chances(others).cumsum(axis=1)[moves]
    # Evenly spaced draws try each likely action, which independent ones would not.
    draws = (rng.permutation(len(moves)) + rng.random()) / len(moves)
    return (cumulative < draws[:, np.newaxis] * cumulative[:, -1:]).sum(axis=1)
