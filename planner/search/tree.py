"""A batch of search trees in flat arrays, and the compiled loops that walk them.

Simulation `n` makes node `n` of every tree, so new states and logits are stored as whole blocks.
A node lists only the children that it has. All untried actions share one value, so only the
likeliest of them can win a selection, and a visit costs the children rather than the actions.
"""

from __future__ import annotations

import numpy as np
from numba import njit
from numpy.typing import NDArray

from planner.search.settings import SearchSettings
from planner.search.world import Evaluate, World

ROOT = 0
NONE = -1
UNRANKED = -2

NODE = np.dtype(
    [
        ("parent", np.int32),
        ("first_child", np.int32),
        ("next_sibling", np.int32),
        ("action", np.int32),  # the one that leads here
        ("untried", np.int32),  # the likeliest action that has no child yet
        ("untried_prior", np.float32),
        ("visits", np.int32),
        ("prior", np.float32),
        ("reward", np.float32),
        ("discount", np.float32),
        ("value", np.float32),  # the return expected from here
        ("q", np.float32),  # reward + discount * value
    ]
)


class Trees:
    """One tree for each root state (batch, S), with room for `simulations` more nodes."""

    def __init__(self, world: World, evaluate: Evaluate, roots: NDArray, settings: SearchSettings):
        self._world, self._evaluate, self._rule = world, evaluate, (settings.cpuct, settings.raw_q)
        simulations = settings.simulations
        logits, self.root_values, bonuses, _ = self._assess(roots)
        self.root_logits = logits.astype(np.float64)
        """(batch, A); -inf for an illegal action."""
        self.size = 1
        self._rows = np.arange(len(roots))
        self._states = np.empty((simulations + 1, *roots.shape), roots.dtype)
        self._states[ROOT] = roots
        # Logits at first. Most nodes stay leaves, so the softmax waits until a node is searched below.
        self._priors = np.empty((simulations + 1, *logits.shape), np.float32)
        self._priors[ROOT] = logits
        self._bonuses = None if bonuses is None else np.empty_like(self._priors)
        if self._bonuses is not None:
            self._bonuses[ROOT] = bonuses
        self._nodes = np.zeros((len(roots), simulations + 1), NODE)
        root = self._nodes[:, ROOT]
        root["parent"], root["first_child"], root["untried"] = NONE, NONE, UNRANKED
        root["visits"], root["value"] = 1, self.root_values
        self._q_range = np.stack([self.root_values, self.root_values], axis=1)

    def replace_root_logits(self, logits: NDArray) -> None:
        """Give the roots another prior (batch, A), before the first simulation."""
        self._priors[ROOT] = logits

    def simulate(self, root_actions: NDArray | None = None) -> None:
        """Select, step, evaluate and back up once in every tree, starting with `root_actions` if given."""
        if root_actions is None:
            root_actions = np.full(len(self._rows), NONE)
        parents, actions, leaves = _select(
            self._nodes, self._priors, self._bonuses, self._q_range, root_actions, self.size, *self._rule
        )
        step = self._world.step(self._states[parents, self._rows], actions)
        if not np.isfinite(step.rewards + step.discounts).all():
            raise FloatingPointError("the world returned a reward or a discount that is not finite")
        logits, values, bonuses, stuck = self._assess(step.states)
        if self._bonuses is not None:
            self._bonuses[self.size] = bonuses
        self._states[self.size], self._priors[self.size] = step.states, logits
        discounts = np.where(stuck, 0, step.discounts).astype(np.float32)
        _back_up(self._nodes, self._q_range, leaves, step.rewards.astype(np.float32), discounts, values)
        self.size += 1

    def root_statistics(self) -> tuple[NDArray, NDArray]:
        """The visits and the Q of each root action (batch, A). Q is 0 where there are no visits."""
        return _root_statistics(self._nodes, self.root_logits.shape[1])

    def by_node(self) -> dict[str, NDArray]:
        """The fields of a `Snapshot` that have a value for each node."""
        nodes, used = self._nodes.copy(), self._nodes["visits"] > 0
        nodes["parent"][~used] = nodes["action"][~used] = nodes["action"][:, ROOT] = NONE
        nodes["prior"][:, ROOT], nodes["q"][:, ROOT] = 1, nodes["value"][:, ROOT]
        fields = {"parents": "parent", "actions": "action", "priors": "prior", "values": "value"}
        named = {name: nodes[field] for name, field in {**fields, "visits": "visits", "q": "q"}.items()}
        return {**named, "states": self._states.swapaxes(0, 1).copy()}

    def _assess(self, states: NDArray) -> tuple[NDArray, NDArray, NDArray | None, NDArray | np.bool_]:
        """Logits with illegal actions at -inf, values, bonuses, and which states have no legal action."""
        logits, values, *rest = self._evaluate(states)
        bonuses = rest[0] if rest else None
        if bonuses is not None and not np.isfinite(bonuses).all():
            raise FloatingPointError("the evaluator returned a bonus that is not finite")
        values = np.ascontiguousarray(values, np.float32)
        if not np.isfinite(values).all():
            raise FloatingPointError("the evaluator returned a value that is not finite")
        legal = self._world.legal(states)
        if legal is None:
            return logits, values, bonuses, np.False_
        # A legal action stays possible even where the prior puts all of its mass on illegal ones.
        return np.where(legal, np.maximum(logits, -1e4), -np.inf), values, bonuses, ~legal.any(axis=1)


