"""Small worlds given as tables. A state is one number: its row in the tables."""

from dataclasses import dataclass

import numpy as np
import pytest

from planner.search import SearchSettings, Step, decide

both_roots = pytest.mark.parametrize("root", ["puct", "gumbel"])


@dataclass
class Graph:
    """A world and its evaluator. `values` is (states,), and the other tables are (states, A)."""

    targets: np.ndarray
    rewards: np.ndarray
    discounts: np.ndarray
    allowed: np.ndarray | None
    logits: np.ndarray
    values: np.ndarray

    def legal(self, states):
        return None if self.allowed is None else self.allowed[states[:, 0]]

    def step(self, states, actions):
        move = states[:, 0], actions
        assert (actions >= 0).all(), "the search took an action that does not exist"
        assert self.allowed is None or self.allowed[move].all(), "the search took an illegal action"
        return Step(self.targets[move][:, np.newaxis], self.rewards[move], self.discounts[move])

    def evaluate(self, states):
        return self.logits[states[:, 0]], self.values[states[:, 0]]

    def decide(self, starts=(0,), rngs=None, moves=0, **settings):
        return decide(self, self.evaluate, as_states(starts), SearchSettings(**settings), rngs, moves)


def as_states(numbers):
    return np.array(numbers, int).reshape(-1, 1)


def generators(seeds):
    return [np.random.default_rng(seed) for seed in seeds]


def graph(*moves):
    """For each state, its actions as (target, reward, discount). The evaluator knows nothing."""
    targets, rewards, discounts = np.moveaxis(np.array(moves, float), 2, 0)
    return Graph(targets.astype(int), rewards, discounts, None, np.zeros(targets.shape), np.zeros(len(moves)))


def bandit(rewards, prior=None):
    """One state, where each action pays its reward and ends the episode."""
    world = graph([(0, reward, 0) for reward in rewards])
    if prior is not None:
        world.logits[0] = np.log(prior)
    return world


def treadmill(actions):
    """One state, to which every action returns with no reward and no discount."""
    return graph([(0, 0, 1)] * actions)


def random_graph(seed, states=40, actions=5):
    """With ends, illegal actions, and rewards of both signs. The last state has no legal action."""
    rng, shape = np.random.default_rng(seed), (states, actions)
    allowed = rng.random(shape) < 0.7
    allowed[np.arange(states), rng.integers(actions, size=states)] = True
    allowed[-1] = False
    discounts = rng.uniform(0.5, 1, shape) * (rng.random(shape) < 0.85)
    rewards, logits = rng.normal(size=(2, *shape))
    return Graph(
        rng.integers(states, size=shape), rewards, discounts, allowed, logits, rng.normal(size=states)
    )
