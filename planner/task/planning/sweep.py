"""A sweep: a frontier of states that advances move by move to the end of the episode.

At each move every state of the frontier tries a few actions, and `frontier.sift` chooses which of the
results go on. Many sweeps advance together, yet each depends on its own request alone.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from planner.task.planning import frontier
from planner.task.planning.course import Outlook
from planner.task.planning.plan import POLICY, Plan, Rollout, prices_of, roll_out

BRANCHES = 6
MOST_STATES = 2**12
"""In one step of the world, unless one sweep alone needs more. Larger batches outgrow the cache."""


class FrontierSweep(NamedTuple):
    """A request for the best plan from `start` that costs less than `bound`."""

    start: NDArray
    seed: int
    width: int
    """How many states the frontier holds."""
    margin: float | NDArray
    """A rule that is not kept by this much counts as broken. It is one number, or (R,)."""
    penalties: NDArray
    """(R,): what breaking each rule costs."""
    pulls: NDArray
    """(R,): how strongly lines are steered toward each rule's next obligation. 0 leaves it to chance."""
    bound: tuple[float, float]
    """The penalty and the price to beat. The price counts only between plans of the same penalty."""
    hold: int = 1
    """The moves for which each action is held. Where one move changes little, more tell actions apart."""
    horizon: float = np.inf
    """The most moves that the plan may have."""
    branches: int = BRANCHES
    """The actions that each state of a full frontier tries."""


def sweep(outlook: Outlook, requests: Sequence[FrontierSweep]) -> list[Plan | None]:
    """The plan that each request finds, if any."""
    if not requests:
        return []
    # Requests go together while they fit into one step, and hold their actions equally long.
    batches = np.cumsum([request.width * request.branches for request in requests]) // MOST_STATES
    batches = batches + (batches[-1] + 1) * np.array([request.hold for request in requests])
    found: dict[int, Rollout] = {}
    for batch in np.unique(batches):
        indices = np.flatnonzero(batches == batch).tolist()
        for index, script in zip(indices, _scripts(outlook, [requests[i] for i in indices]), strict=True):
            if len(script):
                found[index] = Rollout(requests[index].start, script)
    plans = dict(zip(found, roll_out(outlook, list(found.values())), strict=True)) if found else {}
    return [plans.get(index) for index in range(len(requests))]


def _scripts(outlook: Outlook, requests: Sequence[FrontierSweep]) -> list[NDArray]:
    """The best script that each sweep finds, or an empty one. All `requests` must have the same `hold`.

    The states of all frontiers lie in one batch, and `owners` says whose each is.
    """
    even = (each._replace(margin=np.full(len(each.penalties), each.margin, float)) for each in requests)
    states, seeds, widths, floors, penalties, pulls, bounds, (hold, *_), horizons, branches = map(
        np.array, zip(*even, strict=True)
    )
    seeds, margins, bounds = (
        seeds.astype(np.uint64),
        floors[:, 1:].min(1, initial=np.inf),
        bounds.astype(float),
    )
    margins[~np.isfinite(margins)] = 0
    owners, prices, actions = np.arange(len(states)), np.zeros(len(states)), np.full(len(states), POLICY)
    history: list[tuple[NDArray, NDArray]] = []
    ends: dict[int, tuple[int, int, int]] = {}  # of each owner's best so far: the move, parent and action
    while len(states):
        if len(history) % hold == 0:
            logits = outlook.preferences(states)
            parents, actions = frontier.branch(logits, actions, owners, widths * branches, seeds)
        else:
            parents, legal = np.arange(len(states)), outlook.world.legal(states)
            parents = parents if legal is None else parents[legal[parents, actions]]
            actions = actions[parents]
        if not len(parents):
            break
        step, owners = outlook.step(states.take(parents, axis=0), actions), owners[parents]
        prices = prices[parents] + prices_of(step.rewards, step.discounts)
        standing = outlook.course.stand(step.states, margins[owners])
        judged = frontier.judge(
            standing, owners, prices, step.discounts == 0, floors, penalties, pulls, bounds
        )
        for owner in np.flatnonzero(judged.winners >= 0).tolist():
            ends[owner] = len(history), parents[judged.winners[owner]], actions[judged.winners[owner]]
        kept = judged.rows
        if (len(history) + 1) % hold == 0:
            places = outlook.course.places(step.states)
            kept = frontier.sift(
                judged, owners, prices, places if hold == 1 else places / hold, widths, seeds
            )
        if len(history) + 1 >= horizons.min():
            kept = kept[len(history) + 1 < horizons[owners[kept]]]
        states, owners, prices, actions = step.states[kept], owners[kept], prices[kept], actions[kept]
        history.append((parents[kept], actions))
    return [
        _trace_back(history, *ends[owner]) if owner in ends else np.zeros(0, int)
        for owner in range(len(requests))
    ]


def _trace_back(history: list[tuple[NDArray, NDArray]], move: int, parent: int, action: int) -> NDArray:
    """The actions that led to the state `parent` of the frontier before `move`, and then `action`."""
    script = [action]
    for parents, actions in reversed(history[:move]):
        script.append(actions[parent])
        parent = parents[parent]
    return np.array(script[::-1])