@njit(cache=True)
def _select(
    nodes: NDArray,
    priors: NDArray,
    bonuses: NDArray | None,
    q_range: NDArray,
    root_actions: NDArray,
    new: int,
    cpuct: float,
    raw_q: bool,
) -> tuple[NDArray, NDArray, NDArray]:
    """Walk down each tree to an untried action, which becomes node `new`, or to an episode's end.

    Returns the last parent, the action taken there and the leaf reached, each (batch,).
    """
    parents = np.empty(len(nodes), np.int64)
    actions = np.empty(len(nodes), np.int64)
    leaves = np.empty(len(nodes), np.int64)
    for row in range(len(nodes)):
        tree = nodes[row]
        # Scaling exploration by the range of Q is the same as normalising every Q.
        scale = 1.0 if raw_q else max(q_range[row, 1] - q_range[row, 0], 1e-30)
        exploration = np.float32(cpuct * scale)
        at = ROOT
        while True:
            if tree[at]["untried"] == UNRANKED:
                _softmax_in_place(priors[at, row])
                _rank_untried(tree, at, priors[at, row])
            if at == ROOT and root_actions[row] != NONE:
                action = root_actions[row]
                child = _child_by_action(tree, at, action)
            elif bonuses is None:
                action = tree[at]["untried"]
                child = _best_child(tree, at, exploration, raw_q)
            else:
                action, child = _best_with_bonus(
                    tree, at, exploration, raw_q, priors[at, row], bonuses[at, row], scale
                )
            if child == NONE:
                child = new
                _attach(tree, at, child, action, priors[at, row])
                break
            if tree[child]["discount"] == 0:
                break
            at = child
        parents[row], actions[row], leaves[row] = at, tree[child]["action"], child
    return parents, actions, leaves


@njit(cache=True, inline="always")
def _best_child(tree: NDArray, at: int, exploration: float, raw_q: bool) -> int:
    """The child with the highest PUCT score, or NONE where an untried action beats them all."""
    node = tree[at]
    weight = exploration * np.sqrt(np.float32(node["visits"]))
    best, best_score = NONE, -np.inf
    if node["untried"] != NONE:
        best_score = weight * node["untried_prior"]
    child = node["first_child"]
    while child != NONE:
        # Relative to the node's value, or rounding would swallow the prior's term where values are equal.
        advantage = tree[child]["q"] - (np.float32(0) if raw_q else node["value"])
        score = advantage + weight * tree[child]["prior"] / np.float32(1 + tree[child]["visits"])
        if score >= best_score:
            best, best_score = child, score
        child = tree[child]["next_sibling"]
    return best


