"""Variations: branches off a plan, drawn by the policy's prior there, and played out by the policy."""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from planner.task.planning.course import Course, Outlook, chances, thinness
from planner.task.planning.plan import POLICY, Plan, Rollout, RolloutBatch, padded, roll_out

LONGEST_EDIT = 4
"""In moves, unless it hands them back to the policy."""
MOST_COMBINED = 5
NEAR_MISS = 1 / 3
"""The share of a rule's worth that is lost by missing it at all."""
LESS_RISK = 0.8
"""The share of a plan's risk that a safer one has at most."""


class Variation(NamedTuple):
    """A request for the best of `count` edits of `plan`, or of a few together, if that is any better."""

    plan: Plan
    seed: int
    count: int  # type: ignore[assignment]
    worths: NDArray
    """(R,): the price that it is worth paying for each rule. Missing one by less is worth a part of that."""
    lessens_risk: bool = False
    """Whether only a plan with less risk will do. The policy may have reasons that lie further off."""


class Edit(NamedTuple):
    """Hold `action` for `length` moves from `first` on, and then go on with the script from `resumed`."""

    first: int
    length: int
    action: int
    resumed: int

    def of(self, script: NDArray) -> NDArray:
        return np.concatenate([script[: self.first], [self.action] * self.length, script[self.resumed :]])


def vary(outlook: Outlook, requests: Sequence[Variation]) -> list[Plan | None]:
    nodes = [request.plan.states[: _moves_in_time(outlook.course, request)] for request in requests]
    logits = np.split(outlook.preferences(np.concatenate(nodes)), np.cumsum(list(map(len, nodes)))[:-1])
    edits = list(map(_draw_edits, requests, logits))
    tried = [(request.plan, edit) for request, own in zip(requests, edits, strict=True) for edit in own]
    starts = np.array([plan.states[edit.first] for plan, edit in tried])
    scripts = padded([edit.of(plan.script)[edit.first :] for plan, edit in tried])
    spent = np.concatenate([_spent(request.plan, own) for request, own in zip(requests, edits, strict=True)])
    # An edit is dropped once it costs more than the plan does, with all that the plan's misses are worth.
    ceilings = np.repeat([r.plan.price + r.plan.broken @ r.worths for r in requests], list(map(len, edits)))
    horizons = np.array([plan.horizon - edit.first for plan, edit in tried])
    rollout = RolloutBatch(outlook, starts, scripts, horizons, ceilings - spent)
    deque(rollout.moves(), maxlen=0)
    (margins, distances), end = rollout.ending(), 0
    prices = spent + rollout.prices + rollout.rests() + thinness(outlook.course.rules, margins)

    risks = rollout.risks
    finalists: list[tuple[int, Rollout]] = []
    for index, (request, own) in enumerate(zip(requests, edits, strict=True)):
        plan, rows, end = request.plan, slice(end, end + len(own)), end + len(own)
        gains = _gains(outlook.course, request, prices[rows], margins[rows], distances[rows])
        if request.lessens_risk:
            gains *= risks[rows] - outlook.course.risk(plan.states[:1]) < LESS_RISK * plan.risk
        better = [own[row] for row in np.argsort(-gains, kind="stable")[: (gains > 1e-6).sum()]]
        finalists += [
            (index, Rollout(plan.states[0], script, plan.horizon))
            for script in _combined(plan.script, better)
        ]

    best: list[Plan | None] = [None] * len(requests)
    most = np.zeros(len(requests))
    plans = roll_out(outlook, [rollout for _, rollout in finalists]) if finalists else []
    for (index, _), plan in zip(finalists, plans, strict=True):
        [gain] = _gains(outlook.course, requests[index], plan.price, plan.margins, plan.distances)
        is_safer = plan.risk < LESS_RISK * requests[index].plan.risk
        if gain > most[index] and (is_safer or not requests[index].lessens_risk):
            best[index], most[index] = plan, gain
    return best


