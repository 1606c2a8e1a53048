"""The tree that a planner grew for one decision, put together from the steps that it took in its world."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from planner.search import Snapshot, Step, softmax
from planner.task.planning.course import Outlook
from planner.task.planning.plan import Plan

MOST_NODES = 4096
"""Of one tree. Those nearest to the root are kept."""


class _Edge(NamedTuple):
    state: NDArray
    reward: float
    discount: float


class TreeRecorder:
    """A `World` that remembers each step."""

    def __init__(self, outlook: Outlook) -> None:
        self._outlook = outlook
        self._edges: dict[bytes, dict[int, _Edge]] = defaultdict(dict)

    def legal(self, states: NDArray) -> NDArray | None:
        return self._outlook.world.legal(states)

    def step(self, states: NDArray, actions: NDArray) -> Step:
        step = self._outlook.world.step(states, actions)
        self._note(states, actions, step)
        return step

    def tree(self, row: int, move: int, plan: Plan) -> Snapshot:
        """From where `plan` begins. A node's visits are the lines through it, and its value is their best."""
        self._note(plan.states[:-1], plan.actions, Step(plan.states[1:], plan.rewards, plan.discounts))
        nodes, parents, actions = [_Edge(plan.states[0], 0.0, 1.0)], [-1], [-1]
        for number, node in enumerate(nodes):
            if node.discount and len(nodes) < MOST_NODES:
                edges = self._edges.get(node.state.tobytes(), {})
                nodes += edges.values()
                parents += [number] * len(edges)
                actions += edges

        visits, values, q = np.zeros(len(nodes), int), np.zeros(len(nodes)), np.zeros(len(nodes))
        for number, parent in reversed(list(enumerate(parents))):
            visits[number] = max(visits[number], 1)
            q[number] = nodes[number].reward + nodes[number].discount * values[number]
            if parent >= 0:
                visits[parent] += visits[number]
                values[parent] = max(values[parent], q[number])
        states = np.array([node.state for node in nodes])
        priors = np.append(1, softmax(self._outlook.preferences(states))[parents[1:], actions[1:]])
        columns = row, move, plan.actions[0], parents, actions, visits, priors, values, q, states
        return Snapshot(*(np.array([column]) for column in columns))

    def _note(self, states: NDArray, actions: NDArray, step: Step) -> None:
        for state, action, *edge in zip(states, actions.tolist(), step.states.copy(), *step[1:], strict=True):
            self._edges[state.tobytes()][action] = _Edge(*edge)
