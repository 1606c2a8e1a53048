"""A batch of search trees in flat arrays, which grow in rounds.

In a round, each tree simulates until it needs a state that it has never seen. One batched step and one
batched evaluation then serve all of those trees. A simulation needs neither if it stops at a known end of
the episode, or at a node that the last decision made too.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from planner.search import walk
from planner.search.nodes import ACTION, DISCOUNT, ENTRY, NONE, REWARD, ROOT, VALUE, plant
from planner.search.priors import softmax
from planner.search.settings import SearchSettings
from planner.search.store import Store
from planner.search.world import Evaluate, World


class Trees:
    """One tree for each root state (batch, S), with room for a node for each simulation.

    They take over the store of the `earlier` decision's trees, which cannot be used again.
    """

    def __init__(
        self,
        world: World,
        evaluate: Evaluate,
        roots: NDArray,
        settings: SearchSettings,
        earlier: Trees | None,
    ) -> None:
        self._world, self._evaluate, self._settings = world, evaluate, settings
        logits, self.root_values, bonuses, _ = self._assess(roots)
        self.root_logits = logits.astype(np.float64)
        """(batch, A); -inf for an illegal action."""
        if not np.isfinite(self.root_logits.max(axis=1)).all():
            raise ValueError("a state has no legal action, or its logits are not finite")
        self.root_priors = softmax(self.root_logits)
        self.chosen = np.zeros(len(roots), int)
        """(batch,): the actions decided on. The next decision's roots are looked for where they lead."""

        self._simulations = 0
        self._children = np.full(logits.shape, NONE, np.int32)
        """(batch, A): the node that each root action leads to, as `root_statistics` last found it."""
        self._heads, self._nodes, self._edges = plant(self.root_values, settings.simulations)
        root = self._nodes[:, ROOT]
        if earlier:
            self._heads["earlier"], root["twin"] = earlier._find(roots)
            earlier._store.keep_only(earlier._nodes["entry"][earlier._used()])
            self._store: Store = earlier._store.with_room(self._nodes.size)
            self._twins: tuple[NDArray, NDArray] = earlier._nodes, earlier._edges
        else:
            self._store = Store(2 * self._nodes.size, roots, logits.shape[1], bonuses is not None)
            self._twins = self._nodes[:1], self._edges[:1]  # never read, but the walk needs their types
        root["entry"] = self._store.add(roots, self.root_priors, bonuses)
        self.set_root_priors(self.root_priors)

    def set_root_priors(self, priors: NDArray) -> None:
        """Give the roots these priors (batch, A), before the first simulation."""
        self._store.priors[self._nodes["entry"][:, ROOT]] = np.where(self.root_logits > -np.inf, priors, NONE)

    def grow(self, simulations: int, first_actions: NDArray | None = None) -> None:
        """Simulate so many times in each tree, setting out with `first_actions` (batch, simulations)."""
        store, settings, batch = self._store, self._settings, len(self._nodes)
        self._simulations += simulations
        schedule = np.empty((batch, 0), int) if first_actions is None else np.ascontiguousarray(first_actions)
        requests, answers = np.empty((3, batch), int), np.empty((3, 0), np.float32)
        forest = self._heads, self._nodes, self._edges, *self._twins, store.priors, store.bonuses
        selection = schedule, self._simulations, float(settings.cpuct), bool(settings.raw_q)
        while count := walk.advance(*forest, store.free, requests, answers, *selection):
            states = store.states.take(requests[ENTRY, :count], axis=0)
            answers = self._admit(*self._world.step(states, requests[ACTION, :count].copy()))

    def root_statistics(self) -> tuple[NDArray, NDArray]:
        """The visits and the Q of each root action (batch, A). Q is 0 where there are no visits."""
        visits, q = np.zeros((2, *self.root_logits.shape))
        walk.read_roots(self._nodes, self._edges, self._children, visits, q)
        return visits, q

    def by_node(self) -> dict[str, NDArray]:
        """The fields of a `Snapshot` that have a value for each node."""
        used, rows = self._used(), np.arange(len(self._nodes))[:, np.newaxis]
        nodes = self._nodes[rows, np.where(used, np.arange(used.shape[1]), ROOT)]
        edges, has_parent = self._edges[rows, nodes["edge"]], nodes["parent"] != NONE
        values = nodes["value"] * used
        return {
            "parents": nodes["parent"],
            "actions": np.where(has_parent, edges["action"], NONE),
            "visits": nodes["visits"] * used,
            "priors": nodes["prior"] * used,
            "values": values,
            "q": np.where(has_parent, edges["q"], values),
            "states": self._store.states[nodes["entry"]],
        }

    def _used(self) -> NDArray:
        return np.arange(self._nodes.shape[1]) < self._heads["nodes"][:, np.newaxis]

    def _find(self, states: NDArray) -> NDArray:
        """The row and the node (2, batch) of each of `states` that a chosen action led to, or else NONE."""
        children = self._children[np.arange(len(self.chosen)), self.chosen]
        rows = np.flatnonzero(children != NONE)
        if not len(rows):
            return np.full((2, len(states)), NONE)
        reached = _as_bytes(self._store.states.take(self._nodes["entry"][rows, children[rows]], axis=0))
        wanted, order = _as_bytes(states), reached.argsort()
        nearest = order[reached.searchsorted(wanted, sorter=order).clip(max=len(rows) - 1)]
        found = rows[nearest]
        return np.where(reached[nearest] == wanted, [found, children[found]], NONE)

    def _admit(self, states: NDArray, rewards: NDArray, discounts: NDArray) -> NDArray:
        """Evaluate and store the states of a `Step`. Returns the table of answers (3, batch)."""
        answers = np.empty((3, len(states)), np.float32)
        answers[REWARD], answers[DISCOUNT] = rewards, discounts
        if not np.isfinite(answers[REWARD : DISCOUNT + 1]).all():
            raise FloatingPointError("the world returned a reward or a discount that is not finite")
        logits, answers[VALUE], bonuses, stuck = self._assess(states)
        if stuck is not None:
            answers[DISCOUNT, stuck] = 0
        self._store.add(states, logits, bonuses)  # the walk turns the logits into priors
        return answers

    def _assess(self, states: NDArray) -> tuple[NDArray, NDArray, NDArray | None, NDArray | None]:
        """Logits with illegal actions at -inf, values, bonuses, and which states have no legal action."""
        logits, values, *rest = self._evaluate(states)
        values, bonuses = np.array(values, np.float32), rest[0] if rest else None
        if not np.isfinite(values).all():
            raise FloatingPointError("the evaluator returned a value that is not finite")
        if bonuses is not None and not np.isfinite(bonuses).all():
            raise FloatingPointError("the evaluator returned a bonus that is not finite")
        legal: Any = self._world.legal(states)
        if legal is None:
            return logits, values, bonuses, None
        # A legal action stays possible even where the prior puts all of its mass on illegal ones.
        return np.where(legal, np.maximum(logits, -1e4), -np.inf), values, bonuses, ~legal.any(axis=1)


def _as_bytes(states: NDArray) -> NDArray:
    """(batch,): each state as one item, which can be sorted."""
    return np.ascontiguousarray(states).reshape(len(states), -1).view(f"V{states[:1].nbytes}")[:, 0]