def _spent(plan: Plan, edits: list[Edit]) -> NDArray:
    """The price of the moves before each edit."""
    return np.append(0, plan.prices.cumsum())[[edit.first for edit in edits]]


def _gains(
    course: Course, request: Variation, prices: ArrayLike, margins: NDArray, distances: NDArray
) -> NDArray:
    """(n,): by how much plans of these `prices` (n,), `margins` and `distances` (n, R) are better."""
    plan = request.plan
    prices, margins = np.append(plan.price, prices), np.vstack([plan.margins, margins])
    broken, distances = margins < 0, np.vstack([plan.distances, distances])
    with np.errstate(all="ignore"):  # a miss is measured by the plan's own, since rules differ in units
        shares = margins / plan.margins
        # An episode that ends before a window opens misses by infinity, yet may be nearer than another.
        shares = np.where(np.isnan(shares), np.square(distances / plan.distances), shares)
    shares = np.nan_to_num(shares, nan=1).clip(0, 2)
    losses = broken * np.where(plan.broken, NEAR_MISS + (1 - NEAR_MISS) * shares, 2)
    breaches = np.where(broken[:, 0], 0, broken.sum(axis=1))
    costs = prices - course.breach_price * breaches + losses @ request.worths
    return costs[0] - costs[1:]


def _combined(script: NDArray, edits: list[Edit]) -> Iterator[NDArray]:
    """The script with the first of `edits`, and then with more and more of those that do not overlap."""
    taken: list[Edit] = []
    for edit in edits:
        if all(edit.first >= other.resumed or other.first >= edit.resumed for other in taken):
            taken.append(edit)
            edited = script
            for each in sorted(taken, reverse=True):
                edited = each.of(edited)
            yield edited
            if len(taken) == MOST_COMBINED:
                return


def _moves_in_time(course: Course, request: Variation) -> int:
    """The number of first moves at which a branch may still help: up to the worst of the danger, if any."""
    plan = request.plan
    return int(np.diff(course.risk(plan.states)).argmax()) + 1 if request.lessens_risk else len(plan.actions)


def _draw_edits(request: Variation, logits: NDArray) -> list[Edit]:
    """New actions at the moves that have `logits`; and about those that depart, fewer, more or other ones."""
    script, rng, moves = request.plan.script, np.random.default_rng(request.seed), np.arange(len(logits))
    departing = moves[script[moves] != POLICY]
    reworked = min(request.count * 2 // 3, 6 * len(departing)) // (1 + request.lessens_risk)
    # Against a risk, only the next move must be decided now. Later ones will have a better forecast.
    fresh = request.count - reworked
    firsts = (
        (rng.geometric(0.5, fresh) - 1) % len(moves) if request.lessens_risk else rng.choice(moves, fresh)
    )
    firsts = np.append(rng.choice(departing, reworked), firsts)
    lengths = np.minimum(rng.geometric(0.5, request.count), LONGEST_EDIT)

    # Evenly spaced draws try each likely action, which independent ones would not.
    others = np.where(np.arange(logits.shape[1]) == logits.argmax(axis=1, keepdims=True), -np.inf, logits)
    odds = chances(others).cumsum(axis=1)[firsts]
    marks = (rng.permutation(request.count) + rng.random()) / request.count
    actions = (odds < marks[:, np.newaxis] * odds[:, -1:]).sum(axis=1)

    kinds = np.append(rng.integers(5, size=reworked), np.full(fresh, -1))
    erased, moved = (kinds == 0) | (kinds == 1), kinds == 2
    actions[erased], actions[moved] = POLICY, script[firsts[moved]]
    lengths[kinds == 1] = rng.integers(2, len(script) + 2, size=(kinds == 1).sum())
    firsts = (firsts + (kinds >= 2) * rng.integers(-1, 2, size=request.count)).clip(moves[0], moves[-1])
    resumed = firsts + lengths + rng.choice([-1, 0, 0, 0, 1], request.count)
    return list(map(Edit, *(column.tolist() for column in (firsts, lengths, actions, resumed))))
