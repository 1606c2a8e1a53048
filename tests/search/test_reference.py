"""The flat trees against PUCT as a textbook would write it: objects, recursion, one tree at a time."""

from dataclasses import dataclass, field
from math import sqrt

import numpy as np
import pytest

from planner.search import SearchSettings, decide
from tests.search.worlds import as_states, random_graph


@dataclass
class Node:
    state: int
    reward: float = 0.0
    discount: float = 1.0
    returns: list = field(default_factory=list)
    children: dict = field(default_factory=dict)

    @property
    def value(self):
        return sum(self.returns) / len(self.returns)

    @property
    def q(self):
        return self.reward + self.discount * self.value


def plain_puct(world, start, simulations, cpuct, raw_q, bonuses):
    """The root's children, by action."""
    root = Node(start, returns=[world.values[start]])
    seen = [root.value]

    def select(node):
        legal = np.flatnonzero(world.allowed[node.state])
        weights = np.exp(world.logits[node.state])
        lowest, spread = (0, 1) if raw_q else (min(seen), max(max(seen) - min(seen), 1e-9))

        def score(action):
            child, prior = node.children.get(action), weights[action] / weights[legal].sum()
            q, visits = (child.q, len(child.returns)) if child else (0 if raw_q else node.value, 0)
            exploration = cpuct * prior * sqrt(len(node.returns)) / (1 + visits)
            return (q - lowest) / spread + exploration + bonuses[node.state, action]

        return max(legal, key=score)

    def visit(node):
        if node.returns and node.discount:
            action = select(node)
            if action not in node.children:
                move = node.state, action
                target = world.targets[move]
                discount = world.discounts[move] if world.allowed[target].any() else 0
                node.children[action] = Node(target, world.rewards[move], discount)
            child = node.children[action]
            gain = child.reward + child.discount * visit(child)
            seen.append(child.q)
        else:
            gain = world.values[node.state]
        node.returns.append(gain)
        return gain

    for _ in range(simulations):
        visit(root)
    return root.children


@pytest.mark.parametrize(("simulations", "cpuct"), [(1, 1.0), (7, 1.0), (60, 0.3), (60, 1.0), (60, 4.0)])
@pytest.mark.parametrize("raw_q", [False, True])
@pytest.mark.parametrize("bonus", [0, 0.5])
def test_puct_visits_what_a_plain_recursive_search_visits(simulations, cpuct, raw_q, bonus):
    world, starts = random_graph(seed=simulations), range(30)
    bonuses = bonus * np.random.default_rng(0).normal(size=world.logits.shape)

    def with_bonus(states):
        return *world.evaluate(states), bonuses[states[:, 0]]

    settings = SearchSettings(simulations=simulations, cpuct=cpuct, raw_q=raw_q)
    decision = decide(world, with_bonus if bonus else world.evaluate, as_states(starts), settings)
    for start, action, policy, value in zip(starts, *decision, strict=True):
        children = plain_puct(world, start, simulations, cpuct, raw_q, bonuses)
        visits = [len(children[each].returns) if each in children else 0 for each in range(len(policy))]
        assert (policy * simulations).round().tolist() == visits
        assert action == max(children, key=lambda each: (visits[each], children[each].q))
        assert value == pytest.approx(children[action].q, abs=1e-5)