@njit(cache=True)
def _best_with_bonus(
    tree: NDArray, at: int, exploration: float, raw_q: bool, priors: NDArray, bonuses: NDArray, scale: float
) -> tuple[int, int]:
    """The action with the highest score, and its child or NONE. A bonus lets any untried action win."""
    node = tree[at]
    weight = exploration * np.sqrt(np.float32(node["visits"]))
    best_action, best, best_score = NONE, NONE, -np.inf
    for action in range(len(priors)):
        score = weight * priors[action] + scale * np.float64(bonuses[action])
        if priors[action] != NONE and score > best_score:
            best_action, best_score = action, score
    child = node["first_child"]
    while child != NONE:
        advantage = tree[child]["q"] - (np.float32(0) if raw_q else node["value"])
        score = advantage + weight * tree[child]["prior"] / np.float32(1 + tree[child]["visits"])
        score += scale * np.float64(bonuses[tree[child]["action"]])
        if score >= best_score:
            best_action, best, best_score = tree[child]["action"], child, score
        child = tree[child]["next_sibling"]
    return best_action, best


@njit(cache=True, inline="always")
def _child_by_action(tree: NDArray, at: int, action: int) -> int:
    child = tree[at]["first_child"]
    while child != NONE and tree[child]["action"] != action:
        child = tree[child]["next_sibling"]
    return child


@njit(cache=True, inline="always")
def _attach(tree: NDArray, parent: int, child: int, action: int, priors: NDArray) -> None:
    node = tree[child]
    node["parent"], node["action"], node["prior"] = parent, action, priors[action]
    node["first_child"], node["untried"] = NONE, UNRANKED
    node["next_sibling"] = tree[parent]["first_child"]
    tree[parent]["first_child"] = child
    priors[action] = NONE
    _rank_untried(tree, parent, priors)


@njit(cache=True, inline="always")
def _rank_untried(tree: NDArray, at: int, priors: NDArray) -> None:
    """Note the likeliest action whose prior is not NONE, the mark of the tried and the illegal."""
    best, best_prior = NONE, np.float32(NONE)
    for action in range(len(priors)):
        if priors[action] > best_prior:
            best, best_prior = action, priors[action]
    tree[at]["untried"], tree[at]["untried_prior"] = best, best_prior


@njit(cache=True, inline="always")
def _softmax_in_place(logits: NDArray) -> None:
    highest, total = np.float32(-np.inf), np.float32(0)
    for logit in logits:
        highest = max(highest, logit)
    for action in range(len(logits)):
        if logits[action] == -np.inf:
            logits[action] = NONE
        else:
            logits[action] = np.exp(logits[action] - highest)
            total += logits[action]
    if not total > 0:
        raise FloatingPointError("the evaluator returned logits that are not finite")
    for action in range(len(logits)):
        if logits[action] > 0:
            logits[action] /= total


@njit(cache=True)
def _back_up(
    nodes: NDArray, q_range: NDArray, leaves: NDArray, rewards: NDArray, discounts: NDArray, values: NDArray
) -> None:
    """Average each leaf's value into the nodes above it."""
    for row in range(len(nodes)):
        tree, at, gain = nodes[row], leaves[row], values[row]
        tree[at]["reward"], tree[at]["discount"] = rewards[row], discounts[row]
        while at != NONE:
            node = tree[at]
            node["visits"] += 1
            node["value"] += (gain - node["value"]) / np.float32(node["visits"])
            if at != ROOT:
                node["q"] = node["reward"] + node["discount"] * node["value"]
                q_range[row, 0] = min(q_range[row, 0], node["q"])
                q_range[row, 1] = max(q_range[row, 1], node["q"])
                gain = node["reward"] + node["discount"] * gain
            at = node["parent"]


@njit(cache=True)
def _root_statistics(nodes: NDArray, actions: int) -> tuple[NDArray, NDArray]:
    visits, q = np.zeros((len(nodes), actions)), np.zeros((len(nodes), actions))
    for row in range(len(nodes)):
        child = nodes[row, ROOT]["first_child"]
        while child != NONE:
            node = nodes[row, child]
            visits[row, node["action"]], q[row, node["action"]] = node["visits"], node["q"]
            child = node["next_sibling"]
    return visits, q
